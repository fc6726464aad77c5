// A participant's page. It renders the screen that the server returns (vtg/study/screens.py) and submits the response.

import { el, resolveUrl, setChildren } from "../player/dom.js";
import { readDraft, saveDraft } from "./draft.js";
import { PAGES, renderDeclinedPage } from "./pages.js";
import { Question } from "./question.js";

const REQUEST_TIMEOUT_MILLISECONDS = 30_000;
const DOUBLE_CLICK_MILLISECONDS = 500;
const DOUBLE_CLICK_RADIUS_PIXELS = 24;
const UNREACHABLE = "The study cannot be reached. Check your connection and try again; your earlier answers are safe.";
const PREVIEW = "Preview: nothing is kept";
const ALREADY_SAVED = "That step had been saved already, so here is your next one.";
const STARTED_AGAIN = "The study has been changed or reset, so it starts again from here.";

/** Return the id in the link, or else a random one that this browser stores. */
function getIdentity() {
  const link = new URLSearchParams(location.search);
  const id = link.get("PROLIFIC_PID") || link.get("participant");
  if (id && !id.includes("{{")) return id; // a placeholder left unfilled would give everyone the same id
  const random = crypto.getRandomValues(new Uint32Array(4)).join("-");
  try {
    return (localStorage.vtgParticipant ??= random);
  } catch {
    return random; // storage is blocked in some frames
  }
}

class Study {
  constructor(root) {
    this.identity = getIdentity();
    this.header = el("header");
    this.main = el("main", { tabindex: -1 });
    this.notice = el("p.message", { role: "alert" });
    this.footer = el(".actions");
    this.question = new Question((text) => this.#showMessage(text));
    this.root = setChildren(root, this.header, this.main, el("footer", {}, this.notice, this.footer));
    // A phone may discard a hidden tab without a `pagehide`.
    const saveResponse = () => saveDraft(this.screen, this.getResponse?.());
    addEventListener("pagehide", saveResponse);
    document.addEventListener("visibilitychange", saveResponse);
    for (const type of ["pointerdown", "pointerup", "click", "dblclick"]) {
      root.addEventListener(type, (event) => this.#suppressSecondClick(event), { capture: true });
    }
    this.#sendStep();
  }

  /** Keep the second half of a double click on the submit button from reaching the next screen. */
  #suppressSecondClick(event) {
    const first = this.submitClick;
    if (!first || Math.hypot(event.clientX - first.clientX, event.clientY - first.clientY) > DOUBLE_CLICK_RADIUS_PIXELS) return;
    const isRecent = event.timeStamp - first.timeStamp < DOUBLE_CLICK_MILLISECONDS;
    // Pointer events carry no click count.
    if (event.type.startsWith("pointer") ? isRecent : event.detail > 1) {
      event.stopPropagation();
      event.preventDefault();
    }
  }

  async #sendStep(response) {
    if (this.root.ariaBusy === "true") return;
    this.root.ariaBusy = "true";
    const { design, position } = this.screen ?? {};
    const body = JSON.stringify({ identity: this.identity, design, position, response });
    const request = { method: "POST", body, signal: AbortSignal.timeout(REQUEST_TIMEOUT_MILLISECONDS) };
    const reply = await fetch(resolveUrl("vtg/study/step"), request)
      .then((reply) => reply.json())
      .catch(() => ({}));
    if (reply.kind) {
      if (response) saveDraft();
      this.#showMessage(reply.recorded === false && explainRejection(reply));
      this.#showScreen(reply);
    } else {
      this.#showMessage(reply.error ?? UNREACHABLE);
      if (!this.screen) setChildren(this.footer, el("button.primary", { onclick: () => this.#sendStep() }, "Try again"));
    }
    this.root.ariaBusy = "false";
  }

  #showMessage(text) {
    this.notice.textContent = text || "";
  }

  #showScreen(screen) {
    this.screen = screen;
    const draft = readDraft(screen);
    const shownAt = performance.now() - 1000 * (draft.seconds ?? 0);
    const createSubmitButton = (text, getFields) => {
      this.getResponse = () => ({ ...getFields?.(), seconds: Math.round(performance.now() - shownAt) / 1000 });
      const onclick = (event) => {
        this.submitClick = event;
        this.#sendStep(this.getResponse());
      };
      return el("button.primary", { onclick }, text);
    };
    const decline = () => this.#render(renderDeclinedPage(() => this.#showScreen(screen)));
    this.getResponse = undefined;
    document.title = screen.title;
    this.question.clear();
    this.root.dataset.kind = screen.kind;
    this.root.dataset.position = screen.position ?? "";
    setChildren(this.header, el("h1", { dir: "auto" }, screen.title), screen.preview && el(".preview", {}, PREVIEW), renderProgress(screen));
    const context = { createSubmitButton, draft, decline, retry: () => this.#sendStep() };
    this.#render(screen.scenes ? this.question.show(screen, context) : PAGES[screen.kind](screen, context));
  }

  #render({ body, actions }) {
    setChildren(this.main, body);
    setChildren(this.footer, actions);
    this.main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

function explainRejection({ kind, participant }) {
  if (kind === "consent") return STARTED_AGAIN;
  return participant && ALREADY_SAVED;
}

function renderProgress({ scenes, practice, answered, parts }) {
  if (!scenes) return undefined;
  const total = Object.values(parts).reduce((sum, count) => sum + count);
  const bar = el("progress", { max: total, value: answered, "aria-label": "Progress" });
  return el(".progress", {}, el("span", {}, practice ? "Practice" : `Question ${answered + 1} of ${total}`), bar);
}

export function mount({ element }) {
  element.firstElementChild.classList.add("vtg", "vtg-study");
  new Study(element.firstElementChild);
}
