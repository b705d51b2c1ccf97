// A canvas of steps of time, on which the mouse or the keys pick a range. The steps fill columns from the top.
import { freshContext, h, isShortcut, showTip, themeColour } from "./dom.js";
import { setup } from "./setup.js";
import { localTime, utcOffset, zoneIfRepeated } from "./times.js";

/**
 * @typedef {[number, number]} Range seconds
 * @typedef {object} Steps
 * @property {number} start
 * @property {number} step
 * @property {number} columns
 * @property {number} height steps in a column
 * @property {(context: CanvasRenderingContext2D, columnWidth: number, height: number) => void} paint
 * @property {(step: number) => string[]} describe
 * @property {(range: Range, isBase: boolean) => void} [pick]
 */

const AXIS_HEIGHT = 18;
const TICKS = [
  0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 10800, 21600, 43200, 86400, 172800,
  604800,
];

/** The times at which the local clock is round. @param {number} start @param {number} end @param {number} tick */
function roundTimes(start, end, tick) {
  const changes = setup.utcOffsets.map(([since]) => since).filter((since) => since > start && since < end);
  const times = [];
  for (const [i, since] of [start, ...changes].entries()) {
    const offset = utcOffset(since);
    for (let number = Math.ceil((since + offset) / tick); number * tick - offset < (changes[i] ?? end); number++)
      times.push(number * tick - offset);
  }
  // As clocks go back, two round times may be too near for their labels.
  return times.filter((time, i, all) => !i || time - all[i - 1] > 0.6 * tick);
}

/** The ticks that fit. @param {number} start @param {number} length @param {number} width @returns {[number, string][]} */
export function timeTicks(start, length, width) {
  const tick = TICKS.find((tick) => (tick / length) * width >= 110) ?? length / 4;
  return roundTimes(start, start + length, tick).map((time) => {
    const text = localTime(time).replace("T", " ");
    const label = text[0] === "@" ? text : text.slice(tick >= 10800 ? 5 : 11, tick >= 60 ? 16 : tick >= 1 ? 19 : 23);
    return [((time - start) / length) * width, label + zoneIfRepeated(time)];
  });
}

export class Strip {
  canvas = h("canvas", {
    tabIndex: 0,
    role: "application",
    ariaLabel: "Timeline. Arrows move, Shift extends, Enter picks the window, and B the base.",
  });
  /** @type {Steps | undefined} */
  steps;
  /** @type {{window?: Range, base?: Range}} */
  marks = {};
  #anchor = -1;
  #cursor = -1;
  #isDragging = false;

  constructor() {
    const { canvas } = this;
    canvas.onpointerdown = (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      this.#isDragging = true;
      this.#move(this.#stepAt(event), false);
    };
    canvas.onpointermove = (event) => this.#move(this.#stepAt(event), this.#isDragging);
    canvas.onpointerup = (event) => {
      if (this.#isDragging) this.#pick(event.shiftKey);
    };
    canvas.onpointerleave = canvas.onpointercancel = canvas.onblur = () => this.#leave();
    canvas.onkeydown = (event) => this.#obey(event);
    new ResizeObserver(() => this.draw()).observe(canvas);
    addEventListener("repaint", () => this.draw());
  }

  /** @param {PointerEvent} event */
  #stepAt({ offsetX, offsetY }) {
    const { columns = 1, height = 1 } = this.steps ?? {};
    const within = (/** @type {number} */ share, /** @type {number} */ count) =>
      Math.min(Math.max(Math.floor(share * count), 0), count - 1);
    return (
      within(offsetX / this.canvas.clientWidth, columns) * height +
      within(offsetY / (this.canvas.clientHeight - AXIS_HEIGHT), height)
    );
  }

  /** @param {KeyboardEvent} event */
  #obey(event) {
    if (isShortcut(event)) return;
    const { columns = 1, height = 1 } = this.steps ?? {};
    /** @type {Record<string, number>} */
    const moves = {
      ArrowLeft: -height,
      ArrowRight: height,
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -10 * height,
      PageDown: 10 * height,
      Home: -Infinity,
      End: Infinity,
    };
    if (event.key in moves)
      this.#move(
        Math.min(Math.max(this.#cursor + moves[event.key], 0), columns * height - 1),
        event.shiftKey && this.#anchor >= 0,
      );
    else if (["Enter", "b", "B"].includes(event.key) && this.#cursor >= 0) this.#pick(event.key !== "Enter");
    else return;
    event.preventDefault();
  }

  /** @param {number} step @param {boolean} isExtending */
  #move(step, isExtending) {
    if (!this.steps) return;
    this.#cursor = step;
    if (!isExtending) this.#anchor = step;
    const { left, bottom, width } = this.canvas.getBoundingClientRect();
    const times = this.#picked(this.steps).map(
      (time) =>
        localTime(Math.max(time, 0))
          .replace("T", " ")
          .replace(/\.000$/, "") + zoneIfRepeated(time),
    );
    showTip(
      [times.join(" to "), ...(this.#anchor === step ? this.steps.describe(step) : [])],
      left + (step / this.steps.height / this.steps.columns) * width,
      bottom - AXIS_HEIGHT,
    );
    this.draw();
  }

  #leave() {
    this.#isDragging = false;
    this.#anchor = this.#cursor = -1;
    showTip();
    this.draw();
  }

  /** @param {Steps} steps @returns {Range} */
  #picked({ start, step }) {
    return [
      start + Math.min(this.#anchor, this.#cursor) * step,
      start + (Math.max(this.#anchor, this.#cursor) + 1) * step,
    ];
  }

  /** @param {boolean} isBase */
  #pick(isBase) {
    this.#isDragging = false;
    if (this.#cursor >= 0) this.steps?.pick?.(this.#picked(this.steps), isBase);
  }

  /** @param {CanvasRenderingContext2D} context @param {Steps} steps @param {Range} range @param {string} colour */
  #mark(context, steps, range, colour, label = "") {
    const width = this.canvas.clientWidth / steps.columns;
    const height = this.canvas.clientHeight - AXIS_HEIGHT;
    const [first, end] = range.map((time) =>
      Math.min(Math.max((time - steps.start) / steps.step / steps.height, 0), steps.columns),
    );
    context.fillStyle = context.strokeStyle = themeColour(colour);
    context.beginPath();
    if (steps.height === 1) context.rect(first * width, 0.5, Math.max((end - first) * width, 1), height - 1);
    for (let column = Math.floor(first + 1e-4); steps.height > 1 && column < end - 1e-4; column++) {
      const top = Math.max(first - column, 0);
      context.rect(column * width, top * height, width, (Math.min(end - column, 1) - top) * height);
    }
    context.globalAlpha = steps.height > 1 ? 0.35 : 0.16;
    context.fill();
    context.globalAlpha = 1;
    if (steps.height === 1 || end - first < 1) context.stroke();
    if (!label || (end - first) * width < 50) return;
    context.fillRect(first * width, 0, 38, 18);
    context.fillStyle = themeColour("panel");
    context.fillText(label, first * width + 5, 13);
  }

  draw() {
    const { steps, canvas } = this;
    if (!steps || !canvas.clientWidth) return;
    const context = freshContext(canvas);
    const height = canvas.clientHeight - AXIS_HEIGHT;
    steps.paint(context, canvas.clientWidth / steps.columns, height);
    context.fillStyle = themeColour("faint");
    for (const [x, text] of timeTicks(steps.start, steps.columns * steps.height * steps.step, canvas.clientWidth)) {
      context.fillRect(Math.round(x), height, 1, 6);
      if (x + 4 + context.measureText(text).width < canvas.clientWidth) context.fillText(text, x + 4, height + 15);
    }
    if (this.marks.base) this.#mark(context, steps, this.marks.base, "base", "base");
    if (this.marks.window) this.#mark(context, steps, this.marks.window, "accent");
    if (this.#cursor >= 0) this.#mark(context, steps, this.#picked(steps), "text");
  }
}
