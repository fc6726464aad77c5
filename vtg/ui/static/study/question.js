import { el, resolveUrl } from "../player/dom.js";
import { formatSpan } from "../player/format.js";
import { Player } from "../player/player.js";
import { AID_HELP, TASKS } from "./tasks.js";

const SIDES = ["A", "B"];
const VIDEO_LOAD_ERROR = "The video did not load, so this cannot be answered yet. Reload the page; you will keep your place.";
// A stored start may have been rounded to just before its cut. This offset exceeds that error and is under one frame.
const START_OFFSET_SECONDS = 0.006;

const roundToMilliseconds = (seconds) => Math.round(seconds * 1000) / 1000;
const offsetStart = ({ start, end }) => ({ start: Math.min(start + START_OFFSET_SECONDS, end), end });
const hasFrame = ({ stage: { video } }) => video.readyState > 0 && video.videoWidth > 0 && !video.error;

/** A query, one or two players, and the choices. The players are reused for every question. */
export class Question {
  constructor(showError) {
    this.players = SIDES.map((side) => new Player({ label: `Video ${side}`, onmark: () => this.#handleMark() }));
    for (const player of this.players) {
      player.stage.video.addEventListener("error", () => showError(VIDEO_LOAD_ERROR));
      // A browser that can decode only the sound reports no error.
      player.stage.video.addEventListener("loadeddata", () => hasFrame(player) || showError(VIDEO_LOAD_ERROR));
      for (const name of ["loadedmetadata", "resize", "error"]) player.stage.video.addEventListener(name, () => this.#updateControls());
      player.stage.video.addEventListener("play", () => {
        for (const other of this.players) if (other !== player) other.stage.video.pause();
      });
    }
  }

  clear() {
    this.screen = undefined;
    for (const player of this.players) player.show(undefined);
  }

  show(screen, { createSubmitButton, draft }) {
    const { kind, query, practice, choices } = screen;
    const scenes = screen.scenes.map((scene) => ({ ...scene, segments: scene.segments?.map(offsetStart), span: draft.span ?? undefined }));
    Object.assign(this, { screen, draft, activePlayers: this.players.slice(0, scenes.length) });
    const { name, question, help } = TASKS[kind];
    this.submitButton = createSubmitButton(practice ? "Begin" : "Next", () => this.#getResponse());
    this.choices = el(".choices", { role: "radiogroup", "aria-label": question, onchange: () => this.#updateControls() }, choices.map(renderChoice));
    if (draft.choice) this.#getInput(draft.choice).checked = true;
    this.#loadScenes(screen, scenes);
    this.#updateControls();
    const aidHelp = kind !== "mark" && screen.aids.map((aid) => ` ${AID_HELP[aid]}`);
    const renderSide = (scene, i) => el("section", {}, renderCaption(scene, scenes.length > 1 && SIDES[i], this.players[i]), this.players[i].element);
    const body = [
      practice && el("p.practice", {}, el("b", {}, `Practice: ${name.toLowerCase()}. `), help, aidHelp),
      el(".prompt", {}, el("p", {}, question), el("h2", { dir: "auto" }, query)),
      el(".players", {}, scenes.map(renderSide)),
    ];
    return { body, actions: [this.choices, this.submitButton] };
  }

  async #loadScenes(screen, scenes) {
    const showScenes = (frames) => scenes.forEach((scene, i) => this.players[i].show({ ...scene, frames, key: screen.position }));
    showScenes([]);
    const frames = await fetch(resolveUrl(screen.filmstrip))
      .then((response) => response.json())
      .catch(() => undefined); // the question can be answered without its filmstrip
    if (this.screen === screen) showScenes(frames);
  }

  #getInput(value) {
    return this.choices.querySelector(`[value="${value}"]`);
  }

  #handleMark() {
    this.#getInput("span").checked = Boolean(this.players[0].getReport().span);
    this.#updateControls();
  }

  /** Enable the choices only once every video has loaded. */
  #updateControls() {
    if (!this.screen) return;
    const isLoaded = this.activePlayers.every(hasFrame);
    for (const input of this.choices.querySelectorAll("input")) {
      input.disabled = !isLoaded || (input.value === "span" && !this.players[0].getReport().span);
    }
    this.submitButton.disabled = !this.choices.querySelector(":checked:enabled");
  }

  #getResponse() {
    const reports = this.activePlayers.map((player) => player.getReport());
    const choice = this.choices.querySelector(":checked")?.value;
    const playback = reports.map(({ played_seconds, seeks }, i) => {
      const before = this.draft.playback?.[i] ?? { played_seconds: 0, seeks: 0 };
      return { played_seconds: played_seconds + before.played_seconds, seeks: seeks + before.seeks };
    });
    return { choice, playback, span: choice === "span" ? reports[0].span.map(roundToMilliseconds) : null };
  }
}

function renderChoice([value, text]) {
  const number = Number(value) > 0 && el("b", {}, value);
  return el("label", {}, el("input", { type: "radio", name: "choice", value }), number, el("span", {}, text));
}

function renderCaption({ segments }, side, player) {
  if (!segments) return undefined;
  const [segment] = segments;
  const answer = el("span", {}, "Answer: ", el("b", {}, segment ? formatSpan(segment) : "not in the video"));
  const play = segment && el("button.plain", { onclick: () => player.playSegment(segment) }, "Play this part");
  return el(".caption", {}, el("h3", {}, side && el("span.side", {}, side), answer), play);
}
