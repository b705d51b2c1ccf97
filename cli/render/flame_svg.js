// Zoom and search for a flame graph's SVG. The boxes come depth first.
import { matchedShares, parseSearch } from "./search.js";

const NAMED_FROM = 0.02;
const SHOWN_FROM = 0.0002;

/** @param {string} id */
const byId = (id) => /** @type {Element} */ (document.getElementById(id));

/** @param {Element} element @param {string} name */
const numberIn = (element, name) => parseFloat(element.getAttribute(name) ?? "");

const boxes = [...byId("boxes").children].map((element) => ({
  element,
  isRest: element.hasAttribute("data-rest"),
  name: element.lastChild?.textContent ?? "",
  module: element.getAttribute("data-module") ?? "",
  depth: numberIn(element, "data-depth"),
  start: numberIn(element, "x"),
  width: numberIn(element, "width"),
  calls: numberIn(element, "data-calls"),
  before: numberIn(element, "data-before"),
  after: numberIn(element, "data-after"),
}));
const codeBoxes = boxes.filter(({ isRest }) => !isRest);
let pattern = "";

/** @param {(typeof boxes)[0]} target */
function zoom(target) {
  const middle = target.start + target.width / 2;
  for (const { element, depth, start, width, isRest } of boxes) {
    const isAbove = depth <= target.depth;
    const x = isAbove ? 0 : (start - target.start) / target.width;
    const share = isAbove ? Number(start < middle && middle < start + width) : width / target.width;
    const isHidden = (isRest && isAbove) || share < SHOWN_FROM || x + share / 2 < 0 || x + share / 2 > 1;
    element.classList.toggle("hidden", isHidden);
    if (isHidden) continue;
    element.classList.toggle("narrow", share < NAMED_FROM);
    element.setAttribute("x", `${100 * x}%`);
    element.setAttribute("width", `${100 * share}%`);
  }
}

/** @param {string} text */
function search(text) {
  pattern = text;
  const matches = parseSearch(text);
  if (typeof matches === "string") {
    search("");
    byId("found").textContent = `${matches}.`;
    return;
  }
  for (const box of boxes)
    box.element.classList.toggle("unmatched", text !== "" && (box.isRest || !box.depth || !matches(box)));
  byId("found").textContent = text && `${text}: ${matchedShares(codeBoxes, matches) || "no match"} in the boxes drawn.`;
}

function reset() {
  zoom(boxes[0]);
  search("");
}

const ask = () => search(prompt("Part of a name, or a regular expression", pattern)?.trim() ?? pattern);
byId("search").textContent = "Search ( / )";
byId("search").addEventListener("click", ask);
byId("reset").textContent = "Reset (Esc)\u2003";
byId("reset").addEventListener("click", reset);
// The second click of a double click would land on whichever box the first has moved there.
for (const box of codeBoxes)
  box.element.addEventListener("click", (event) => /** @type {MouseEvent} */ (event).detail < 2 && zoom(box));
addEventListener("keydown", (event) => {
  if (event.key === "/") {
    event.preventDefault();
    ask();
  }
  if (event.key === "Escape") reset();
});
