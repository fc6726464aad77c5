import { resolveUrl } from "./dom.js";
import { clamp } from "./samples.js";

const END_MARGIN_SECONDS = 0.05; // the frame at a segment's end already belongs to the next shot

/** Controls the video element, and keeps the current time even while no video is loaded. */
export class Playback {
  /** `onchange(hasMoved)` is called whenever the time or the playback state may have changed. */
  constructor(video, onchange) {
    Object.assign(this, { video, onchange });
    this.resetState();
    video.addEventListener("loadedmetadata", () => {
      video.currentTime = this.lastTime;
      this.isPositioned = true;
      if (this.isPlayPending) this.#startPlaying();
    });
    video.addEventListener("play", () => this.#updateEachFrame());
    // Animation frames stop in a hidden tab, but `timeupdate` continues.
    for (const name of ["timeupdate", "pause", "loadeddata", "volumechange", "error"]) {
      video.addEventListener(name, () => this.#updateTime());
    }
  }

  resetState() {
    this.loadVideo(undefined);
    Object.assign(this, { lastTime: 0, stopTime: Infinity, playedSeconds: 0, seekCount: 0, hasStarted: false, isPlayPending: false });
  }

  loadVideo(url, duration = 0) {
    this.duration = duration;
    if (url === this.url) return;
    this.url = url;
    this.isPositioned = false; // `readyState` rises before `loadedmetadata` fires, while `currentTime` is still 0
    if (url) this.video.src = resolveUrl(url);
    else this.video.removeAttribute("src");
    this.video.load();
  }

  get isReady() {
    return this.isPositioned === true && !this.video.error;
  }

  get isPlaying() {
    return this.isReady && !this.video.paused;
  }

  get time() {
    return this.isReady ? this.video.currentTime : this.lastTime;
  }

  /** Seek for the user, and count it in `seekCount`. Drags in progress and the player's own seeks use `setTime`. */
  seekTo(time) {
    this.seekCount += 1;
    this.setTime(time);
  }

  setTime(time) {
    this.lastTime = clamp(time, 0, this.duration);
    this.stopTime = Infinity;
    if (this.isReady) this.video.currentTime = this.lastTime;
    this.onchange(true);
  }

  togglePlaying() {
    if (this.isPlaying) this.pause();
    else this.#startPlaying();
  }

  pause() {
    this.isPlayPending = false;
    this.video.pause();
  }

  playSpan({ start, end }) {
    this.seekTo(start);
    this.stopTime = Math.max(start, end - END_MARGIN_SECONDS);
    this.#startPlaying();
  }

  #startPlaying() {
    this.hasStarted = true;
    this.isPlayPending = !this.isPositioned; // playing earlier would start at 0
    // The promise is rejected when a pause or a new video interrupts it, which needs no handling.
    if (this.isPositioned) this.video.play().catch(() => {});
  }

  #updateEachFrame() {
    cancelAnimationFrame(this.frameRequest);
    this.#updateTime();
    if (!this.video.paused) this.frameRequest = requestAnimationFrame(() => this.#updateEachFrame());
  }

  #updateTime() {
    const elapsed = this.time - this.lastTime;
    if (elapsed > 0 && !this.video.seeking) this.playedSeconds += elapsed;
    this.lastTime = this.time;
    if (this.isPlaying && this.time >= this.stopTime) {
      this.video.pause();
      this.setTime(this.stopTime);
    }
    this.onchange(this.isPlaying);
  }
}
