// Keeps the page in step with the state, and the state with the URL.
import { showFilters, showLegend, showNotes, showTitle } from "./captions.js";
import { decodeProfile } from "./decode.js";
import { byId, hideTooltip, makeSwitch } from "./dom.js";
import { formatShare } from "./format.js";
import { Graph } from "./graph.js";
import { changeForKey } from "./keys.js";
import { isComparison, listEvents, shareWithFrames, sliceProfile } from "./model.js";
import { Overview } from "./overview.js";
import { matchFrames } from "./search.js";
import { formatState, parseState } from "./state.js";
import { showTable } from "./table.js";

const PREFERS_DARK = matchMedia("(prefers-color-scheme: dark)");

/**
 * @param {Profile} profile
 * @param {Update} update
 * @returns {(state: State) => void}
 */
function makeSwitches(profile, update) {
  const events = listEvents(profile);
  const hasOffCpu = events.some(({ isOffCpu }) => isOffCpu);
  /** @type {[string, string][]} */
  const eventChoices = events.map(({ name, isOffCpu }) =>
    [name, isOffCpu ? "Off CPU" : `${hasOffCpu ? "On CPU: " : ""}${name}`]);
  /** @type {[number, string][]} */
  const sideChoices = isComparison(profile) ? [[0, "Widths before"], [1, "Widths after"]] : [];
  /** @type {[View, string][]} */
  const viewChoices = [["flame", "Flame graph"], ["inverted", "Inverted"], ["table", "Functions"]];

  const markEvent = makeSwitch("events", events.length > 1 ? eventChoices : [],
    (event) => update({ event, zoom: [] }));
  const markSide = makeSwitch("sides", sideChoices, (side) => update({ side }));
  const markView = makeSwitch("views", viewChoices, (view) => update({ view, zoom: [] }));
  return ({ event, side, view }) => {
    markEvent(event);
    markSide(side);
    markView(view);
  };
}

class Page {
  #search = /** @type {HTMLInputElement} */ (byId("search"));
  #help = /** @type {HTMLDialogElement} */ (byId("help"));
  #profile;
  #state;
  #graph;
  #overview;
  #markSwitches;
  /** @type {{key: string, slice: Slice} | undefined} */
  #sliced;

  /** @type {Update} */
  #update = (change, how) => {
    this.#state = { ...this.#state, ...change };
    this.render();
    const fragment = formatState(this.#profile, this.#state);
    if (fragment !== (location.hash || "#")) history[how ? "replaceState" : "pushState"](null, "", fragment);
  };

  /** @param {Profile} profile */
  constructor(profile) {
    this.#profile = profile;
    this.#state = parseState(profile, location.hash);
    this.#graph = new Graph(this.#update);
    this.#overview = new Overview(profile, this.#update);
    this.#markSwitches = makeSwitches(profile, this.#update);

    addEventListener("hashchange", () => {
      this.#state = parseState(profile, location.hash);
      this.render();
    });
    addEventListener("keydown", (press) => {
      if (!press.metaKey && !(press.ctrlKey && !press.altKey) && this.#press(press)) press.preventDefault();
    });
    PREFERS_DARK.addEventListener("change", () => this.render());
    this.#search.addEventListener("input", () => this.#update({ search: this.#search.value }, "passing"));
    byId("theme").addEventListener("click", () => this.#switchTheme());
    byId("show-help").addEventListener("click", () => this.#help.showModal());
  }

  get #dark() {
    return this.#state.theme ? this.#state.theme === "dark" : PREFERS_DARK.matches;
  }

  #switchTheme() {
    this.#update({ theme: this.#dark ? "light" : "dark" }, "passing");
  }

  /**
   * Returns whether the key was used.
   * @param {KeyboardEvent} press
   */
  #press({ key, target, altKey }) {
    if (this.#help.open || (altKey && key.startsWith("Arrow"))) return false;
    if (target === this.#search) {
      if (key !== "Enter" && key !== "Escape") return false;
      if (key === "Escape") this.#update({ search: "" }, "passing");
      this.#search.blur();
      return true;
    }
    if (key === "Enter" && target instanceof Element && target.matches("button, summary")) return false;

    const change = changeForKey(key, this.#profile, this.#state, this.#overview.groups);
    if (change) this.#update(change);
    else if (key === "/") this.#search.select();
    else if (key === "?") this.#help.showModal();
    else if (key === "d") this.#switchTheme();
    else return this.#graph.press(key);
    return true;
  }

  #slice() {
    const { event, group, range } = this.#state;
    const key = JSON.stringify([event, group, range]);
    if (this.#sliced?.key !== key) this.#sliced = { key, slice: sliceProfile(this.#profile, this.#state) };
    return this.#sliced.slice;
  }

  render() {
    const state = this.#state;
    const slice = this.#slice();
    const matches = matchFrames(this.#profile.frames, state.search);
    document.documentElement.classList.toggle("dark", this.#dark);
    hideTooltip();
    this.#markSwitches(state);
    this.#overview.show(slice.event, state);
    showTitle(slice, state.side);
    showNotes(slice, state.side);
    showFilters(this.#profile, state, this.#update);
    showLegend(this.#profile, this.#dark);
    if (this.#search.value !== state.search) this.#search.value = state.search;
    byId("matched").textContent = matches && `${formatShare(shareWithFrames(slice, state.side, matches))} matched`;

    const sides = state.view === "table" ? slice.weights : [slice.weights[state.side]];
    const empty = sides.every(({ total }) => !total.value[0]);
    byId("empty").hidden = !empty;
    byId("table").hidden = empty || state.view !== "table";
    byId("graph").hidden = empty || state.view === "table";
    if (empty) byId("status").textContent = "";
    else if (state.view === "table") showTable(slice, state, matches, this.#dark, this.#update);
    else this.#graph.show(slice, state, matches, this.#dark);
  }
}

try {
  byId("subtitle").textContent = "Loading…";
  new Page(await decodeProfile(byId("data").textContent ?? "")).render();
  requestAnimationFrame(() => setTimeout(() => performance.mark("drawn")));
} catch (error) {
  byId("subtitle").textContent = `This page cannot be shown. It needs a browser from 2023 or later. (${error})`;
  throw error;
}
