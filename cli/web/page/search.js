// What the search box matches: an exact name, or else a regular expression; after `module:`, of the module.
import { state } from "./state.js";
/** @import { Row } from "./ask.js" */

export const searchText = () => state().get("search") ?? "";

/** With no search, all match. A text says why it cannot be done. @param {Row[]} rows @returns {((row: Row) => boolean) | string} */
function parseSearch(rows) {
  if (!searchText()) return () => true;
  if (/^(file|namespace):(?!:)/.test(searchText())) return "For files and namespaces, add --focus above";
  const [, key, text] = /** @type {string[]} */ (searchText().match(/^(?:(module|function):(?!:))?(.*)$/s));
  const names = (/** @type {Row} */ row) => (key === "module" ? [row.module] : [row.name, row.function ?? row.name]);
  if (rows.some((row) => names(row).includes(text))) return (row) => names(row).includes(text);
  try {
    const expression = new RegExp(text.replace(/^\(\?i\)/, ""), text.startsWith("(?i)") ? "i" : "");
    return (row) => names(row).some((name) => expression.test(name));
  } catch {
    return "Neither a name here nor a regular expression";
  }
}

/** @param {Row[]} rows */
export function searchFault(rows) {
  const parsed = parseSearch(rows);
  return typeof parsed === "string" ? parsed : "";
}

/** @param {Row[]} rows */
export function matcher(rows) {
  const parsed = parseSearch(rows);
  return typeof parsed === "string" ? () => true : parsed;
}
