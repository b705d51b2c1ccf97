// What can be done with a row: select its group, filter by its code, or open its calls and its source.
import { escapeSigns, exactly } from "../../render/search.js";
import { canAnswer } from "./ask.js";
import { withKind } from "./controls.js";
import { button, h } from "./dom.js";
import { isSaved, setup } from "./setup.js";
import {
  addOption,
  changed,
  go,
  groupingOf,
  keyOfLabel,
  optionsOf,
  shownKind,
  state,
  update,
  without,
} from "./state.js";
/** @import { Row } from "./ask.js" */
/** @import { Pair } from "./setup.js" */

const CODE_FILTERS = ["focus", "ignore", "from", "to", "hide", "show", "in", "around", "levels"];
/** The rows that stand for what is left over. */
const SUMS = ["(others)", "(smaller rows)"];

/** The options that pick a row's group; none if it is not one group. @param {Row} row @returns {Pair[]} */
export function selectorsOf(row) {
  const task = "tid" in row ? "tid" : "pid" in row ? "pid" : "";
  if (isSaved || (task && !row[task]) || row.labels.some(([, value]) => !value || SUMS.includes(value))) return [];
  /** @type {Pair[]} */
  const labels = row.labels.map(([key, value]) => ["label", `${key}=${value}`]);
  return task ? [[task, `${row[task]}`], ...labels] : labels;
}

/** Several values of one key are alternatives, so the others give way. @param {Row} row */
export function withGroup(row) {
  const next = state();
  for (const [name, value] of selectorsOf(row)) {
    const key = name === "label" ? keyOfLabel(value) : name;
    if (name !== "label" || setup.processKeys.includes(key)) next.delete(key);
    for (const label of next.getAll("label"))
      if (name === "label" && keyOfLabel(label) === key) next.delete(name, label);
    next.append(name, value);
  }
  return next;
}

/** @param {Row} row */
const functionOf = (row) => row.function ?? row.name;

/** One that the timeline and the source understand too, whose frames are not grouped so. @param {Row} row @param {string} by */
function patternOf(row, by) {
  if (/^\[(incomplete|truncated|gap|small calls)]$/.test(row.name)) return row.name;
  if (by === "dir" && row.name === "(no source)") return `file:${row.name}`;
  if (by === "dir") return `file:^${row.name === "." ? "" : escapeSigns(row.name.replace(/\/?$/, "/"))}[^/]+$`;
  if (by === "definition") return `definition:${row.name}`;
  return ["module", "file", "namespace"].includes(by) ? `${by}:${exactly(row.name)}` : exactly(row.name);
}

/** @param {Row} row @param {string} topic */
export const hasCalls = (row, topic) =>
  !SUMS.includes(row.name) &&
  groupingOf(topic) === groupingOf("calls") &&
  canAnswer("calls", optionsOf("calls"), row.frame);

/** For a row of code. @param {Row} row @param {string} topic */
export function actionsFor(row, topic) {
  const by = groupingOf(topic);
  const hasSource =
    ["function", "line", "definition"].includes(by) && canAnswer("source", optionsOf("source"), functionOf(row));
  const filters = (isSaved ? [] : ["Focus", "Ignore", "Hide"]).map((text) =>
    button(text, () => addOption(text.toLowerCase(), patternOf(row, by)), {
      title: setup.options[text.toLowerCase()].help.replace(/\bP\b/, "this"),
    }),
  );
  return [
    h("b", { title: row.name }, row.name),
    topic !== "table" && hasCalls(row, topic)
      ? button("Callers and callees", () => update({ view: "table", row: row.frame }))
      : "",
    hasSource ? button("Source", () => update({ view: "source", function: functionOf(row) })) : "",
    ...filters,
  ];
}

/** The holders' stacks are other code, perhaps of another program. So the selected program becomes the waiter. */
function showHolders() {
  const next = changed({ ...without(...CODE_FILTERS, "tid"), view: "table" }, withKind("blocking"));
  for (const [name, value] of [...next]) {
    // Few other causes have holders.
    if (name === "label" && /^cause=(?!lock$)/.test(value)) next.delete(name, value);
    const program = name === "comm" ? value : name === "label" && value.match(/^program=(.*)/s)?.[1];
    if (!program) continue;
    next.delete(name, value);
    next.append("label", `waiter=${program}`);
  }
  go(next);
}

export const waitTools = () =>
  isSaved || !["offcpu", "wall"].includes(shownKind())
    ? []
    : [
        button("Causes", () => update({ view: "who", key: "cause,waker" }), { title: "Why they waited, and on whom" }),
        setup.kinds.includes("blocking")
          ? button("Holders", showHolders, { title: "The code that ended the waits" })
          : "",
      ];
