// The controls for fprofctl's options. They are made once, so that none is replaced under the user's hands.
import { Asker, askAfresh } from "./ask.js";
import { button, byId, fill, h, setChoices, textField } from "./dom.js";
import { isSaved, setup } from "./setup.js";
import { addOption, changed, go, groupingOf, isWaiting, keyOfLabel, optionsOf, shownKind, state } from "./state.js";
import { update, without } from "./state.js";
/** @import { Pair } from "./setup.js" */

const WITH_OWN_CONTROL = [
  "since",
  "until",
  "kind",
  "by",
  "split",
  "invert",
  "own-code",
  "no-own-code",
  "newer-source",
  "base-since",
  "base-until",
];
const KEYS_OF_WAITS = ["cause", "waker", "waiter"];
const BY_CAUSE = "program,cause";
const NO_PLACE = without("zoom", "row", "area", "call");

function refresh() {
  askAfresh();
  dispatchEvent(new Event("stale"));
}

/** Waits start out split by cause, and without idle threads, as contents.c has it too. @param {string} kind */
export function withKind(kind) {
  const next = changed({ kind: kind === "cpu" ? null : kind, ...NO_PLACE, ...without("event", "key", "finding") });
  for (const label of next.getAll("label"))
    if (KEYS_OF_WAITS.includes(keyOfLabel(label)) && !(isWaiting(kind) && keyOfLabel(label) === "cause"))
      next.delete("label", label);
  if ((next.get("split") ?? "").split(",").some((key) => KEYS_OF_WAITS.includes(key))) next.delete("split");
  if (!isWaiting(kind)) return next;
  if (!next.getAll("label").some((label) => keyOfLabel(label) === "cause")) next.append("label", "cause!=idle");
  return changed({ split: next.get("split") ?? BY_CAUSE }, next);
}

/** @param {string} name @param {string} title @param {(choice: string) => void} choose */
function chooser(name, title, choose) {
  const select = h("select", { name, onchange: () => choose(select.value) });
  return { select, label: h("label", {}, title, select) };
}

/** @param {string} name @param {string} title @param {string} placeholder its first word stands for no time */
function timeField(name, title, placeholder) {
  const field = textField(
    { name, placeholder, size: 20, title: setup.options.since.help, disabled: isSaved },
    (text) => {
      askAfresh();
      update({ [name]: text && text !== placeholder.split(",")[0] ? text : null });
    },
  );
  return { ...field, label: h("label", { className: "timed" }, title, field.input) };
}

const sinceField = timeField("since", "Since", "all, 10m, 14:05");
const untilField = timeField("until", "Until", "now");
const kindChooser = chooser("kind", "Kind", (kind) => go(withKind(kind)));
const byChooser = chooser("by", "By", (by) => update({ by: by === "function" ? null : by, ...NO_PLACE }));
const splitChooser = chooser("split", "Split", (split) =>
  update({ split: split === "default" ? null : split, ...NO_PLACE }),
);

/** @param {string} theme */
function applyTheme(theme) {
  document.documentElement.style.colorScheme = theme;
  dispatchEvent(new Event("repaint"));
}

/** A browser may refuse storage. The theme then lasts only as long as the page. @param {string} [theme] to store */
function storedTheme(theme) {
  try {
    if (theme) localStorage.setItem("theme", theme);
    return localStorage.getItem("theme") ?? "";
  } catch {
    return theme ?? "";
  }
}

function switchTheme() {
  const { colorScheme } = document.documentElement.style;
  const isDark = colorScheme ? colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  applyTheme(storedTheme(isDark ? "light" : "dark"));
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
  const input = h("input", { size: 24, ariaLabel: "Its value", required: true, pattern: ".*\\S.*", spellcheck: false });
  select.onchange = () => {
    input.placeholder = setup.options[select.value].help.replace(/\bP\b/, "this");
    input.disabled = !setup.options[select.value].value;
    input.value = "";
  };
  select.onchange(new Event("change"));
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    addOption(select.value, input.value.trim());
    input.value = "";
  };
  return h("form", { className: "bar", onsubmit }, select, input, h("button", {}, "Add"));
}

const keysAsker = new Asker();
/** What the selection can be split by. @type {string[]} */
export let splitKeys = isSaved ? ["process", "program", "unit", "job", "pod", "cause", "waker"] : [];

/** @param {() => void} whenKnown */
export function findSplitKeys(whenKnown) {
  // With the other selectors, a label that one group lacks would drop out of the list.
  const options = optionsOf("keys").filter(([name]) => ["since", "until", "kind", "event"].includes(name));
  if (isSaved) return;
  keysAsker.ask(splitChooser.select, "keys", options, "", ({ rows, error, is_empty }) => {
    const keys = rows.map(({ key }) => (["process", "thread", "none"].includes(key) ? `label:${key}` : key));
    const tasks = setup.isHistory || keys.includes("program") ? ["process", "thread"] : [];
    if (!error || !is_empty) splitKeys = [...tasks, ...keys.filter((key) => !key.includes(",")).sort()];
    whenKnown();
  });
}

const chips = h("div", { className: "bar" });
const pageTools = h(
  "div",
  { className: "bar", id: "page-tools" },
  ...(isSaved ? [] : [button("Refresh", refresh)]),
  button("Start over", () => go(new URLSearchParams(setup.given))),
  button("◐", switchTheme, { ariaLabel: "Light or dark" }),
);
byId("filters").append(...(isSaved ? [] : [filterForm()]), chips);
byId("selection").after(pageTools);
byId("selection").append(
  sinceField.label,
  untilField.label,
  ...(setup.kinds.length ? [kindChooser.label] : []),
  byChooser.label,
  splitChooser.label,
);
applyTheme(storedTheme());

/** @param {string} topic */
export function showControls(topic) {
  const takes = (/** @type {string} */ name) => setup.topics[topic].options.includes(name);
  sinceField.show(state().get("since") ?? "");
  untilField.show(state().get("until") ?? "");
  setChoices(kindChooser.select, setup.kinds, shownKind());
  setChoices(byChooser.select, setup.options.by.choices, takes("by") ? groupingOf(topic) : groupingOf("flame"));
  setChoices(splitChooser.select, ["default", "none", ...splitKeys], state().get("split") ?? "default");
  kindChooser.select.disabled = splitChooser.select.disabled = isSaved;
  byChooser.select.disabled = !takes("by") || (isSaved && topic !== "treemap");
  fill(chips, ...[...state()].filter(([name]) => name in setup.options && !WITH_OWN_CONTROL.includes(name)).map(chip));
}
