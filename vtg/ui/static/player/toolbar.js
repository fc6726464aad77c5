import { el, icon, setChildren } from "./dom.js";
import { formatTime } from "./format.js";

/** The playback controls, the tabs, the legend and the zoom buttons. */
export class Toolbar {
  constructor(player) {
    this.player = player;
    const { video, maps } = player.stage;
    const createButton = (label, onclick, ...icons) => el("button.tool", { onclick, title: label, "aria-label": label }, icons.map(icon));
    this.play = createButton("Play", () => player.playback.togglePlaying(), "play", "pause");
    this.play.classList.add("play");
    this.mute = createButton("Mute", () => (video.muted = !video.muted), "sound", "muted");
    const fullScreen = document.fullscreenEnabled && createButton("Full screen", () => player.stage.element.requestFullscreen(), "expand");
    const toggleOutlines = () => {
      maps.setEnabled(!maps.isEnabled);
      this.updateControls();
    };
    this.outlines = createButton("Outline where words are seen", toggleOutlines, "outline");
    this.time = el("span.now");
    this.duration = el("span.duration");
    this.legend = el(".legend");
    this.zoomOut = createButton("Zoom out", () => player.zoomBy(1 / 2), "minus");
    this.zoomIn = createButton("Zoom in", () => player.zoomBy(2), "plus");
    this.fit = createButton("Show the whole video", () => player.viewport.resetZoom(), "fit");
    const time = el(".time", {}, this.time, this.duration);
    const zoom = el(".zoom", {}, this.zoomOut, this.zoomIn, this.fit);
    this.element = el(".toolbar", {}, this.play, time, this.mute, fullScreen, this.outlines, player.tabs.element, this.legend, zoom);
  }

  render() {
    const { scene, stage } = this.player;
    this.outlines.hidden = !stage.maps.isAvailable;
    this.duration.textContent = ` / ${formatTime(scene.duration)}`;
    setChildren(this.legend, this.#createLegend());
  }

  #createLegend() {
    const { scene, tabs } = this.player;
    const createLineKey = (selector, text) => el("span.key", {}, el(selector), text);
    const createScaleKey = (selector, low, high) => el("span.key", {}, low, el(selector), high);
    if (tabs.active === "transcript") return [];
    if (tabs.active === "method") {
      const lines = tabs.data?.exact && [createLineKey("i.line", "headers"), createLineKey("i.line.other", "exact game")];
      return [lines, createScaleKey("i.scale.signed", "negative", "positive")];
    }
    const hasRow = (kind) => scene.evidence?.rows.some((row) => row.kind === kind);
    const [name = "sentence match", comparedName] = scene.evidence?.models ?? [];
    return [
      hasRow("sentence") && createLineKey("i.line", name),
      comparedName && createLineKey("i.line.other", comparedName),
      hasRow("word") && createScaleKey("i.scale", "word not seen", "clearly seen"),
    ];
  }

  updateControls() {
    const { playback, viewport, stage } = this.player;
    this.time.textContent = formatTime(Math.min(playback.time, playback.duration), true);
    this.play.disabled = !playback.isReady;
    this.play.setAttribute("aria-label", (this.play.title = playback.isPlaying ? "Pause" : "Play"));
    this.play.classList.toggle("on", playback.isPlaying);
    this.mute.classList.toggle("on", playback.video.muted);
    this.mute.setAttribute("aria-pressed", playback.video.muted);
    this.outlines.setAttribute("aria-pressed", stage.maps.isEnabled);
    // The `disabled` attribute would drop the keyboard focus.
    for (const button of [this.zoomOut, this.fit]) button.setAttribute("aria-disabled", !viewport.isZoomed);
    this.zoomIn.setAttribute("aria-disabled", viewport.isAtMaxZoom);
  }
}
