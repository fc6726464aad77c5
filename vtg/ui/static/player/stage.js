import { el, icon, setChildren } from "./dom.js";
import { formatPercent } from "./format.js";
import { Maps } from "./maps.js";
import { findPeakTime, findSample } from "./samples.js";

// A media error does not tell a failed request from an unsupported format.
const VIDEO_ERROR_NOTICE = "The video could not be loaded or played, so still frames stand in for it.";
const LONG_QUERY_WORD_COUNT = 12;

/** The video, and over it the query's words, each coloured by its score in the current frame. */
export class Stage {
  constructor(player) {
    this.player = player;
    const onclick = () => player.playback.togglePlaying();
    this.video = el("video", { playsinline: true, preload: "auto", "aria-label": "The video", onclick });
    this.video.addEventListener("resize", () => this.#updateAspectRatio());
    this.still = el("img.still", { alt: "", onload: () => this.#updateAspectRatio() });
    this.backdrop = el("img.backdrop", { alt: "" });
    this.maps = new Maps(player);
    this.overlay = el(".vtg-overlay", { dir: "auto" });
    this.notice = el(".notice", { role: "status" });
    const pausedIcon = el(".paused", {}, icon("play"));
    const layers = [this.backdrop, this.still, this.video, this.maps.element, pausedIcon, this.overlay, this.notice];
    this.element = el(".stage", { tabindex: -1 }, layers);
  }

  #updateAspectRatio() {
    const ratio = this.video.videoWidth / this.video.videoHeight || this.still.naturalWidth / this.still.naturalHeight;
    if (ratio) this.element.style.setProperty("--aspect-ratio", ratio);
  }

  render(isNewQuery) {
    const { scene, playback } = this.player;
    const { times, rows = [] } = scene.evidence ?? {};
    this.rows = rows.filter(({ kind, series }) => kind === "word" && series.length);
    this.words = this.rows.map(({ name, minor, series: [{ scores }] }) => {
      // The row names do the same for the keyboard. A visible word does not seek, so that a tap isolates its outline.
      const onclick = () => scores[this.sample] >= scene.evidence.lit || playback.seekTo(findPeakTime(times, scores));
      return el(`span.word${minor ? ".minor" : ""}`, { onclick, "data-word": name }, name);
    });
    // Inline text, unlike buttons or flex items, is ordered by the bidirectional algorithm.
    setChildren(this.overlay, this.words.map((word) => [word, " "]));
    this.overlay.classList.toggle("long", this.words.length > LONG_QUERY_WORD_COUNT);
    this.maps.render(isNewQuery);
    this.sample = undefined;
  }

  updateFrame() {
    const { scene, playback, frames } = this.player;
    this.element.classList.toggle("playing", playback.isPlaying);
    this.element.classList.toggle("playable", playback.isReady);
    const notice = this.video.error ? VIDEO_ERROR_NOTICE : (scene.notice ?? "");
    if (this.notice.textContent !== notice) this.notice.textContent = notice;

    const frame = frames.getFrame(playback.time);
    this.still.hidden = this.backdrop.hidden = !frame;
    if (frame && frame !== this.frame) this.still.src = this.backdrop.src = frame.url;
    this.frame = frame;
    this.maps.updateOutlines();

    const sample = scene.evidence && findSample(scene.evidence, playback.time);
    if (sample === this.sample) return;
    this.sample = sample;
    this.words.forEach((element, i) => {
      const score = this.rows[i].series[0].scores[sample];
      element.style.setProperty("--score", score);
      element.classList.toggle("lit", score >= scene.evidence.lit);
      element.title = `${formatPercent(score)} in this frame`;
    });
  }
}
