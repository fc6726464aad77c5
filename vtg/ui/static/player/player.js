// The player: a video with the query's words over it, the answer beside it and a timeline under it. It needs neither
// Gradio nor a server, and must be inside an element of the class `vtg`. vtg/ui/scene.py decides what is a match and
// words it. `show` takes a scene, or nothing. Every field is optional:
//
//   key            a scene with a different key resets the player: at its first segment, with the counters at zero
//   url            a video that browsers can play. Without one, `frames` are shown, with the text `notice`
//   name           the video's file name, for labels and the transcript's file
//   duration       seconds
//   frames         [{ time, url }]: the filmstrip and the tooltip's images. An empty list reserves the filmstrip's row
//   segments       [{ start, end, weak, score, peak, boxes, quote, labels }]: a click plays one to its end
//   answer         the verdict; with it, the segments also get cards (answer.js)
//   evidence       { times, edges, lit, models, rows }: further rows (rows.js). A word is highlighted from the score `lit`
//   maps           where each word is seen (maps.js): one item for each of `evidence.times`, or seconds => a promise of one
//   method         withExact => a promise of the Method tab's data (method.js)
//   transcript     () => a promise of the Transcript tab's data (transcript.js)
//   editable       whether the user may correct the answer (corrections.js)
//   marking, span  whether the user may mark one span, and the [start, end] that is marked initially
//
// The three functions have a `key`, which changes when their data does. Searches and downloads are left to a listener
// for the bubbling events `vtg-search` and `vtg-download`.

import { Answer } from "./answer.js";
import { Corrections } from "./corrections.js";
import { el } from "./dom.js";
import { bindKeys, bindPointer } from "./gestures.js";
import { Marker } from "./marker.js";
import { Playback } from "./playback.js";
import { containsTime, findPeakTime, Frames, isSameSpan } from "./samples.js";
import { Stage } from "./stage.js";
import { Tabs } from "./tabs.js";
import { Timeline } from "./timeline.js";
import { Toolbar } from "./toolbar.js";
import { Viewport } from "./viewport.js";

const SEEK_TOLERANCE_SECONDS = 0.01; // a video's time after a seek may be just under the requested time

export class Player {
  constructor({ label = "Video player", onselect = () => {}, onmark = () => {}, onedit = () => {} } = {}) {
    this.onselect = onselect;
    this.frames = new Frames();
    this.stage = new Stage(this);
    this.playback = new Playback(this.stage.video, (hasMoved) => this.#updateTime(hasMoved));
    this.corrections = new Corrections(this, onedit);
    this.marker = new Marker(this, (span) => (this.marker.isSingle ? onmark() : this.corrections.setSpans(this.marker.spans, span)));
    this.marker.element.append(this.corrections.element);
    this.answer = new Answer(this);
    this.tabs = new Tabs(this);
    this.toolbar = new Toolbar(this);
    this.timeline = new Timeline(this);
    const { toolbar, timeline, marker } = this;
    const panel = (this.panel = el(".vtg-timeline", {}, toolbar.element, timeline.element, timeline.pan, marker.element));
    const attributes = { role: "group", "aria-label": label, hidden: true };
    this.element = el(".vtg-player", attributes, el(".parts", {}, this.stage.element, this.answer.element, panel));
    bindPointer(this);
    bindKeys(this);
    // The stage shrinks for a tall timeline. Deferring that by a frame avoids a ResizeObserver loop.
    const measurePanel = () => this.element.style.setProperty("--timeline-height", `${panel.offsetHeight}px`);
    new ResizeObserver(() => requestAnimationFrame(measurePanel)).observe(panel);
  }

  /** The segments of the answer: the user's if it was corrected, otherwise the model's. */
  get segments() {
    return this.corrections.spans ?? this.scene.segments ?? [];
  }

  /** Whether the user has played or sought since the current query's first answer. */
  get #hasUserNavigated() {
    return this.playback.hasStarted || this.playback.seekCount !== this.seekCountAtAnswer;
  }

  show(scene) {
    const { playback } = this;
    const isNewVideo = !scene || !this.scene || scene.key !== this.scene.key;
    const isNewQuery = isNewVideo || scene.answer?.query !== this.scene.answer?.query;
    this.scene = scene;
    this.element.hidden = !scene;
    if (isNewVideo) playback.resetState();
    if (!scene) return;
    playback.loadVideo(scene.url, scene.duration);
    if (isNewVideo) this.viewport = new Viewport(scene.duration, () => this.#handleViewportChange());
    if (isNewVideo) this.marker.spans = scene.span ? [{ start: scene.span[0], end: scene.span[1] }] : [];
    if (isNewQuery) {
      playback.pause();
      playback.hasStarted = this.hasPlayedSegment = false;
      this.seekCountAtAnswer = playback.seekCount;
    }
    if (scene.frames !== this.frames.source) this.frames = new Frames(scene.frames);
    const { times, edges } = scene.evidence ?? {};
    this.frames.edges = times?.length === this.frames.times.length ? edges : undefined; // so that thumbnails change at a cut
    this.corrections.loadSpans();
    this.chosen = (this.#hasUserNavigated && this.#findChosenInScene()) || this.segments[0];
    this.panel.hidden = !scene.duration;
    this.render(isNewQuery);
    if (isNewVideo) playback.setTime(this.chosen?.start ?? 0);
    this.viewport.setDuration(scene.duration);
    // A new answer opens at its best frame, and follows it while it is refined.
    const isWorthShowing = scene.answer && this.chosen && (!this.chosen.weak || ["partial", "doubtful"].includes(scene.answer.tone));
    if (isWorthShowing && !this.#hasUserNavigated) playback.setTime(this.getPeakTime(this.chosen));
  }

  /** Rebuild every part from the scene, the corrections and the active tab. */
  render(isNewQuery = false) {
    this.element.classList.toggle("marking", this.marker.isSingle);
    this.element.classList.toggle("corrected", Boolean(this.corrections.spans));
    for (const part of [this.corrections, this.stage, this.answer, this.tabs, this.toolbar, this.timeline]) part.render(isNewQuery);
    this.#updateTime(false);
  }

  /** Return the new scene's counterpart of the chosen segment, or else the segment under the playhead. */
  #findChosenInScene() {
    const { chosen } = this;
    const rowSegments = this.scene.evidence?.rows.flatMap(({ segments }) => segments ?? []) ?? [];
    const isChosen = (segment) => isSameSpan(segment, chosen) && segment.asked?.model === chosen.asked?.model && segment.asked?.query === chosen.asked?.query;
    return [...this.segments, ...rowSegments].find(isChosen) ?? this.#findSegmentAtPlayhead(this.segments);
  }

  #findSegmentAtPlayhead(segments) {
    return segments.find((segment) => segment && containsTime(segment, this.playback.time + SEEK_TOLERANCE_SECONDS));
  }

  /** Return the time of the frame that represents `segment`: its `peak`, or else the maximum of the sentence's curve. */
  getPeakTime(segment) {
    const { times = [], rows = [] } = this.scene.evidence ?? {};
    const scores = rows.find(({ kind }) => kind === "sentence")?.series[0].scores ?? times.map(() => 0);
    return segment.peak ?? findPeakTime(times, scores, segment);
  }

  #handleViewportChange() {
    this.timeline.requestDraw();
    this.#updateTime(false);
  }

  #updateTime(hasMoved) {
    const { scene, playback, viewport } = this;
    if (!scene) return;
    if (hasMoved && (this.isFollowing || !playback.isPlaying)) viewport.revealTime(playback.time);
    this.isFollowing = viewport.containsTime(playback.time); // a user who pans away is not pulled back
    if (hasMoved && scene.answer && this.#hasUserNavigated) this.#chooseSegment(this.#findSegmentAtPlayhead([this.chosen, ...this.segments]));
    this.stage.updateFrame();
    this.toolbar.updateControls();
    this.timeline.updatePlayhead();
    this.tabs.transcript.updateCurrentLine();
  }

  #chooseSegment(segment) {
    if (!segment || segment === this.chosen) return;
    this.chosen = segment;
    this.answer.updateChosenCard();
    this.marker.updateMarks();
  }

  zoomBy(factor) {
    this.viewport.zoomBy(factor, this.playback.time);
  }

  playSegment(segment) {
    this.#chooseSegment(segment);
    this.hasPlayedSegment = true;
    this.viewport.revealTime(segment.start);
    this.playback.playSpan(segment);
    this.stage.element.scrollIntoView({ block: "nearest", behavior: "smooth" });
    this.onselect(segment);
  }

  /** Play the next (`step` 1) or previous (-1) segment. After a new answer, the next is the chosen one itself. */
  playAdjacentSegment(step) {
    const { segments } = this;
    const index = segments.indexOf(this.chosen);
    const offset = step > 0 && !this.hasPlayedSegment ? 0 : step;
    if (segments.length) this.playSegment(segments.at(index < 0 ? 0 : (index + offset) % segments.length));
  }

  emitEvent(name, detail) {
    this.element.dispatchEvent(new CustomEvent(`vtg-${name}`, { detail, bubbles: true }));
  }

  /** Return what a study records: the seconds played, the number of seeks, and the marked [start, end] or null. */
  getReport() {
    const [span] = this.marker.spans;
    return { played_seconds: this.playback.playedSeconds, seeks: this.playback.seekCount, span: span ? [span.start, span.end] : null };
  }
}
