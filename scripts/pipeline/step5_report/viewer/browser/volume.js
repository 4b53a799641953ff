// The voxels of a case's box, as packing.py describes them.

import { clamp, distance, heightOver, transform } from "./space.js";

/** @import { Plane, Point } from "./space.js" */
/** @typedef {number[]} Levels the intensities that are shown as black and as white */
/**
 * @typedef {object} Muscle
 * @property {number} value
 * @property {string} name
 * @property {string} title
 * @property {"right" | "left"} side
 * @property {number} twin
 * @property {number[]} colour
 * @property {Levels} window
 * @property {Point} usualPlace
 */
/**
 * @typedef {object} Description
 * @property {number[]} shape
 * @property {number[]} spacing
 * @property {number[][]} toPatient
 * @property {number[][]} toIndex
 * @property {number[]} codeHu
 * @property {Levels} window
 * @property {Plane | null} midline its normal points to the patient's right
 * @property {number} first the value of the muscle to start at
 * @property {Muscle[]} muscles
 */
/** @typedef {{start: number[], shape: number[], labels: string}} Patch */

/** @param {string} text */
export function fromBase64(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return bytes;
}

/** @param {string} text deflated bytes in base64 */
export async function inflated(text) {
  const stream = new Blob([fromBase64(text)]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

export class Volume {
  /**
   * @param {Description} about
   * @param {Uint8Array} codes
   * @param {Uint8Array} labels
   */
  constructor(about, codes, labels) {
    this.about = about;
    this.codes = codes;
    this.labels = labels;
    this.strides = [1, about.shape[0], about.shape[0] * about.shape[1]];
    /** Counts the changes to the labels. */
    this.changes = 0;
  }

  /** @param {Point} index */
  toPatient(index) {
    return transform(this.about.toPatient, index);
  }

  /** @param {Point} point */
  toIndex(point) {
    return transform(this.about.toIndex, point);
  }

  /** @param {Point} index */
  nearestWithin(index) {
    return index.map((at, axis) => clamp(at, 0, this.about.shape[axis] - 1));
  }

  /** @param {number} value */
  muscle(value) {
    return this.about.muscles.find((muscle) => muscle.value === value);
  }

  /** @param {Point} index */
  muscleAt(index) {
    const voxel = index.map(Math.round);
    if (voxel.some((at, axis) => at < 0 || at >= this.about.shape[axis])) return undefined;
    return this.muscle(this.labels[voxel.reduce((sum, at, axis) => sum + at * this.strides[axis], 0)]);
  }

  /**
   * The side of the head on which a point lies.
   * @param {Point} point
   */
  sideOf(point) {
    const { midline, shape } = this.about;
    return (midline ? heightOver(midline, point) : this.toIndex(point)[0] - shape[0] / 2) > 0 ? "right" : "left";
  }

  /**
   * A point in the middle of a muscle, or of its section by a plane. A curved muscle's centroid lies outside it.
   * @param {Muscle} muscle
   * @param {Plane} [plane]
   */
  middleOf(muscle, plane) {
    const { labels, strides, about } = this;
    const reach = Math.max(...about.spacing) / 2;
    const points = [];
    // Each run of voxels along a row stands in with its middle.
    for (let start = labels.indexOf(muscle.value), end; start >= 0; start = labels.indexOf(muscle.value, end)) {
      for (end = start + 1; labels[end] === muscle.value && end % strides[1];) end++;
      const middle = (start + end - 1) >> 1;
      const point = this.toPatient(strides.map((stride, axis) => Math.floor(middle / stride) % about.shape[axis]));
      if (!plane || Math.abs(heightOver(plane, point)) <= reach) points.push(point);
    }
    if (!points.length) return plane?.point ?? muscle.usualPlace;
    const mean = points.reduce((sum, point) => sum.map((at, axis) => at + point[axis] / points.length), [0, 0, 0]);
    return points.reduce((best, point) => (distance(point, mean) < distance(best, mean) ? point : best));
  }

  /**
   * One slice, row by row as it is shown: the patient's right or front at the left, and the front or top above.
   * @param {Uint8Array} voxels
   * @param {{across: number, down: number, through: number}} axes
   * @param {number} slice
   */
  cut(voxels, { across, down, through }, slice) {
    const [columns, rows, step] = [this.about.shape[across], this.about.shape[down], this.strides[across]];
    const pixels = new Uint8Array(columns * rows);
    for (let row = 0, to = 0; row < rows; row++) {
      let from = slice * this.strides[through] + (rows - 1 - row) * this.strides[down] + (columns - 1) * step;
      for (let column = 0; column < columns; column++, from -= step) pixels[to++] = voxels[from];
    }
    return pixels;
  }

  /**
   * Replace the labels in a box.
   * @param {Patch} patch
   */
  async apply({ start, shape, labels }) {
    const values = await inflated(labels);
    for (let z = 0, from = 0; z < shape[2]; z++) {
      for (let y = 0; y < shape[1]; y++, from += shape[0]) {
        const to = start[0] + (start[1] + y) * this.strides[1] + (start[2] + z) * this.strides[2];
        this.labels.set(values.subarray(from, from + shape[0]), to);
      }
    }
    this.changes++;
  }
}
