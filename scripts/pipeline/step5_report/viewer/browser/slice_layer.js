// A slice with its outlines, at the screen's resolution. It is kept, since most frames move only the crosshair.

import { make, penOf, rgb } from "./dom.js";
import { traceOutlines } from "./outlines.js";

/** @import { Pane } from "./pane.js" */
/** @import { Levels, Muscle, Volume } from "./volume.js" */

const SELECTED_TINT = 0.12;

export class SliceLayer {
  #canvas = make("canvas", {});
  #voxels = make("canvas", {});
  /** @type {unknown[]} */
  #madeFrom = [];

  /**
   * @param {Pane} pane
   * @param {Volume} volume
   */
  of(pane, volume) {
    const { levels, outlined, selected } = pane.viewer;
    const { width, height } = pane.canvas;
    const from = [
      volume,
      volume.changes,
      pane.slice,
      ...levels,
      outlined,
      selected,
      width,
      height,
      ...pane.corner,
      ...pane.step,
    ];
    if (from.some((each, k) => each !== this.#madeFrom[k])) this.#draw(pane, volume);
    this.#madeFrom = from;
    return this.#canvas;
  }

  /**
   * @param {Pane} pane
   * @param {Volume} volume
   */
  #draw({ viewer, axes, slice, canvas, corner: [left, top], step: [across, down], counts: [columns, rows] }, volume) {
    const { levels, outlined, selected } = viewer;
    const [codes, labels] = [volume.codes, volume.labels].map((voxels) => volume.cut(voxels, axes, slice));
    const image = new ImageData(columns, rows);
    shade(image, codes, labels, greysOf(volume, levels), outlined ? selected : undefined);
    penOf(Object.assign(this.#voxels, { width: columns, height: rows })).putImageData(image, 0, 0);
    const pen = penOf(Object.assign(this.#canvas, { width: canvas.width, height: canvas.height }));
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { imageSmoothingQuality: "high", lineJoin: "round" });
    pen.drawImage(this.#voxels, left, top, columns * across, rows * down);
    for (const [value, outline] of outlined ? traceOutlines(labels, columns, rows) : []) {
      const path = new Path2D();
      path.addPath(outline, new DOMMatrix([across, 0, 0, down, left, top]));
      const lineWidth = value === selected?.value ? 2.25 : 1.6;
      // A dark edge sets any colour off from any grey.
      Object.assign(pen, { strokeStyle: "#0006", lineWidth: lineWidth + 1.5 }).stroke(path);
      Object.assign(pen, { strokeStyle: rgb(volume.muscle(value)?.colour ?? [255, 255, 255]), lineWidth }).stroke(path);
    }
  }
}

/**
 * The grey that each code has in a window.
 * @param {Volume} volume
 * @param {Levels} levels
 */
function greysOf(volume, [black, white]) {
  return Uint8ClampedArray.from(volume.about.codeHu, (hu) => (255 * (hu - black)) / (white - black));
}

/**
 * @param {ImageData} image
 * @param {Uint8Array} codes
 * @param {Uint8Array} labels
 * @param {Uint8ClampedArray} greys
 * @param {Muscle | undefined} tinted
 */
function shade({ data }, codes, labels, greys, tinted) {
  data.fill(255);
  for (let at = 0; at < codes.length; at++) {
    const grey = greys[codes[at]];
    const colour = labels[at] === tinted?.value ? tinted.colour : null;
    for (let k = 0; k < 3; k++) data[4 * at + k] = colour ? grey + SELECTED_TINT * (colour[k] - grey) : grey;
  }
}
