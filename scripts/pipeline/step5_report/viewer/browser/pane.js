// One plane of the viewer: where its voxels lie on the screen, and drawing them.

import { find, make, rgb } from "./dom.js";
import { drawGuides } from "./guides.js";
import { traceOutlines } from "./outlines.js";
import { clamp } from "./space.js";

/** @import { Point } from "./space.js" */
/** @import { Viewer } from "./viewer.js" */
/** @import { Volume } from "./volume.js" */

/** For each plane, the volume's axes that run across the picture, down it, and through it. */
const PLANE_AXES = {
  axial: { across: 0, down: 1, through: 2 },
  coronal: { across: 0, down: 2, through: 1 },
  sagittal: { across: 1, down: 2, through: 0 },
};
const SELECTED_TINT = 0.12;

/** @param {HTMLCanvasElement} canvas */
export function penOf(canvas) {
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));
}

export class Pane {
  /** The slice at one pixel a voxel, its outlines, and what they were made from. */
  #picture = make("canvas", {});
  /** @type {Map<number, Path2D>} */
  #outlines = new Map();
  /** @type {unknown[]} */
  #madeFrom = [];

  /**
   * @param {HTMLElement} element
   * @param {Viewer} viewer
   */
  constructor(element, viewer) {
    this.element = element;
    this.viewer = viewer;
    this.axes = PLANE_AXES[/** @type {keyof PLANE_AXES} */ (element.dataset.plane)];
    this.canvas = find("canvas", element, HTMLCanvasElement);
    this.slider = find("input", element, HTMLInputElement);
    this.pixelsPerMm = 1;
    /** The screen's pixels for a voxel, and the place of the picture's top left corner, across and down. */
    this.step = [1, 1];
    this.corner = [0, 0];
    this.counts = [1, 1];
  }

  get slice() {
    return Math.round(this.viewer.cursor[this.axes.through]);
  }

  /** @param {Point} index */
  toScreen(index) {
    const { across, down } = this.axes;
    return [across, down].map((axis, k) => this.corner[k] + (this.counts[k] - 0.5 - index[axis]) * this.step[k]);
  }

  /**
   * The place in this slice that lies under a pointer.
   * @param {{clientX: number, clientY: number}} event
   */
  indexAt(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    const screen = [event.clientX - left, event.clientY - top];
    const index = [this.slice, this.slice, this.slice];
    [this.axes.across, this.axes.down].forEach((axis, k) => {
      index[axis] = this.counts[k] - 0.5 - (screen[k] - this.corner[k]) / this.step[k];
    });
    return index;
  }

  draw() {
    const { volume, tool, selected, outlined } = this.viewer;
    const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    const size = [width, height].map((length) => Math.round(length * devicePixelRatio));
    if (this.canvas.width !== size[0] || this.canvas.height !== size[1]) [this.canvas.width, this.canvas.height] = size;
    const pen = penOf(this.canvas);
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, width, height);
    if (!volume) return;
    this.#layOut(volume, [width, height]);
    this.#renew(volume);
    const [[left, top], [across, down]] = [this.corner, this.step];
    pen.imageSmoothingQuality = "high";
    pen.drawImage(this.#picture, left, top, this.counts[0] * across, this.counts[1] * down);
    pen.lineCap = "round";
    for (const [value, outline] of outlined ? this.#outlines : []) {
      const path = new Path2D();
      path.addPath(outline, new DOMMatrix([across, 0, 0, down, left, top]));
      const [colour, lineWidth] = [
        volume.muscle(value)?.colour ?? [255, 255, 255],
        value === selected?.value ? 2.25 : 1.6,
      ];
      // A dark edge sets any colour off from any grey.
      Object.assign(pen, { strokeStyle: "#0006", lineWidth: lineWidth + 1.5 }).stroke(path);
      Object.assign(pen, { strokeStyle: rgb(colour), lineWidth }).stroke(path);
    }
    drawGuides(pen, this, volume);
    tool?.draw(pen, this, volume);
    this.#caption(volume);
  }

  /**
   * @param {Volume} volume
   * @param {number[]} room
   */
  #layOut({ about: { shape, spacing } }, room) {
    const axes = [this.axes.across, this.axes.down];
    this.counts = axes.map((axis) => shape[axis]);
    this.pixelsPerMm = this.viewer.zoom * Math.min(...axes.map((axis, k) => room[k] / (shape[axis] * spacing[axis])));
    this.step = axes.map((axis) => this.pixelsPerMm * spacing[axis]);
    this.corner = axes.map((axis, k) => {
      const spare = room[k] - this.counts[k] * this.step[k];
      const centred = room[k] / 2 - (this.counts[k] - 0.5 - this.viewer.centre[axis]) * this.step[k];
      return spare >= 0 ? spare / 2 : clamp(centred, spare, 0);
    });
  }

  /** @param {Volume} volume */
  #renew(volume) {
    const { levels, outlined, selected } = this.viewer;
    const tinted = outlined ? selected : undefined;
    const from = [volume, volume.changes, this.slice, ...levels, tinted];
    if (from.every((each, k) => each === this.#madeFrom[k])) return;
    this.#madeFrom = from;
    const [columns, rows] = this.counts;
    const [codes, labels] = [volume.codes, volume.labels].map((voxels) => volume.cut(voxels, this.axes, this.slice));
    const greys = Uint8ClampedArray.from(
      volume.about.codeHu,
      (hu) => (255 * (hu - levels[0])) / (levels[1] - levels[0]),
    );
    const image = new ImageData(columns, rows);
    const rgba = image.data.fill(255);
    for (let at = 0; at < codes.length; at++) {
      const grey = greys[codes[at]];
      const colour = labels[at] === tinted?.value ? tinted.colour : null;
      for (let k = 0; k < 3; k++) rgba[4 * at + k] = colour ? grey + SELECTED_TINT * (colour[k] - grey) : grey;
    }
    Object.assign(this.#picture, { width: columns, height: rows });
    penOf(this.#picture).putImageData(image, 0, 0);
    this.#outlines = traceOutlines(labels, columns, rows);
  }

  /** @param {Volume} volume */
  #caption(volume) {
    const count = volume.about.shape[this.axes.through];
    Object.assign(this.slider, { max: count - 1, value: this.slice });
    const side = volume.sideOf(volume.toPatient(this.viewer.cursor));
    const text = `${this.slice + 1} / ${count}${this.axes.through === 0 ? `, ${side}` : ""}`;
    const caption = find(".slice", this.element);
    if (caption.textContent !== text) caption.textContent = text;
  }
}
