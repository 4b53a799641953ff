// One plane of the viewer: where its voxels lie on the screen, and drawing them.

import { find, penOf } from "./dom.js";
import { drawGuides } from "./guides.js";
import { SliceLayer } from "./slice_layer.js";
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

export class Pane {
  #layer = new SliceLayer();

  /**
   * @param {HTMLElement} element
   * @param {Viewer} viewer
   */
  constructor(element, viewer) {
    this.element = element;
    this.viewer = viewer;
    this.axes = PLANE_AXES[/** @type {keyof typeof PLANE_AXES} */ (element.dataset.plane)];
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
    const { volume, tool } = this.viewer;
    const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    const size = [width, height].map((length) => Math.round(length * devicePixelRatio));
    if (this.canvas.width !== size[0] || this.canvas.height !== size[1]) [this.canvas.width, this.canvas.height] = size;
    const pen = penOf(this.canvas);
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, width, height);
    if (!volume || !width || !height) return;
    this.#layOut(volume, [width, height]);
    pen.drawImage(this.#layer.of(this, volume), 0, 0, size[0] / devicePixelRatio, size[1] / devicePixelRatio);
    pen.lineCap = "round";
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
  #caption(volume) {
    const count = volume.about.shape[this.axes.through];
    Object.assign(this.slider, { max: count - 1, value: this.slice });
    const side = volume.sideOf(volume.toPatient(this.viewer.cursor));
    const text = `${this.slice + 1} / ${count}${this.axes.through === 0 ? `, ${side}` : ""}`;
    const caption = find(".slice", this.element);
    if (caption.textContent !== text) caption.textContent = text;
  }
}
