// The words around the graph: title, warnings, filters and legend.
import { KIND_STYLES, changeColour, frameColour } from "./colours.js";
import { button, byId, element, swatch } from "./dom.js";
import { SECOND, WHOLE, formatCount, formatDuration, formatRange, formatShare } from "./format.js";
import { isComparison, shareWithFrames } from "./model.js";
import { recordedSeconds } from "./timeline.js";

/** @type {Kind[]} */
const LEGEND_KINDS = ["native", "kernel", "jit", "inlined", "unknown", "truncated", "pruned"];

/**
 * @param {Slice} slice
 * @param {number} side
 */
export function showTitle({ profile, event, weights }, side) {
  const { sides, timeline } = profile;
  const title = sides.map(({ name }) => name).join(" → ");
  document.title = `${title} · cgperf`;
  byId("title").textContent = title;
  const start = timeline?.wallClockStart && new Date(timeline.wallClockStart / 1e6);
  const samples = weights[side].total.samples[0];
  const all = sides[side].events.find(({ name }) => name === event.name)?.samples ?? 0;
  const part = samples < all ? `${WHOLE.format(samples)} of ` : "";
  byId("subtitle").textContent = [
    sides[side].hosts,
    start && start.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" }),
    timeline && formatDuration(recordedSeconds(timeline, null) * SECOND),
    `${part}${formatCount(all, "sample")} of ${event.name}`,
  ].filter(Boolean).join("  ·  ");
}

/**
 * @param {Slice} slice
 * @param {number} side
 */
export function showNotes(slice, side) {
  const { profile } = slice;
  const lines = profile.sides.flatMap(({ events }, i) => {
    const event = events.find(({ name }) => name === slice.event.name);
    const flat = event?.hasStacks === false ? ["No call stacks: record with -g."] : [];
    const prefix = isComparison(profile) ? ["Before: ", "After: "][i] : "";
    return [...(event?.caveats ?? ["This event was not recorded."]), ...flat]
      .filter((line) => !line.startsWith("Whole stacks: 100"))
      .map((line) => (line.startsWith(" ") ? line : prefix + line));
  });
  const isPruned = profile.frames.map(({ kind }) => kind === "pruned");
  if (isPruned.includes(true)) {
    lines.push(`Pruned: ${formatShare(shareWithFrames(slice, side, isPruned))} of this graph ends in [pruned].`,
      "  Rare stacks were merged to keep the page small. Totals are exact, but a search, the table and",
      "  the inverted graph miss the functions inside [pruned]. Select less, or raise --max-size.");
  }
  const notes = byId("notes");
  notes.hidden = !lines.length;
  notes.children[0].textContent = lines.filter((line) => !line.startsWith(" "))
    .map((line) => line.replace(/(\. [A-Z].*|\.|, led by)$/, "")).join("  ·  ");
  notes.children[1].textContent = lines.join("\n");
}

/**
 * A chip for each thing that narrows the view; a click undoes it.
 * @param {Profile} profile
 * @param {State} state
 * @param {Update} update
 */
export function showFilters({ timeline, frames }, { group, range, zoom, view }, update) {
  const zoomed = view !== "table" && frames[zoom[zoom.length - 1]];
  /** @type {[string | null | false, Partial<State>][]} */
  const chips = [
    [group, { group: null }],
    [range && timeline && formatRange(timeline, range), { range: null }],
    [zoomed && `zoom: ${zoomed.name.slice(0, 36)}`, { zoom: [] }],
  ];
  byId("filters").replaceChildren(...chips.filter(([label]) => label)
    .map(([label, undo]) => button("chip", () => update(undo), `${label} ×`)));
}

/**
 * @param {Profile} profile
 * @param {boolean} dark
 */
export function showLegend(profile, dark) {
  /** @type {(before: number, after: number) => string} */
  const change = (...sides) => changeColour(sides.map((value) => ({ value, samples: 1e6 })), dark).fill;
  const present = new Set(profile.frames.map(({ kind }) => kind));
  const items = isComparison(profile)
    ? [[change(1, 2), "more"], [change(2, 1), "less"], [change(1, 1), "within sampling noise"]]
    : LEGEND_KINDS.filter((kind) => present.has(kind))
      .map((kind) => [frameColour({ kind, name: "" }, dark).fill, KIND_STYLES[kind].label]);
  if (profile.usage.length) items.push(["var(--throttled)", "quota and throttling"]);
  byId("legend").replaceChildren(...items.map(([colour, label]) => element("span", "", swatch(colour), label)));
}
