// The values of one key, with the share of each. Any value can be selected, and any key split on.
import { selectorsOf, withGroup } from "./actions.js";
import { canAnswer } from "./ask.js";
import { splitKeys } from "./controls.js";
import { button, byId, fill, h, hint, setChoices, toggle } from "./dom.js";
import { TABLE_ROWS_SHOWN, makeOpenable, rowsBeyond, tableOf, trendOf } from "./grid.js";
import { searchText } from "./search.js";
import { isSaved } from "./setup.js";
import { addOption, changed, go, isWaiting, optionsOf, state, update } from "./state.js";
/** @import { Row } from "./ask.js" */
/** @import { View } from "./main.js" */

const shownKey = () => state().get("key") ?? (isWaiting() ? "cause" : "program");
const valuesPane = h("div", { className: "scroller values" });
const keyChooser = h("select", { name: "key", onchange: () => update({ key: keyChooser.value }) });
const keyLabel = h("label", {}, "Key", keyChooser);

/** @param {HTMLTableRowElement} line @param {Row} row @param {number} index */
function adornValue(line, row, index) {
  const selectors = selectorsOf(row);
  line.className = trendOf(row, "self");
  if (selectors.length) makeOpenable(line, !index, () => go(changed({ view: "flame", zoom: null }, withGroup(row))));
  if (selectors.length !== 1 || selectors[0][0] !== "label") return;
  const leaveOut = button("Leave out", () => addOption("label", selectors[0][1].replace("=", "!=")), {
    name: `leave out ${index}`,
  });
  leaveOut.addEventListener("click", (event) => event.stopPropagation());
  line.append(h("td", { className: "extra" }, leaveOut));
}

/** @type {View} */
export const whoView = {
  title: "Labels",
  options: () => optionsOf("who", changed({ split: shownKey() })),
  tools() {
    setChoices(
      keyChooser,
      splitKeys.filter((key) => canAnswer("who", [["split", key]])),
      shownKey(),
    );
    const isSplit = state().get("split") === shownKey();
    const split = () => update({ split: isSplit ? null : shownKey(), zoom: null, area: null });
    return [keyLabel, isSaved ? "" : toggle("Split the graphs by this", isSplit, split)];
  },
  show({ rows, columns }) {
    const found = rows.filter(({ cells }) =>
      cells.some((cell, i) => columns[i].type === "text" && cell.includes(searchText())),
    );
    fill(
      valuesPane,
      tableOf(columns, found.slice(0, TABLE_ROWS_SHOWN), adornValue),
      rowsBeyond(found.length, "Search for"),
    );
    fill(byId("view"), valuesPane);
    if (searchText()) byId("found").textContent = `Matches: ${found.length} of ${rows.length} rows`;
    return isSaved ? [] : [hint("Click a row to select only that, and see its code.")];
  },
};
