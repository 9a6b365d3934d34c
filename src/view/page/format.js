// Numbers and times, for people.
import { isComparison, isSignificant } from "./model.js";

export const SECOND = 1e9;

/** @type {[number, string][]} */
const TIME_UNITS = [[3600e9, "h"], [120e9, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
export const WHOLE = new Intl.NumberFormat("en");
const ROUGH = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} share */
export function formatShare(share) {
  const percent = 100 * (share || 0);
  if (percent > 0 && percent < 0.01) return "<0.01%";
  return `${percent.toFixed(percent > 0 && percent < 1 ? 2 : 1)}%`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatCount(count, noun) {
  return `${WHOLE.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} nanoseconds */
export function formatDuration(nanoseconds) {
  if (!nanoseconds) return "0 s";
  const [least, unit] = TIME_UNITS.find(([size]) => nanoseconds >= size) ?? [1, "ns"];
  return `${ROUGH.format(nanoseconds / (unit === "min" ? 60e9 : least))} ${unit}`;
}

/** @param {number} cpus */
export function formatCpus(cpus) {
  return `${cpus > 0 && cpus < 0.1 ? cpus.toPrecision(2) : cpus.toFixed(2)} CPU`;
}

/**
 * @param {ProfileEvent} event
 * @param {number} perSecond
 */
export function formatRate(event, perSecond) {
  if (event.isClock) return formatCpus(perSecond / SECOND);
  if (event.isOffCpu) return `${ROUGH.format(perSecond / SECOND)} waiting`;
  return `${ROUGH.format(perSecond)}/s`;
}

/**
 * @param {Profile} profile
 * @param {ProfileEvent} event
 * @param {number} value
 */
export function formatValue(profile, event, value) {
  if (isComparison(profile)) return formatRate(event, value);
  return event.isClock || event.isOffCpu ? formatDuration(value) : ROUGH.format(value);
}

/** @param {Amount[]} amounts before and after */
export function formatChange(amounts) {
  const [before, after] = amounts.map(({ value }) => value);
  if (before === after) return "none";
  const percent = `${after > before ? "+" : "−"}${formatShare(Math.abs(after / before - 1))}`;
  const change = (!before && "new") || (!after && "gone") || percent;
  return isSignificant(amounts) ? change : `${change} (noise)`;
}

/**
 * The time of day in the reader's zone if the recording has it, and else the time since its start.
 * @param {Timeline} timeline
 * @param {number} time since the start of the first step
 * @param {number} resolution
 */
export function formatMoment({ wallClockStart }, time, resolution) {
  const digits = Math.max(0, Math.min(3, Math.ceil(Math.log10(SECOND / resolution))));
  if (!wallClockStart) {
    return resolution > 60 * SECOND ? formatDuration(time) : `${(time / SECOND).toFixed(digits)} s`;
  }
  return new Date(Math.round((wallClockStart + time) / 1e6)).toLocaleTimeString("en-GB", {
    hour: "2-digit",
    minute: "2-digit",
    second: resolution < 60 * SECOND ? "2-digit" : undefined,
    fractionalSecondDigits: /** @type {1 | 2 | 3} */ (digits) || undefined,
  });
}

/**
 * @param {Timeline} timeline
 * @param {StepRange} range
 */
export function formatRange(timeline, range) {
  return range.map((step) => formatMoment(timeline, step * timeline.step, timeline.step)).join(" – ");
}
