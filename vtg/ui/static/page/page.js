// The video bar between the search box and the player: uploads, the video's status, and this tab's session.
// The session is the component's value: { tab, video, name, example, searches, pending }. `pending` is a query that was
// submitted while no video could answer it. vtg/ui/events.py handles the events.

import { el, resolveUrl, setChildren } from "../player/dom.js";
import { formatPercent } from "../player/format.js";
import { retryFailedCalls, uploadFile } from "./server.js";
import { bindVideoInputs } from "./welcome.js";

const STORAGE_KEY = `vtg session ${location.pathname}`;
const REFRESH_TIMEOUT_MILLISECONDS = 30_000;
const EMPTY_SESSION = { video: null, name: null, example: null, searches: [], pending: null };

class Page {
  status = {};
  serial = 0; // counts the session's changes, so that a stale status is recognised
  calls = new Map();
  uploads = []; // oldest first, until the server accepts or refuses each

  constructor({ element, props, watch, trigger, server }) {
    const root = element.closest(".vtg-page");
    const $ = (selector) => root.querySelector(selector);
    Object.assign(this, { root, $, props, trigger, server, config: props.config });
    retryFailedCalls((isOffline) => ($(".offline").hidden = !isOffline));
    bindVideoInputs(this);
    root.append(el("p.retention", {}, this.config.retention));
    watch("status", () => this.#receiveStatus(props.status));
    watch("reply", () => this.calls.get(props.reply.call)?.(props.reply));

    $(".cancel").onclick = () => this.#cancelWork();
    $(".restart").onclick = () => this.#restartJobs();
    $(".delete").onclick = () => this.#deleteVideo();
    $(".another").onclick = () => this.#toggleChooser();
    addEventListener("vtg-submit", ({ detail }) => this.#submitQuery(detail));
    addEventListener("vtg-search", ({ detail }) => this.#chooseQuery(detail));
    addEventListener("vtg-download", ({ detail: { done, ...request } }) => this.#downloadFile(request).finally(done));
    addEventListener("vtg-settings", () => this.#updateSession());
    root.addEventListener("click", ({ target }) => target.matches(".toggles [data-panel]") && target.setAttribute("aria-expanded", target.matches("[aria-expanded=false]")));
    addEventListener("keydown", ({ key }) => {
      const toggles = key === "Escape" ? root.querySelectorAll(".toggles [aria-expanded=true]") : [];
      toggles.forEach((button) => button.click());
      if (toggles.length) $(".stage").focus({ preventScroll: true });
    });
    // A tab that finds its stored session still open is a duplicate of another, and gets its own id.
    addEventListener("pagehide", () => this.#saveSession(false));
    addEventListener("pageshow", () => this.#updateSession());
    document.addEventListener("visibilitychange", () => document.hidden || this.#updateSession());
    const { isOpen, ...stored } = tryStorage((storage) => JSON.parse(storage[STORAGE_KEY])) ?? { isOpen: true };
    this.session = { ...EMPTY_SESSION, ...stored, ...(isOpen && { tab: crypto.getRandomValues(new Uint32Array(2)).join("-") }) };
    setTimeout(() => this.#updateSession());
  }

  get queryInput() {
    return this.$(".top .query input");
  }

  get isChooserOpen() {
    return !this.session.video || this.isChoosing || this.status.phase === "gone";
  }

  /** Set the `problem` and `hint` lines. One that is not given stays as it is. */
  showMessages(messages) {
    for (const [name, text = ""] of Object.entries(messages)) {
      const line = Object.assign(this.$(`.bar .${name}`), { textContent: text, hidden: !text });
      if (text) line.scrollIntoView({ block: "nearest" });
    }
  }

  clearMessages() {
    this.showMessages({ problem: "", hint: "" });
  }

  /** Open a `file` or an `example`. The current video and earlier uploads stay until the server has accepted it. */
  async openVideo({ file, example = null }, hint) {
    this.showMessages({ problem: "", hint });
    if (file?.size > this.config.maxBytes) return this.showMessages({ problem: `${file.name}: ${this.config.sizeError}` });
    const name = file?.name ?? this.config.examples[example].title;
    const upload = Object.assign(new AbortController(), { name, typedText: this.queryInput.value });
    const { signal } = upload;
    const removeUpload = () => (this.uploads = this.uploads.filter((other) => other !== upload));
    signal.addEventListener("abort", removeUpload);
    this.uploads.push(upload);
    this.#render();
    try {
      const id = file && (await uploadFile(file, (progress) => this.#render((upload.progress = progress)), signal));
      const { video } = await this.#callServer("upload", { upload: id ?? null, name, example, tab: this.session.tab });
      if (signal.aborted) return this.trigger("delete", { video, tab: this.session.tab });
      for (const older of this.uploads.slice(0, this.uploads.indexOf(upload))) older.abort();
      this.#replaceVideo({ video, name, example }, file, upload.typedText === this.queryInput.value);
    } catch (error) {
      if (!signal.aborted) this.showMessages({ problem: error.message });
    }
    removeUpload();
    this.#updateSession();
  }

  async addSubtitles(file) {
    const { video } = this.session;
    this.clearMessages();
    if (!video) return this.showMessages({ hint: `Add the video first, or drop it together with ${file.name}.` });
    try {
      await this.#callServer("edit", { video, upload: await uploadFile(file, () => {}, new AbortController().signal) });
      this.showMessages({ hint: `What is said is now read from ${file.name}.` });
    } catch (error) {
      this.showMessages({ problem: error.message });
    }
    this.#updateSession();
  }

  #setQueryText(text) {
    this.queryInput.value = text;
    this.queryInput.dispatchEvent(new Event("input"));
  }

  /** Search for a query that was clicked, not typed. */
  #chooseQuery(search) {
    this.#setQueryText(search.query);
    this.#submitQuery(search);
  }

  #submitQuery(search) {
    const query = search.query.trim();
    if (!query) return this.showMessages({ hint: "Type what to look for, such as “a dog catches a frisbee”." });
    if (this.status.phase !== "gone") this.clearMessages();
    this.#updateSession({ pending: { ...search, query } });
  }

  #replaceVideo(next, file, isQueryUnedited) {
    const { video, name, searches, tab } = this.session;
    const isSameVideo = this.status.phase === "gone" && name === next.name;
    if (video && video !== next.video) this.trigger("delete", { video, tab });
    Object.assign(this, { file, isChoosing: false, status: {} });
    Object.assign(this.session, next, { searches: isSameVideo ? searches : [] });
    if (this.$(".problem").textContent === this.statusError) this.showMessages({ problem: "" });
    if (isSameVideo || this.session.pending) return;
    // Text that the visitor is typing is neither searched, replaced nor selected.
    const query = this.config.examples[next.example]?.queries[0];
    if (query) this.session.pending = { query };
    if (query && isQueryUnedited) this.#setQueryText(query);
    const isStale = ["", searches[0]?.query].includes(this.queryInput.value.trim()) && isQueryUnedited;
    if (!query && isStale && !this.$(".settings:focus-within")) this.queryInput.select();
  }

  #toggleChooser() {
    this.isChoosing = !this.isChoosing;
    this.clearMessages();
    this.#updateSession();
  }

  async #restartJobs() {
    const { video, example, tab } = this.session;
    if (this.status.phase === "gone") return this.file || example !== null ? this.openVideo({ file: this.file, example }) : this.$(".choose").click();
    this.clearMessages();
    this.statusError = "";
    this.status = {};
    this.#render();
    await this.#callServer("upload", { upload: video, tab }).catch(() => {}); // the next status has the error
    this.#updateSession();
  }

  #cancelWork() {
    if (this.uploads.length) for (const upload of this.uploads) upload.abort();
    else this.trigger("stop", { video: this.session.video });
    this.#updateSession();
  }

  #deleteVideo() {
    const { video } = this.session;
    this.trigger("delete", { video, tab: null });
    tryStorage((storage) => Object.keys(storage).forEach((key) => key.includes(video) && storage.removeItem(key)));
    this.#setQueryText("");
    Object.assign(this, { file: undefined, isChoosing: false, status: {} });
    this.showMessages({ problem: "", hint: "The video was deleted." });
    this.#updateSession(EMPTY_SESSION);
  }

  async #downloadFile(request) {
    this.showMessages({ problem: "" });
    try {
      const data = { video: this.session.video, download: { ...request, id: Math.random() } };
      let reply;
      do reply = await this.#callServer("download", data);
      while (reply.pending);
      el("a", { href: resolveUrl(reply.url), download: reply.name }).click();
    } catch (error) {
      this.showMessages({ problem: error.message });
      this.#updateSession();
    }
  }

  /** Trigger `event` and return its reply, or throw its error. */
  async #callServer(event, data) {
    const call = Math.random();
    const reply = await new Promise((resolve) => {
      this.calls.set(call, resolve);
      this.trigger(event, { ...data, call });
    });
    this.calls.delete(call);
    if (reply.error) throw new Error(reply.error);
    return reply;
  }

  /** Apply `changes`, search for the pending query if a video can answer it, and tell the server. */
  #updateSession(changes) {
    const session = Object.assign(this.session, changes);
    if (session.pending && !this.isChooserOpen && !this.uploads.length) {
      // One more is kept than is shown, so that a refused query displaces none.
      const earlier = session.searches.filter(({ query }) => query !== session.pending.query).slice(0, this.config.maxEarlier + 1);
      Object.assign(session, { searches: [session.pending, ...earlier], pending: null });
    }
    this.serial += 1;
    this.#saveSession(true);
    this.#requestStatus();
    this.#render();
  }

  #saveSession(isOpen) {
    tryStorage((storage) => (storage[STORAGE_KEY] = JSON.stringify({ ...this.session, isOpen })));
  }

  /** One request at a time, so that `drawn` names the scene on the page. Later changes are sent after its response. */
  async #requestStatus() {
    if (this.isRequesting) return;
    this.isRequesting = true;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.#receiveStatus({}), REFRESH_TIMEOUT_MILLISECONDS);
    await undefined; // so that the changes of one task share a request
    this.props.value = { ...this.session, serial: this.serial, drawn: this.drawn ?? "" };
    this.trigger("input");
  }

  #receiveStatus(status) {
    Object.assign(this, { isRequesting: false, drawn: status.drawn });
    if (status.serial !== this.serial) return this.#requestStatus();
    this.status = status;
    if ((status.error ?? "") !== (this.statusError ?? "")) {
      if (status.error || this.$(".problem").textContent === this.statusError) this.showMessages({ problem: status.error });
      this.statusError = status.error;
    }
    const [refusal] = Object.values(status.refused ?? {});
    if (refusal) {
      this.showMessages({ problem: refusal });
      this.#updateSession({ searches: this.session.searches.filter(({ query }) => !Object.hasOwn(status.refused, query)) });
    }
    if (status.phase === "gone" && this.session.example !== null && !this.uploads.length) this.#restartJobs();
    this.#render();
    if (this.isRequesting) return;
    clearTimeout(this.timer);
    if (status.poll) this.timer = setTimeout(() => this.#requestStatus(), status.poll * 1000);
    if (status.stage) this.server.wait(this.session.video, status.stage).finally(() => status === this.status && this.#requestStatus());
  }

  #render() {
    const { $, root, session, isChooserOpen } = this;
    const upload = this.uploads.at(-1);
    const uploadStatus = upload?.progress < 1 ? { text: `Uploading, ${formatPercent(upload.progress)}`, progress: upload.progress } : {};
    const { phase = "running", text = "Opening", progress } = upload ? uploadStatus : this.status;
    const isExample = session.example !== null;
    root.dataset.phase = session.video || upload ? phase : "empty";
    root.toggleAttribute("data-busy", Boolean(upload) || this.status.serial !== this.serial);
    $(".welcome").hidden = !isChooserOpen;
    $(".reminder").hidden = !session.pending || Boolean(upload);
    $(".status").hidden = !session.video && !upload;
    $(".file").textContent = upload?.name ?? session.name;
    $(".phase").textContent = text;
    $(".status progress").hidden = phase !== "running";
    $(".cancel").hidden = phase !== "running" || (isExample && !upload);
    $(".restart").hidden = ["running", "done"].includes(phase);
    $(".delete").hidden = Boolean(upload) || isExample;
    $(".subtitles").hidden = Boolean(upload) || isExample || phase === "gone";
    $(".another").hidden = Boolean(upload) || phase === "gone";
    $(".another").textContent = this.isChoosing ? "Back to this video" : "New video";
    if (progress) $(".status progress").value = progress;
    else $(".status progress").removeAttribute("value");
    const queries = upload || isChooserOpen ? undefined : this.config.examples[session.example]?.queries;
    const createChip = (query) => el("button.chip", { onclick: () => this.#chooseQuery({ query }), dir: "auto" }, query);
    if (queries !== this.suggestions) setChildren($(".suggestions"), queries?.length > 0 && [el("span", {}, "Try"), queries.map(createChip)]);
    this.suggestions = queries;
    if (isChooserOpen) $(".stage video")?.pause();
    else this.recording?.abort();
  }
}

/** Return `access(sessionStorage)`, or undefined if that throws, as it does in some frames. */
function tryStorage(access) {
  try {
    return access(sessionStorage);
  } catch {
    return undefined;
  }
}

export const mount = (gradio) => new Page(gradio);
