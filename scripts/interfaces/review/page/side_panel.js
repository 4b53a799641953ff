// The panel beside the slices: the muscles or the landmarks, the selected muscle's figures, and the notes.

import { find, findAll, make, rgb } from "../../../pipeline/step5_report/viewer/browser/dom.js";
import { ask } from "./api.js";

/** @import { Viewer } from "../../../pipeline/step5_report/viewer/browser/viewer.js" */
/** @import { Muscle } from "../../../pipeline/step5_report/viewer/browser/volume.js" */
/** @import { Figures, MuscleState } from "./api.js" */
/** @import { OpenCase } from "./open_case.js" */
/** @import { LandmarkTool } from "./tools.js" */

const FIGURES_AFTER_MS = 150;

export class SidePanel {
  #figuresOf = "";
  #timer = 0;

  /**
   * @param {Viewer} viewer
   * @param {LandmarkTool} landmarkTool
   */
  constructor(viewer, landmarkTool) {
    this.viewer = viewer;
    this.landmarkTool = landmarkTool;
  }

  /** @param {OpenCase} open */
  show(open) {
    const { state, volume } = open;
    const { selected } = this.viewer;
    find("#remarks").replaceChildren(...state.remarks.map((remark) => make("p", {}, remark)));
    find("#muscles").replaceChildren(
      ...volume.about.muscles.map((each) => this.#muscleRow(each, state.muscles[each.name])),
    );
    find("#landmarks").replaceChildren(...state.landmarks.map((each) => this.#landmarkRow(each)));
    if (!selected) return;
    const { reason, ruling } = state.muscles[selected.name];
    find("#selected").textContent = selected.title;
    find("#reason").textContent = reason;
    for (const button of findAll("[data-ruling]")) button.ariaPressed = String(button.dataset.ruling === ruling);
    for (const [selector, key] of Object.entries({ "#note": "", "#muscle-note": selected.name })) {
      const field = find(selector, document, HTMLTextAreaElement);
      const subject = `${open.name}/${key}`;
      // While a note is on its way, the field is ahead of the server.
      const text = open.waiting && field.dataset.subject === subject ? field.value : (state.notes[key] ?? "");
      if (field.value !== text) field.value = text;
      Object.assign(field.dataset, { subject, key });
    }
    this.#askForFigures(open, selected);
  }

  /**
   * @param {Muscle} muscle
   * @param {MuscleState} state
   */
  #muscleRow(muscle, { verdict, reason, volume, savedVolume, edited, ruling }) {
    const swatch = make("kbd", {}, String(muscle.value));
    swatch.style.borderColor = rgb(muscle.colour);
    const change = volume - savedVolume;
    const word = edited
      ? `${change < 0 ? "−" : "+"}${Math.abs(change).toFixed(2)}`
      : verdict === "measured"
        ? ""
        : verdict;
    const row = make(
      "button",
      { className: ruling ?? verdict, title: reason, ariaPressed: String(muscle === this.viewer.selected) },
      swatch,
      make("span", {}, muscle.title),
      make("small", {}, ruling === "rejected" ? ruling : word || (ruling ?? "")),
      make("data", {}, volume ? volume.toFixed(1) : "–"),
    );
    row.addEventListener("click", () => this.viewer.visit(muscle));
    return row;
  }

  /** @param {import("../../../pipeline/step5_report/viewer/browser/guides.js").Landmark} landmark */
  #landmarkRow({ name, title, point }) {
    const pressed = { ariaPressed: String(name === this.landmarkTool.chosen) };
    const row = make("button", pressed, make("span", {}, title), make("small", {}, point ? "" : "not placed"));
    row.addEventListener("click", () => {
      this.landmarkTool.chosen = name;
      if (point) this.viewer.goTo(point);
      this.viewer.dispatchEvent(new Event("select"));
    });
    return row;
  }

  /**
   * Old figures are dimmed until the new ones come, and an answer that is no longer wanted is dropped.
   * @param {OpenCase} open
   * @param {Muscle} muscle
   */
  #askForFigures(open, muscle) {
    const { muscles, landmarks } = open.state;
    const { volume, verdict } = muscles[muscle.name];
    const subject = JSON.stringify([
      open.name,
      open.view,
      open.volume.changes,
      muscle.name,
      volume,
      verdict,
      landmarks,
    ]);
    if (subject === this.#figuresOf) return;
    this.#figuresOf = subject;
    const table = find("#figures");
    table.ariaBusy = "true";
    clearTimeout(this.#timer);
    this.#timer = setTimeout(async () => {
      /** @type {Figures} */
      const { sizes, levels } = await ask("figures", { case: open.name, muscle: muscle.name }).catch((error) => ({
        sizes: [[error.message, ""]],
        levels: [],
      }));
      if (subject !== this.#figuresOf) return;
      const rows = sizes.map(([title, text]) => make("div", {}, make("span", {}, title), make("data", {}, text)));
      const links = levels.map(({ title, text, level }) => {
        const link = make("button", { disabled: !level }, make("span", {}, title), make("data", {}, text));
        link.addEventListener("click", () => level && this.viewer.visit(muscle, level));
        return link;
      });
      table.replaceChildren(...rows, ...links);
      table.ariaBusy = "false";
      // The level that is shown follows a landmark that has been moved.
      this.viewer.level = levels.find(({ level }) => level?.title === this.viewer.level?.title)?.level ?? null;
      this.viewer.redraw();
    }, FIGURES_AFTER_MS);
  }
}
