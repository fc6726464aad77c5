import { el } from "../player/dom.js";
import { formatTime } from "../player/format.js";

const MIN_SECONDS = 1; // a shorter recording may hold no frame

/** Record inside `parent` until the visitor stops. Returns the file, or undefined if it is discarded. */
export async function recordWebcam(parent, signal) {
  let stream;
  try {
    stream = await navigator.mediaDevices.getUserMedia({ video: true });
  } catch {
    throw new Error("The webcam is not available. Allow it in the browser, which also needs https or localhost.");
  }
  const recorder = new MediaRecorder(stream);
  const recorded = new Promise((resolve) => (recorder.ondataavailable = ({ data }) => resolve(data)));
  const preview = Object.assign(el("video", { playsinline: true, "aria-label": "Webcam" }), { srcObject: stream, muted: true, autoplay: true });
  const time = el("span.recording", {}, "Recording");
  // On a busy device the recording starts well after the preview.
  recorder.onstart = () => {
    const startTime = preview.currentTime;
    preview.ontimeupdate = () => {
      time.textContent = `Recording ${formatTime(preview.currentTime - startTime)}`;
      useButton.disabled = preview.currentTime - startTime < MIN_SECONDS;
    };
  };

  const { promise: ended, resolve: end } = Promise.withResolvers();
  const useButton = el("button.primary", { onclick: () => end(true), disabled: true }, "Stop and use it");
  const discardButton = el("button.plain", { onclick: () => end(false) }, "Discard");
  const webcam = el(".webcam", {}, preview, el(".buttons", {}, time, useButton, discardButton));
  signal.addEventListener("abort", () => end(false));
  parent.append(webcam);
  discardButton.focus();
  recorder.start();

  const isKept = !signal.aborted && (await ended);
  recorder.stop();
  const blob = await recorded;
  for (const track of stream.getTracks()) track.stop();
  webcam.remove();
  return isKept ? new File([blob], `webcam.${blob.type.includes("mp4") ? "mp4" : "webm"}`, { type: blob.type }) : undefined;
}
