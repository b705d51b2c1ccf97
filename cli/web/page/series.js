// Draws a timeline's answer: its groups stacked, with the events above them, or a heat map.
import { selectorsOf, withGroup } from "./actions.js";
import { byId, fill, h, hint, swatch, themeColour } from "./dom.js";
import { go } from "./state.js";
import { zoneAt } from "./times.js";
/** @import { Answer, Row } from "./ask.js" */
/** @import { Steps } from "./strip.js" */

const SERIES_COLOURS = ["#ee8a45", "#5b9bd9", "#62b87a", "#b58ae0", "#e3c24f", "#e57b93", "#52bdbd"];
const OTHERS_COLOUR = "#9aa3b3";
const EVENTS_NAMED = 4;
const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];
/** @type {Map<string, string>} */
const seriesColours = new Map();

/** A group keeps its colour from one answer to the next, unless a heavier one has the same. @param {string[]} labels */
function assignColours(labels) {
  const free = new Set(SERIES_COLOURS);
  const homeless = labels.filter((label) => label !== "(others)" && !free.delete(seriesColours.get(label) ?? ""));
  for (const label of homeless) {
    const given = [...seriesColours.values()];
    const colour = [...free].find((colour) => !given.includes(colour)) ?? [...free][0];
    seriesColours.set(label, colour);
    free.delete(colour);
  }
}

/** CPUs, bytes, or the kind's unit for each second. @param {Row} row @param {Answer} answer */
const levelOf = (row, { facts }) =>
  facts.metric === "rss" ? row.total : (row.total_ns === undefined ? row.total : row.total_ns / 1e9) / facts.step;

/** @param {number} level @param {Answer} answer */
function levelText(level, { facts }) {
  if (facts.rate_of) return `${level.toFixed(2)} ${facts.rate_of}s`;
  if (facts.total_ns !== undefined) return `${(100 * level).toFixed(1)}% of the time`;
  if (facts.unit !== "bytes") return `${level.toLocaleString("en", { notation: "compact" })} ${facts.unit}/s`;
  const power = Math.min(Math.floor(Math.log2(Math.max(level, 1)) / 10), SIZE_UNITS.length - 1);
  return `${(level / 1024 ** power).toFixed(1)} ${SIZE_UNITS[power]}${facts.metric === "rss" ? "" : "/s"}`;
}

/** @param {Answer} answer @param {number} height steps in a column */
function gridOf({ facts, rows }, height) {
  const column = facts.step * height;
  const origin = height > 1 ? Math.floor(rows[0].start) : rows[0].start;
  const start = origin - Math.ceil((origin - facts.since) / column - 1e-6) * column;
  const place = (/** @type {Row} */ row) => Math.round((row.start - start) / facts.step);
  return { start, step: facts.step, height, columns: Math.max(Math.ceil((facts.until - start) / column), 1), place };
}

/** @param {Row} row */
function seriesLabel(row) {
  const task = row.tid ? `${row.thread} (${row.tid})` : row.pid ? `${row.process} (${row.pid})` : "";
  const parts = [task, ...row.labels.map(([, value]) => value)].filter(Boolean);
  return row.name === "(others)" || !parts.length ? row.name || "all" : parts.join(" / ");
}

/** @param {string} label @param {Row} row @param {string} colour */
function seriesButton(label, row, colour) {
  const disabled = !selectorsOf(row).length;
  const title = disabled ? label : `Select only ${label}`;
  return h("button", { name: label, disabled, title, onclick: () => go(withGroup(row)) }, swatch(colour), label);
}

/** @param {Record<string, any>[]} events those of one step */
function eventLines(events = []) {
  const lines = events
    .slice(0, EVENTS_NAMED)
    .map(({ type, unit, program, text, count }) =>
      [`${type}:`, unit ?? program, text, count > 1 && `(${count} times)`].filter(Boolean).join(" "),
    );
  return events.length > EVENTS_NAMED ? [...lines, `and ${events.length - EVENTS_NAMED} more events`] : lines;
}

/** Each gets a triangle, and its type if there is room. @param {CanvasRenderingContext2D} context @param {Map<number, Record<string, any>[]>} events @param {number} width of a step */
function paintEvents(context, events, width) {
  const steps = [...events.keys()].sort((a, b) => a - b);
  for (const [i, step] of steps.entries()) {
    const here = events.get(step) ?? [];
    const death = here.find(({ type }) => type === "crash" || type === "oom");
    const [x, { type }] = [(step + 0.5) * width, death ?? here[0]];
    context.fillStyle = themeColour(death ? "more" : "text");
    context.fill(new Path2D(`M ${x - 4} 2 h 8 l -4 8 z`));
    const room = Math.min((steps[i + 1] ?? Infinity) * width, context.canvas.clientWidth) - x;
    if (context.measureText(type).width + 12 < room) context.fillText(type, x + 6, 10);
  }
}

/** @param {Answer} answer @returns {Steps} */
export function stackedSteps(answer) {
  const grid = gridOf(answer, 1);
  const events = Map.groupBy(answer.events ?? [], ({ time }) => Math.floor((time - grid.start) / grid.step));
  const groups = Map.groupBy(answer.rows, seriesLabel);
  assignColours([...groups.keys()]);
  const sums = new Float64Array(grid.columns);
  const series = [...groups].map(([label, rows]) => {
    const levels = new Float64Array(grid.columns);
    for (const row of rows) levels[grid.place(row)] += levelOf(row, answer);
    const tops = sums.map((_, step) => (sums[step] += levels[step]));
    return { label, levels, tops, colour: seriesColours.get(label) ?? OTHERS_COLOUR, row: rows[0] };
  });
  const peak = Math.max(...sums);
  const zones = [...new Set([answer.facts.since, answer.facts.until].map(zoneAt))].join(", then ");
  fill(
    byId("series"),
    ...series.map(({ label, row, colour }) => seriesButton(label, row, colour)),
    hint(`peak ${levelText(peak, answer)}${zones === "Z" ? "" : `, times at ${zones}`}`),
  );
  return {
    ...grid,
    describe: (step) => [
      ...series
        .filter(({ levels }) => levels[step])
        .map(({ label, levels }) => `${label}: ${levelText(levels[step], answer)}`),
      ...eventLines(events.get(step)),
    ],
    paint(context, width, height) {
      const scale = (height - (events.size ? 14 : 6)) / peak;
      for (const { levels, tops, colour } of series) {
        context.fillStyle = colour;
        levels.forEach((level, step) => {
          const x = Math.round(step * width);
          context.fillRect(x, height - tops[step] * scale, Math.round((step + 1) * width) - x, level * scale);
        });
      }
      paintEvents(context, events, width);
    },
  };
}

/** @param {Answer} answer @returns {Steps} */
export function heatSteps(answer) {
  const grid = gridOf(answer, Math.round(1 / answer.facts.step));
  const levels = new Map(answer.rows.map((row) => [grid.place(row), levelOf(row, answer)]));
  const peak = [...levels.values()].reduce((a, b) => Math.max(a, b));
  fill(
    byId("series"),
    hint(
      `A column is a second, from the top down, in cells of ${grid.step * 1000} ms. The deepest is ${levelText(peak, answer)}.`,
    ),
  );
  return {
    ...grid,
    describe: (step) => [levelText(levels.get(step) ?? 0, answer)],
    paint(context, width, height) {
      context.fillStyle = themeColour("heat");
      for (const [step, level] of levels) {
        const column = Math.floor(step / grid.height);
        const x = Math.round(column * width);
        context.globalAlpha = 0.08 + 0.92 * (level / peak) ** 2;
        context.fillRect(
          x,
          ((step % grid.height) * height) / grid.height,
          Math.round((column + 1) * width) - x,
          height / grid.height,
        );
      }
      context.globalAlpha = 1;
    },
  };
}
