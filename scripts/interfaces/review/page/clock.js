// The time that the reviewer spends on each case. A longer pause, or a hidden tab, counts as a break.

const LONGEST_PAUSE_SECONDS = 60;

export class Clock {
  /** @type {Map<string, number>} */
  #spent = new Map();
  #last = performance.now();
  #running = "";

  constructor() {
    for (const type of ["keydown", "pointermove", "pointerdown", "wheel"]) {
      addEventListener(type, () => this.#count(), { capture: true, passive: true });
    }
    document.addEventListener("visibilitychange", () => {
      if (document.hidden) this.#count();
      this.#last = performance.now();
    });
  }

  /** @param {string} name the case that is on the screen, if any */
  runFor(name) {
    this.#count();
    this.#running = name;
  }

  /**
   * The seconds spent on a case since they were last taken.
   * @param {string} name
   */
  take(name) {
    const seconds = this.#spent.get(name) ?? 0;
    this.#spent.delete(name);
    return seconds;
  }

  #count() {
    const now = performance.now();
    const seconds = Math.min((now - this.#last) / 1000, LONGEST_PAUSE_SECONDS);
    this.#spent.set(this.#running, (this.#spent.get(this.#running) ?? 0) + seconds);
    this.#last = now;
  }
}
