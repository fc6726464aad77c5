// The panel beside the video: the verdict, a card for each segment, and the downloads.
// A scene's `answer` is { tone, title, detail, badge, query, model, advice, remarks, offers, warnings, downloads }.

import { listLabels, saveLabels } from "./corrections.js";
import { el, icon, scrollToChild, setChildren } from "./dom.js";
import { formatDuration, formatSpan } from "./format.js";

const MAX_DOWNLOAD_BUTTONS = 6;
const COLLAPSED_DOWNLOAD_BUTTONS = 4; // if there are more than the maximum

export class Answer {
  constructor(player) {
    this.player = player;
    this.verdict = el(".verdict", { role: "status" });
    this.cards = el(".cards");
    this.downloads = el(".downloads", { role: "group", "aria-label": "Download" });
    this.element = el("aside", { "aria-label": "Result" }, this.verdict, this.cards, this.downloads);
    this.renderedInputs = new Map();
  }

  render(isNewQuery) {
    const { scene, frames, corrections } = this.player;
    this.element.hidden = !scene.answer;
    if (!scene.answer) return;
    const { spans, isEditing } = corrections;
    const { warnings = [], downloads = [], ...verdict } = { ...scene.answer, ...(spans && describeCorrection(spans, scene.answer)) };
    const hasLabels = Boolean(scene.editable) && listLabels().length > 0;
    this.element.dataset.tone = verdict.tone;
    this.downloads.hidden = !downloads.length && !hasLabels;
    this.listedSegments = spans ? [...spans, ...(isEditing ? corrections.rejectedSegments : [])] : (scene.segments ?? []);
    this.#renderIfChanged(this.verdict, [verdict, scene.editable, isEditing], () => this.#createVerdict(verdict));
    this.#renderIfChanged(this.downloads, [downloads, hasLabels, this.showsAllDownloads], () => this.#createDownloads(downloads, hasLabels));
    const cardInputs = [this.listedSegments, warnings, isEditing, Boolean(spans), scene.key, frames.times.length];
    this.#renderIfChanged(this.cards, cardInputs, () => [warnings.map((text) => el("p.warning", {}, text)), this.#createCardList()]);
    if (isNewQuery) for (const container of [this.cards, this.cards.lastChild]) container.scrollTo(0, 0);
    this.updateChosenCard({ shouldScroll: !isNewQuery });
  }

  updateChosenCard({ shouldScroll = true } = {}) {
    this.cards.querySelectorAll(".card").forEach((card, i) => {
      const isChosen = this.listedSegments[i] === this.player.chosen;
      const isNewlyChosen = isChosen && card.ariaPressed !== "true";
      card.ariaPressed = isChosen;
      if (isNewlyChosen && shouldScroll) for (const container of [this.cards, this.cards.lastChild]) scrollToChild(container, card.parentNode);
    });
  }

  /** Replacing unchanged children would make a screen reader repeat them, and would lose a click in progress. */
  #renderIfChanged(element, inputs, createChildren) {
    const serialized = JSON.stringify(inputs);
    if (this.renderedInputs.get(element) !== serialized) setChildren(element, createChildren());
    this.renderedInputs.set(element, serialized);
  }

  #createVerdict({ title, badge, detail, query, advice, remarks = [], offers = [] }) {
    const { player } = this;
    const { isEditing } = player.corrections;
    const createOffer = ({ text, search }) => el("button.link", { onclick: () => player.emitEvent("search", search) }, text);
    const createRemark = (text) => el("span", { dir: "auto" }, text, " ");
    const attributes = { onclick: () => player.corrections.toggleEditing(), "aria-pressed": String(isEditing), "data-key": "correct" };
    return [
      player.scene.editable && el("button.plain.correct", attributes, icon("edit"), isEditing ? "Done" : "Correct"),
      el("h2", {}, title, badge && el("span.badge", {}, badge)),
      query && el("p.query", { dir: "auto", title: query }, `“${query}”`),
      detail && el("p.detail", { dir: "auto" }, detail),
      advice && el("p", {}, advice),
      remarks.length + offers.length > 0 && el("p.remarks", {}, remarks.map(createRemark), offers.map(createOffer)),
    ];
  }

  #createCardList() {
    const { spans } = this.player.corrections;
    const matchCount = spans?.length ?? this.listedSegments.filter(({ weak }) => !weak).length;
    const items = this.listedSegments.map((segment, i) => el(".item", {}, this.#createCard(segment, i, i >= matchCount), this.#createActions(i, i < matchCount)));
    const heading = items.length > matchCount && el("h3", {}, spans ? "Not kept" : matchCount ? "Weaker guesses" : "Nearest guesses");
    return el(".list", {}, items.slice(0, matchCount), heading, items.slice(matchCount));
  }

  #createCard(segment, index, isWeak) {
    const { player } = this;
    const { start, end, score, quote, labels } = segment;
    const frame = player.frames.getFrame(player.getPeakTime(segment), segment);
    const subtitle = [labels?.source, labels?.detail || formatDuration(end - start)].filter(Boolean).join(" · ");
    const confidence = labels && [el("span", {}, labels.likelihood, " ", el("small", {}, labels.percent)), el("i", { style: `--score: ${score}` })];
    return el(
      `button.card${isWeak ? ".weak" : ""}`,
      { onclick: () => player.playSegment(this.listedSegments[index]), "data-key": `card${index}` },
      el(".picture", {}, frame && el("img", { src: frame.url, alt: "" }), icon("play"), !isWeak && el("span.rank", {}, String(index + 1))),
      el(".span", {}, el("b", {}, labels?.span ?? formatSpan(segment)), el("small", { dir: "auto" }, subtitle)),
      labels ? el(".confidence", {}, confidence) : el("span.own", {}, "Yours"),
      quote && el("q", { dir: "auto" }, quote.before, el("mark", {}, quote.match), quote.after),
    );
  }

  /** Before the first correction, a match can be kept, which confirms the answer, as well as rejected. */
  #createActions(index, isMatch) {
    const { corrections, marker } = this.player;
    if (!corrections.isEditing) return undefined;
    const segment = this.listedSegments[index];
    const createButton = (text, onclick) => el("button.plain", { onclick, "aria-label": `${text} ${formatSpan(segment)}`, "data-key": `${text}${index}` }, text);
    const canKeep = !isMatch || !corrections.spans;
    return el(".actions", {}, canKeep && createButton("Keep", () => marker.commitSpan(segment, segment)), isMatch && createButton("Reject", () => marker.commitSpan(segment)));
  }

  #createDownloads(downloads, hasLabels) {
    const isCollapsed = downloads.length > MAX_DOWNLOAD_BUTTONS && !this.showsAllDownloads;
    const showAll = () => {
      this.showsAllDownloads = true;
      this.render(false);
    };
    return [
      icon("download"),
      downloads.slice(0, isCollapsed ? COLLAPSED_DOWNLOAD_BUTTONS : undefined).map((download, i) => this.#createDownloadButton(download, i)),
      isCollapsed && el("button.plain", { onclick: showAll, "data-key": COLLAPSED_DOWNLOAD_BUTTONS }, "More"),
      hasLabels && el("button.plain", { onclick: saveLabels, title: "Every correction made in this tab, as a label file" }, "Labels"),
    ];
  }

  #createDownloadButton({ kind, text, hint }, index) {
    const onclick = () => {
      if (button.hasAttribute("aria-busy")) return;
      button.setAttribute("aria-busy", true);
      const { chosen, scene, stage, corrections } = this.player;
      // A correction replaces the model's segments, so one of those cannot be the chosen segment of a download.
      const segment = corrections.spans && !chosen?.asked && !corrections.spans.includes(chosen) ? corrections.spans[0] : chosen;
      this.player.emitEvent("download", {
        kind,
        asked: scene.asked,
        segment: segment ? { start: segment.start, end: segment.end, rank: segment.rank, asked: segment.asked } : null,
        corrections: corrections.spans ?? null,
        outlined: stage.maps.isEnabled,
        done: () => button.removeAttribute("aria-busy"),
      });
    };
    const button = el("button.plain", { onclick, title: hint, "data-key": index }, text);
    return button;
  }
}

function describeCorrection(spans, { title }) {
  const count = spans.length > 1 ? `${spans.length} moments` : "1 moment";
  return { tone: "corrected", title: spans.length ? count : "Not in the video", badge: "Your correction", detail: "", advice: `The model's answer: ${title}` };
}
