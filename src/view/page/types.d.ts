// What cgperf writes: see flame.c and flame_encoding.h. Times are in nanoseconds.

interface Facts {
  groupNoun: string;
  /** One, or the two of a comparison: before and after. */
  sides: Side[];
  timeline: Timeline | null;
  usage: Usage[];
}

interface Side {
  name: string;
  hosts: string;
  scale: number;
  events: ProfileEvent[];
}

interface ProfileEvent {
  name: string;
  isClock: boolean;
  isOffCpu: boolean;
  hasStacks: boolean;
  samples: number;
  caveats: string[];
}

interface Timeline {
  step: number;
  count: number;
  /** Of a usage point, in steps. */
  usageWidth: number;
  /** 0 if it is not known. */
  wallClockStart: number;
  /** The first and last sample of each recording, from the start of the first step. */
  recorded: [number, number][];
  /** Somewhere within those, an agent was not running for this long. */
  unrecorded: number;
}

interface Usage {
  group: string;
  points: UsagePoint[];
}

/** Two figures in CPUs and two shares; null where the cgroup does not say. Idle steps have none. */
type UsagePoint = [
  step: number,
  used: number,
  quota: number | null,
  throttled: number | null,
  pressure: number | null,
];

interface Frame {
  kind: Kind;
  name: string;
  file: string | null;
  note: string | null;
}

type Kind =
  | "root" | "group" | "state" | "command" | "truncated" | "pruned"
  | "native" | "kernel" | "jit" | "inlined" | "unknown";

/** By node, in preorder. The root is node 0. */
interface Tree {
  frame: Uint32Array;
  parent: Uint32Array;
  /** The node after its subtree. */
  end: Uint32Array;
  /** It has one item more, for the end of the last node's cells. */
  firstCell: Uint32Array;
}

interface Cells {
  series: Float64Array;
  step: Float64Array;
  samples: Float64Array;
  period: Float64Array;
}

interface Profile extends Facts {
  frames: Frame[];
  tree: Tree;
  cells: Cells;
}

// What the page makes of it.

/** Steps, from the first to before the second. */
type StepRange = [number, number];

type View = "flame" | "inverted" | "table";

/** All that the URL's fragment keeps. */
interface State {
  event: string;
  group: string | null;
  range: StepRange | null;
  view: View;
  /** Frames, from below the root down. */
  zoom: number[];
  search: string;
  sort: string;
  /** The side that gives the widths. */
  side: number;
  theme: "light" | "dark" | null;
}

/** A passing change, as in typing or dragging, makes no entry in the browser's history. */
type Update = (change: Partial<State>, how?: "passing") => void;

/** `value` is the period, times its side's scale. */
interface Amount {
  value: number;
  samples: number;
}

interface Amounts {
  value: Float64Array;
  samples: Float64Array;
}

/** By node or by frame. */
interface Weights {
  self: Amounts;
  total: Amounts;
}

/** The samples that the event, the row and the range leave. */
interface Slice {
  profile: Profile;
  event: ProfileEvent;
  /** By side. */
  weights: Weights[];
}

/** A box of the graph. Its children are found when they are first needed. */
interface Branch {
  frame: number;
  parent: Branch | null;
  depth: number;
  /** By side. */
  amounts: Amount[];
  /** The widest first. */
  children: () => Branch[];
  /** Only where a branch is one node. */
  node?: number;
}

interface Box {
  branch: Branch;
  left: number;
  width: number;
}

/** Siblings that are too narrow to tell apart. `branch` is the first. */
interface Sliver extends Box {
  count: number;
}

interface Colour {
  fill: string;
  needsDarkInk: boolean;
}
