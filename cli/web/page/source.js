// One function's source, with self and total for each line.
import { hint } from "./controls.js";
import { byId, fill, h } from "./dom.js";
import { commandLine, state, update } from "./state.js";
import { tableOf } from "./table.js";
/** @import { View } from "./main.js" */

const shownFunction = () => state().get("function") ?? "";

/** @type {View} */
export const sourceView = {
  title: "Source",
  detail: shownFunction,
  lacks: () =>
    shownFunction() ? "" : "Name a function above, or pick one in the flame graph or the table and press Source.",
  command: () => commandLine("source", ...(shownFunction()[0] === "-" ? ["--"] : []), shownFunction() || "FUNCTION"),
  tools() {
    const input = h("input", { name: "function", size: 32, value: shownFunction(), spellcheck: false });
    input.onchange = () => setTimeout(() => update({ function: input.value.trim() || null }));
    return [h("label", {}, "Function", input)];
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
    fill(byId("view"), h("div", { className: "scroller listing", tabIndex: 0 }, ...sections));
    byId("view").querySelector("[data-hottest]")?.scrollIntoView({ block: "center" });
    return [hint("Self is the line's own code, and total includes what it calls.")];
  },
};
