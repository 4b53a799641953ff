// What the three panes show: the place, the window, the zoom and the selected muscle.

import { findAll } from "./dom.js";
import { listenTo } from "./gestures.js";
import { Pane } from "./pane.js";
import { clamp } from "./space.js";

/** @import { Drag } from "./gestures.js" */
/** @import { Landmark, Level } from "./guides.js" */
/** @import { Point } from "./space.js" */
/** @import { Muscle, Volume } from "./volume.js" */
/**
 * @typedef {object} Tool takes over the main button and a single finger
 * @property {(pane: Pane, volume: Volume, event: PointerEvent) => Drag | null} start
 * @property {(pen: CanvasRenderingContext2D, pane: Pane, volume: Volume) => void} draw
 */

const BONE_LEVELS = [-400, 1700];
const MAX_ZOOM = 8;

/** Sends `draw` after each frame, and `select` when another muscle is selected. */
export class Viewer extends EventTarget {
  /** @type {Volume | null} */ volume = null;
  /** @type {Muscle | undefined} */ selected;
  /** @type {Tool | null} */ tool = null;
  /** @type {Landmark[]} */ landmarks = [];
  /** @type {Level | null} */ level = null;
  /** @type {Pane | null} */ hovered = null;
  /** @type {Point | null} */ pointer = null;
  /** The crosshair, and the middle of a zoomed view, as indices. */
  cursor = [0, 0, 0];
  centre = [0, 0, 0];
  zoom = 1;
  outlined = true;
  /** `all`, `selected`, `bone`, or `own` for a window that the user has set. */
  preset = "all";
  #ownLevels = BONE_LEVELS;
  #due = false;

  /** @param {HTMLElement} element */
  constructor(element) {
    super();
    this.element = element;
    this.panes = findAll(".pane", element).map((each) => new Pane(each, this));
    this.large = this.panes[0];
    const observer = new ResizeObserver(() => this.redraw());
    for (const pane of this.panes) {
      listenTo(pane);
      observer.observe(pane.canvas);
    }
  }

  get levels() {
    if (this.preset === "own") return this.#ownLevels;
    if (this.preset === "bone" || !this.volume) return BONE_LEVELS;
    return (this.preset === "selected" && this.selected?.window) || this.volume.about.window;
  }

  /** @param {Volume | null} volume */
  show(volume) {
    Object.assign(this, { volume, selected: undefined, level: null, landmarks: [], zoom: 1 });
    if (this.preset === "own") this.preset = "all";
    this.centre = volume?.about.shape.map((size) => size / 2) ?? this.centre;
    this.moveTo(this.centre);
  }

  redraw() {
    if (this.#due) return;
    this.#due = true;
    requestAnimationFrame(() => {
      this.#due = false;
      for (const pane of this.panes) pane.draw();
      this.dispatchEvent(new Event("draw"));
    });
  }

  /** @param {Point} index */
  moveTo(index) {
    this.cursor = this.volume?.nearestWithin(index) ?? index;
    this.redraw();
  }

  /** @param {Point} point in patient space */
  goTo(point) {
    if (this.volume) this.moveTo(this.volume.toIndex(point));
    this.centre = this.cursor;
  }

  /**
   * Select a muscle and go to its middle, or to its section at a level.
   * @param {Muscle | undefined} muscle
   * @param {Level} [level]
   */
  visit(muscle, level) {
    if (!muscle || !this.volume) return;
    this.select(muscle);
    this.level = level ?? null;
    this.goTo(this.volume.middleOf(muscle, level));
  }

  /** @param {Muscle} muscle */
  select(muscle) {
    this.selected = muscle;
    this.dispatchEvent(new Event("select"));
    this.redraw();
  }

  /** @param {Point} index */
  pick(index) {
    const muscle = this.volume?.muscleAt(index);
    if (muscle) this.select(muscle);
    this.moveTo(index);
  }

  /**
   * @param {Pane | null} pane
   * @param {Point | null} index
   */
  hover(pane, index) {
    [this.hovered, this.pointer] = [pane, index];
    this.redraw();
  }

  /**
   * @param {Pane} pane
   * @param {number} slices
   */
  scroll(pane, slices) {
    this.moveTo(Object.assign([...this.cursor], { [pane.axes.through]: pane.slice + slices }));
  }

  /**
   * @param {number} middle
   * @param {number} width
   */
  setWindow(middle, width) {
    this.#ownLevels = [-0.5, 0.5].map((side) => clamp(middle, -1000, 1500) + side * clamp(width, 40, 4000));
    this.preset = "own";
    this.redraw();
  }

  /**
   * @param {number} factor
   * @param {Point} still the place that stays where it is
   */
  zoomBy(factor, still = this.cursor) {
    const zoom = clamp(this.zoom * factor, 1, MAX_ZOOM);
    this.centre = still.map((at, axis) => at + ((this.centre[axis] - at) * this.zoom) / zoom);
    this.zoom = zoom;
    this.redraw();
  }

  /**
   * Bring a place under the pointer.
   * @param {Pane} pane
   * @param {Point} held
   * @param {{clientX: number, clientY: number}} event
   */
  pan(pane, held, event) {
    const { left, top, width, height } = pane.canvas.getBoundingClientRect();
    const [middle, now] = [pane.indexAt({ clientX: left + width / 2, clientY: top + height / 2 }), pane.indexAt(event)];
    this.centre = this.centre.map((at, axis) =>
      axis === pane.axes.through ? at : middle[axis] + held[axis] - now[axis],
    );
    this.redraw();
  }

  /** @param {Pane} pane */
  enlarge(pane) {
    this.large = pane;
    for (const each of this.panes) each.element.classList.toggle("large", each === pane);
  }
}
