// The Transcript tab. `build_transcript` in vtg/ui/panels.py makes the data.

import { el, saveText, scrollToChild, setChildren } from "./dom.js";
import { formatTime } from "./format.js";

const SEEK_TOLERANCE_SECONDS = 0.01; // a video's time after a seek may be just under the requested time

/** A list of the spoken sentences. A click seeks to one, and the current one is highlighted. */
export class Transcript {
  constructor(player) {
    this.player = player;
    this.element = el(".transcript", { role: "group", "aria-label": "Transcript" });
  }

  buildRows(data) {
    const { playback, scene } = this.player;
    if (data !== this.data) {
      const createLine = ({ start, text }, i) =>
        el("button.line", { onclick: () => playback.seekTo(start), "data-key": `line${i}` }, el("time", {}, formatTime(Math.floor(start))), el("span", { dir: "auto" }, text));
      setChildren(this.element, data.lines.map(createLine));
    }
    this.data = data;
    this.currentLine?.removeAttribute("aria-current");
    this.currentLine = undefined; // reattaching the list resets its scroll position
    const run = () => saveText(`${scene.name?.replace(/\.[^.]*$/, "") || "transcript"}.srt`, data.srt);
    return [{ heading: "Transcript", toggle: { text: "Download SRT", run } }, { content: this.element }];
  }

  updateCurrentLine() {
    if (!this.element.isConnected) return;
    const time = this.player.playback.time + SEEK_TOLERANCE_SECONDS;
    const line = this.element.children[this.data.lines.findLastIndex(({ start }) => start <= time)];
    if (line === this.currentLine) return;
    this.currentLine?.removeAttribute("aria-current");
    this.currentLine = line;
    line?.setAttribute("aria-current", true);
    if (line && !this.element.matches(":hover")) scrollToChild(this.element, line);
  }
}
