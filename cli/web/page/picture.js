// Boxes on a canvas, for the mouse and the keys. Only what is scrolled into view is drawn.
import { byId, fill, freshContext, h, isShortcut, showTip, themeColour } from "./dom.js";
import { fittedName } from "./labelling.js";
import { matcher, searchText } from "./search.js";
/** @import { Row } from "./ask.js" */
/** @import { NameSort } from "./labelling.js" */

/**
 * @typedef {object} Box
 * @property {number} x
 * @property {number} y
 * @property {number} width
 * @property {number} height
 * @property {string} label
 * @property {NameSort} [sort] of its label
 * @property {string} [detail] a second line, where there is room
 * @property {Row} [row] what it can be pointed at for. A row with no colour is a caption's, and one with `members`
 *   stands for those.
 * @property {boolean} [isPale]
 * @property {{at: number, until: number}} [pin] it stays this far from the top, while the picture above that y scrolls
 *
 * @typedef {object} Scene
 * @property {string} name its scrolling lasts while this does
 * @property {(width: number, height: number) => Box[]} layOut
 * @property {(row: Row) => string[]} describe
 * @property {(row: Row) => void} open
 * @property {() => void} [close]
 * @property {(row: Row) => boolean} [isFirst] where the keys start, and what is scrolled to
 * @property {boolean} [growsUp]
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
  #search = "";
  /** How far it is scrolled from the edge that it grows from. */
  #scrolled = 0;
  /** @type {MouseEvent | undefined} */
  #pointer;

  constructor() {
    const canvas = this.#canvas;
    canvas.onpointermove = (event) => this.#hover(event);
    canvas.onpointerleave = canvas.onblur = () => this.#hover(undefined);
    canvas.onclick = (event) => this.#open(this.#boxAt(event));
    canvas.onkeydown = (event) => this.#obey(event);
    this.#scroller.onscroll = () => {
      this.#scrolled = this.#fromEdge(this.#scroller.scrollTop);
      if (this.#pointer) this.#hover(this.#pointer);
      this.#draw();
    };
    new ResizeObserver(() => this.#layOut()).observe(this.#scroller);
    addEventListener("repaint", () => this.#draw());
  }

  /** @param {Scene} scene */
  show(scene) {
    const isNew = scene.name !== this.#scene?.name || !this.#scroller.isConnected;
    const seeksMatch = searchText() !== "" && (isNew || searchText() !== this.#search);
    fill(byId("view"), this.#scroller);
    const matches = matcher();
    this.#matches = (row) => (row.members ?? [row]).some(matches);
    [this.#scene, this.#search, this.#pointer] = [scene, searchText(), undefined];
    showTip();
    this.#layOut(isNew, seeksMatch);
  }

  #start() {
    const rows = this.#boxes.filter(({ row }) => row?.colour);
    return rows.find(({ row }) => row && this.#scene?.isFirst?.(row)) ?? rows[0];
  }

  /** It is its own inverse. @param {number} offset */
  #fromEdge(offset) {
    return this.#scene?.growsUp ? this.#scroller.scrollHeight - this.#scroller.clientHeight - offset : offset;
  }

  /** @param {Box} box */
  #isInView({ y, height }) {
    const { scrollTop, clientHeight } = this.#scroller;
    return y + height / 2 > scrollTop && y + height / 2 < scrollTop + clientHeight;
  }

  /** It goes near the edge from which its picture grows. @param {Box | undefined} box */
  #scrollTo(box) {
    const { clientHeight } = this.#scroller;
    if (box)
      this.#scroller.scrollTop = box.y + (this.#scene?.growsUp ? 4 * ROW_HEIGHT - clientHeight : -3 * ROW_HEIGHT);
  }

  #layOut(isNew = false, seeksMatch = false) {
    const scroller = this.#scroller;
    if (!this.#scene || !scroller.isConnected) return;
    this.#boxes = this.#scene.layOut(scroller.clientWidth, scroller.clientHeight);
    this.#current = undefined;
    this.#canvas.style.height = `${scroller.clientHeight}px`;
    const bottom = this.#boxes.reduce((end, box) => Math.max(end, box.y + box.height), scroller.clientHeight);
    this.#page.style.height = `${Math.floor(bottom)}px`;
    scroller.scrollTop = this.#fromEdge(this.#scrolled);
    if (isNew || !this.#boxes.some((box) => box.row && this.#isInView(box))) this.#scrollTo(this.#start());
    const found = seeksMatch ? this.#boxes.filter(({ row }) => row?.colour && this.#matches(row)) : [];
    const widest = found.reduce((widest, box) => (box.width > widest.width ? box : widest), found[0]);
    if (widest && !this.#isInView(widest)) this.#scrollTo(widest);
    this.#scrolled = this.#fromEdge(scroller.scrollTop);
    this.#draw();
  }

  /** @param {MouseEvent | undefined} event */
  #hover(event) {
    this.#pointer = event;
    this.#point(event && this.#boxAt(event), event?.clientX, event?.clientY);
  }

  /** @param {MouseEvent} event */
  #boxAt({ clientX, clientY }) {
    const { left, top } = this.#scroller.getBoundingClientRect();
    const [x, y] = [clientX - left, clientY - top + this.#scroller.scrollTop];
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
    if (isShortcut(event)) return;
    this.#pointer = undefined;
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

  /** @param {CanvasRenderingContext2D} context @param {Box} box @param {string} faint the colour of captions */
  #drawBox(context, { x, y, width, height, label, sort = "plain", detail, row, isPale }, faint) {
    const isFaded = row?.colour && (isPale || !this.#matches(row));
    if (row?.colour) {
      context.globalAlpha = isFaded ? 0.25 : 1;
      context.fillStyle = row.colour;
      context.fillRect(x, y, width > 2.5 ? width - 1 : width, height > 2.5 ? height - 1 : height);
      context.globalAlpha = 1;
    }
    if (width < 30 || height < ROW_HEIGHT - 3) return;
    context.fillStyle = row?.colour && !isFaded ? BOX_TEXT : faint;
    context.fillText(fittedName(context, label, width - 7, sort), x + 4, y + 13, width - 7);
    if (detail && height > 2 * ROW_HEIGHT - 4)
      context.fillText(fittedName(context, detail, width - 7, "plain"), x + 4, y + 29);
  }

  #draw() {
    const context = freshContext(this.#canvas);
    const top = this.#scroller.scrollTop;
    const bottom = top + this.#canvas.clientHeight;
    const [faint, panel] = [themeColour("faint"), themeColour("panel")];
    context.translate(0, -top);
    for (const box of this.#boxes)
      if (!box.pin && box.y < bottom && box.y + box.height > top) this.#drawBox(context, box, faint);
    for (const box of this.#boxes) {
      if (!box.pin) continue;
      const y = Math.min(Math.max(box.y, top + box.pin.at), box.pin.until - box.height);
      context.fillStyle = panel;
      context.fillRect(box.x, y, box.width, box.height);
      this.#drawBox(context, { ...box, y }, faint);
    }
    const box = this.#current;
    context.strokeStyle = themeColour("text");
    context.lineWidth = 1.5;
    if (box) context.strokeRect(box.x + 0.5, box.y + 0.5, Math.max(box.width - 2, 1), box.height - 2);
  }
}

export const picture = new Picture();

/** A tip's first line. @param {Row} row */
export const fullName = (row) => (row.module && row.module !== row.name ? `${row.name} in ${row.module}` : row.name);

/** A row that the page makes up. @param {Record<string, any>} fields @returns {Row} */
export const madeUpRow = (fields) => ({ cells: [], labels: [], members: [], ...fields });
export const REST_COLOUR = "hsl(220,10%,86%)";
