// DOM helpers. No element is ever built from markup, so a user's text cannot become HTML.

const DOWNLOAD_TIMEOUT_MILLISECONDS = 60_000;

/** Resolve `path` against the Gradio app's root, which may be a subpath of its host, or else against the page. */
export function resolveUrl(path) {
  const root = window.gradio_config && new URL(window.gradio_config.root).pathname.replace(/\/?$/, "/");
  return new URL(path, root ? new URL(root, document.baseURI) : document.baseURI).href;
}

/** Create an element: `el("button.play", { onclick, "aria-label": "Play" }, child, "text")`. Falsy children are omitted. */
export function el(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = ["svg", "path"].includes(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value);
  }
  return setChildren(element, ...children);
}

/** Replace the children of `element`. Keyboard focus moves to the new child with the same `data-key`. */
export function setChildren(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
  return element;
}

const ICONS = {
  play: "M7 4.5v15l12-7.5z",
  pause: "M7 5h2.5v14H7zM14.5 5H17v14h-2.5z",
  sound: "M4 9.5v5h3.5L12 18.5v-13L7.5 9.5zM15.5 9a4 4 0 0 1 0 6M18 6a8 8 0 0 1 0 12",
  muted: "M4 9.5v5h3.5L12 18.5v-13L7.5 9.5zM16 9.5l5 5M21 9.5l-5 5",
  expand: "M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5",
  plus: "M12 6v12M6 12h12",
  minus: "M6 12h12",
  fit: "M4 6v12M20 6v12M8 12h8M10 9.5 7.5 12l2.5 2.5M14 9.5l2.5 2.5-2.5 2.5",
  outline: "M5 12c0-4 2.5-7 6.5-7S20 7.5 19.5 12 16 19.5 11.5 19 5 16 5 12zM12 11.5v1",
  edit: "M5 19l1-4L16 5l3 3L9 18zM14 7l3 3",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 19.5h14",
};

export const icon = (name) => el(`svg.icon.icon-${name}`, { viewBox: "0 0 24 24", "aria-hidden": true }, el("path", { d: ICONS[name] }));

/** Download `text` as a file named `name`. */
export function saveText(name, text) {
  const href = URL.createObjectURL(new Blob([text]));
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_TIMEOUT_MILLISECONDS);
}

/** Scroll `container`, and none of its ancestors, by the least distance that shows `child`. */
export function scrollToChild(container, child) {
  const [outer, inner] = [container, child].map((element) => element.getBoundingClientRect());
  const getOffset = (near, far) => Math.min(inner[near] - outer[near], Math.max(inner[far] - outer[far], 0));
  container.scrollBy(getOffset("left", "right"), getOffset("top", "bottom"));
}

/** The tab's session storage, or a plain object in a frame that denies access to it. */
export const storage = (() => {
  try {
    return sessionStorage;
  } catch {
    return {};
  }
})();
