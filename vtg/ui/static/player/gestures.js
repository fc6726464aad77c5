// Pointer, touch and keyboard bindings.

const DRAG_THRESHOLD_PIXELS = { mouse: 4, touch: 12 }; // by then the direction of a touch is clear
const GRIP_PIXELS = { mouse: 10, touch: 22 };
const MIN_PINCH_PIXELS = 10;
const WHEEL_PIXELS_PER_DOUBLING = 120;

const getDevice = ({ pointerType }) => (pointerType === "mouse" ? "mouse" : "touch");
const isOnTrack = ({ target }) => Boolean(target.closest(".track, .handle"));

/** A touch that moves more vertically than horizontally scrolls the page. */
function isDrag(from, to) {
  const [dx, dy] = [Math.abs(to.clientX - from.clientX), Math.abs(to.clientY - from.clientY)];
  return dx > DRAG_THRESHOLD_PIXELS[getDevice(to)] && (getDevice(to) === "mouse" || dx > dy);
}

/** A click seeks, and a drag scrubs or marks. Ctrl with the wheel, or a pinch, zooms. A horizontal wheel pans. */
export function bindPointer(player) {
  const { timeline, playback, marker } = player;
  const grid = timeline.element;
  const getSecondsPerPixel = () => player.viewport.length / timeline.tracks.clientWidth;
  const touches = new Map(); // clientX by pointer id
  let press;

  function cancelPress() {
    if (marker.drag) marker.endDrag(false);
    if (press?.isDrag) playback.setTime(press.timeBefore);
    press = undefined;
  }

  function startMarking(event) {
    const canCreate = marker.isSingle || Boolean(event.target.closest(".row.marking, .handle"));
    if (marker.isActive) marker.startDrag(timeline.getTimeAt(event), GRIP_PIXELS[getDevice(event)] * getSecondsPerPixel(), canCreate);
  }

  function updatePinch(event) {
    const other = touches.size === 2 && [...touches].find(([id]) => id !== event.pointerId);
    const getGap = (x) => Math.max(Math.abs(x - other[1]), MIN_PINCH_PIXELS);
    if (other) player.viewport.zoomBy(getGap(event.clientX) / getGap(touches.get(event.pointerId)), timeline.getTimeAt({ clientX: other[1] }));
    touches.set(event.pointerId, event.clientX);
  }

  grid.addEventListener("pointerdown", (event) => {
    if (event.pointerType === "touch") touches.set(event.pointerId, event.clientX);
    if (touches.size > 1) return cancelPress();
    if (event.button || !isOnTrack(event) || event.target.closest("button")) return;
    press = { event: { clientX: event.clientX, clientY: event.clientY, pointerType: event.pointerType, target: event.target }, timeBefore: playback.time };
    grid.setPointerCapture(event.pointerId);
  });
  grid.addEventListener("pointermove", (event) => {
    if (touches.has(event.pointerId)) updatePinch(event);
    timeline.updateTooltip(!press && event.pointerType === "mouse" && isOnTrack(event) ? event : undefined);
    if (press && !press.isDrag && isDrag(press.event, event)) {
      press.isDrag = true;
      startMarking(press.event);
    }
    if (!press?.isDrag) return;
    if (marker.drag) marker.moveDrag(timeline.getTimeAt(event));
    playback.setTime(timeline.getTimeAt(event));
  });
  // By default Chromium ends a fast horizontal move with a fling, and uses the next tap only to stop it.
  grid.addEventListener("touchmove", (event) => (touches.size > 1 || press?.isDrag) && event.cancelable && event.preventDefault(), { passive: false });
  // Seeking waits for the release, because a touch that starts here may turn into a scroll.
  grid.addEventListener("pointerup", (event) => {
    if (!press) return;
    playback.seekTo(timeline.getTimeAt(event));
    const isOnHandle = !press.isDrag && press.event.target.matches(".handle");
    (isOnHandle ? press.event.target : timeline.slider).focus({ preventScroll: true, focusVisible: false });
    if (marker.drag) marker.endDrag(true);
    press = undefined;
  });
  grid.addEventListener("pointercancel", cancelPress);
  grid.addEventListener("pointerleave", (event) => {
    touches.delete(event.pointerId);
    timeline.updateTooltip(undefined);
  });

  // Ignore the rest of a double click that began outside this scene, such as on a study's "Next" button.
  let pressedKey;
  const isStrayClick = (event) => event.detail > 1 && pressedKey !== player.scene?.key;
  player.element.addEventListener("mousedown", (event) => {
    if (event.detail === 1) pressedKey = player.scene.key;
    if (isStrayClick(event)) cancelPress();
  });
  player.element.addEventListener("click", (event) => isStrayClick(event) && event.stopPropagation(), { capture: true });

  const isolateWord = ({ target }) => player.stage.maps.isolateWord(target.closest("[data-word]:not(.minor)")?.dataset.word);
  player.element.addEventListener("pointerover", isolateWord);
  player.element.addEventListener("focusin", (event) => event.target.matches(".stage") || isolateWord(event));
  player.element.addEventListener("pointerleave", (event) => event.pointerType === "touch" || isolateWord(event));

  const handleWheel = (event) => {
    const { viewport } = player;
    const dx = event.shiftKey ? event.deltaX || event.deltaY : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
    if (event.ctrlKey || event.metaKey) viewport.zoomBy(2 ** (-event.deltaY / WHEEL_PIXELS_PER_DOUBLING), timeline.getTimeAt(event));
    else if (dx && viewport.isZoomed) viewport.setRange(viewport.start + dx * getSecondsPerPixel());
    else return;
    event.preventDefault();
  };
  grid.addEventListener("wheel", handleWheel, { passive: false });
}

export function bindKeys(player) {
  const { playback, marker, corrections } = player;
  const seekBy = (sign, event) => playback.seekTo(playback.time + sign * (event.shiftKey ? 10 : 1));
  const rejectSelected = () => corrections.isEditing && marker.selected && marker.commitSpan(marker.selected);
  const actions = {
    " ": () => playback.togglePlaying(),
    k: () => playback.togglePlaying(),
    arrowleft: (event) => seekBy(-1, event),
    arrowright: (event) => seekBy(1, event),
    home: () => playback.seekTo(0),
    end: () => playback.seekTo(playback.duration),
    n: () => player.playAdjacentSegment(1),
    p: () => player.playAdjacentSegment(-1),
    "+": () => player.zoomBy(2),
    "=": () => player.zoomBy(2),
    "-": () => player.zoomBy(1 / 2),
    0: () => player.viewport.resetZoom(),
    i: () => marker.isActive && marker.setEdge("start"),
    o: () => marker.isActive && marker.setEdge("end"),
    delete: rejectSelected,
    backspace: rejectSelected,
    "ctrl+z": () => corrections.undoChange(),
  };
  player.element.addEventListener("keydown", (event) => {
    const key = `${event.ctrlKey || event.metaKey ? "ctrl+" : ""}${event.key.toLowerCase()}`;
    const isNative = key === " " ? event.target.matches("button") : /^(arrow|home|end)/.test(key) && event.target.matches("input");
    if (!actions[key] || isNative || event.altKey || event.defaultPrevented) return;
    event.preventDefault();
    actions[key](event);
  });
  // After a click, or when the focused control disappears, the stage takes the focus, so that Space pauses.
  const focusStage = () => player.stage.element.focus({ preventScroll: true });
  const restoreFocus = () => document.activeElement === document.body && focusStage();
  player.element.addEventListener("click", (event) => (event.detail && event.target.closest("button, input, video") ? focusStage() : restoreFocus()));
  player.element.addEventListener("keydown", restoreFocus);
  player.element.addEventListener("focusout", ({ target }) => target.hidden && focusStage());
}
