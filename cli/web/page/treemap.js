// Each row's own time as an area, within its module or its group of --split.
import { actionsFor, hasCalls, withGroup } from "./actions.js";
import { button, byId, fill, hint, legend } from "./dom.js";
import { nameSortOf } from "./labelling.js";
import { ROW_HEIGHT, fullName, madeUpRow, picture } from "./picture.js";
import { isSaved, setup } from "./setup.js";
import { changed, go, groupingOf, state, update } from "./state.js";
/** @import { Row } from "./ask.js" */
/** @import { View } from "./main.js" */
/** @import { Box } from "./picture.js" */

/** @typedef {{x: number, y: number, width: number, height: number}} Area */

/** Divides an area among weights, heaviest first but for a last one, in strips whose parts are as square as can be. @param {number[]} weights @param {Area} area */
function squarify(weights, { x, y, width, height }) {
  /** @type {Area[]} */
  const parts = [];
  let left = weights.reduce((a, b) => a + b, 0);
  while (parts.length < weights.length) {
    const [first, isWide] = [parts.length, width > height];
    const [side, depth] = isWide ? [height, width] : [width, height];
    /** @param {number} sum @param {number} last */
    const skew = (sum, last) => {
      const ratio = (side * left) / (sum * sum * depth);
      return Math.max(ratio * weights[first], 1 / (ratio * weights[last]));
    };
    let [sum, end] = [weights[first], first + 1];
    while (end < weights.length && skew(sum + weights[end], end) <= skew(sum, end - 1)) sum += weights[end++];
    const thickness = (depth * sum) / left;
    for (let i = first, at = 0; i < end; i++) {
      const length = (side * weights[i]) / sum;
      parts.push(
        isWide
          ? { x, y: y + at, width: thickness, height: length }
          : { x: x + at, y, width: length, height: thickness },
      );
      at += length;
    }
    if (isWide) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
    left -= sum;
  }
  return parts;
}

/** @param {Row} row */
const ownWeight = (row) => row.self_ns ?? row.self;
/** @param {Row[]} rows */
const ownWeights = (rows) => rows.reduce((sum, row) => sum + ownWeight(row), 0);
/** Its group of --split; or else its folder or its module. @param {Row} row */
function areaOf(row) {
  if (row.group) return row.group;
  if (groupingOf("treemap") === "file") return row.name.match(/^(.*)\//s)?.[1] ?? "";
  return row.module === row.name ? "" : row.module;
}

/** @param {Map<string, Row[]>} groups @param {number} whole @param {number} width @param {number} height */
function treemapBoxes(groups, whole, width, height) {
  const sort = nameSortOf(groupingOf("treemap"));
  const sorted = [...groups].sort(([, a], [, b]) => ownWeights(b) - ownWeights(a));
  const areas = squarify(
    sorted.map(([, members]) => ownWeights(members)),
    { x: 0, y: 0, width, height },
  );
  return sorted.flatMap(([name, members], i) => {
    const area = { ...areas[i], width: Math.max(areas[i].width - 3, 1), height: Math.max(areas[i].height - 3, 1) };
    const caption = name && area.height > 1.5 * ROW_HEIGHT ? ROW_HEIGHT : 0;
    const parts = squarify(members.map(ownWeight), { ...area, y: area.y + caption, height: area.height - caption });
    const share = `${((100 * ownWeights(members)) / whole).toFixed(1)}%`;
    /** @type {Box[]} */
    const boxes = members.map((row, i) => {
      const label = row.name.startsWith(`${name}/`) ? row.name.slice(name.length + 1) : row.name;
      return { ...parts[i], label, sort, detail: row.cells[0], row };
    });
    /** @type {Box} */
    const top = { ...area, height: caption, label: `${name}  ${share}`, sort: "path", row: madeUpRow({ name, share }) };
    return caption ? [top, ...boxes] : boxes;
  });
}

const closeArea = () => update({ area: null });

/** A saved page cannot narrow its selection, and has the calls of few rows. There the box is only named. @param {Row} row */
function openBox(row) {
  if (row.share) return update({ area: state().has("area") ? null : row.name });
  if (row.name === "(smaller rows)") return isSaved || go(changed({ view: "table", row: null }, withGroup(row)));
  if (hasCalls(row, "treemap") && !(isSaved && row.group))
    return go(changed({ view: "table", row: row.frame }, withGroup(row)));
  if (areaOf(row) && !state().has("area")) return update({ area: areaOf(row) });
  fill(byId("actions"), ...(row.group ? [] : actionsFor(row, "treemap")), hint(`self ${row.cells[0]}`));
}

/** @type {View} */
export const treemapView = {
  title: "Treemap",
  tools: () => (state().has("area") ? [button("Reset zoom", closeArea)] : []),
  show({ rows, facts, columns }) {
    const all = Map.groupBy(rows.filter(ownWeight), areaOf);
    const area = state().get("area") ?? "";
    const groups = area && all.has(area) ? new Map([...all].filter(([name]) => name === area)) : all;
    const figuresOf = (/** @type {Row} */ row) =>
      columns.flatMap(({ title, type }, i) =>
        type === "figure" && !/^[PT]ID$/.test(title) && row.cells[i] ? `${title.toLowerCase()} ${row.cells[i]}` : [],
      );
    picture.show({
      name: "treemap",
      layOut: (width, height) => treemapBoxes(groups, facts.total_ns ?? facts.total, width, height),
      describe: (row) =>
        row.share
          ? [row.name, `self ${row.share}. Click to zoom ${area ? "out" : "in"}.`]
          : [fullName(row), figuresOf(row).join(", "), ...(row.group ? [row.group] : [])],
      open: openBox,
      close: closeArea,
    });
    const advice = "An area is a row's self. Click a box for its callers and callees, or a caption to zoom.";
    return [hint(advice), ["file", "dir", "namespace"].includes(groupingOf("treemap")) ? "" : legend(setup.origins)];
  },
};
