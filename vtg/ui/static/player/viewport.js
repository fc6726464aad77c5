import { clamp } from "./samples.js";

const MIN_LENGTH_SECONDS = 4;

/** The interval of the video that the timeline shows: `length` seconds from `start`. */
export class Viewport {
  constructor(duration, onchange) {
    Object.assign(this, { duration, onchange, start: 0, length: duration });
  }

  get isZoomed() {
    return this.length < this.duration;
  }

  get isAtMaxZoom() {
    return this.length <= MIN_LENGTH_SECONDS;
  }

  /** Convert a time to a position: 0 at the timeline's left edge, 1 at its right. */
  toFraction(time) {
    return (time - this.start) / this.length;
  }

  toTime(fraction) {
    return this.start + fraction * this.length;
  }

  containsTime(time) {
    return time >= this.start && time <= this.start + this.length;
  }

  setRange(start, length = this.length) {
    this.length = Math.min(length, this.duration);
    this.start = clamp(start, 0, this.duration - this.length);
    this.onchange();
  }

  /** Zoom in by `factor`, keeping the position of `time` fixed. */
  zoomBy(factor, time) {
    const anchor = this.containsTime(time) ? time : this.toTime(0.5);
    const length = Math.max(this.length / factor, MIN_LENGTH_SECONDS);
    this.setRange(anchor - this.toFraction(anchor) * length, length);
  }

  resetZoom() {
    this.setRange(0, this.duration);
  }

  /** The exact duration of some videos is known only after they have been decoded. */
  setDuration(duration) {
    if (!this.isZoomed) this.length = duration;
    this.duration = duration;
    this.setRange(this.start);
  }

  revealTime(time) {
    if (this.isZoomed && !this.containsTime(time)) this.setRange(time - this.length / 4);
  }
}
