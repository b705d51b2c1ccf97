// One function's source, with self and total for each line.
import { byId, fill, h, hint, textField, toggle } from "./dom.js";
import { isSaved } from "./setup.js";
import { tableOf } from "./grid.js";
import { flip, state, update } from "./state.js";
/** @import { View } from "./main.js" */

const shownFunction = () => state().get("function") ?? "";
const functionField = textField({ name: "function", size: 32 }, (text) => update({ function: text || null }));
const functionLabel = h("label", {}, "Function", functionField.input);
const listing = h("div", { className: "scroller listing", tabIndex: 0 });
let listedFunction = "";

/** @type {View} */
export const sourceView = {
  title: "Source",
  detail: shownFunction,
  lacks: () =>
    shownFunction() ? "" : "Name a function above, or pick one in the flame graph or the table and press Source.",
  words: () => [...(shownFunction()[0] === "-" ? ["--"] : []), shownFunction() || "FUNCTION"],
  tools() {
    functionField.show(shownFunction());
    return [
      functionLabel,
      isSaved ? "" : toggle("Newer source", state().has("newer-source"), () => flip("newer-source")),
    ];
  },
  show({ rows, columns }) {
    const most = rows.reduce((most, row) => Math.max(most, row.total), 0);
    const sections = [...Map.groupBy(rows, (row) => `${row.name}\n${row.file} in ${row.module}`)].flatMap(
      ([title, lines]) => [
        h("h2", {}, lines[0].name, h("small", {}, ` ${title.split("\n")[1].replace(/ in $/, "")}`)),
        tableOf(columns, lines, (line, row, index) => {
          line.classList.add(row.total ? "sampled" : "faint");
          line.classList.toggle("gap", index > 0 && row.line > lines[index - 1].line + 1);
          line.style.setProperty("--share", `${(100 * row.total) / most}%`);
          if (row.total === most) line.dataset.hottest = "";
        }),
      ],
    );
    const isNew = !listing.isConnected || listedFunction !== shownFunction();
    listedFunction = shownFunction();
    fill(listing, ...sections);
    fill(byId("view"), listing);
    const hottest = listing.querySelector("[data-hottest]")?.getBoundingClientRect();
    if (isNew && hottest)
      listing.scrollTop += hottest.top - listing.getBoundingClientRect().top - listing.clientHeight / 2;
    const lacksText = !isSaved && rows.every((row) => !row.source);
    if (lacksText) return [hint("To say where the source is, start fprofctl web again with --source-dir.")];
    return [hint("Self is the line's own code, and total includes what it calls.")];
  },
};
