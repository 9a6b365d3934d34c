// Adds up the profile's cells. Nothing here touches the document.

const SIGNIFICANT_DEVIATIONS = 3;

/** @param {Profile} profile */
export function isComparison(profile) {
  return profile.sides.length > 1;
}

/** @param {Frame} frame */
export function isFunction({ kind }) {
  return !["root", "group", "state", "command", "truncated"].includes(kind);
}

/**
 * Those that have samples, each name once.
 * @param {Profile} profile
 */
export function listEvents(profile) {
  const sampled = profile.sides.flatMap((side) => side.events).filter((event) => event.samples);
  return [...new Map(sampled.map((event) => [event.name, event])).values()];
}

/**
 * The series of an event, or with null that of the time on the CPU; -1 if that side has none.
 * @param {Profile} profile
 * @param {number} side
 * @param {string | null} name
 */
export function seriesOf({ sides }, side, name) {
  const { events } = sides[side];
  const index = name === null ? events.length : events.findIndex((event) => event.name === name);
  return index < 0 || side === 0 ? index : sides[0].events.length + 1 + index;
}

/**
 * @param {Tree} tree
 * @param {number} parent
 */
export function childNodes({ end }, parent) {
  const children = [];
  for (let child = parent + 1; child < end[parent]; child = end[child]) children.push(child);
  return children;
}

/**
 * @param {Profile} profile
 * @param {number} node
 */
export function frameOf(profile, node) {
  return profile.frames[profile.tree.frame[node]];
}

/** @param {Profile} profile */
export function groupNodes(profile) {
  return childNodes(profile.tree, 0).filter((node) => frameOf(profile, node).kind === "group");
}

/**
 * The periods of a subtree, by step.
 * @param {Profile} profile
 * @param {number} node
 * @param {number} series
 */
export function periodsByStep({ tree, cells, timeline }, node, series) {
  const periods = new Float64Array(timeline?.count ?? 1);
  const end = tree.firstCell[tree.end[node]];
  for (let cell = tree.firstCell[node]; cell < end; cell++) {
    if (cells.series[cell] === series) periods[cells.step[cell]] += cells.period[cell];
  }
  return periods;
}

/**
 * @param {Float64Array} byStep
 * @param {StepRange | null} range
 */
export function sumOver(byStep, range) {
  return byStep.subarray(...(range ?? [0])).reduce((sum, value) => sum + value, 0);
}

/**
 * @param {number} count
 * @returns {Weights}
 */
function emptyWeights(count) {
  const amounts = () => ({ value: new Float64Array(count), samples: new Float64Array(count) });
  return { self: amounts(), total: amounts() };
}

/**
 * @param {Profile} profile
 * @param {number} side
 * @param {State} state
 */
function weighNodes(profile, side, { event, group, range }) {
  const { tree, cells } = profile;
  const series = seriesOf(profile, side, event);
  const { scale } = profile.sides[side];
  const top = groupNodes(profile).find((node) => frameOf(profile, node).name === group) ?? 0;
  const [from, to] = range ?? [0, Infinity];
  const { self, total } = emptyWeights(tree.frame.length);
  for (let node = tree.end[top] - 1; node >= top; node--) {
    for (let cell = tree.firstCell[node]; cell < tree.firstCell[node + 1]; cell++) {
      if (cells.series[cell] === series && cells.step[cell] >= from && cells.step[cell] < to) {
        self.value[node] += cells.period[cell] * scale;
        self.samples[node] += cells.samples[cell];
      }
    }
    total.value[node] += self.value[node];
    total.samples[node] += self.samples[node];
    if (node > 0) {
      total.value[tree.parent[node]] += total.value[node];
      total.samples[tree.parent[node]] += total.samples[node];
    }
  }
  return { self, total };
}

/**
 * @param {Profile} profile
 * @param {State} state
 * @returns {Slice}
 */
export function sliceProfile(profile, state) {
  const events = listEvents(profile);
  return {
    profile,
    event: events.find(({ name }) => name === state.event) ?? events[0],
    weights: profile.sides.map((_, side) => weighNodes(profile, side, state)),
  };
}

/**
 * @param {Amounts} amounts
 * @param {number} index
 * @returns {Amount}
 */
export function amountAt({ value, samples }, index) {
  return { value: value[index], samples: samples[index] };
}

/**
 * By frame. A recursive function counts once for each stack.
 * @param {Profile} profile
 * @param {Weights} byNode
 */
export function weighFrames({ tree, frames }, byNode) {
  const { self, total } = emptyWeights(frames.length);
  const countedUntil = new Uint32Array(frames.length);
  for (let node = 0; node < tree.frame.length; node++) {
    const frame = tree.frame[node];
    self.value[frame] += byNode.self.value[node];
    self.samples[frame] += byNode.self.samples[node];
    if (node >= countedUntil[frame]) {
      countedUntil[frame] = tree.end[node];
      total.value[frame] += byNode.total.value[node];
      total.samples[frame] += byNode.total.samples[node];
    }
  }
  return { self, total };
}

/**
 * The share of the stacks that have one of these frames.
 * @param {Slice} slice
 * @param {number} side
 * @param {boolean[]} chosen by frame
 */
export function shareWithFrames({ profile: { tree }, weights }, side, chosen) {
  const { value } = weights[side].total;
  let sum = 0;
  for (let node = 0; node < value.length;) {
    const isChosen = chosen[tree.frame[node]];
    if (isChosen) sum += value[node];
    node = isChosen || !value[node] ? tree.end[node] : node + 1;
  }
  return sum / value[0] || 0;
}

/**
 * Whether the sides differ by more than counting noise: n samples vary by the root of n.
 * @param {Amount[]} amounts
 */
export function isSignificant([before, after]) {
  const variance = (/** @type {Amount} */ side) => side.value ** 2 / side.samples || 0;
  const deviation = Math.sqrt(variance(before) + variance(after));
  return Math.abs(after.value - before.value) > SIGNIFICANT_DEVIATIONS * deviation;
}
