// What the search box matches. As for fprofctl's patterns: an exact name, or else a regular expression.
import { state } from "./state.js";
/** @import { Row } from "./ask.js" */

export const searchText = () => state().get("search") ?? "";

/** With no search, all match. @param {Row[]} rows @returns {(row: Row) => boolean} */
export function matcher(rows) {
  if (!searchText()) return () => true;
  const [, key = "name", text] = /** @type {string[]} */ (searchText().match(/^(?:(module):)?(.*)$/s));
  if (rows.some((row) => row[key] === text)) return (row) => row[key] === text;
  try {
    const expression = new RegExp(text);
    return (row) => expression.test(row[key]);
  } catch {
    return () => false;
  }
}
