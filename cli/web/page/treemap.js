// Each row's own time as an area, within its module or its group of --split.
import { hint, legend } from "./controls.js";
import { ROW_HEIGHT, fullName, picture } from "./picture.js";
import { setup } from "./setup.js";
import { commandLine, update } from "./state.js";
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
/** @param {Row} row */
const groupOf = (row) => row.group || (row.module === row.name ? "" : row.module);

/** @param {Row[]} rows @param {number} whole @param {number} width @param {number} height */
function treemapBoxes(rows, whole, width, height) {
  const groups = [...Map.groupBy(rows, groupOf)].map(([name, members]) => ({
    name,
    members,
    weight: ownWeights(members),
  }));
  groups.sort((a, b) => b.weight - a.weight);
  const areas = squarify(
    groups.map((group) => group.weight),
    { x: 0, y: 0, width, height },
  );
  return groups.flatMap(({ name, members, weight }, i) => {
    const area = { ...areas[i], width: Math.max(areas[i].width - 3, 1), height: Math.max(areas[i].height - 3, 1) };
    const caption = name && area.height > 2.5 * ROW_HEIGHT ? ROW_HEIGHT : 0;
    const parts = squarify(members.map(ownWeight), { ...area, y: area.y + caption, height: area.height - caption });
    /** @type {Box[]} */
    const boxes = members.map((row, i) => ({ ...parts[i], label: row.name, detail: row.cells[0], row }));
    return [{ ...area, height: caption, label: `${name}  ${((100 * weight) / whole).toFixed(1)}%` }, ...boxes];
  });
}

/** @type {View} */
export const treemapView = {
  title: "Treemap",
  command: () => commandLine("treemap"),
  show({ rows, facts, columns }) {
    const used = rows.filter(ownWeight);
    picture.show({
      name: "treemap",
      rows,
      layOut: (width, height) => treemapBoxes(used, facts.total_ns ?? facts.total, width, height),
      describe: (row) => [
        fullName(row),
        columns
          .flatMap(({ title, type }, i) => (type === "figure" ? `${title.toLowerCase()} ${row.cells[i]}` : []))
          .join(", "),
      ],
      open: (row) => update({ view: "table", row: row.name === "(smaller rows)" ? null : row.frame }),
    });
    return [hint("An area is a row's self. Click one for its callers and callees."), legend(setup.origins)];
  },
};
