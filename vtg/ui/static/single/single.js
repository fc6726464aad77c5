// One video and its results, as a standalone file or in a notebook's iframe. vtg/ui/single.py makes the data.

import { el, setChildren } from "../player/dom.js";
import { Player } from "../player/player.js";
import { followTheme } from "./page.js";

export function start(root, { scenes, video, frames, notice }) {
  const bytes = video && Uint8Array.from(atob(video), (character) => character.charCodeAt(0));
  const url = bytes && URL.createObjectURL(new Blob([bytes], { type: "video/mp4" })); // seeking in a data URL is slow
  const player = new Player();
  const choices = el(".choices", { role: "group", "aria-label": "Results", hidden: scenes.length < 2 });
  const hasSeveralModels = new Set(scenes.map(({ answer }) => answer.model)).size > 1;

  function selectScene(selected) {
    const createButton = (scene, i) => {
      const text = [hasSeveralModels && scene.answer.model, scene.answer.query].filter(Boolean).join(": ");
      return el("button.plain", { onclick: () => selectScene(scene), "aria-pressed": String(scene === selected), "data-key": i, dir: "auto" }, text);
    };
    setChildren(choices, scenes.map(createButton));
    player.show({ ...selected, key: "video", url, frames, notice });
  }

  followTheme();
  setChildren(root, choices, player.element);
  selectScene(scenes[0]);
  if (window.frameElement) {
    document.body.classList.add("framed");
    new ResizeObserver(() => (frameElement.style.height = `${root.offsetHeight + 2}px`)).observe(root);
  }
}
