// The mouse, the wheel and fingers on a pane.

/** @import { Pane } from "./pane.js" */

/** A trackpad sends many small turns where a wheel sends one notch. */
const WHEEL_PIXELS_A_SLICE = 30;
const SWIPE_PIXELS_A_SLICE = 6;
const TAP_PIXELS = 6;

/** @typedef {{move(event: PointerEvent): void, end?(event: PointerEvent): void, cancel?(): void}} Drag */

/** @param {Pane} pane */
export function listenTo(pane) {
  const { canvas, viewer } = pane;
  /** @type {Map<number, PointerEvent>} */
  const pointers = new Map();
  /** @type {Drag | null} */
  let drag = null;
  let turned = 0;

  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) return viewer.zoomBy(Math.exp(-event.deltaY / 300), pane.indexAt(event));
    turned += event.deltaY * (event.deltaMode ? WHEEL_PIXELS_A_SLICE : 1);
    if (Math.abs(turned) < WHEEL_PIXELS_A_SLICE) return;
    viewer.scroll(pane, -Math.sign(turned));
    viewer.hover(pane, pane.indexAt(event));
    turned = 0;
  });
  canvas.addEventListener("pointerdown", (event) => {
    if (!viewer.volume) return;
    canvas.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    drag?.cancel?.();
    drag = pointers.size > 1 ? pinch(pane, pointers) : startDrag(pane, event);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (pointers.has(event.pointerId)) pointers.set(event.pointerId, event);
    drag?.move(event);
    viewer.hover(pane, pane.indexAt(event));
  });
  canvas.addEventListener("pointerleave", () => viewer.hover(null, null));
  for (const type of /** @type {const} */ (["pointerup", "pointercancel"])) {
    canvas.addEventListener(type, (event) => {
      if (type === "pointerup") drag?.end?.(event);
      else drag?.cancel?.();
      pointers.delete(event.pointerId);
      drag = null;
    });
  }
}

/**
 * @param {Pane} pane
 * @param {PointerEvent} start
 * @returns {Drag | null}
 */
function startDrag(pane, start) {
  const { viewer } = pane;
  if (start.button === 2) {
    const [low, high] = viewer.levels;
    return {
      move: ({ clientX, clientY }) =>
        viewer.setWindow(
          (low + high) / 2 + ((clientY - start.clientY) * (high - low)) / 300,
          (high - low) * Math.exp((clientX - start.clientX) / 200),
        ),
    };
  }
  if (start.button === 1 || start.shiftKey) {
    const held = pane.indexAt(start);
    return { move: (event) => viewer.pan(pane, held, event) };
  }
  const work = viewer.volume && viewer.tool?.start(pane, viewer.volume, start);
  if (work) return work;
  if (start.pointerType === "touch") return swipe(pane, start);
  viewer.pick(pane.indexAt(start));
  return { move: (event) => viewer.moveTo(pane.indexAt(event)) };
}

/**
 * A finger drawn up or down goes through the slices, and a tap is a click.
 * @param {Pane} pane
 * @param {PointerEvent} start
 * @returns {Drag}
 */
function swipe(pane, start) {
  const first = pane.slice;
  let tapped = true;
  return {
    move({ clientY }) {
      tapped &&= Math.abs(clientY - start.clientY) < TAP_PIXELS;
      pane.viewer.scroll(pane, first + Math.trunc((start.clientY - clientY) / SWIPE_PIXELS_A_SLICE) - pane.slice);
    },
    end: (event) => tapped && pane.viewer.pick(pane.indexAt(event)),
  };
}

/**
 * @param {Pane} pane
 * @param {Map<number, PointerEvent>} pointers
 * @returns {Drag}
 */
function pinch(pane, pointers) {
  const fingers = () => {
    const [a, b] = pointers.values();
    const apart = Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
    return { apart, clientX: (a.clientX + b.clientX) / 2, clientY: (a.clientY + b.clientY) / 2 };
  };
  const [start, zoom] = [fingers(), pane.viewer.zoom];
  const held = pane.indexAt(start);
  return {
    move() {
      const now = fingers();
      pane.viewer.zoomBy((zoom * now.apart) / start.apart / pane.viewer.zoom, held);
      pane.draw();
      pane.viewer.pan(pane, held, now);
    },
  };
}
