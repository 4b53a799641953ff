// The report's script: unpacks the voxels that the page holds, and links its muscles and levels to the viewer.

import { connectControls } from "./controls.js";
import { find, findAll, make, penOf } from "./dom.js";
import { Viewer } from "./viewer.js";
import { fromBase64, inflated, Volume } from "./volume.js";

/** @import { Landmark, Level } from "./guides.js" */
/** @import { Description } from "./volume.js" */

/**
 * The voxels of a JPEG whose tiles are the axial slices.
 * @param {string} jpeg in base64
 * @param {number[]} shape
 */
async function untiled(jpeg, [columns, rows, slices]) {
  const mosaic = await createImageBitmap(new Blob([fromBase64(jpeg)], { type: "image/jpeg" }));
  const { width, height } = mosaic;
  const pen = penOf(make("canvas", { width, height }));
  pen.drawImage(mosaic, 0, 0);
  const rgba = pen.getImageData(0, 0, width, height).data;
  const [codes, across] = [new Uint8Array(columns * rows * slices), width / columns];
  for (let slice = 0, to = 0; slice < slices; slice++) {
    for (let row = 0; row < rows; row++) {
      const from = (Math.floor(slice / across) * rows + row) * width + (slice % across) * columns;
      for (let column = 0; column < columns; column++) codes[to++] = rgba[4 * (from + column)];
    }
  }
  return codes;
}

/**
 * @type {{about: Description, codes: string, labels: string, landmarks: Landmark[],
 *   levels: Record<string, Level | null>}}
 */
const data = JSON.parse(find("#voxels").textContent ?? "");
const [codes, labels] = await Promise.all([untiled(data.codes, data.about.shape), inflated(data.labels)]);
const volume = new Volume(data.about, codes, labels);
const viewer = new Viewer(find(".viewer"));
const onKey = connectControls(viewer);

for (const finding of findAll(".outcome li")) {
  const muscles = new Map(data.about.muscles.map((muscle) => [muscle.title.toLowerCase(), muscle]));
  const pieces = (finding.textContent ?? "").split(new RegExp(`(${[...muscles.keys()].join("|")})`));
  finding.replaceChildren(
    ...pieces.map((piece) => {
      const link = make("button", { className: "link" }, piece);
      link.dataset.muscle = String(muscles.get(piece)?.value);
      return muscles.has(piece) ? link : piece;
    }),
  );
}

// Elsewhere on the page, the arrow keys scroll it.
addEventListener("keydown", (event) => viewer.element.matches(":hover, :focus-within") && onKey(event));
viewer.addEventListener("select", () => {
  for (const chip of findAll(".legend button"))
    chip.ariaPressed = String(Number(chip.dataset.muscle) === viewer.selected?.value);
});
for (const link of findAll("[data-muscle]")) {
  link.addEventListener("click", () => {
    const muscle = volume.muscle(Number(link.dataset.muscle));
    const level = data.levels[`${muscle?.name} ${link.dataset.level}`] ?? undefined;
    viewer.landmarks = level ? data.landmarks : [];
    viewer.visit(muscle, level);
    viewer.element.scrollIntoView({ block: "nearest" });
    viewer.element.focus({ preventScroll: true });
  });
}
viewer.show(volume);
viewer.visit(volume.muscle(data.about.first));
document.body.classList.add("live");
