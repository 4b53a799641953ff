// Which case is on the screen, and what is said about it. The next case is fetched while this one is looked at.

import { find } from "../../../pipeline/step5_report/viewer/browser/dom.js";
import { Conflict } from "./api.js";
import { CaseList } from "./case_list.js";
import { Clock } from "./clock.js";
import { OpenCase } from "./open_case.js";

/** @import { Viewer } from "../../../pipeline/step5_report/viewer/browser/viewer.js" */
/** @import { Entry, Outcome } from "./api.js" */

const HINT_MS = 4000;

/** Sends `change` whenever the case on the screen, or its state, is another. */
export class Desk extends EventTarget {
  /** @type {OpenCase | null} */
  current = null;
  name = "";
  #clock = new Clock();
  /** @type {Map<string, Promise<OpenCase | null>>} the cases fetched ahead */
  #ahead = new Map();
  /** @type {Set<OpenCase>} those with changes on their way */
  #busy = new Set();
  #visits = 0;
  #hintTimer = 0;

  /**
   * @param {Viewer} viewer
   * @param {Entry[]} entries
   */
  constructor(viewer, entries) {
    super();
    this.viewer = viewer;
    this.list = new CaseList(entries, (name) => this.open(name));
    addEventListener("beforeunload", (event) => this.#busy.size && event.preventDefault());
    addEventListener("focus", () => this.#refresh());
  }

  /** @param {string | undefined} name */
  async open(name) {
    if (name === undefined) return;
    const visit = ++this.#visits;
    const { selected, cursor, volume } = this.viewer;
    const same = name === this.name && volume && { muscle: selected?.value, place: volume.toPatient(cursor) };
    [this.name, this.current] = [name, null];
    history.replaceState(null, "", `#${encodeURIComponent(name)}`);
    this.#clock.runFor("");
    this.list.markCurrent(name);
    this.viewer.show(null);
    this.#stand("loading", "Opening…");
    try {
      await Promise.all([...this.#busy].filter((each) => each.name === name).map((each) => each.settled));
      const ahead = await this.#ahead.get(name);
      this.#ahead.delete(name);
      if (visit !== this.#visits) return;
      const open = ahead && (await ahead.isCurrent()) ? ahead : await OpenCase.load(name);
      if (visit !== this.#visits) return;
      this.current = open;
      this.viewer.show(open.volume);
      this.viewer.visit(open.volume.muscle((same && same.muscle) || open.volume.about.first));
      if (same) this.viewer.goTo(same.place);
      this.#clock.runFor(name);
      this.list.update(open.state.entry);
      this.#stand("ready", "");
    } catch (error) {
      if (visit !== this.#visits) return;
      this.#stand("failed", /** @type {Error} */ (error).message);
    }
    this.#fetchAhead(this.list.nextOpen(name) ?? this.list.beside(name, 1));
  }

  /**
   * Ask the server for a change to the case on the screen.
   * @param {string} route
   * @param {object} body
   * @returns {Promise<boolean | undefined>} whether voxels changed; nothing if it was refused
   */
  async change(route, body = {}) {
    const open = this.current;
    if (!open) return undefined;
    this.#busy.add(open);
    let [changed, lost] = [/** @type {boolean | undefined} */ (undefined), false];
    try {
      changed = await open.change(route, body, this.#clock);
    } catch (error) {
      lost = error instanceof Conflict;
      this.warn(`${open.name}: ${/** @type {Error} */ (error).message}`);
    }
    if (!open.waiting) this.#busy.delete(open);
    this.list.update(open.state.entry);
    if (open !== this.current) return changed;
    if (lost || open.view !== open.state.view) this.open(open.name);
    else this.dispatchEvent(new Event("change"));
    return changed;
  }

  /**
   * Save the case. With an outcome, go on to the next while it is being saved.
   * @param {Outcome} outcome
   */
  async save(outcome) {
    const open = this.current;
    if (!open) return;
    if (open.state.outdated) return this.hint("First keep or discard the earlier edits.");
    const saved = this.change("save", { outcome });
    this.list.update({ ...open.state.entry, outcome }, true);
    const next = outcome ? this.list.nextOpen(open.name) : undefined;
    this.hint("Saving…");
    this.open(next);
    if ((await saved) === undefined) return this.hint("");
    this.hint(
      `${open.name} is ${outcome ?? "saved"}.${outcome && !next ? " No case in the list is left to review." : ""}`,
    );
  }

  /** @param {string} text stays until it is closed */
  warn(text) {
    const warning = find("#warning");
    const earlier = warning.hidden ? [] : (find("span", warning).textContent ?? "").split("\n");
    find("span", warning).textContent = [...new Set([...earlier, text])].join("\n");
    warning.hidden = false;
  }

  /** @param {string} text goes by itself */
  hint(text) {
    find("#hint").textContent = text;
    clearTimeout(this.#hintTimer);
    this.#hintTimer = setTimeout(() => (find("#hint").textContent = ""), HINT_MS);
  }

  /**
   * @param {"loading" | "ready" | "failed"} stage
   * @param {string} text
   */
  #stand(stage, text) {
    document.body.dataset.stage = stage;
    find("#curtain").textContent = text;
    this.dispatchEvent(new Event("change"));
  }

  /** @param {string | undefined} name */
  #fetchAhead(name) {
    if (name === undefined || this.#ahead.has(name) || [...this.#busy].some((each) => each.name === name)) return;
    // If it fails, it is asked for again when its turn comes, and the cause is shown then.
    this.#ahead = new Map([[name, OpenCase.load(name).catch(() => null)]]);
  }

  /** Show what another tab or command has done meanwhile. */
  async #refresh() {
    const open = this.current;
    if (open && !(await open.isCurrent().catch(() => true)) && open === this.current) this.open(open.name);
  }
}
