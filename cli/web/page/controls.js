// The controls for fprofctl's options, and for what can be done with a function.
import { escapeSigns, exactly } from "../../render/search.js";
import { askAfresh } from "./ask.js";
import { button, byId, fill, h, swatch } from "./dom.js";
import { isSaved, setup } from "./setup.js";
import { addOption, canChange, go, state, update } from "./state.js";
/** @import { Row } from "./ask.js" */
/** @import { Pair } from "./setup.js" */

const WITH_OWN_CONTROL = ["since", "until", "kind", "by", "split", "invert"];
const ANY_LABEL = "a label…";

/** @param {string} topic @param {string} name @param {string} label @param {string[]} choices the first is the default */
function chooser(topic, name, label, choices) {
  const chosen = (canChange(topic, name) ? state() : new URLSearchParams(setup.given)).get(name) ?? choices[0];
  const select = h(
    "select",
    { name, disabled: !canChange(topic, name) || !setup.topics[topic].options.includes(name) },
    ...[...new Set([...choices, chosen])].map((choice) => h("option", { selected: choice === chosen }, choice)),
  );
  select.onchange = () => {
    const choice = select.value === ANY_LABEL ? prompt("The label's key")?.trim() : select.value;
    select.value = chosen;
    if (choice) update({ [name]: choice === choices[0] ? null : choice, zoom: null, row: null });
  };
  return h("label", {}, label, select);
}

/** @param {string} name @param {string} label @param {string} placeholder */
function timeField(name, label, placeholder) {
  const input = h("input", {
    name,
    placeholder,
    size: 22,
    value: state().get(name) ?? "",
    title: setup.options.since.help,
    disabled: isSaved,
  });
  // A change comes as the focus leaves, which must arrive before the controls are drawn again.
  input.onchange = () => {
    askAfresh();
    setTimeout(() => update({ [name]: input.value.trim() || null }));
  };
  return h("label", {}, label, input);
}

function refresh() {
  askAfresh();
  dispatchEvent(new Event("stale"));
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  dispatchEvent(new Event("stale"));
}

/** @param {Pair} option */
function chip([name, value]) {
  const remove = () => {
    const next = state();
    next.delete(name, value);
    go(next);
  };
  return button(`--${name} ${value}`.trim(), remove, { className: "chip", title: "Remove", disabled: isSaved });
}

function filterForm() {
  const names = Object.keys(setup.options).filter((name) => !WITH_OWN_CONTROL.includes(name));
  const select = h(
    "select",
    { ariaLabel: "Option" },
    ...names.map((name) => h("option", { value: name, selected: name === "focus" }, `--${name}`)),
  );
  const input = h("input", { size: 36, ariaLabel: "Its value", required: true, spellcheck: false });
  select.onchange = () => {
    input.placeholder = setup.options[select.value].help.replace(/\bP\b/, "this");
    input.disabled = !setup.options[select.value].value;
    input.value = "";
  };
  select.onchange(new Event("change"));
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    addOption(select.value, input.value);
    input.value = "";
  };
  return h("form", { className: "bar", onsubmit }, select, input, h("button", {}, "Add"));
}

const chips = h("div", { className: "bar" });
byId("filters").append(...(isSaved ? [] : [filterForm()]), chips);

/** @param {string} topic */
export function showControls(topic) {
  const { kind, by, split } = setup.options;
  fill(
    byId("selection"),
    timeField("since", "Since", "all, 10m, 14:05"),
    timeField("until", "Until", "now"),
    chooser(topic, "kind", "Kind", kind.choices),
    chooser(topic, "by", "By", by.choices),
    chooser(topic, "split", "Split", ["default", "none", ...split.choices, ANY_LABEL]),
    ...(isSaved ? [] : [button("Refresh", refresh)]),
    button("◐", switchTheme, { ariaLabel: "Light or dark" }),
  );
  fill(chips, ...[...state()].filter(([name]) => name in setup.options && !WITH_OWN_CONTROL.includes(name)).map(chip));
}

/** @param {Row} row */
export const functionOf = (row) => row.function ?? row.name;
/** @param {Row} row */
export const openSource = (row) => update({ view: "source", function: functionOf(row) });

/** One that the timeline and the source understand too, whose frames are not grouped so. @param {Row} row @param {string} by */
function patternOf(row, by) {
  if (by === "dir" && row.name === "(no source)") return `file:${row.name}`;
  if (by === "dir") return `file:^${row.name === "." ? "" : escapeSigns(row.name.replace(/\/?$/, "/"))}[^/]+$`;
  return ["module", "file", "namespace"].includes(by) ? `${by}:${exactly(row.name)}` : exactly(functionOf(row));
}

/** For a row of code. @param {Row} row */
export function actionsFor(row) {
  const by = state().get("by") ?? "function";
  const pattern = patternOf(row, by);
  return [
    h("b", {}, row.name),
    ...(state().get("view") === "table"
      ? []
      : [button("Callers and callees", () => update({ view: "table", row: row.frame }))]),
    ...(["function", "line", "definition"].includes(by) ? [button("Source", () => openSource(row))] : []),
    ...(isSaved
      ? []
      : ["Focus", "Ignore", "Hide"].map((text) =>
          button(text, () => addOption(text.toLowerCase(), pattern), {
            title: setup.options[text.toLowerCase()].help.replace(/\bP\b/, "this"),
          }),
        )),
  ];
}

/** @param {Pair[]} entries */
export const legend = (entries) =>
  h("div", { className: "legend faint" }, ...entries.map(([name, colour]) => h("span", {}, swatch(colour), name)));

/** @param {string} text */
export const hint = (text) => h("span", { className: "faint" }, text);
