// The review page's script: connects its buttons and keys to the viewer, the tools and the desk.

import { connectControls } from "../../../pipeline/step5_report/viewer/browser/controls.js";
import { find, findAll, isTyping } from "../../../pipeline/step5_report/viewer/browser/dom.js";
import { Viewer } from "../../../pipeline/step5_report/viewer/browser/viewer.js";
import { ask } from "./api.js";
import { Desk } from "./desk.js";
import { SidePanel } from "./side_panel.js";
import { Brush, LandmarkTool } from "./tools.js";

/** @import { Tool } from "../../../pipeline/step5_report/viewer/browser/viewer.js" */

const viewer = new Viewer(find(".viewer"));
const desk = new Desk(viewer, await ask("cases", {}));
const size = find("#size", document, HTMLInputElement);

/** @param {object} edit */
const send = (edit) => desk.change("edit", { edit });
/** @param {object} stroke */
const paint = async (stroke) =>
  (await send(stroke)) === false &&
  desk.hint(`Nothing changed there. The ${viewer.selected?.title.toLowerCase()} is selected.`);
const landmarkTool = new LandmarkTool(send);
const panel = new SidePanel(viewer, landmarkTool);
/** @type {Record<string, Tool | null>} */
const tools = { move: null, brush: new Brush(paint, false), eraser: new Brush(paint, true), landmarks: landmarkTool };

function showState() {
  const state = desk.current?.state;
  const tool = document.body.dataset.tool ?? "move";
  viewer.tool = tools[tool];
  viewer.landmarks = tool === "landmarks" ? structuredClone(state?.landmarks ?? []) : [];
  viewer.redraw();
  find("h1").textContent = desk.name;
  find("#history").textContent = state?.history ?? "";
  find("#outdated").hidden = !state?.outdated;
  find("#diameter").textContent = `${size.value} mm`;
  const { canUndo: undo, canRedo: redo, canRevert: revert } = state ?? {};
  const unsaved = state?.entry.unsaved;
  const possible = { undo, redo, revert, save: unsaved, discard: unsaved, accept: state, reject: state };
  for (const [action, can] of Object.entries(possible)) {
    for (const button of findAll(`[data-action=${action}]`)) button.toggleAttribute("disabled", !can);
  }
  for (const name in tools) find(`[data-action=${name}]`).ariaPressed = String(name === tool);
  if (desk.current) panel.show(desk.current);
}

/** @param {string} outcome a second time takes it back */
function rule(outcome) {
  const muscle = viewer.selected?.name ?? "";
  return send({
    kind: "ruling",
    muscle,
    outcome: desk.current?.state.muscles[muscle].ruling === outcome ? null : outcome,
  });
}

/** @type {Record<string, () => unknown>} */
const actions = {
  ...Object.fromEntries(Object.keys(tools).map((name) => [name, () => (document.body.dataset.tool = name)])),
  previous: () => desk.open(desk.list.beside(desk.name, -1)),
  next: () => desk.open(desk.list.beside(desk.name, 1)),
  accept: () => desk.save("accepted"),
  reject: () => desk.save("rejected"),
  save: () => (desk.current?.state.entry.unsaved || desk.current?.waiting) && desk.save(null),
  "accept-muscle": () => rule("accepted"),
  "reject-muscle": () => rule("rejected"),
  remove: () => send({ kind: "removal", muscle: viewer.selected?.name }),
  undo: () => desk.change("undo"),
  redo: () => desk.change("redo"),
  keep: () => desk.change("keep"),
  discard: () => confirm("Discard your unsaved edits and notes on this case?") && desk.change("discard"),
  revert: () =>
    confirm("Go back to the model's mask and landmarks? Unsaved edits are discarded.") && desk.change("revert"),
  note: () => find("#note").focus(),
  "muscle-note": () => find("#muscle-note").focus(),
  smaller: () => size.stepDown(),
  larger: () => size.stepUp(),
  help: () => find("dialog", document, HTMLDialogElement).showModal(),
  dismiss: () => (find("#warning").hidden = true),
};
/** @type {Record<string, string>} */
const shortcuts = JSON.parse(document.body.dataset.shortcuts ?? "");
// Neither a key that is held down nor a double click may sign off a case that nobody has seen.
const DECISIONS = ["accept", "reject"];
const REPEATABLE = ["undo", "redo", "smaller", "larger"];
const onViewerKey = connectControls(viewer);

/**
 * A key as review.html spells it, such as `ctrl+shift+z`.
 * @param {KeyboardEvent} event
 */
function chordOf({ key, shiftKey, ctrlKey, metaKey, altKey }) {
  // On many keyboards a sign takes Shift or Alt to type.
  const sign = /^[^a-z]$/i.test(key);
  const held = [
    (ctrlKey || metaKey) && !(sign && altKey) && "ctrl",
    !sign && altKey && "alt",
    !sign && shiftKey && "shift",
  ];
  return [...held.filter(Boolean), key.toLowerCase()].join("+");
}

/** @param {string} action */
function act(action) {
  actions[action]();
  showState();
}

addEventListener("keydown", (event) => {
  const action = shortcuts[chordOf(event)];
  const focused = /** @type {HTMLElement} */ (event.target);
  if (document.querySelector("dialog[open]") || (focused.matches("[type=range]") && event.key.startsWith("Arrow")))
    return;
  if (isTyping(event) && action !== "save") {
    if (!["escape", "enter"].includes(chordOf(event)) || event.isComposing) return;
    event.preventDefault();
    return focused.blur();
  }
  if (!action) return onViewerKey(event);
  event.preventDefault();
  if (!event.repeat || REPEATABLE.includes(action)) act(action);
});
for (const button of findAll("[data-action]")) {
  const action = button.dataset.action ?? "";
  button.addEventListener("click", (event) => (event.detail > 1 && DECISIONS.includes(action)) || act(action));
}
// What the mouse has used gives the keys back.
addEventListener("click", ({ detail }) => {
  const focused = /** @type {HTMLElement | null} */ (document.activeElement);
  if (detail && focused?.matches("button, [type=range], [type=checkbox]")) focused.blur();
});
for (const field of /** @type {HTMLTextAreaElement[]} */ (findAll("textarea"))) {
  field.addEventListener("input", () => desk.change("note", { key: field.dataset.key, text: field.value }));
}
size.addEventListener("input", showState);
viewer.addEventListener("select", showState);
desk.addEventListener("change", showState);

const wanted = decodeURIComponent(location.hash.slice(1));
desk.open(desk.list.has(wanted) ? wanted : desk.list.beside("", 1));
