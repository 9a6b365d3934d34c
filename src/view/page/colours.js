// Hue tells the kind of code. Within a kind a name always has the same shade.
import { isSignificant } from "./model.js";

/** @type {Record<Kind, {label: string, hue: number, chroma: number}>} */
export const KIND_STYLES = {
  root: { label: "everything selected", hue: 265, chroma: 0.025 },
  group: { label: "group", hue: 270, chroma: 0.05 },
  state: { label: "waiting state", hue: 265, chroma: 0.04 },
  command: { label: "command", hue: 265, chroma: 0.025 },
  native: { label: "native", hue: 62, chroma: 0.11 },
  kernel: { label: "kernel", hue: 240, chroma: 0.085 },
  jit: { label: "JIT", hue: 152, chroma: 0.105 },
  inlined: { label: "inlined", hue: 300, chroma: 0.075 },
  unknown: { label: "unknown", hue: 80, chroma: 0.008 },
  truncated: { label: "truncated", hue: 20, chroma: 0.13 },
  pruned: { label: "pruned", hue: 265, chroma: 0.008 },
};

/** @type {Record<string, {hue: number, chroma: number}>} */
const STATE_STYLES = {
  throttled: { hue: 25, chroma: 0.15 },
  runqueue: { hue: 90, chroma: 0.14 },
  runnable: { hue: 50, chroma: 0.14 },
};

const HUE_OF_MORE = 25;
const HUE_OF_LESS = 250;
const HUE_OF_MATCHES = 335;

/**
 * From -1 to 1.
 * @param {string} name
 */
function shadeOf(name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
  return hash / 2 ** 31;
}

/**
 * @param {boolean} dark
 * @param {number} strength 0 is as far from the text's colour as a box gets; 1 is the nearest
 * @param {number} chroma
 * @param {number} hue
 */
function tint(dark, strength, chroma, hue) {
  return `oklch(${dark ? 0.33 + 0.22 * strength : 0.94 - 0.2 * strength} ${chroma} ${hue})`;
}

/**
 * @param {Pick<Frame, "kind" | "name">} frame
 * @param {boolean} dark
 */
export function frameColour({ kind, name }, dark) {
  const { hue, chroma } = (kind === "state" && STATE_STYLES[name]) || KIND_STYLES[kind];
  const isCode = ["native", "kernel", "jit", "inlined"].includes(kind);
  const shade = isCode ? shadeOf(name) : 0;
  const strength = kind === "root" || kind === "command" ? 0.15 : 0.5;
  return tint(dark, (dark && isCode ? 0.72 : strength) - 0.12 * shade, chroma, hue + 14 * shade);
}

/**
 * @param {Amount[]} amounts before and after
 * @param {boolean} dark
 */
export function changeColour(amounts, dark) {
  if (!isSignificant(amounts)) return tint(dark, 0.1, 0.005, 265);
  const [before, after] = amounts.map(({ value }) => value);
  const size = Math.sqrt(Math.abs(after - before) / Math.max(before, after));
  const hue = after > before ? HUE_OF_MORE : HUE_OF_LESS;
  return tint(dark, 0.1 + 0.85 * size, 0.02 + 0.13 * size, hue);
}

/** @param {boolean} dark */
export function matchColour(dark) {
  return tint(dark, 0.85, 0.17, HUE_OF_MATCHES);
}
