// Boxes on a canvas, for the mouse and the keys. Only what is scrolled into view is drawn.
import { byId, fill, freshContext, h, showTip, themeColour } from "./dom.js";
import { matcher } from "./search.js";
/** @import { Row } from "./ask.js" */

/**
 * @typedef {object} Box one with no row is a caption
 * @property {number} x
 * @property {number} y
 * @property {number} width
 * @property {number} height
 * @property {string} label
 * @property {string} [detail] a second line, where there is room
 * @property {Row} [row]
 * @property {boolean} [isPale]
 *
 * @typedef {object} Scene
 * @property {string} name its scrolling and its cursor last while this does
 * @property {Row[]} rows
 * @property {(width: number, height: number) => Box[]} layOut
 * @property {(row: Row) => string[]} describe
 * @property {(row: Row) => void} open
 * @property {() => void} [close]
 * @property {Row} [first] where the keys start, and what is scrolled to
 */

export const ROW_HEIGHT = 19;
const BOX_TEXT = "#1b1f27";
/** @type {Record<string, ["x" | "y", number]>} */
const DIRECTIONS = { ArrowLeft: ["x", -1], ArrowRight: ["x", 1], ArrowUp: ["y", -1], ArrowDown: ["y", 1] };

/** @param {Box} box @param {"x" | "y"} axis */
const extent = (box, axis) => (axis === "x" ? [box.x, box.x + box.width] : [box.y, box.y + box.height]);

/** The nearest box that way which overlaps sideways, and of equals the one that overlaps most. @param {Box[]} boxes @param {Box} from @param {["x" | "y", number]} direction */
function neighbour(boxes, from, [axis, sign]) {
  const other = axis === "x" ? "y" : "x";
  let best = { box: from, cost: Infinity };
  for (const box of boxes) {
    const gap = sign > 0 ? extent(box, axis)[0] - extent(from, axis)[1] : extent(from, axis)[0] - extent(box, axis)[1];
    const overlap = Math.min(extent(box, other)[1], extent(from, other)[1]) - Math.max(box[other], from[other]);
    const cost = Math.round(gap) - overlap / 1e5;
    if (box.row && box !== from && gap > -0.01 && overlap > 0.01 && cost < best.cost) best = { box, cost };
  }
  return best.box;
}

/** @param {CanvasRenderingContext2D} context @param {string} text @param {number} x @param {number} y @param {number} room */
function drawFitted(context, text, x, y, room) {
  // The end of a qualified name or a path says the most.
  for (
    let rest;
    context.measureText(text).width > room && (rest = text.match(/^[\w$-]*(?:::|[./](?=[A-Za-z_<]))(.+)/));

  ) {
    if (/^(so|[ch]|cc|py|rs|go|js|java)\b/.test(rest[1])) break;
    text = rest[1];
  }
  const { width } = context.measureText(text);
  const length = Math.floor((text.length * (room - 14)) / width);
  if (width <= room || length > 1) context.fillText(width <= room ? text : `${text.slice(0, length)}…`, x, y, room);
}

class Picture {
  #canvas = h("canvas", {
    tabIndex: 0,
    role: "application",
    ariaLabel: "Graph. Arrows move, Enter opens, and Escape goes back.",
  });
  #page = h("div", {}, this.#canvas);
  #scroller = h("div", { className: "scroller", tabIndex: -1 }, this.#page);
  /** @type {Scene | undefined} */
  #scene;
  /** @type {Box[]} */
  #boxes = [];
  /** @type {Box | undefined} */
  #current;
  /** @type {(row: Row) => boolean} */
  #matches = () => true;

  constructor() {
    const canvas = this.#canvas;
    canvas.onpointermove = (event) => this.#point(this.#boxAt(event), event.clientX, event.clientY);
    canvas.onpointerleave = canvas.onblur = () => this.#point(undefined);
    canvas.onclick = (event) => this.#open(this.#boxAt(event));
    canvas.onkeydown = (event) => this.#obey(event);
    this.#scroller.onscroll = () => this.#draw();
    new ResizeObserver(() => this.#layOut()).observe(this.#scroller);
  }

  /** @param {Scene} scene */
  show(scene) {
    const isNew = scene.name !== this.#scene?.name || !this.#scroller.isConnected;
    if (!this.#scroller.isConnected) fill(byId("view"), this.#scroller);
    this.#scene = scene;
    this.#matches = matcher();
    showTip();
    this.#layOut(isNew);
  }

  #start() {
    return this.#boxes.find((box) => box.row && (!this.#scene?.first || box.row === this.#scene.first));
  }

  #layOut(scrollsToStart = false) {
    const scroller = this.#scroller;
    if (!this.#scene || !scroller.isConnected) return;
    this.#boxes = this.#scene.layOut(scroller.clientWidth, scroller.clientHeight);
    this.#current = undefined;
    this.#canvas.style.height = `${scroller.clientHeight}px`;
    this.#page.style.height = `${Math.floor(this.#boxes.reduce((end, box) => Math.max(end, box.y + box.height), scroller.clientHeight))}px`;
    if (scrollsToStart) scroller.scrollTop = this.#scrollFor(this.#start());
    this.#draw();
  }

  /** It goes near the edge from which its picture grows. @param {Box | undefined} box */
  #scrollFor(box) {
    const growsUp = box && this.#boxes.length > 1 && this.#boxes[1].y < this.#boxes[0].y;
    return !box ? 0 : growsUp ? box.y + 4 * ROW_HEIGHT - this.#scroller.clientHeight : box.y - 3 * ROW_HEIGHT;
  }

  /** @param {MouseEvent} event */
  #boxAt({ offsetX: x, offsetY }) {
    const y = offsetY + this.#scroller.scrollTop;
    return this.#boxes.findLast(
      (box) => box.row && box.x <= x && x < box.x + box.width && box.y <= y && y < box.y + box.height,
    );
  }

  /** @param {Box | undefined} box */
  #open(box) {
    if (box?.row) this.#scene?.open(box.row);
  }

  /** @param {Box | undefined} box */
  #point(box, x = 0, y = 0) {
    showTip(box?.row && this.#scene?.describe(box.row), x, y);
    if (box === this.#current) return;
    this.#current = box;
    this.#draw();
  }

  /** @param {KeyboardEvent} event */
  #obey(event) {
    if (event.key === "Enter") this.#open(this.#current);
    if (event.key === "Escape") this.#scene?.close?.();
    const from = this.#current ?? this.#start();
    if (!(event.key in DIRECTIONS) || !from) return;
    event.preventDefault();
    const box = neighbour(this.#boxes, from, DIRECTIONS[event.key]);
    const scroller = this.#scroller;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, box.y + box.height - scroller.clientHeight), box.y);
    const { left, top } = scroller.getBoundingClientRect();
    this.#point(box, left + box.x, top + box.y - scroller.scrollTop + 6);
  }

  #draw() {
    const context = freshContext(this.#canvas);
    const top = this.#scroller.scrollTop;
    const bottom = top + this.#canvas.clientHeight;
    const [captions, outline] = [themeColour("faint"), themeColour("text")];
    context.translate(0, -top);
    for (const { x, y, width, height, label, detail, row, isPale } of this.#boxes) {
      if (y > bottom || y + height < top) continue;
      const isFaded = row && (isPale || !this.#matches(row));
      context.globalAlpha = isFaded ? 0.25 : 1;
      if (row) {
        context.fillStyle = row.colour;
        context.fillRect(x, y, width > 2.5 ? width - 1 : width, height > 2.5 ? height - 1 : height);
      }
      if (width < 30 || height < ROW_HEIGHT - 3) continue;
      context.globalAlpha = 1;
      context.fillStyle = row && !isFaded ? BOX_TEXT : captions;
      drawFitted(context, label, x + 4, y + 13, width - 7);
      if (detail && height > 2 * ROW_HEIGHT - 4) drawFitted(context, detail, x + 4, y + 29, width - 7);
    }
    const box = this.#current;
    context.globalAlpha = 1;
    context.strokeStyle = outline;
    context.lineWidth = 1.5;
    if (box) context.strokeRect(box.x + 0.5, box.y + 0.5, Math.max(box.width - 2, 1), box.height - 2);
  }
}

export const picture = new Picture();

/** A tip's first line. @param {Row} row */
export const fullName = (row) => (row.module && row.module !== row.name ? `${row.name} in ${row.module}` : row.name);
