// The page of `vtg eval --report`. vtg/ui/report.py builds the data; its `models` end with the blind guess.

import { el, setChildren } from "../player/dom.js";
import { followTheme } from "../single/page.js";
import { List } from "./list.js";
import { formatCount } from "./parts.js";
import { createPlots } from "./plots.js";
import { createDifferencesCard, createMetricsCard, createOutcomesCard, createSplitsCard } from "./tables.js";
import { Viewer } from "./viewer.js";

export function start(root, data) {
  const viewer = new Viewer(data);
  const list = new List(data, (...selection) => viewer.openQuery(...selection));
  const browser = el("section.browser", { id: "queries" }, el("h2", {}, "Every query"), list.controls, el(".panes", {}, list.element, viewer.element));
  const showFiltered = (filter) => {
    list.setFilter(filter);
    browser.scrollIntoView();
  };
  const absent = data.absent ? `, ${data.absent.toLocaleString("en")} of them absent,` : "";
  const summary = `${formatCount(data.queries, "query", "queries")}${absent} on ${formatCount(data.videos, "video", "videos")}`;
  followTheme();
  setChildren(
    root,
    el("header", {}, el("div", {}, el("h1", { dir: "auto" }, data.title), el("p.hint", {}, summary)), el("a.plain", { href: "#queries" }, "Browse the queries")),
    el(".summary", {}, createMetricsCard(data), createDifferencesCard(data), createPlots(data), createOutcomesCard(data, showFiltered), createSplitsCard(data, showFiltered)),
    browser,
  );
  list.setFilter({});
}
