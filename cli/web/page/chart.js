// Each thread's calls in order of time.
import { button, h, hint, legend, setChoices } from "./dom.js";
import { nameSortOf } from "./labelling.js";
import { ROW_HEIGHT, fullName, madeUpRow, picture } from "./picture.js";
import { setup } from "./setup.js";
import { changed, groupingOf, optionsOf, state, update, without } from "./state.js";
import { timeTicks } from "./strip.js";
import { localTime, timeOf, timeOr, windowOptions, zoneIfRepeated } from "./times.js";
/** @import { Row } from "./ask.js" */
/** @import { View } from "./main.js" */
/** @import { Box } from "./picture.js" */

const ALL_THREADS = "All threads";
const SHORT_CALLS_COLOUR = "hsl(28,35%,74%)";

/** @param {Row} row */
const threadOf = (row) => `${row.thread} (${row.tid})`;

/** The busiest first. @param {Row[]} rows */
function threadsOf(rows) {
  const busy = (/** @type {Row[]} */ calls) =>
    calls.reduce((sum, row) => sum + (row.level === 1 ? row.end - row.start : 0), 0);
  return [...Map.groupBy(rows, threadOf)].sort(([, a], [, b]) => busy(b) - busy(a));
}

/** Neighbours of one level that are each shorter than a pixel become one row. @param {Row[]} calls @param {number} pixel in seconds */
function mergeShortCalls(calls, pixel) {
  /** @type {Row[]} */
  const rows = [];
  /** By level. @type {Row[]} */
  const merging = [];
  for (const call of calls.toSorted((a, b) => a.start - b.start)) {
    const last = merging[call.level];
    if (call.end - call.start >= pixel) {
      rows.push(call);
    } else if (last && call.start - last.end < pixel) {
      last.members.push(call);
      last.end = call.end;
    } else {
      rows.push((merging[call.level] = madeUpRow({ ...call, members: [call] })));
    }
  }
  return rows.map((row) =>
    row.members?.length > 1 ? { ...row, name: `(${row.members.length} short calls)`, colour: SHORT_CALLS_COLOUR } : row,
  );
}

/** @param {Row[]} rows @param {number} since @param {number} until @param {number} width */
function chartBoxes(rows, since, until, width) {
  const place = (/** @type {number} */ time) => Math.min(Math.max((time - since) / (until - since), 0), 1) * width;
  const [height, sort] = [ROW_HEIGHT, nameSortOf(groupingOf("chart"))];
  /** @type {Box[]} */
  const boxes = [];
  let y = height;
  for (const [label, calls] of threadsOf(rows.filter((row) => row.end > since && row.start < until))) {
    const end = y + (calls.reduce((deepest, row) => Math.max(deepest, row.level), 0) + 1.5) * height;
    boxes.push({ x: 0, y, width, height, label, pin: { at: height, until: end } });
    for (const row of mergeShortCalls(calls, (until - since) / width)) {
      const x = Math.floor(place(row.start));
      boxes.push({
        x,
        y: y + row.level * height,
        width: Math.max(Math.floor(place(row.end)) - x, 1),
        height,
        label: row.name,
        sort,
        row,
      });
    }
    y = end;
  }
  const axis = { y: 0, height, pin: { at: 0, until: Infinity } };
  const ticks = timeTicks(since, until - since, width).map(([x, text]) => ({
    ...axis,
    x: x - 4,
    width: 110,
    label: `| ${text}`,
  }));
  return [...boxes, { ...axis, x: 0, width, label: "" }, ...ticks];
}

/** @param {Row} row */
function describeCall(row) {
  const when = `from ${localTime(row.start).replace(/.*T/, "")}${zoneIfRepeated(row.start)}, in ${threadOf(row)}`;
  if (row.members?.length > 1) return [row.name, when];
  const evidence = row.samples > 1 ? `${row.samples} samples in a row, of one call or of several` : "1 sample";
  return [fullName(row), `About ${row.cells[0]} ${when}`, evidence];
}

const closeCall = () => update(without("call-since", "call-until", "call"));
const laneChooser = h("select", { name: "lane", ariaLabel: "Thread" });
laneChooser.onchange = () => update({ lane: laneChooser.value === ALL_THREADS ? null : laneChooser.value });

/** @type {View} */
export const chartView = {
  title: "Flame chart",
  options() {
    const zoom = { since: state().get("call-since"), until: state().get("call-until") };
    return optionsOf("chart", zoom.since && !setup.answers ? changed(zoom) : state());
  },
  tools: () => (state().has("call-since") ? [button("Reset zoom", closeCall)] : []),
  show({ rows, facts }) {
    const since = timeOr(timeOf(state().get("call-since")), facts.since);
    const until = timeOr(timeOf(state().get("call-until")), facts.until);
    const threads = threadsOf(rows);
    const [lane, calls] = threads.find(([label]) => label === state().get("lane")) ?? [ALL_THREADS, rows];
    setChoices(laneChooser, [ALL_THREADS, ...threads.map(([label]) => label)], lane);
    picture.show({
      name: `chart ${state().get("call-since")} ${lane} ${optionsOf("chart")}`,
      layOut: (width) => chartBoxes(calls, since, until, width),
      describe: describeCall,
      isFirst: (row) => `${row.tid} ${row.level}` === state().get("call"),
      open({ start, end, tid, level }) {
        const margin = (end - start) / 10;
        const window = windowOptions("call-", Math.max(start - margin, since), Math.min(end + margin, until));
        if (window["call-since"] !== window["call-until"]) update({ ...window, call: `${tid} ${level}` });
      },
      close: closeCall,
    });
    const advice = "Calls are rebuilt from samples, so several short calls in a row look like one. Click one to zoom.";
    return [laneChooser, hint(advice), legend(setup.origins)];
  },
};
