// Starts, stops, deploys, crashes and marks, the latest first.
import { byId, fill, h, hint } from "./dom.js";
import { TABLE_ROWS_SHOWN, makeOpenable, rowsBeyond, tableOf } from "./grid.js";
import { searchText } from "./search.js";
import { isSaved } from "./setup.js";
import { NO_BASE, comparesFiles, update } from "./state.js";
import { windowOptions } from "./times.js";
/** @import { View } from "./main.js" */

const COMPARED_SECONDS = 300;
const eventsPane = h("div", { className: "scroller events" });
const canCompare = !isSaved && !comparesFiles;

/** @param {number} time */
function compareAround(time) {
  const base = windowOptions("base-", time - COMPARED_SECONDS, Math.floor(time));
  update({ ...NO_BASE, ...windowOptions("", Math.floor(time), time + COMPARED_SECONDS), ...base, view: "table" });
}

/** @type {View} */
export const eventsView = {
  title: "Events",
  show({ rows, columns }) {
    const found = rows.filter(({ cells }) => cells.some((cell) => cell.includes(searchText()))).reverse();
    const table = tableOf(columns, found.slice(0, TABLE_ROWS_SHOWN), (line, row, index) => {
      line.classList.toggle("more", row.type === "crash" || row.type === "oom");
      if (canCompare && row.type !== "boot") makeOpenable(line, !index, () => compareAround(row.time));
    });
    fill(eventsPane, table, rowsBeyond(found.length, "Pick a window or search for"));
    fill(byId("view"), eventsPane);
    if (searchText()) byId("found").textContent = `Matches: ${found.length} of ${rows.length} rows`;
    return canCompare ? [hint("Click an event to compare the five minutes after it with those before.")] : [];
  },
};
