// Talking to the server. routes.py has the other half of each call.

/** @import { Landmark, Level } from "../../../pipeline/step5_report/viewer/browser/guides.js" */
/** @typedef {"accepted" | "rejected" | null} Outcome */
/**
 * @typedef {object} Entry a case in the list
 * @property {string} name
 * @property {Outcome} outcome
 * @property {number} doubts
 * @property {boolean} corrected
 * @property {boolean} unsaved
 */
/**
 * @typedef {object} MuscleState
 * @property {string} verdict
 * @property {string} reason
 * @property {number} volume in ml, as it is drawn now
 * @property {number} savedVolume
 * @property {boolean} edited
 * @property {Outcome} ruling
 */
/**
 * @typedef {object} State a case with its draft
 * @property {Entry} entry
 * @property {string} stamp changes with the draft and with the revision; a change must name the one that it saw
 * @property {string} view names the grid of the voxels
 * @property {string} history
 * @property {boolean} outdated whether the draft was begun on an earlier revision
 * @property {boolean} canUndo
 * @property {boolean} canRedo
 * @property {boolean} canRevert
 * @property {string[]} remarks
 * @property {Record<string, string>} notes by muscle, and under "" for the case
 * @property {Record<string, MuscleState>} muscles
 * @property {Landmark[]} landmarks
 */
/** @typedef {{sizes: [string, string][], levels: {title: string, text: string, level: Level | null}[]}} Figures */

const TOKEN = new URLSearchParams(location.search).get("token") ?? "";
const NO_SERVER =
  "The server does not answer, so your last action was not kept. All before it is safe: " +
  "run mastiseg review again, and open the new address.";

/** The case is no longer as this tab last saw it. */
export class Conflict extends Error {}

/**
 * @param {string} route
 * @param {Record<string, string>} query
 * @param {object} [body] makes it a POST
 */
export async function request(route, query, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const address = `/${route}?${new URLSearchParams({ ...query, token: TOKEN })}`;
  const response = await fetch(address, body && post).catch(() => Promise.reject(new Error(NO_SERVER)));
  if (!response.ok) throw new (response.status === 409 ? Conflict : Error)(await response.text());
  return response;
}

/** @type {(route: string, query: Record<string, string>, body?: object) => Promise<any>} */
export const ask = async (route, query, body) => (await request(route, query, body)).json();
