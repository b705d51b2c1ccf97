// fprofctl's own tables, as HTML.
import { h, isShortcut } from "./dom.js";
/** @import { Answer, Row } from "./ask.js" */

export const TABLE_ROWS_SHOWN = 300;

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
    .map(({ title, type }) => h("th", { className: type }, title));
  return h("table", {}, h("thead", {}, h("tr", {}, ...titles)), h("tbody", {}, ...lines));
}

/** For a click, and for the keys. @param {HTMLTableRowElement} line @param {boolean} isTabStop @param {() => void} open */
export function makeOpenable(line, isTabStop, open) {
  line.tabIndex = isTabStop ? 0 : -1;
  line.onclick = open;
  line.onkeydown = (event) => {
    if (isShortcut(event) || event.target !== line) return;
    if (event.key === "Enter") open();
    const next = { ArrowDown: line.nextElementSibling, ArrowUp: line.previousElementSibling }[event.key];
    if (!(next instanceof HTMLElement)) return;
    event.preventDefault();
    next.focus();
  };
}

/** A change's direction, as a class. @param {Row} row @param {string} key `self` or `total` */
export function trendOf(row, key) {
  const change = row[`${key}_change`];
  return row[`${key}_is_noise`] ? "faint" : change > 0 ? "more" : change < 0 ? "less" : "";
}

/** @param {number} count how many rows there are @param {string} advice on finding the rest */
export const rowsBeyond = (count, advice) =>
  count > TABLE_ROWS_SHOWN
    ? h("p", { className: "message" }, `${advice} the other ${count - TABLE_ROWS_SHOWN} rows.`)
    : "";
