// The brush, the eraser and the landmark tool. They show what the hand does; the server changes the mask.

import { find, rgb } from "../../../pipeline/step5_report/viewer/browser/dom.js";
import { shownAt } from "../../../pipeline/step5_report/viewer/browser/guides.js";
import { distance } from "../../../pipeline/step5_report/viewer/browser/space.js";

/** @import { Drag } from "../../../pipeline/step5_report/viewer/browser/gestures.js" */
/** @import { Pane } from "../../../pipeline/step5_report/viewer/browser/pane.js" */
/** @import { Point } from "../../../pipeline/step5_report/viewer/browser/space.js" */
/** @import { Volume } from "../../../pipeline/step5_report/viewer/browser/volume.js" */
/** @typedef {(edit: object) => Promise<unknown>} Send */
/** @typedef {{pane: Pane, colour: string, radius: number, points: Point[]}} Trail */

const STEP_OF_RADIUS = 0.2;
const GRIP_PIXELS = 14;

export class Brush {
  /** @type {Set<Trail>} the strokes that are being drawn, or are on their way */
  #trails = new Set();
  #size = find("#size", document, HTMLInputElement);

  /**
   * @param {Send} send
   * @param {boolean} erase
   */
  constructor(send, erase) {
    this.send = send;
    this.erase = erase;
  }

  /** @type {(pane: Pane, volume: Volume, event: PointerEvent) => Drag | null} */
  start(pane, volume, event) {
    const { viewer } = pane;
    /** @param {PointerEvent} at */
    const place = (at) => volume.toPatient(volume.nearestWithin(pane.indexAt(at)));
    const muscle = this.#muscleFor(pane, volume, pane.indexAt(event));
    if (!muscle) return null;
    viewer.select(muscle);
    const radius = this.#size.valueAsNumber / 2;
    const trail = { pane, colour: this.erase ? "#fff" : rgb(muscle.colour), radius, points: [place(event)] };
    const forget = () => {
      this.#trails.delete(trail);
      viewer.redraw();
    };
    this.#trails.add(trail);
    return {
      move(at) {
        const moved = distance(place(at), trail.points[trail.points.length - 1]);
        if (moved > STEP_OF_RADIUS * radius) trail.points.push(place(at));
      },
      end: (at) => {
        const [spare_bone, spare_muscles] = ["#spare-bone", "#spare-muscles"].map(
          (box) => find(box, document, HTMLInputElement).checked,
        );
        const ball = { radius_mm: radius, erase: this.erase, spare_bone, spare_muscles };
        this.send({ kind: "stroke", muscle: muscle.name, points_mm: [...trail.points, place(at)], ...ball }).then(
          forget,
        );
      },
      cancel: forget,
    };
  }

  /** @type {(pen: CanvasRenderingContext2D, pane: Pane, volume: Volume) => void} */
  draw(pen, pane, volume) {
    pen.save();
    for (const { colour, radius, points } of [...this.#trails].filter((trail) => trail.pane === pane)) {
      const lineWidth = 2 * radius * pane.pixelsPerMm;
      Object.assign(pen, { strokeStyle: colour, lineWidth, lineJoin: "round", globalAlpha: 0.4 }).beginPath();
      const path = points.map((point) => pane.toScreen(volume.toIndex(point)));
      pen.moveTo(path[0][0] + 0.1, path[0][1]); // A line of no length is not drawn.
      for (const [x, y] of path) pen.lineTo(x, y);
      pen.stroke();
    }
    pen.restore();
    const { pointer } = pane.viewer;
    if (!pointer) return;
    // The other panes show where the ball cuts their own slice.
    const away = (pointer[pane.axes.through] - pane.slice) * volume.about.spacing[pane.axes.through];
    const squared = (this.#size.valueAsNumber / 2) ** 2 - away ** 2;
    if (squared <= 0) return;
    const [x, y] = pane.toScreen(pointer);
    const colour = this.erase ? undefined : this.#muscleFor(pane, volume, pointer)?.colour;
    Object.assign(pen, { strokeStyle: colour ? rgb(colour) : "#fff", lineWidth: 1.25 }).beginPath();
    pen.arc(x, y, Math.sqrt(squared) * pane.pixelsPerMm, 0, 2 * Math.PI);
    pen.stroke();
  }

  /**
   * The selected muscle or, on the other side of the head, its twin. What is already drawn there goes first,
   * so that a muscle on the wrong side can be erased.
   * @param {Pane} pane
   * @param {Volume} volume
   * @param {Point} index
   */
  #muscleFor({ viewer: { selected } }, volume, index) {
    if (!selected) return undefined;
    const [twin, under] = [volume.muscle(selected.twin), volume.muscleAt(index)];
    if (under && (under === selected || under === twin)) return under;
    return volume.sideOf(volume.toPatient(index)) === selected.side ? selected : twin;
  }
}

/** Drags the landmark under the pointer, or else puts the chosen one there. */
export class LandmarkTool {
  chosen = "";

  /** @param {Send} send */
  constructor(send) {
    this.send = send;
  }

  /** @type {(pane: Pane, volume: Volume, event: PointerEvent) => Drag | null} */
  start(pane, volume, event) {
    const { viewer } = pane;
    const [x, y] = pane.toScreen(pane.indexAt(event));
    const gripped = viewer.landmarks.find(({ point }) => {
      const at = point && shownAt(pane, volume, point);
      return at && Math.hypot(at[0] - x, at[1] - y) < GRIP_PIXELS;
    });
    const landmark = gripped ?? viewer.landmarks.find(({ name }) => name === this.chosen);
    if (!landmark) return null;
    this.chosen = landmark.name;
    viewer.dispatchEvent(new Event("select"));
    const before = landmark.point;
    /** @param {PointerEvent} at */
    const move = (at) => {
      viewer.moveTo(pane.indexAt(at));
      landmark.point = volume.toPatient(viewer.cursor);
    };
    if (!gripped) move(event);
    return {
      move,
      end: () =>
        landmark.point !== before &&
        this.send({ kind: "placement", landmark: landmark.name, point_mm: landmark.point }),
      cancel: () => (landmark.point = before),
    };
  }

  draw() {}
}
