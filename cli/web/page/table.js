// The flat table, or with a base the diff, and beside it the callers and callees of one row.
import { Asker, message } from "./ask.js";
import { actionsFor, hint } from "./controls.js";
import { button, byId, fill, h } from "./dom.js";
import { matcher, searchFault, searchText } from "./search.js";
import { commandLine, isComparing, optionsOf, state, update } from "./state.js";
/** @import { Answer, Row } from "./ask.js" */
/** @import { View } from "./main.js" */

const TABLE_ROWS_SHOWN = 300;
const callsAsker = new Asker();
const rowsPane = h("div", { className: "scroller" });
const callsPane = h("aside", { className: "scroller", ariaLabel: "Callers and callees" });

/** @param {string} text @param {Answer["columns"][0]} column */
function cellOf(text, { type }) {
  if (type !== "bar") return h("td", { className: type, title: type === "text" ? text : "" }, text);
  const meter = h("div", { className: "meter" });
  meter.style.setProperty("--share", `${parseFloat(text) || 0}%`);
  return h("td", {}, meter);
}

/**
 * fprofctl's own table.
 * @param {Answer["columns"]} columns @param {Row[]} rows
 * @param {(line: HTMLTableRowElement, row: Row, index: number) => void} adorn
 */
export function tableOf(columns, rows, adorn) {
  const lines = rows.map((row, index) => {
    const line = h(
      "tr",
      {},
      ...columns.flatMap((column, i) => (column.title === "CALL" ? [] : cellOf(row.cells[i], column))),
    );
    adorn(line, row, index);
    return line;
  });
  const titles = columns
    .filter(({ title }) => title !== "CALL")
    .map(({ title, type }) => h("th", { className: type === "text" ? type : "" }, title));
  return h("table", {}, h("thead", {}, h("tr", {}, ...titles)), h("tbody", {}, ...lines));
}

/** @param {HTMLTableRowElement} line @param {Row} row @param {number} index @param {string} key */
function makeSelectable(line, row, index, key) {
  const select = () => update({ row: row.frame });
  line.setAttribute("name", row.frame);
  line.ariaSelected = `${`${row.frame}` === state().get("row")}`;
  line.tabIndex = index && line.ariaSelected === "false" ? -1 : 0;
  line.className = row[`${key}_is_noise`]
    ? "faint"
    : row[`${key}_change`] > 0
      ? "more"
      : row[`${key}_change`] < 0
        ? "less"
        : "";
  line.onclick = select;
  line.onkeydown = (event) => {
    const next =
      event.key === "ArrowDown"
        ? line.nextElementSibling
        : event.key === "ArrowUp"
          ? line.previousElementSibling
          : null;
    if (event.key === "Enter") select();
    if (!(next instanceof HTMLElement)) return;
    event.preventDefault();
    next.focus();
  };
}

/** The order is a column's key, with `-` in front if it is the reverse of that column's usual one. */
const orderOf = () => state().get("order") ?? "self";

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
  if (error) return fill(callsPane, message(error, is_empty));
  const parts = [
    ["caller", "Callers"],
    ["callee", "Callees"],
  ].flatMap(([role, title]) => {
    const calls = rows.filter((row) => row.role === role).slice(0, TABLE_ROWS_SHOWN);
    return [
      h("h2", {}, title, h("small", {}, calls.length ? "" : " none")),
      calls.length ? tableOf(columns, calls, (line, row, index) => makeSelectable(line, row, index, "total")) : "",
    ];
  });
  fill(callsPane, ...parts);
  fill(byId("actions"), ...rows.filter((row) => row.role === "this").flatMap(actionsFor));
}

/** @type {View} */
export const tableView = {
  title: "Table",
  command: () => commandLine("table", ...(orderOf().endsWith("total") ? ["--sort", "total"] : [])),
  show({ rows, columns }) {
    const found = sorted(rows.filter(matcher()));
    const table = tableOf(columns, found.slice(0, TABLE_ROWS_SHOWN), (line, row, index) =>
      makeSelectable(line, row, index, "self"),
    );
    makeSortable(table);
    const beyond = found.length - TABLE_ROWS_SHOWN;
    fill(
      rowsPane,
      table,
      beyond > 0 ? h("p", { className: "message" }, `Sort or search for the other ${beyond} rows.`) : "",
    );
    if (!rowsPane.isConnected) fill(byId("view"), rowsPane);
    if (searchText() && !searchFault()) byId("found").textContent = `Matches: ${found.length} of ${rows.length} rows`;
    const selected = state().get("row");
    if (selected) {
      rowsPane.after(callsPane);
      callsAsker.ask(
        callsPane,
        "calls",
        optionsOf("calls"),
        selected,
        (answer) => callsPane.isConnected && showCalls(answer),
      );
    } else {
      callsAsker.cancel();
      callsPane.remove();
    }
    return [
      hint(`Select a row for its callers, callees and source.${isComparing() ? " The worst change is first." : ""}`),
    ];
  },
};
