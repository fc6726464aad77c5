// Connects the player to `GroundingPlayer` in vtg/ui/player.py.

import { Player } from "./player.js";

const CALLBACK_FIELDS = ["maps", "method", "transcript"]; // each holds a key from `register_callback`

export function mount({ element, props, watch, trigger, server }) {
  const root = element.firstElementChild;
  if (!root.closest(".vtg")) root.classList.add("vtg", "themed");
  const onselect = ({ rank, start, end, score }) => trigger("select", { index: rank ?? null, value: { start, end, score: score ?? null } });
  const player = new Player({ onselect, onedit: (label) => trigger("edit", { label }) });
  root.append(player.element);
  let filmstrip = { frames: [] };
  let scene, isPressed, isDeferred;

  /** A scene replaces rows and cards and moves the playhead, which would lose a click in progress. */
  function drawScene() {
    isDeferred = isPressed;
    if (!isDeferred) player.show(scene && { frames: filmstrip.frames, ...scene });
    player.element.toggleAttribute("data-loading", Boolean(isDeferred || filmstrip.frames.length < scene?.more?.count));
  }

  root.addEventListener("pointerdown", (event) => (isPressed = !event.button));
  for (const name of ["pointerup", "pointercancel", "contextmenu"]) {
    addEventListener(name, () => {
      isPressed = false;
      setTimeout(() => isDeferred && drawScene()); // after the click event
    });
  }

  /** Fetch thumbnails in batches, until `target` has the `more.count` that the server holds. */
  async function fetchFrames(target) {
    if (target.isFetching) return;
    target.isFetching = true;
    while (target === filmstrip && target.frames.length < scene?.more?.count) {
      const batch = await server.run_callback(scene.more.key, target.frames.length);
      if (!batch?.length) break;
      target.frames = [...target.frames, ...batch];
      if (target === filmstrip) drawScene();
    }
    target.isFetching = false;
  }

  function showValue() {
    const { scene: json = "null", video } = props.value ?? {};
    scene = JSON.parse(json);
    if (scene?.key !== filmstrip.key) filmstrip = { key: scene?.key, frames: [] };
    if (!scene) return drawScene();
    for (const field of CALLBACK_FIELDS) {
      const key = scene[field];
      if (key) scene[field] = Object.assign((argument) => server.run_callback(key, argument), { key });
    }
    scene.url ??= video?.url;
    drawScene();
    fetchFrames(filmstrip);
  }

  watch("value", showValue);
  showValue();
}
