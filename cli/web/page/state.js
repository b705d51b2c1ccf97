// All state is in the URL's fragment: fprofctl's options under their own names, and the page's beside them.
import { isSaved, setup } from "./setup.js";
/** @import { Pair } from "./setup.js" */

/** @param {string[]} names */
export const without = (...names) => Object.fromEntries(names.map((name) => [name, null]));

const BASE_OPTIONS = ["base-since", "base-until", "base-pid", "ago", "at", "window"];
export const NO_BASE = without(...BASE_OPTIONS);
/** These topics are about whole processes. */
const WITHOUT_SAMPLES = ["findings", "metric", "events"];

export const state = () => new URLSearchParams(location.hash.slice(1) || setup.given);

/** @param {URLSearchParams} next */
export function go(next, replacesEntry = false) {
  next.set("view", next.get("view") ?? "flame");
  if (`#${next}` === location.hash) return;
  history[replacesEntry ? "replaceState" : "pushState"](null, "", `#${next}`);
  dispatchEvent(new Event("popstate"));
}

/** Null removes. @param {Record<string, string | number | null>} changes */
export function changed(changes, next = state()) {
  // These belong to one window.
  if ("since" in changes || "until" in changes)
    changes = { ...without("call-since", "call-until", "call", "follow", "finding"), ...changes };
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) next.delete(name);
    else next.set(name, `${value}`);
  }
  return next;
}

/** @param {Record<string, string | number | null>} changes */
export const update = (changes, replacesEntry = false) => go(changed(changes), replacesEntry);

/** @param {string} name */
export const flip = (name) => update({ [name]: state().has(name) ? null : "" });

/** Beside any others of its name. @param {string} name @param {string} value */
export function addOption(name, value) {
  const next = state();
  if (!next.has(name, value)) next.append(name, value);
  go(next);
}

/** @param {string} label as in `key=value` or `key!=value` */
export const keyOfLabel = (label) => label.replace(/!?=.*/s, "");

export const shownKind = () => state().get("kind") ?? "cpu";
export const isWaiting = (kind = shownKind()) => ["offcpu", "wall", "blocking"].includes(kind);
export const isSnapshot = () => ["live", "resident"].includes(shownKind());
export const comparesFiles = setup.files.some(([name]) => name === "base");
export const isComparing = () => comparesFiles || BASE_OPTIONS.some((name) => state().has(name));

/** Those that the topic takes. @param {string} topic @returns {Pair[]} */
export function optionsOf(topic, all = state()) {
  // A saved page has other groupings only for the treemap.
  if (isSaved && topic !== "treemap") changed({ by: new URLSearchParams(setup.given).get("by") }, all);
  return [...all].filter(([name, value]) => {
    if (!(name in setup.options) || !setup.topics[topic].options.includes(name) || name === "own-code") return false;
    if (WITHOUT_SAMPLES.includes(topic)) return name !== "label" || setup.processKeys.includes(keyOfLabel(value));
    // What is not freed yet has piled up since the start.
    return all.get("kind") !== "live" || !name.endsWith("since");
  });
}

/** @param {string} topic */
export const groupingOf = (topic) => new URLSearchParams(optionsOf(topic)).get("by") ?? "function";

/** @param {string} word */
const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** The command that shows the same, in a pipe too. @param {string} topic @param {Pair[]} options @param {string[]} more */
export function commandLine(topic, options, more) {
  const { command, options: taken } = setup.topics[topic];
  const files = setup.files.filter(([name]) => taken.includes(name));
  const words = [...files, ...options].flatMap(([name, value]) => [
    name === "input" ? "-i" : `--${name}`,
    ...(value ? [value] : []),
  ]);
  if (taken.includes("own-code") && !words.includes("--no-own-code")) words.push("--own-code");
  return ["fprofctl", topic === "table" && isComparing() ? "diff" : command, ...words, ...more].map(quoted).join(" ");
}
