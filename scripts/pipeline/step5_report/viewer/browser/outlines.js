// The outlines of a slice's labels, by marching squares. Pixel centres lie at halves.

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

  const paths = new Map();
  for (let y = 1; y < rows + 2; y++) {
    for (let x = 1, at = y * width + 1; x < columns + 2; x++, at++) {
      const first = padded[at];
      if (first === padded[at + 1] && first === padded[at + width] && first === padded[at + width + 1]) continue;
      const corners = CORNERS.map(([across, down]) => at + across + down * width);
      for (const value of new Set(corners.map((corner) => padded[corner]))) {
        if (!value) continue;
        if (!paths.has(value)) paths.set(value, new Path2D());
        const shares = corners.map((corner) => share(corner, value));
        addCrossings(paths.get(value), shares, x - 1.5, y - 1.5);
      }
    }
  }
  return paths;
}

/**
 * Join, in pairs, the places where the shares pass a half along a cell's sides.
 * @param {Path2D} path
 * @param {number[]} shares
 * @param {number} left
 * @param {number} top
 */
function addCrossings(path, shares, left, top) {
  let open = false;
  CORNERS.forEach(([x, y], corner) => {
    const next = (corner + 1) % 4;
    if (shares[corner] > 0.5 === shares[next] > 0.5) return;
    const along = (0.5 - shares[corner]) / (shares[next] - shares[corner]);
    const [across, down] = [x + along * (CORNERS[next][0] - x), y + along * (CORNERS[next][1] - y)];
    path[open ? "lineTo" : "moveTo"](left + across, top + down);
    open = !open;
  });
}
