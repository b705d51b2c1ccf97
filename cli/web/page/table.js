// The flat table, or with a base the diff, and beside it the callers and callees of one row.
import { actionsFor, hasCalls } from "./actions.js";
import { Asker, message } from "./ask.js";
import { button, byId, fill, h, hint } from "./dom.js";
import { TABLE_ROWS_SHOWN, makeOpenable, rowsBeyond, tableOf, trendOf } from "./grid.js";
import { matcher, searchFault, searchText } from "./search.js";
import { isComparing, isWaiting, optionsOf, state, update } from "./state.js";
/** @import { Answer, Row } from "./ask.js" */
/** @import { View } from "./main.js" */

/** A frame's key ends in its module's version, which a comparison drops. */
const KEY_VERSIONS = 256;
const callsAsker = new Asker();
const rowsPane = h("div", { className: "scroller" });
const callsPane = h("aside", { className: "scroller", ariaLabel: "Callers and callees" });
let rowsListed = "";

/** @param {Row[]} rows */
function selectedRow(rows) {
  const isCulprit = (/** @type {Row} */ row) => row.name === state().get("function") && hasCalls(row, "table");
  if (state().has("finding") && !state().has("row")) return rows.find(isCulprit);
  const key = Number(state().get("row") ?? NaN);
  const isSameCode = (/** @type {Row} */ row) =>
    Math.floor(row.frame / KEY_VERSIONS) === Math.floor(key / KEY_VERSIONS);
  return rows.find((row) => row.frame === key) ?? rows.find(isSameCode);
}

/** @param {Answer["columns"]} columns @param {Row[]} rows @param {string} key the figure that the colour follows */
function codeTable(columns, rows, key) {
  const selected = selectedRow(rows);
  return tableOf(columns, rows.slice(0, TABLE_ROWS_SHOWN), (line, row, index) => {
    line.setAttribute("name", row.frame);
    line.ariaSelected = `${row === selected}`;
    line.className = trendOf(row, key);
    if (hasCalls(row, "table")) makeOpenable(line, !index || row === selected, () => update({ row: row.frame }));
  });
}

/** The order is a column's key, with `-` in front if it is the reverse of that column's usual one. */
const orderOf = () => state().get("order") ?? "self";
const leadOf = () => (orderOf().endsWith("total") ? "total" : "self");

/** @param {Row[]} rows */
function sorted(rows) {
  const key = orderOf().replace("-", "");
  const value = (/** @type {Row} */ row) => row[`${key}_change`] ?? row[`${key}_ns`] ?? row[key] ?? 0;
  const sign = orderOf()[0] === "-" ? -1 : 1;
  return rows.toSorted(
    (a, b) => sign * (typeof value(a) === "string" ? value(a).localeCompare(value(b)) : value(b) - value(a)),
  );
}

/** @param {HTMLTableElement} table */
function makeSortable(table) {
  const titles = [...table.querySelectorAll("th")];
  for (const title of titles) {
    const text = title.textContent ?? "";
    const key = title === titles.at(-1) ? "name" : text.toLowerCase();
    if (!["self", "total", "module", "name"].includes(key)) continue;
    title.replaceChildren(button(text, () => update({ order: orderOf() === key ? `-${key}` : key })));
    if (orderOf().endsWith(key))
      title.ariaSort = (orderOf() === key) === (title.className === "text") ? "ascending" : "descending";
  }
}

/** @param {Answer} answer */
function showCalls({ error, is_empty, rows, columns }) {
  const close = button("×", () => update({ row: "" }), { ariaLabel: "Close", className: "close" });
  const centre = rows.find((row) => row.role === "this");
  if (!centre) return fill(callsPane, close, message(error ?? "", is_empty));
  const parts = [
    ["caller", "Callers"],
    ["callee", "Callees"],
  ].flatMap(([role, title]) => {
    const calls = rows.filter((row) => row.role === role);
    const heading = h(
      "h2",
      {},
      `${title} of `,
      h("code", {}, centre.name),
      h("small", {}, calls.length ? "" : ": none"),
    );
    return [heading, calls.length ? codeTable(columns, calls, "total") : ""];
  });
  fill(callsPane, close, ...parts);
  fill(byId("actions"), ...actionsFor(centre, "table"));
}

/** Another order or another selection starts from the top, or from the selected row. */
function scrollIfRelisted() {
  const listed = `${orderOf()} ${searchText()} ${optionsOf("table")}`;
  if (listed !== rowsListed) rowsPane.scrollTop = 0;
  const selected = /** @type {HTMLElement | null} */ (rowsPane.querySelector('[aria-selected="true"]'));
  if (!rowsListed && selected) rowsPane.scrollTop = selected.offsetTop - rowsPane.clientHeight / 2;
  rowsListed = listed;
}

/** @type {View} */
export const tableView = {
  title: "Table",
  detail: () => ((isComparing() || isWaiting()) && leadOf() === "total" ? "total" : ""),
  words: () => (leadOf() === "total" ? ["--sort", "total"] : []),
  show({ rows, columns }) {
    const found = sorted(rows.filter(matcher()));
    const table = codeTable(columns, found, leadOf());
    makeSortable(table);
    fill(rowsPane, table, rowsBeyond(found.length, "Sort or search for"));
    if (searchText() && !searchFault()) byId("found").textContent = `Matches: ${found.length} of ${rows.length} rows`;
    const selected = `${selectedRow(rows)?.frame ?? state().get("row") ?? ""}`;
    if (!rowsPane.isConnected) rowsListed = "";
    fill(byId("view"), rowsPane, selected ? callsPane : "");
    scrollIfRelisted();
    if (!selected) callsAsker.cancel();
    else
      callsAsker.ask(
        callsPane,
        "calls",
        optionsOf("calls"),
        selected,
        (calls) => callsPane.isConnected && showCalls(calls),
      );
    const order = isComparing() && orderOf() === leadOf() ? " The worst change is first." : "";
    return [hint(`Select a row for its callers, callees and source.${order}`)];
  },
};
