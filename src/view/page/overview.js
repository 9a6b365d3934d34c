// A row for each container: its share, how its threads spent their time, and its timeline.
import { button, byId, element, hideTooltip, showTooltip } from "./dom.js";
import { formatCount, formatDuration, formatRate, formatShare, formatValue } from "./format.js";
import {
  childNodes, frameOf, groupNodes, isComparison, listEvents, periodsByStep, seriesOf, sumOver,
} from "./model.js";
import { shareBar } from "./table.js";
import { evenOutWaits, makeAxis, makeLane, recordedSeconds, throttledShare } from "./timeline.js";

const GROUPS_AT_ONCE = 50;
const DELAY_STATES = ["throttled", "runqueue", "runnable"];
const NOTABLE_DELAY = 0.05;

/** @type {Record<string, string>} */
const STATE_LABELS = {
  running: "running",
  throttled: "throttled",
  runqueue: "run queue",
  runnable: "runnable",
  blocked: "blocked",
  unknown: "unknown",
};

/**
 * @typedef {object} GroupRow
 * @property {number} node
 * @property {string | null} group null for the row of everything
 * @property {Float64Array[]} periods by side and step
 * @property {{line: HTMLElement, refresh: (state: State) => void}} [shown]
 */

/**
 * Thread time by state and step.
 * @param {Profile} profile
 * @param {number} node
 * @param {ProfileEvent} offCpu
 * @returns {[string, Float64Array][]}
 */
function timesByState(profile, node, offCpu) {
  const owners = node ? [node] : [node, ...groupNodes(profile)];
  const waits = owners.flatMap((owner) => childNodes(profile.tree, owner))
    .filter((child) => frameOf(profile, child).kind === "state");
  const series = seriesOf(profile, 0, offCpu.name);
  return [
    ["running", periodsByStep(profile, node, seriesOf(profile, 0, null))],
    ...waits.map(/** @returns {[string, Float64Array]} */ (wait) =>
      [frameOf(profile, wait).name, periodsByStep(profile, wait, series)]),
  ];
}

/**
 * @param {[string, Float64Array][]} times
 * @param {StepRange | null} range
 */
function statesBar(times, range) {
  const parts = Object.entries(STATE_LABELS).map(([name, label]) => ({
    name,
    label,
    time: times.reduce((sum, [state, steps]) => sum + (state === name ? sumOver(steps, range) : 0), 0),
  })).filter(({ time }) => time);
  const whole = parts.reduce((sum, { time }) => sum + time, 0);
  if (!whole) return element("div", "states");

  const bar = element("div", "bar", ...parts.map(({ name, time }) => {
    const part = element("span", "");
    part.style.width = `${100 * time / whole}%`;
    part.style.background = `var(--${name})`;
    return part;
  }));
  // Idle threads are blocked nearly always, so waiting for a CPU is the bigger news.
  const delays = parts.filter(({ name, time }) => DELAY_STATES.includes(name) && time >= NOTABLE_DELAY * whole);
  const most = (delays.length ? delays : parts).reduce((best, part) => (part.time > best.time ? part : best));
  const cell = element("div", "states", bar,
    element("small", "", `${Math.round(100 * most.time / whole)}% ${most.label}`));
  const figures = parts.map(({ label, time }) =>
    [label, `${formatShare(time / whole)} · ${formatDuration(time)}`]);
  cell.addEventListener("pointermove", (pointer) => showTooltip(pointer, "Thread time", [], figures));
  cell.addEventListener("pointerleave", hideTooltip);
  return cell;
}

export class Overview {
  #panel = byId("overview");
  #profile;
  #update;
  #offCpu;
  /** @type {ProfileEvent | undefined} */
  #event;
  /** @type {GroupRow[]} everything, and then the heaviest first */
  #rows = [];
  #more = button("chip show-more", () => this.#showRows(this.#shownCount + GROUPS_AT_ONCE));
  #shownCount = 0;
  /** @type {State | undefined} */
  #state;

  /**
   * @param {Profile} profile
   * @param {Update} update
   */
  constructor(profile, update) {
    this.#profile = profile;
    this.#update = update;
    this.#offCpu = isComparison(profile) ? undefined : listEvents(profile).find((event) => event.isOffCpu);
    this.#panel.classList.toggle("with-states", Boolean(this.#offCpu));
    this.#panel.classList.toggle("without-times", !profile.timeline);
    this.#panel.hidden = !profile.timeline && !profile.groupNoun;
  }

  /** In the order of the rows. */
  get groups() {
    return this.#rows.map(({ group }) => group);
  }

  /**
   * @param {ProfileEvent} event
   * @param {State} state
   */
  show(event, state) {
    const moved = state.group !== this.#state?.group;
    this.#state = state;
    if (event !== this.#event) this.#start(event);
    const chosen = this.groups.indexOf(state.group);
    this.#showRows(Math.max(this.#shownCount, GROUPS_AT_ONCE, chosen + 1));
    if (moved) this.#rows[chosen].shown?.line.scrollIntoView({ block: "nearest" });

    const count = this.#profile.timeline?.count ?? 1;
    const [from, to] = state.range ?? [0, count];
    this.#panel.classList.toggle("ranged", Boolean(state.range));
    this.#panel.style.setProperty("--from", `${100 * from / count}%`);
    this.#panel.style.setProperty("--to", `${100 * to / count}%`);
  }

  /** @param {ProfileEvent} event */
  #start(event) {
    const profile = this.#profile;
    /** @type {(node: number) => GroupRow} */
    const rowOf = (node) => ({
      node,
      group: node ? frameOf(profile, node).name : null,
      periods: profile.sides.map((_, side) =>
        periodsByStep(profile, node, seriesOf(profile, side, event.name))),
    });
    const weighed = groupNodes(profile).map(rowOf)
      .map((row) => ({ row, weight: sumOver(row.periods[profile.sides.length - 1], null) }))
      .sort((left, right) => right.weight - left.weight);
    this.#event = event;
    this.#rows = [rowOf(0), ...weighed.map(({ row }) => row)];
    this.#shownCount = 0;
    this.#panel.replaceChildren(element("div", "row heading",
      element("span", "", profile.groupNoun),
      element("span", "number", "Share"),
      element("span", "number", isComparison(profile) ? "Before → after" : "Average"),
      ...(this.#offCpu ? [element("span", "", "Thread time")] : []),
      ...(profile.timeline ? [makeAxis(profile.timeline)] : [])), this.#more);
  }

  /** @param {number} count */
  #showRows(count) {
    if (!this.#event || !this.#state) return;
    this.#shownCount = Math.min(count, this.#rows.length);
    for (const row of this.#rows.slice(0, count)) {
      row.shown ??= this.#makeRow(row, this.#event);
      row.shown.refresh(this.#state);
    }
    this.#more.textContent = `Show more of ${formatCount(this.#rows.length - this.#shownCount, "other")}`;
    this.#more.hidden = this.#shownCount === this.#rows.length;
  }

  /**
   * @param {GroupRow} row
   * @param {ProfileEvent} event
   */
  #makeRow({ node, group, periods }, event) {
    const profile = this.#profile;
    const { timeline } = profile;
    const { note } = frameOf(profile, node);
    const choose = () => this.#update({ group: group === this.#state?.group ? null : group, zoom: [] });
    const usage = profile.usage.find((each) => each.group === group)?.points ?? [];
    const warning = element("small", "more");
    const name = button("name", choose, element("span", "", group ?? "All"), warning, element("small", "", note ?? ""));
    name.title = group ?? "";
    const [share, average, states] = ["", "number", ""].map((look) => element("div", look));
    const line = element("div", node ? "row" : "row all", name, share, average);
    const times = this.#offCpu && timesByState(profile, node, this.#offCpu);
    if (times) line.append(states);
    if (timeline) {
      const drawn = event.isOffCpu ? evenOutWaits(timeline, periods[0]) : periods[0];
      line.append(makeLane({ timeline, event, group, periods: drawn, usage }, this.#update));
    }
    line.hidden = node === 0 && this.#rows.length === 2; // it would only repeat the one below
    this.#more.before(line);

    const refresh = (/** @type {State} */ { range, side, group: chosen }) => {
      const sums = periods.map((steps) => sumOver(steps, range));
      line.classList.toggle("chosen", node > 0 && group === chosen);
      name.setAttribute("aria-pressed", String(group === chosen));
      share.replaceChildren(shareBar(sums[side] / sumOver(this.#rows[0].periods[side], range)));
      average.textContent = timeline
        ? formatRate(event, sums[0] / recordedSeconds(timeline, range))
        : sums.map((sum, i) => formatValue(profile, event, sum * profile.sides[i].scale)).join(" → ");
      const throttled = Math.round(100 * throttledShare(usage, range));
      warning.textContent = throttled ? `${throttled}% throttled` : "";
      if (times) states.replaceChildren(statesBar(times, range));
    };
    return { line, refresh };
  }
}
