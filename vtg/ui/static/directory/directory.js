// The page of `vtg app DIRECTORY`: a query, one ranked list of moments, and the player. See vtg/ui/directory.py.

import { listLabels } from "../player/corrections.js";
import { el, resolveUrl, setChildren } from "../player/dom.js";
import { formatSpan } from "../player/format.js";
import { Player } from "../player/player.js";
import { isOverlapping } from "../player/samples.js";

const STAGE_LABELS = { indexing: "Reading videos", refinement: "Looking closer" };
const EXPORTS = { reel: ["Reel", "Every listed moment in one MP4"], edl: ["EDL", "A CMX 3600 cut of the original files"], xml: ["XML", "The same cut as Final Cut Pro 7 XML"] };

const createId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const formatCount = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

class DirectoryPage {
  constructor(root, server, { name, count, icon }) {
    Object.assign(this, { server, name });
    this.input = el("input", { type: "search", name: "query", dir: "auto", "aria-label": "Query", placeholder: "Describe a moment", required: true });
    const onsubmit = (event) => {
      event.preventDefault();
      this.#search(this.input.value.trim());
    };
    this.error = el("p.problem", { role: "alert", hidden: true });
    this.summary = el(".summary", { role: "status" });
    this.list = el("ol.moments", { "aria-label": "Moments" });
    this.footer = el(".footnotes");
    this.title = el("h2.file", { dir: "auto" });
    this.player = new Player({ onedit: () => this.#renderResults() });
    this.player.element.addEventListener("vtg-download", ({ detail: { segment, done } }) => {
      this.#download("clip", segment ? [{ ...segment, video: this.opened.video }] : []).finally(done);
    });
    this.welcome = el(".welcome", {}, el("h2", {}, `Search ${formatCount(count, "video")} in `, el("bdi", {}, name)), el("p", {}, "The first search reads each video once. Later searches are quick."));
    this.results = el(".results", { hidden: true }, el("nav", {}, this.summary, this.list, this.footer), el("section.viewer", {}, this.title, this.player.element));
    const logo = el("h1", {}, el("img", { src: `data:image/svg+xml,${encodeURIComponent(icon)}`, alt: "" }), "vtg");
    setChildren(root, el("header", {}, logo, el("form", { onsubmit }, this.input, el("button.primary", {}, "Search"))), this.error, this.welcome, this.results);
    this.input.value = new URLSearchParams(location.hash.slice(1)).get("q") ?? "";
    if (this.input.value) this.#search(this.input.value);
    else this.input.focus();
  }

  /** Poll a job while `isCurrent()`, and pass each new value to `onValue`. Return whether it succeeded. */
  async #runJob(request, onValue, isCurrent = () => true) {
    request = { id: createId(), query: this.query, ...request };
    while (true) {
      const reply = (await this.server.poll_job(request)) ?? { error: "The server cannot be reached. Start it, and search again." };
      if (!isCurrent()) return false;
      if (reply.error) return this.#showError(reply.error);
      request.version = reply.version;
      if (reply.data) onValue(reply.data, request);
      if (reply.state === "done") return true;
    }
  }

  #showError(message) {
    this.error.textContent = message ?? "";
    this.error.hidden = !message;
  }

  async #search(query) {
    const searchId = (this.searchId = createId());
    const isCurrent = () => this.searchId === searchId;
    Object.assign(this, { query, opened: undefined, result: { stage: "indexing", moments: [], notes: [], failures: {} } });
    history.replaceState(null, "", `#${new URLSearchParams({ q: query })}`);
    this.#showError();
    this.player.show();
    this.title.textContent = "";
    this.#renderResults();
    const showResult = (result) => {
      this.result = result;
      this.#renderResults();
    };
    const hasSucceeded = await this.#runJob({ kind: "search" }, showResult, isCurrent);
    if (!isCurrent()) return;
    if (!hasSucceeded) setChildren(this.summary);
    else if (this.result.found && !this.opened) this.#openMoment(this.#listMoments()[0], { shouldPlay: false });
  }

  /** Return the search's moments, with those of each corrected video replaced by the user's. */
  #listMoments() {
    const corrections = new Map(listLabels().filter(({ query }) => query === this.query).map((label) => [label.video, label.relevant_windows]));
    return this.result.moments.flatMap((moment, index, moments) => {
      const windows = corrections.get(moment.video);
      if (!windows) return { ...moment, isGuess: !this.result.found };
      const isFirstOfVideo = moments.findIndex(({ video }) => video === moment.video) === index;
      return isFirstOfVideo ? windows.map(([start, end]) => ({ ...moment, start, end, isCorrected: true })) : [];
    });
  }

  #renderResults() {
    const { stage, completed_count: completed, video_count: total, understood, notes, failures } = this.result;
    const moments = this.#listMoments();
    const matches = moments.filter(({ isGuess }) => !isGuess);
    const isFinal = stage === "done";
    const found = `${formatCount(matches.length, "moment")} in ${formatCount(new Set(matches.map(({ video }) => video)).size, "video")}`;
    this.welcome.hidden = true;
    this.results.hidden = false;
    setChildren(
      this.summary,
      el("h2", {}, matches.length ? found : isFinal ? "Not in these videos" : "Searching…", matches.length > 0 && !isFinal && " so far"),
      !isFinal && el("p", {}, el("progress", { max: total, value: completed }), STAGE_LABELS[stage], total && `: ${completed} of ${total}`),
      [understood && `Searched for: ${understood}`, ...notes, moments.length > 0 && !matches.length && "The nearest guesses:"].map((text) => text && el("p", { dir: "auto" }, text)),
    );
    // Replacing an unchanged list would lose a click in progress.
    const listKey = JSON.stringify([moments, this.opened?.moment]);
    if (listKey !== this.listKey) setChildren(this.list, moments.map((moment, index) => this.#createItem(moment, index)));
    this.listKey = listKey;
    const createExportButton = ([kind, [text, title]]) => {
      const onclick = ({ currentTarget: button }) => {
        button.disabled = true;
        this.#download(kind, matches).finally(() => (button.disabled = false));
      };
      return el("button.plain", { onclick, title }, text);
    };
    const unreadable = Object.entries(failures).map(([name, message]) => el("li", {}, el("b", { dir: "auto" }, name), message));
    setChildren(
      this.footer,
      isFinal && matches.length > 0 && el(".exports", {}, Object.entries(EXPORTS).map(createExportButton)),
      unreadable.length > 0 && el("details", { open: unreadable.length < 4 }, el("summary", {}, `${formatCount(unreadable.length, "file")} not searched`), el("ul", {}, unreadable)),
    );
  }

  #createItem(moment, index) {
    const isOpen = this.opened?.video === moment.video && isOverlapping(this.opened.moment, moment);
    const attributes = { onclick: () => this.#openMoment(moment), "aria-pressed": String(isOpen), "data-key": index, title: moment.video };
    const text = el("span", {}, el("b", { dir: "auto" }, moment.video), el("small", {}, formatSpan(moment), moment.isCorrected && " · corrected"));
    return el("li", {}, el(`button.moment${moment.isGuess ? ".guess" : ""}`, attributes, el("img", { src: moment.thumbnail, alt: "" }), text));
  }

  #openMoment(moment, { shouldPlay = true } = {}) {
    const { video } = moment;
    const isNewVideo = this.opened?.video !== video;
    const opened = (this.opened = Object.assign(isNewVideo ? { video } : this.opened, { moment, shouldPlay, isSeekPending: true }));
    this.title.textContent = video;
    this.#showError();
    this.#renderResults();
    if (!isNewVideo) return this.#showScene();
    this.player.show();
    const isCurrent = () => this.opened === opened;
    const showAnswer = (scene, { id, version }) => {
      for (const field of ["maps", "method"]) {
        const compute = (argument) => this.server.compute_panel(id, field, argument ?? false);
        scene[field] = scene[field] ? Object.assign(compute, { key: `${id} ${version}` }) : undefined;
      }
      opened.scene = scene;
      this.#showScene();
    };
    const showVideo = ({ url }) => {
      opened.url = url;
      this.#showScene();
    };
    this.#runJob({ kind: "open", video }, showAnswer, isCurrent);
    this.#runJob({ kind: "playback", video }, showVideo, isCurrent);
  }

  #showScene() {
    const { player, opened } = this;
    const { video, scene, url, moment, shouldPlay, isSeekPending } = opened;
    if (!scene) return;
    player.show({ ...scene, key: `${this.name}/${video}`, name: video, url, notice: url ? "" : "Preparing the video for playback…" });
    opened.isSeekPending = false;
    if (isSeekPending && shouldPlay) player.playSegment(player.segments.find((segment) => isOverlapping(segment, moment)) ?? moment);
  }

  #download(kind, moments) {
    const clips = moments.map(({ video, start, end }) => [video, start, end]);
    return this.#runJob({ kind, clips }, ({ url, name }) => el("a", { href: resolveUrl(url), download: name }).click());
  }
}

export function mount({ element, props, server }) {
  element.firstElementChild.classList.add("vtg", "vtg-directory");
  new DirectoryPage(element.firstElementChild, server, props.value);
}
