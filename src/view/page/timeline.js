// One row's load over time, and the axis above the rows.
import { element, hideTooltip, showTooltip } from "./dom.js";
import { SECOND, formatCpus, formatMoment, formatRange, formatRate, formatShare } from "./format.js";
import { sumOver } from "./model.js";

const SVG = "http://www.w3.org/2000/svg";
const MOST_TICKS = 8;
const SHORTEST_DRAG = 3;
/** A long wait is recorded in parts of this length, each at its end. */
const LONGEST_WAIT_PART = SECOND / 2;
/** In seconds. */
const TICK_SPACINGS = [
  0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30,
  60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400,
];

/**
 * @typedef {object} Lane
 * @property {Timeline} timeline
 * @property {ProfileEvent} event
 * @property {string | null} group
 * @property {Float64Array} periods by step
 * @property {UsagePoint[]} usage
 */

/**
 * The seconds of a range that were recorded. A gap counts only if it is longer than a step.
 * @param {Timeline} timeline
 * @param {StepRange | null} range
 */
export function recordedSeconds({ recorded, unrecorded, step, count }, range) {
  const [from, to] = (range ?? [0, count]).map((edge) => edge * step);
  let sum = range ? 0 : -unrecorded;
  let reached = -Infinity;
  for (const [first, last] of [...recorded].sort(([left], [right]) => left - right)) {
    const start = first - reached > step ? first : reached;
    sum += Math.max(0, Math.min(last, to) - Math.max(start, from));
    reached = Math.max(reached, last);
  }
  return Math.max(sum, step / 2) / SECOND;
}

/** @param {Timeline} timeline */
export function makeAxis(timeline) {
  const { step, count, wallClockStart } = timeline;
  const length = step * count;
  const least = length / MOST_TICKS / SECOND;
  const spacing = SECOND * (TICK_SPACINGS.find((each) => each >= least) ?? 86400 * Math.ceil(least / 86400));
  const start = new Date(wallClockStart / 1e6);
  const sinceMidnight = wallClockStart && 1e6 * (wallClockStart / 1e6 - start.setHours(0, 0, 0, 0));
  const axis = element("div", "axis");
  for (let time = (spacing - sinceMidnight % spacing) % spacing; time < 0.94 * length; time += spacing) {
    const tick = element("span", "", wallClockStart && spacing >= 43200 * SECOND
      ? new Date((wallClockStart + time) / 1e6 + 1).toLocaleString("en-GB", { dateStyle: "short", timeStyle: "short" })
      : formatMoment(timeline, time, spacing));
    tick.style.left = `${100 * time / length}%`;
    axis.append(tick);
  }
  return axis;
}

/**
 * Over the steps of the range in which the cgroup ran under a quota.
 * @param {UsagePoint[]} usage
 * @param {StepRange | null} range
 */
export function throttledShare(usage, range) {
  const [from, to] = range ?? [0, Infinity];
  const shares = usage.flatMap(([step, , , throttled]) =>
    (step >= from && step < to && throttled !== null ? [throttled] : []));
  return shares.reduce((sum, share) => sum + share / shares.length, 0);
}

/**
 * In finer steps than its parts, one long wait would look like a comb.
 * @param {Timeline} timeline
 * @param {Float64Array} periods
 */
export function evenOutWaits({ step }, periods) {
  const reach = Math.max(1, Math.round(LONGEST_WAIT_PART / step));
  return periods.map((_, at) => sumOver(periods, [at, at + reach]) / Math.min(reach, periods.length));
}

/** @param {Lane} lane */
function drawLane({ timeline, event, periods, usage }) {
  const rates = periods.map((period) => period / timeline.step);
  // Only a clock's samples are in the unit of the cgroup's own figures.
  const comparable = event.isClock ? usage : [];
  const peak = Math.max(...rates, ...comparable.map(([, used]) => used)) || 1;
  const top = Math.max(peak, ...comparable.map(([, , quota]) => Math.min(quota ?? 0, 4 * peak))) * 1.05;
  const picture = document.createElementNS(SVG, "svg");
  picture.setAttribute("viewBox", `0 0 ${timeline.count} 1`);
  picture.setAttribute("preserveAspectRatio", "none");

  /** @type {(name: string, outline: string) => void} */
  const draw = (name, outline) => {
    if (!outline) return;
    const path = picture.appendChild(document.createElementNS(SVG, "path"));
    path.setAttribute("class", name);
    path.setAttribute("d", outline);
  };
  /** @typedef {(from: number, to: number, value: number) => string} Shape */
  /** @type {(points: UsagePoint[], index: number, shape: Shape) => string} */
  const trace = (points, index, shape) => points.map((point) => {
    const value = point[index];
    return value ? shape(point[0], point[0] + timeline.usageWidth, value) : "";
  }).join("");
  /** @type {Shape} */
  const level = (from, to, value) => `M${from} ${1 - value / top}H${to}`;

  draw("throttled", trace(usage, 3, (from, to, share) => `M${from} 0V${share}H${to}V0z`));
  draw("load", `M0 1${Array.from(rates, (rate) => `V${1 - rate / top}h1`).join("")}V1z`);
  draw("used", trace(comparable, 1, level));
  draw("quota", trace(comparable, 2, level));
  return picture;
}

/**
 * @param {Lane} lane
 * @param {number} step
 */
function describeStep({ timeline, event, periods, usage }, step) {
  const figures = [["Sampled", formatRate(event, periods[step] / timeline.step * SECOND)]];
  const point = usage.find(([start]) => Math.floor(start) === step);
  if (!point) return figures;
  const [, used, quota, throttled, pressure] = point;
  figures.push(["Used", formatCpus(used)]);
  if (quota !== null) figures.push(["Quota", formatCpus(quota)]);
  if (throttled !== null) figures.push(["Throttled", `${formatShare(throttled)} of the quota's periods`]);
  if (pressure !== null) figures.push(["Pressure", formatShare(pressure)]);
  return figures;
}

/**
 * A drag selects the lane's row and a range; a click, the row and all of the time.
 * @param {Lane} lane
 * @param {Update} update
 */
export function makeLane(lane, update) {
  const { timeline, group } = lane;
  const strip = element("div", "timeline", drawLane(lane));
  /** @param {PointerEvent} pointer */
  const stepAt = ({ clientX }) => {
    const { left, width } = strip.getBoundingClientRect();
    return Math.max(0, Math.min(timeline.count - 1, Math.floor((clientX - left) / width * timeline.count)));
  };
  /** @type {{x: number, step: number, dragged: boolean} | null} */
  let press = null;

  strip.addEventListener("pointerdown", (pointer) => {
    if (pointer.button) return;
    press = { x: pointer.clientX, step: stepAt(pointer), dragged: false };
    strip.setPointerCapture(pointer.pointerId);
  });
  strip.addEventListener("pointermove", (pointer) => {
    const step = stepAt(pointer);
    if (press && (press.dragged || Math.abs(pointer.clientX - press.x) >= SHORTEST_DRAG)) {
      hideTooltip();
      update({ group, range: [Math.min(press.step, step), Math.max(press.step, step) + 1] },
        press.dragged ? "passing" : undefined);
      press.dragged = true;
    } else {
      showTooltip(pointer, formatRange(timeline, [step, step + 1]), ["Drag to select a range"],
        describeStep(lane, step));
    }
  });
  strip.addEventListener("pointerup", () => {
    if (press && !press.dragged) update({ group, range: null });
  });
  strip.addEventListener("lostpointercapture", () => (press = null));
  strip.addEventListener("pointerleave", hideTooltip);
  return strip;
}
