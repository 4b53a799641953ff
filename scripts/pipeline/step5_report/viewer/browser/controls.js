// The viewer's buttons, sliders and keys.

import { find, findAll } from "./dom.js";

/** @import { Viewer } from "./viewer.js" */

const PRESETS = ["all", "selected", "bone"];

/**
 * Connect the controls in the viewer's element.
 * @param {Viewer} viewer
 * @returns {(event: KeyboardEvent) => void} acts on the viewer's keys
 */
export function connectControls(viewer) {
  const { element, panes } = viewer;
  const [outlines, middle, width] = ["outlines", "middle", "width"].map((name) =>
    find(`[name=${name}]`, element, HTMLInputElement),
  );
  const [presets, under] = [findAll("[data-preset]", element), find(".under", element)];
  /** @param {Partial<Viewer>} changes */
  const set = (changes) => Object.assign(viewer, changes).redraw();

  outlines.addEventListener("change", () => set({ outlined: outlines.checked }));
  for (const button of presets) button.addEventListener("click", () => set({ preset: button.dataset.preset }));
  for (const slider of [middle, width]) {
    slider.addEventListener("input", () => viewer.setWindow(-middle.valueAsNumber, 2 ** -width.valueAsNumber));
  }
  for (const pane of panes) {
    pane.slider.addEventListener("input", () => viewer.scroll(pane, pane.slider.valueAsNumber - pane.slice));
    find("button", pane.element).addEventListener("click", () => viewer.enlarge(pane));
  }
  viewer.addEventListener("draw", () => {
    const [low, high] = viewer.levels;
    outlines.checked = viewer.outlined;
    middle.valueAsNumber = -(low + high) / 2;
    width.valueAsNumber = -Math.log2(high - low);
    for (const button of presets) button.ariaPressed = String(button.dataset.preset === viewer.preset);
    const name = (viewer.pointer && viewer.volume?.muscleAt(viewer.pointer)?.title) ?? "";
    if (under.textContent !== name) under.textContent = name;
  });

  /** @param {number} slices */
  const scroll = (slices) => viewer.scroll(viewer.hovered ?? viewer.large, slices);
  /** @type {Record<string, () => void>} */
  const keys = {
    arrowup: () => scroll(1),
    arrowdown: () => scroll(-1),
    pageup: () => scroll(10),
    pagedown: () => scroll(-10),
    o: () => set({ outlined: !viewer.outlined }),
    w: () => set({ preset: PRESETS[(PRESETS.indexOf(viewer.preset) + 1) % PRESETS.length] }),
    v: () => viewer.enlarge(panes[(panes.indexOf(viewer.large) + 1) % panes.length]),
    "+": () => viewer.zoomBy(1.25),
    "=": () => viewer.zoomBy(1.25),
    "-": () => viewer.zoomBy(0.8),
    0: () => viewer.zoomBy(0),
  };
  return (event) => {
    const muscle = viewer.volume?.muscle(Number(event.key));
    const action = muscle ? () => viewer.visit(muscle) : keys[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  };
}
