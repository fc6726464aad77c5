import { el, setChildren } from "./dom.js";
import { buildMethodRows } from "./method.js";
import { buildEvidenceRows } from "./rows.js";
import { Transcript } from "./transcript.js";

const TAB_TITLES = { evidence: "Words", transcript: "Transcript", method: "Method" };

/** Chooses the lower rows of the timeline. A tab's data comes from the scene's function of the same name, once it is opened. */
export class Tabs {
  constructor(player) {
    Object.assign(this, { player, selected: "evidence", isExpanded: false, requests: {} });
    this.transcript = new Transcript(player);
    this.element = el(".tabs", { role: "group", "aria-label": "View" });
  }

  /** The selected tab, unless this scene has no data for it. */
  get active() {
    return this.player.scene[this.selected] ? this.selected : "evidence";
  }

  /** The data of the active tab, if it has arrived. */
  get data() {
    return this.requests[this.active]?.data;
  }

  render(isNewQuery) {
    if (isNewQuery) this.requests = {};
    const names = Object.keys(TAB_TITLES).filter((name) => name === "evidence" || this.player.scene[name]);
    const createTab = (name) => {
      const onclick = () => {
        this.selected = name;
        if (this.requests[name]?.hasFailed) delete this.requests[name];
        this.player.render();
      };
      return el("button", { onclick, "aria-pressed": String(name === this.active), "data-key": name }, TAB_TITLES[name]);
    };
    this.element.hidden = names.length < 2;
    setChildren(this.element, names.map(createTab));
    if (this.active !== "evidence") this.#fetchData(this.active);
  }

  buildRows() {
    const { active, data, player, isExpanded } = this;
    const toggleExpanded = () => {
      this.isExpanded = !isExpanded;
      player.render();
    };
    if (active === "evidence") return buildEvidenceRows(player, { isExpanded, toggleExpanded });
    if (data) return active === "method" ? buildMethodRows(data) : this.transcript.buildRows(data);
    const text = this.requests[active].hasFailed ? "This view is not available for this search." : "Loading…";
    return [{ content: el("p.summary", { role: "status" }, text) }];
  }

  /** While an answer is being refined, the previous data stays until the new data has arrived. */
  async #fetchData(name) {
    const fetchData = this.player.scene[name];
    const previous = this.requests[name];
    if (previous && previous.key === fetchData.key) return;
    const request = (this.requests[name] = { key: fetchData.key, data: previous?.data });
    const isCurrent = () => request === this.requests[name] && this.player.scene;
    const data = await fetchData(false).catch(() => {});
    Object.assign(request, { data, hasFailed: !data });
    if (isCurrent()) this.player.render();
    if (!data?.hasHeaders || !isCurrent()) return;
    request.data = (await fetchData(true).catch(() => {})) ?? data; // the exact game takes longer
    if (isCurrent()) this.player.render();
  }
}
