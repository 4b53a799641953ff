// Points and planes. Patient space is RAS in millimetres; an index counts voxels rightwards, forwards and up.

/** @typedef {number[]} Point */
/** @typedef {{point: Point, normal: Point}} Plane */

/**
 * @param {Point} a
 * @param {Point} b
 */
export function dot(a, b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

/**
 * @param {Point} a
 * @param {Point} b
 */
export function distance(a, b) {
  return Math.hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);
}

/**
 * @param {number[][]} matrix the top three rows of an affine
 * @param {Point} point
 */
export function transform(matrix, point) {
  return matrix.map((row) => dot(row, point) + row[3]);
}

/**
 * How far a point lies from a plane, along its normal.
 * @param {Plane} plane
 * @param {Point} point
 */
export function heightOver(plane, point) {
  return dot(plane.normal, point) - dot(plane.normal, plane.point);
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}
