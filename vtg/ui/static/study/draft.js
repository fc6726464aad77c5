// The unsent response, with its response time and playback counters. It is kept in sessionStorage across a reload.

const STORAGE_KEY = "vtgStudyDraft";

const getStepKey = ({ design, participant, position }) => `${design} ${participant} ${position}`;

/** Return the draft stored for `screen`, or an empty one. */
export function readDraft(screen) {
  try {
    const { step, draft } = JSON.parse(sessionStorage[STORAGE_KEY]);
    return step === getStepKey(screen) ? draft : {};
  } catch {
    return {}; // there is none, or storage is blocked, as in some frames
  }
}

/** Store `draft`. Without one, or before consent, only delete the previous draft. */
export function saveDraft(screen, draft) {
  try {
    if (draft && screen.participant) sessionStorage[STORAGE_KEY] = JSON.stringify({ step: getStepKey(screen), draft });
    else sessionStorage.removeItem(STORAGE_KEY);
  } catch {
    // Drafts are optional.
  }
}
