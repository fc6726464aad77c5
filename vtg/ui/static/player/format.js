// Formats for values that arise in the browser, such as the playhead's time. A test checks them against vtg/export/wording.py.

/** Format a score as a percentage, rounded down. */
export const formatPercent = (score) => `${Math.floor(score * 100 + 1e-9)}%`;

/** Format a time as 1:05 or 1:02:05, or with `withTenths` as 1:05.3. */
export function formatTime(seconds, withTenths = false) {
  const total = withTenths ? Math.round(seconds * 10) / 10 : Math.round(seconds);
  const [hours, minutes] = [Math.floor(total / 3600), Math.floor(total / 60) % 60];
  const remainder = (total % 60).toFixed(withTenths ? 1 : 0).padStart(withTenths ? 4 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${remainder}` : `${minutes}:${remainder}`;
}

export const formatSpan = ({ start, end }) => `${formatTime(start, true)} – ${formatTime(end, true)}`;

export const formatDuration = (seconds) => (seconds < 90 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`);

/** Format a value with its sign and two significant digits. */
export const formatSigned = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toPrecision(2)}`;
