// A case in this tab. Changes go to the server one at a time, and are shown once it has kept them.

import { Volume } from "../../../pipeline/step5_report/viewer/browser/volume.js";
import { ask, request } from "./api.js";

/** @import { State } from "./api.js" */
/** @import { Clock } from "./clock.js" */

export class OpenCase {
  /** The number of changes that are on their way, and a promise that they have all been answered. */
  waiting = 0;
  /** @type {Promise<unknown>} */
  settled = Promise.resolve();

  /**
   * @param {Volume} volume
   * @param {State} state
   */
  constructor(volume, state) {
    this.name = state.entry.name;
    this.volume = volume;
    this.state = state;
    this.view = state.view;
  }

  /** @param {string} name */
  static async load(name) {
    const { about, patch, state } = await ask("case", { case: name });
    const voxels = await request("voxels", { case: name, view: state.view });
    const codes = new Uint8Array(await voxels.arrayBuffer());
    const volume = new Volume(about, codes, new Uint8Array(codes.length));
    await volume.apply(patch);
    return new OpenCase(volume, state);
  }

  /** Whether the server has the case as it is here. */
  async isCurrent() {
    await this.settled;
    const { stamp } = this.state;
    const now = await ask("stamp", { case: this.name });
    return now === stamp || stamp !== this.state.stamp || this.waiting > 0;
  }

  /**
   * @param {string} route
   * @param {object} body
   * @param {Clock} clock
   * @returns {Promise<boolean>} whether any voxel changed
   */
  change(route, body, clock) {
    const seconds = clock.take(this.name);
    const send = async () => {
      const { state, patch } = await ask(route, { case: this.name }, { ...body, stamp: this.state.stamp, seconds });
      if (patch && state.view === this.view) await this.volume.apply(patch);
      this.state = state;
      return Boolean(patch);
    };
    this.waiting++;
    const answered = this.settled.then(send).finally(() => this.waiting--);
    this.settled = answered.catch(() => {});
    return answered;
  }
}
