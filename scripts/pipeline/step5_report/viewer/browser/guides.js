// What is drawn over a slice besides outlines: the crosshair, a scale, a level and the landmarks.

import { heightOver } from "./space.js";

/** @import { Pane } from "./pane.js" */
/** @import { Plane, Point } from "./space.js" */
/** @import { Volume } from "./volume.js" */
/** @typedef {{name: string, title: string, point: Point | null}} Landmark */
/** @typedef {Plane & {title: string}} Level */

const LANDMARK_REACH_MM = 2.5;
const GUIDE_COLOUR = "#ff9ff0";

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Pane} pane
 * @param {Volume} volume
 */
export function drawGuides(pen, pane, volume) {
  const { cursor, level, landmarks, outlined } = pane.viewer;
  const [width, height] = [pane.canvas.clientWidth, pane.canvas.clientHeight];
  const barMm = pane.pixelsPerMm > 6 ? 5 : 20;
  Object.assign(pen, { font: "11px system-ui, sans-serif", lineWidth: 1, strokeStyle: "#fff", fillStyle: "#fff" });
  drawLine(pen, [10, height - 8.5], [10 + barMm * pane.pixelsPerMm, height - 8.5]);
  drawText(pen, `${barMm} mm`, 10, height - 13);
  if (!outlined) return;

  const [x, y] = pane.toScreen(cursor);
  pen.strokeStyle = "#fffa";
  for (const sign of [-1, 1]) {
    drawLine(pen, [x + 6 * sign, y], [x + 15 * sign, y]);
    drawLine(pen, [x, y + 6 * sign], [x, y + 15 * sign]);
  }
  pen.strokeStyle = pen.fillStyle = GUIDE_COLOUR;
  if (level) drawLevel(pen, pane, volume, level);
  for (const { title, point } of landmarks) {
    const at = point && shownAt(pane, volume, point);
    if (!at) continue;
    pen.beginPath();
    pen.arc(at[0], at[1], 3, 0, 2 * Math.PI);
    pen.fill();
    drawText(pen, title, Math.min(at[0] + 7, width - pen.measureText(title).width - 2), at[1] - 6);
  }
}

/**
 * Where on a pane a landmark is shown, if it lies in or beside the slice.
 * @param {Pane} pane
 * @param {Volume} volume
 * @param {Point} point
 */
export function shownAt(pane, volume, point) {
  const [index, axis] = [volume.toIndex(point), pane.axes.through];
  const reach = Math.max(LANDMARK_REACH_MM / volume.about.spacing[axis], 0.5);
  return Math.abs(index[axis] - pane.slice) <= reach ? pane.toScreen(index) : null;
}

/**
 * The line in which a level cuts an upright slice.
 * @param {CanvasRenderingContext2D} pen
 * @param {Pane} pane
 * @param {Volume} volume
 * @param {Level} level
 */
function drawLevel(pen, pane, volume, level) {
  const { across, through } = pane.axes;
  if (through === 2) return;
  const [left, right] = [volume.about.shape[across], -1].map((end) => {
    const index = Object.assign([0, 0, 0], { [across]: end, [through]: pane.slice });
    const [here, above] = [0, 1].map((z) => heightOver(level, volume.toPatient([index[0], index[1], z])));
    return pane.toScreen([index[0], index[1], here / (here - above)]);
  });
  pen.setLineDash([5, 4]);
  drawLine(pen, left, right);
  pen.setLineDash([]);
  drawText(
    pen,
    level.title,
    (left[0] + right[0] - pen.measureText(level.title).width) / 2,
    (left[1] + right[1]) / 2 - 6,
  );
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number[]} from
 * @param {number[]} to
 */
function drawLine(pen, from, to) {
  pen.beginPath();
  pen.moveTo(from[0], from[1]);
  pen.lineTo(to[0], to[1]);
  pen.stroke();
}

/**
 * Text with a dark edge, which can be read on bone.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 */
function drawText(pen, text, x, y) {
  pen.save();
  Object.assign(pen, { strokeStyle: "#000b", lineWidth: 3, lineJoin: "round" });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
  pen.restore();
}
