// The script of the cohort's index: sorts by a column, and filters by words and by state.

import { find, findAll } from "./dom.js";

const [body, headings] = [find("tbody"), findAll("thead th")];
const [words, state] = [find("#words", document, HTMLInputElement), find("#state", document, HTMLSelectElement)];
const rows = findAll("tr", body).map((element) => ({
  element,
  text: (element.textContent ?? "").toLowerCase(),
  keys: findAll("td", element).map((cell) => cell.dataset.key ?? cell.textContent?.trim() ?? ""),
}));
const collator = new Intl.Collator(undefined, { numeric: true });

function filter() {
  const wanted = words.value.toLowerCase().split(/\s+/);
  for (const { element, text } of rows) {
    const inState = !state.value || element.classList.contains(state.value);
    element.hidden = !inState || !wanted.every((word) => text.includes(word));
  }
  find("#shown").textContent = `${rows.filter(({ element }) => !element.hidden).length} of ${rows.length}`;
}

/**
 * Empty cells stay at the end, whichever way the rest run.
 * @param {HTMLElement} heading
 * @param {number} column
 */
function sortBy(heading, column) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const each of headings) each.ariaSort = each !== heading ? null : sign > 0 ? "ascending" : "descending";
  /** @type {(a: string, b: string) => number} */
  const compare = heading.classList.contains("text") ? collator.compare : (a, b) => Number(a) - Number(b);
  rows.sort(({ keys: { [column]: a } }, { keys: { [column]: b } }) => Number(!a) - Number(!b) || sign * compare(a, b));
  body.replaceChildren(...rows.map(({ element }) => element));
}

headings.forEach((heading, column) =>
  heading.querySelector("button")?.addEventListener("click", () => sortBy(heading, column)),
);
for (const control of [words, state]) control.addEventListener("input", filter);
filter();
