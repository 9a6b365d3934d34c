// The table of functions.
import { frameColour } from "./colours.js";
import { button, byId, element, swatch } from "./dom.js";
import { WHOLE, formatChange, formatCount, formatShare, formatValue } from "./format.js";
import { amountAt, isComparison, isFunction, isSignificant, weighFrames } from "./model.js";
import { exactSearch } from "./search.js";

const ROWS_AT_ONCE = 100;

/**
 * @typedef {object} Column
 * @property {string} heading
 * @property {(frame: number) => number} rank the highest comes first
 * @property {(frame: number) => Node | string} cell
 */

/**
 * @param {Slice} slice
 * @param {Weights} byFrame
 * @returns {Column[]}
 */
function shareColumns({ profile, event, weights }, byFrame) {
  const whole = weights[0].total.value[0];
  /** @type {(heading: string, amounts: Amounts) => Column[]} */
  const pair = (heading, { value }) => {
    const rank = (/** @type {number} */ frame) => value[frame];
    const unit = event.isClock || event.isOffCpu ? "time" : "count";
    return [
      { heading, rank, cell: (frame) => shareBar(value[frame] / whole) },
      { heading: `${heading} ${unit}`, rank, cell: (frame) => formatValue(profile, event, value[frame]) },
    ];
  };
  const { samples } = byFrame.self;
  /** @type {Column} */
  const counted = {
    heading: "Self samples",
    rank: (frame) => samples[frame],
    cell: (frame) => WHOLE.format(samples[frame]),
  };
  return [...pair("Self", byFrame.self), ...(event.isOffCpu ? [] : [counted]),
    ...pair("Total", byFrame.total)];
}

/**
 * @param {Slice} slice
 * @param {string} heading
 * @param {Amounts[]} sides
 * @returns {Column[]}
 */
function changeColumns({ profile, event }, heading, sides) {
  const amounts = (/** @type {number} */ frame) => sides.map((side) => amountAt(side, frame));
  const growth = (/** @type {number} */ frame) => sides[1].value[frame] - sides[0].value[frame];
  return [
    {
      heading: `${heading} change`,
      rank: (frame) => Math.abs(growth(frame)),
      cell: (frame) => {
        const direction = growth(frame) > 0 ? "more" : "less";
        const look = isSignificant(amounts(frame)) ? direction : "quiet";
        return element("span", look, formatChange(amounts(frame)));
      },
    },
    ...sides.map(/** @returns {Column} */ ({ value }, side) => ({
      heading: `${heading} ${side ? "after" : "before"}`,
      rank: (frame) => value[frame],
      cell: (frame) => formatValue(profile, event, value[frame]),
    })),
  ];
}

/** @param {number} share */
export function shareBar(share) {
  const filled = element("span", "");
  filled.style.width = `${100 * (share || 0)}%`;
  return element("div", "share", element("div", "bar", filled), formatShare(share));
}

/**
 * @param {Frame} frame
 * @param {(Node | string)[]} figures
 * @param {boolean} dark
 * @param {Update} update
 */
function functionRow(frame, figures, dark, update) {
  const find = () => update({ view: "flame", zoom: [], search: exactSearch(frame.name) });
  const name = element("td", "", swatch(frameColour(frame, dark).fill), button("", find, frame.name));
  if (frame.kind === "inlined") name.append(element("small", "", " inlined"));
  name.title = frame.name;
  const file = element("td", "quiet", frame.file?.split("/").pop() ?? "");
  file.title = frame.file ?? "";
  return element("tr", "", name, file, ...figures.map((figure) => element("td", "number", figure)));
}

/**
 * @param {Column[]} columns
 * @param {Column} sorted
 * @param {Update} update
 */
function headingRow(columns, sorted, update) {
  const headings = columns.map((column) => {
    const sort = () => update({ sort: column.heading });
    const heading = element("th", "number", button("", sort, column.heading));
    if (column === sorted) heading.setAttribute("aria-sort", "descending");
    return heading;
  });
  return element("tr", "", element("th", "", "Function"), element("th", "file", "File"), ...headings);
}

/**
 * @param {Slice} slice
 * @param {State} state
 * @param {boolean[] | null} matches
 * @param {boolean} dark
 * @param {Update} update
 */
export function showTable(slice, state, matches, dark, update) {
  const { profile } = slice;
  const sides = slice.weights.map((byNode) => weighFrames(profile, byNode));
  const columns = isComparison(profile)
    ? [...changeColumns(slice, "Self", sides.map(({ self }) => self)),
      ...changeColumns(slice, "Total", sides.map(({ total }) => total))]
    : shareColumns(slice, sides[0]);
  const sorted = columns.find(({ heading }) => heading === state.sort) ?? columns[0];
  const waiting = [...profile.frames.keys()]
    .filter((frame) => isFunction(profile.frames[frame]) && (matches?.[frame] ?? true)
      && sides.some(({ total }) => total.samples[frame]))
    .sort((left, right) => sorted.rank(right) - sorted.rank(left));
  byId("status").textContent = `${formatCount(waiting.length, "function")}. Click one to find it in the graph.`;

  const body = element("tbody", "");
  const more = button("chip show-more", addRows, "Show more");
  function addRows() {
    body.append(...waiting.splice(0, ROWS_AT_ONCE).map((frame) =>
      functionRow(profile.frames[frame], columns.map(({ cell }) => cell(frame)), dark, update)));
    more.hidden = !waiting.length;
  }
  addRows();
  const head = element("thead", "", headingRow(columns, sorted, update));
  byId("table").replaceChildren(element("table", "", head, body), more);
}
