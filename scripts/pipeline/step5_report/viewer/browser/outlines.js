// The outlines of a slice's labels, by marching squares. Pixel centres lie at halves.

/** @typedef {Map<number, {x: number, y: number, next: number}>} Crossings of an outline with the cells' sides */

/** A cell's corners, clockwise, as steps across and down. */
const CORNERS = [
  [0, 0],
  [1, 0],
  [1, 1],
  [0, 1],
];
/** Over a half, so that smoothing moves an outline between two pixels and never past one. */
const OWN_WEIGHT = 0.52;

/**
 * @param {Uint8Array} labels
 * @param {number} columns
 * @param {number} rows
 * @returns {Map<number, Path2D>} for each label value
 */
export function traceOutlines(labels, columns, rows) {
  const width = columns + 4;
  const padded = new Uint8Array(width * (rows + 4));
  for (let row = 0; row < rows; row++) {
    padded.set(labels.subarray(row * columns, (row + 1) * columns), (row + 2) * width + 2);
  }
  const around = [-width - 1, -width, -width + 1, -1, 1, width - 1, width, width + 1];
  /** @type {(at: number, value: number) => number} */
  const share = (at, value) =>
    OWN_WEIGHT * Number(padded[at] === value) +
    ((1 - OWN_WEIGHT) * around.filter((step) => padded[at + step] === value).length) / around.length;

  /** @type {Map<number, Crossings>} */
  const found = new Map();
  for (let y = 1; y < rows + 2; y++) {
    for (let x = 1, at = y * width + 1; x < columns + 2; x++, at++) {
      const first = padded[at];
      if (first === padded[at + 1] && first === padded[at + width] && first === padded[at + width + 1]) continue;
      const corners = CORNERS.map(([across, down]) => at + across + down * width);
      for (const value of new Set(corners.map((corner) => padded[corner]).filter(Boolean))) {
        const crossings = found.get(value) ?? new Map();
        const shares = corners.map((corner) => share(corner, value));
        addCrossings(crossings, corners, shares, [x - 1.5, y - 1.5]);
        found.set(value, crossings);
      }
    }
  }
  return new Map([...found].map(([value, crossings]) => [value, ringsOf(crossings)]));
}

/**
 * Going clockwise round a cell, note where the muscle is entered, and on which side it is next left.
 * @param {Crossings} crossings
 * @param {number[]} corners
 * @param {number[]} shares
 * @param {number[]} origin
 */
function addCrossings(crossings, corners, shares, origin) {
  /** @type {(corner: number) => boolean} */
  const inside = (corner) => shares[corner % 4] > 0.5;
  /** @type {(side: number) => number} the same number from both cells that have this side */
  const nameOf = (side) => 2 * Math.min(corners[side % 4], corners[(side + 1) % 4]) + (side % 2);
  for (let side = 0; side < 4; side++) {
    if (inside(side) || !inside(side + 1)) continue;
    let leaving = side + 1;
    while (inside(leaving + 1)) leaving++;
    const end = (side + 1) % 4;
    const along = (0.5 - shares[side]) / (shares[end] - shares[side]);
    const [x, y] = CORNERS[side].map((start, k) => origin[k] + start + along * (CORNERS[end][k] - start));
    crossings.set(nameOf(side), { x, y, next: nameOf(leaving) });
  }
}

/** @param {Crossings} crossings is used up */
function ringsOf(crossings) {
  const path = new Path2D();
  for (const [start, { x, y }] of crossings) {
    path.moveTo(x, y);
    for (let name = start, point; (point = crossings.get(name)); name = point.next) {
      path.lineTo(point.x, point.y);
      crossings.delete(name);
    }
    path.closePath();
  }
  return path;
}
