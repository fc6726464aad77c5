// Arithmetic on time spans, and on scores sampled at ascending, unevenly spaced times.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const isSameSpan = (a, b) => a.start === b?.start && a.end === b?.end;

export const isOverlapping = (a, b) => a.start < b.end && b.start < a.end;

export const containsTime = ({ start, end }, time) => time >= start && time < end;

/** Return the index of the sample that covers `time`: by `edges` if there are any, otherwise the nearest. */
export function findSample({ times, edges }, time) {
  let [low, high] = [0, times.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (time < (edges?.[middle + 1] ?? (times[middle] + times[middle + 1]) / 2)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Return the time of the highest score within `span`. Of equal scores, the middle one counts. */
export function findPeakTime(times, scores, span = { start: -Infinity, end: Infinity }) {
  const indices = [...times.keys()].filter((i) => containsTime(span, times[i]));
  if (!indices.length) return (span.start + span.end) / 2;
  const maximum = Math.max(...indices.map((i) => scores[i]));
  const peaks = indices.filter((i) => scores[i] === maximum);
  return times[peaks[peaks.length >> 1]];
}

/** A video's thumbnails, sorted by time. */
export class Frames {
  constructor(frames = []) {
    this.source = frames;
    this.frames = frames.toSorted((a, b) => a.time - b.time);
    this.times = this.frames.map((frame) => frame.time);
  }

  /** Return the thumbnail for `time`. With `span`, prefer one inside it, because the nearest may lie across a cut. */
  getFrame(time, span) {
    const index = findSample(this, time);
    const candidates = [index, index - 1, index + 1].map((i) => this.frames[i]);
    return (span && candidates.find((frame) => frame && containsTime(span, frame.time))) || candidates[0];
  }
}
