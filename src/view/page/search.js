// A search is plain text and no regular expression, so that a link cannot hang the page.

/** @param {string} term */
function termMatcher(term) {
  const atStart = term.startsWith("^");
  const atEnd = term.endsWith("$");
  const text = term.slice(atStart ? 1 : 0, atEnd ? -1 : undefined);
  return (/** @type {string} */ name) => {
    if (atStart && atEnd) return name === text;
    if (atStart) return name.startsWith(text);
    return atEnd ? name.endsWith(text) : name.includes(text);
  };
}

/**
 * By frame, or null if nothing is searched for. `\|` is a bar itself, as in `operator\|`.
 * @param {Frame[]} frames
 * @param {string} search
 */
export function matchFrames(frames, search) {
  const terms = search.toLowerCase().split(/(?<!\\)\|/).map((term) => term.trim()).filter(Boolean);
  if (!terms.length) return null;
  const matchers = terms.map((term) => termMatcher(term.replaceAll("\\|", "|")));
  return frames.map(({ kind, name }) => {
    const lowered = name.toLowerCase();
    return kind !== "root" && matchers.some((matches) => matches(lowered));
  });
}

/** @param {string} name */
export function exactSearch(name) {
  return `^${name.replaceAll("|", "\\|")}$`;
}
