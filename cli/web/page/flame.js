// The flame graph. fprofctl lays it out; a zoom asks for finer boxes, unless the page is a saved one.
import { Asker } from "./ask.js";
import { actionsFor, hint, legend } from "./controls.js";
import { button, byId, toggle } from "./dom.js";
import { ROW_HEIGHT, fullName, picture } from "./picture.js";
import { matcher, searchFault, searchText } from "./search.js";
import { isSaved, setup } from "./setup.js";
import { commandLine, flip, isComparing, optionsOf, state, update } from "./state.js";
/** @import { Row } from "./ask.js" */
/** @import { View } from "./main.js" */
/** @import { Box } from "./picture.js" */

const matchesAsker = new Asker();

/** @param {Row[]} rows @param {Row} zoomed @param {number} width @param {number} height */
function flameBoxes(rows, zoomed, width, height) {
  const middle = zoomed.start + zoomed.width / 2;
  /** @type {Box[]} */
  const boxes = [];
  let deepest = 0;
  for (const row of rows) {
    const isCaller = row.depth <= zoomed.depth;
    const x = isCaller ? 0 : (row.start - zoomed.start) / zoomed.width;
    const share = isCaller ? Number(row.start < middle && middle < row.start + row.width) : row.width / zoomed.width;
    if (share * width < 0.25 || x + share / 2 < 0 || x + share / 2 > 1) continue;
    boxes.push({
      x: x * width,
      y: row.depth * ROW_HEIGHT,
      width: share * width,
      height: ROW_HEIGHT,
      label: row.name,
      row,
      isPale: row.depth < zoomed.depth,
    });
    deepest = Math.max(deepest, row.depth);
  }
  const floor = Math.max(deepest * ROW_HEIGHT, height - ROW_HEIGHT);
  return state().has("upright") ? boxes.map((box) => ({ ...box, y: floor - box.y })) : boxes;
}

const resetZoom = () => update({ zoom: null });
/** @param {Row[]} rows */
const zoomedRow = (rows) => rows.find((row) => `${row.key}` === (state().get("zoom") ?? "0"));

/** The answers on the way to this zoom, outermost first. @type {{rows: Row[], depth: number}[]} */
let outerAnswers = [];

export function forgetZooms() {
  outerAnswers = [];
}

/** @param {Row[]} rows @param {Row} zoomed */
function showZoomed(rows, zoomed) {
  picture.show({
    name: `flame ${zoomed.key} ${state().has("upright")}`,
    rows,
    first: zoomed,
    layOut: (width, height) => flameBoxes(rows, zoomed, width, height),
    describe: (row) => [fullName(row), row.tip],
    open: (row) => update({ zoom: row.key || null }),
    close: resetZoom,
  });
}

/** What is here already will do, until the finer boxes come. */
export function zoomWithinShown() {
  for (const { rows, depth } of isSaved ? [] : outerAnswers.toReversed()) {
    const zoomed = zoomedRow(rows);
    if (zoomed && zoomed.depth >= depth) return showZoomed(rows, zoomed);
  }
}

/** Matches may lie in boxes too thin to be here, so only fprofctl has the whole figure. @param {Row[]} rows */
function showMatches(rows) {
  const found = byId("found");
  if (!searchText() || searchFault()) {
    found.ariaBusy = "false";
    return matchesAsker.cancel();
  }
  if (!isSaved)
    return matchesAsker.ask(found, "matches", optionsOf("flame"), searchText(), ({ rows: [row] }) => {
      if (searchText() && (state().get("view") ?? "flame") === "flame")
        found.textContent = row?.total || row?.base_total ? `Matches: ${row.tip}` : "No match";
    });
  const matches = matcher();
  let sum = 0;
  let countedAt = Infinity;
  for (const row of rows) {
    if (row.depth <= countedAt) countedAt = row.depth && matches(row) ? row.depth : Infinity;
    if (row.depth === countedAt) sum += row.width;
  }
  found.textContent = sum ? `Matches: ${((100 * sum) / rows[0].width).toFixed(1)}% in the boxes saved` : "No match";
}

/** @type {View} */
export const flameView = {
  title: "Flame graph",
  detail: () => (isSaved ? "" : (state().get("zoom") ?? "")),
  command: () => commandLine("flame", "-o", "flame.svg"),
  tools: () => [
    toggle("Inverted", state().has("invert"), () => update({ invert: state().has("invert") ? null : "", zoom: null })),
    toggle("Root at bottom", state().has("upright"), () => flip("upright")),
  ],
  show({ rows }) {
    const zoomed = zoomedRow(rows) ?? rows[0];
    outerAnswers = [...outerAnswers.filter(({ depth }) => depth < zoomed.depth), { rows, depth: zoomed.depth }];
    showZoomed(rows, zoomed);
    showMatches(rows);
    const actions = zoomed.depth
      ? [button("Reset zoom", resetZoom), ...(zoomed.frame ? actionsFor(zoomed) : []), hint(zoomed.tip)]
      : [hint("Click a box to zoom, and to get at its source and callers.")];
    return [...actions, legend(isComparing() ? setup.changes : setup.origins)];
  },
};
