// The flame graph. fprofctl lays it out; a zoom asks for finer boxes, unless the page is a saved one.
import { matchedShares } from "../../render/search.js";
import { actionsFor } from "./actions.js";
import { Asker } from "./ask.js";
import { button, byId, hint, legend, toggle } from "./dom.js";
import { nameSortOf } from "./labelling.js";
import { REST_COLOUR, ROW_HEIGHT, fullName, madeUpRow, picture } from "./picture.js";
import { matcher, searchFault, searchText } from "./search.js";
import { isSaved, setup } from "./setup.js";
import { flip, groupingOf, isComparing, optionsOf, state, update } from "./state.js";
/** @import { Answer, Row } from "./ask.js" */
/** @import { View } from "./main.js" */
/** @import { Box } from "./picture.js" */

/** In pixels. */
const THINNEST_BOX = 0.5;
const matchesAsker = new Asker();

/** @param {Row[]} rows @param {Row} zoomed @param {number} width @param {number} height */
function flameBoxes(rows, zoomed, width, height) {
  const [middle, scale] = [zoomed.start + zoomed.width / 2, width / zoomed.width];
  const sort = nameSortOf(groupingOf("flame"));
  /** @type {Box[]} */
  const boxes = [];
  /** @param {Row} row @param {number} start @param {number} length @param {boolean} [isPale] */
  const add = (row, start, length, isPale) =>
    boxes.push({
      x: (start - zoomed.start) * scale,
      y: row.depth * ROW_HEIGHT,
      width: length * scale,
      height: ROW_HEIGHT,
      label: row.name,
      sort: row.frame ? sort : "plain",
      row,
      isPale,
    });
  /** Where the boxes above each row's callees end. @type {Map<Row, number>} */
  const drawnTo = new Map();
  /** @type {Row[]} */
  const path = [];
  for (const row of rows) {
    path[row.depth] = row;
    if (row.depth <= zoomed.depth) {
      if (row.start < middle && middle < row.start + row.width) add(row, zoomed.start, zoomed.width, row !== zoomed);
      if (row === zoomed) drawnTo.set(row, row.start);
    } else if (row.width * scale >= THINNEST_BOX && drawnTo.has(path[row.depth - 1])) {
      add(row, row.start, row.width);
      drawnTo.set(path[row.depth - 1], row.start + row.width).set(row, row.start);
    }
  }
  for (const [caller, start] of drawnTo) {
    const length = caller.start + caller.calls - start;
    if (length * scale < THINNEST_BOX) continue;
    const tip = `${((100 * length) / rows[0].width).toFixed(1)}% of the graph, in boxes that are each too thin to draw`;
    add(
      madeUpRow({ name: "(smaller calls)", colour: REST_COLOUR, depth: caller.depth + 1, key: caller.key, tip }),
      start,
      length,
    );
  }
  const floor = boxes.reduce((floor, { y }) => Math.max(floor, y), height - ROW_HEIGHT);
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
    name: `flame ${zoomed.key} ${state().has("upright")} ${optionsOf("flame")}`,
    isFirst: (row) => row === zoomed,
    growsUp: state().has("upright"),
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

/** Matches may lie in boxes too thin to be here, so only fprofctl has the whole figure. @param {Answer} answer */
function showMatches({ rows, facts }) {
  const found = byId("found");
  const none = facts.folded_plumbing ? "No match; some frames are folded" : "No match";
  if (!searchText() || searchFault()) return;
  if (isSaved) {
    const shares = matchedShares(rows, matcher());
    found.textContent = shares ? `Matches: ${shares} in the boxes saved` : none;
    return;
  }
  matchesAsker.ask(found, "matches", optionsOf("flame"), searchText(), ({ rows: [row], error }) => {
    found.textContent = error ?? (row.total || row.base_total ? `Matches: ${row.tip}` : none);
  });
}

export function forgetMatches() {
  matchesAsker.cancel();
  byId("found").ariaBusy = "false";
}

/** @type {View} */
export const flameView = {
  title: "Flame graph",
  detail: () => (isSaved ? "" : (state().get("zoom") ?? "")),
  words: () => ["-o", "flame.svg"],
  tools: () => [
    isSaved && state().has("finding")
      ? ""
      : toggle("Inverted", state().has("invert"), () =>
          update({ invert: state().has("invert") ? null : "", zoom: null }),
        ),
    toggle("Root at bottom", state().has("upright"), () => flip("upright")),
  ],
  show(answer) {
    const { rows } = answer;
    const zoomed = zoomedRow(rows) ?? rows[0];
    outerAnswers = [...outerAnswers.filter(({ depth }) => depth < zoomed.depth), { rows, depth: zoomed.depth }];
    showZoomed(rows, zoomed);
    showMatches(answer);
    const actions = zoomed.depth
      ? [button("Reset zoom", resetZoom), ...(zoomed.frame ? actionsFor(zoomed, "flame") : []), hint(zoomed.tip)]
      : [hint("Click a box to zoom, and to get at its source and callers.")];
    return [...actions, legend(isComparing() ? setup.changes : setup.origins)];
  },
};
