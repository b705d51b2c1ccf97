// Each thread's calls in order of time.
import { hint, legend } from "./controls.js";
import { button, h } from "./dom.js";
import { ROW_HEIGHT, fullName, picture } from "./picture.js";
import { setup } from "./setup.js";
import { commandLine, localTime, state, timeOf, timeOption, update, zoneIfRepeated } from "./state.js";
import { timeTicks } from "./strip.js";
/** @import { Row } from "./ask.js" */
/** @import { View } from "./main.js" */
/** @import { Box } from "./picture.js" */

/** @param {Row} row */
const threadOf = (row) => `${row.thread} (${row.tid})`;

/** The busiest first. @param {Row[]} rows */
function threadsOf(rows) {
  const busy = (/** @type {Row[]} */ calls) =>
    calls.reduce((sum, row) => sum + (row.level === 1 ? row.end - row.start : 0), 0);
  return [...Map.groupBy(rows, threadOf)].sort(([, a], [, b]) => busy(b) - busy(a));
}

/** @param {Row[]} rows @param {number} since @param {number} until @param {number} width */
function chartBoxes(rows, since, until, width) {
  const place = (/** @type {number} */ time) => Math.min(Math.max((time - since) / (until - since), 0), 1) * width;
  const shown = rows.filter((row) => place(row.end) - place(row.start) >= 0.25);
  /** @type {Box[]} */
  const boxes = timeTicks(since, until - since, width).map(([x, text]) => ({
    x: x - 4,
    y: 0,
    width: 110,
    height: ROW_HEIGHT,
    label: `| ${text}`,
  }));
  let y = ROW_HEIGHT;
  for (const [label, calls] of threadsOf(shown)) {
    boxes.push({ x: 0, y, width, height: ROW_HEIGHT, label });
    for (const row of calls)
      boxes.push({
        x: place(row.start),
        y: y + row.level * ROW_HEIGHT,
        width: place(row.end) - place(row.start),
        height: ROW_HEIGHT,
        label: row.name,
        row,
      });
    y += (calls.reduce((deepest, row) => Math.max(deepest, row.level), 0) + 1.5) * ROW_HEIGHT;
  }
  return boxes;
}

/** @param {Row} row */
function zoomToCall({ start, end }) {
  const margin = Math.max((end - start) / 10, 0.05);
  update({ "call-since": timeOption(start - margin), "call-until": timeOption(end + margin) });
}

/** @type {View} */
export const chartView = {
  title: "Flame chart",
  command: () => commandLine("chart"),
  moreOptions: () =>
    state().has("call-since") ? ["since", "until"].map((end) => [end, state().get(`call-${end}`) ?? ""]) : [],
  show({ rows, facts }) {
    const since = timeOf(state().get("call-since")) || facts.since;
    const until = timeOf(state().get("call-until")) || facts.until;
    const close = () => update({ "call-since": null, "call-until": null });
    const threads = threadsOf(rows);
    const [lane, calls] = threads.find(([label]) => label === state().get("lane")) ?? ["", rows];
    const select = h(
      "select",
      { name: "lane", ariaLabel: "Thread" },
      h("option", { value: "" }, "All threads"),
      ...threads.map(([label]) => h("option", { value: label, selected: label === lane }, label)),
    );
    select.onchange = () => update({ lane: select.value || null });
    picture.show({
      name: `chart ${since} ${until} ${lane}`,
      rows,
      layOut: (width) => chartBoxes(calls, since, until, width),
      describe: (row) => [
        fullName(row),
        `${row.cells[0]} from ${localTime(row.start).replace(/.*T/, "")}${zoneIfRepeated(row.start)}, in ${threadOf(row)}`,
      ],
      open: zoomToCall,
      close,
    });
    const reset = state().has("call-since") ? [button("Reset zoom", close)] : [];
    return [
      select,
      ...reset,
      hint("Each thread's calls in order of time, the busiest thread first. Click a call to zoom."),
      legend(setup.origins),
    ];
  },
};
