// The list of cases. Its order is the server's, and holds for as long as the page is open.

import { find, make } from "../../../pipeline/step5_report/viewer/browser/dom.js";

/** @import { Entry } from "./api.js" */

/** @type {Record<string, (entry: Entry) => boolean>} */
const FILTERS = {
  all: () => true,
  open: (entry) => !entry.outcome,
  doubtful: (entry) => entry.doubts > 0,
  unsaved: (entry) => entry.unsaved,
  corrected: (entry) => entry.corrected,
  accepted: (entry) => entry.outcome === "accepted",
  rejected: (entry) => entry.outcome === "rejected",
};

export class CaseList {
  /** @type {Map<string, {entry: Entry, button: HTMLButtonElement}>} */
  #rows = new Map();
  #words = find("#words", document, HTMLInputElement);
  #filter = find("#filter", document, HTMLSelectElement);

  /**
   * @param {Entry[]} entries
   * @param {(name: string) => void} open
   */
  constructor(entries, open) {
    for (const entry of entries) {
      const button = make("button", { title: entry.name }, make("span", {}, entry.name), make("small", {}));
      button.addEventListener("click", () => open(entry.name));
      this.#rows.set(entry.name, { entry, button });
      this.#label(entry, button);
    }
    find("#cases").replaceChildren(...[...this.#rows.values()].map((row) => row.button));
    for (const control of [this.#words, this.#filter]) control.addEventListener("input", () => this.#narrow());
    this.#filter.addEventListener("change", () => this.#filter.blur());
    this.#narrow();
    this.#count();
  }

  /** @param {string} name */
  has(name) {
    return this.#rows.has(name);
  }

  /**
   * @param {Entry} entry
   * @param {boolean} saving
   */
  update(entry, saving = false) {
    const row = this.#rows.get(entry.name);
    if (!row) return;
    row.entry = entry;
    this.#label(entry, row.button, saving);
    this.#count();
  }

  /** @param {string} name */
  markCurrent(name) {
    document.querySelector("#cases [aria-current]")?.removeAttribute("aria-current");
    this.#rows.get(name)?.button.setAttribute("aria-current", "true");
    this.#rows.get(name)?.button.scrollIntoView({ block: "nearest" });
  }

  /**
   * The listed case before or after one.
   * @param {string} name
   * @param {1 | -1} step
   */
  beside(name, step) {
    const names = this.#listed(name).map((entry) => entry.name);
    return names[names.indexOf(name) + step];
  }

  /**
   * The next listed case that has no outcome, going round to the start.
   * @param {string} name
   */
  nextOpen(name) {
    const listed = this.#listed(name);
    const at = listed.findIndex((entry) => entry.name === name);
    return [...listed.slice(at + 1), ...listed.slice(0, Math.max(at, 0))].find((entry) => !entry.outcome)?.name;
  }

  /** @param {string} also */
  #listed(also) {
    return [...this.#rows.values()]
      .filter((row) => !row.button.hidden || row.entry.name === also)
      .map((row) => row.entry);
  }

  #narrow() {
    const words = this.#words.value.toLowerCase();
    for (const { entry, button } of this.#rows.values()) {
      button.hidden = !FILTERS[this.#filter.value](entry) || !entry.name.toLowerCase().includes(words);
    }
  }

  #count() {
    const done = [...this.#rows.values()].filter((row) => row.entry.outcome).length;
    find("#progress").textContent = `${done} of ${this.#rows.size} reviewed`;
    Object.assign(find("progress"), { max: this.#rows.size, value: done });
  }

  /**
   * @param {Entry} entry
   * @param {HTMLElement} button
   */
  #label({ outcome, doubts, corrected, unsaved }, button, saving = false) {
    button.className = outcome ?? (doubts ? "doubtful" : "");
    const words = [outcome ?? (doubts && `${doubts} doubtful`), corrected && "corrected", unsaved && "unsaved"];
    find("small", button).textContent = saving ? "saving…" : words.filter(Boolean).join(", ");
  }
}
