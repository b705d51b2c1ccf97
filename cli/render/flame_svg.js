// Zoom and search for a flame graph's SVG. The boxes come depth first.
import { parseSearch } from "./search.js";

const NAMED_FROM = 0.02;
const SHOWN_FROM = 0.0002;

/** @param {string} id */
const byId = (id) => /** @type {Element} */ (document.getElementById(id));

const boxes = [...byId("boxes").children].map((element) => ({
  element,
  name: element.lastChild?.textContent ?? "",
  module: element.getAttribute("data-module") ?? "",
  depth: Number(element.getAttribute("data-depth")),
  start: parseFloat(element.getAttribute("x") ?? ""),
  width: parseFloat(element.getAttribute("width") ?? ""),
}));
let pattern = "";

/** @param {(typeof boxes)[0]} target */
function zoom(target) {
  const middle = target.start + target.width / 2;
  for (const { element, depth, start, width } of boxes) {
    const isAbove = depth <= target.depth;
    const x = isAbove ? 0 : (start - target.start) / target.width;
    const share = isAbove ? Number(start < middle && middle < start + width) : width / target.width;
    const isHidden = share < SHOWN_FROM || x + share / 2 < 0 || x + share / 2 > 1;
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
  let sum = 0;
  let countedAt = Infinity;
  for (const box of boxes) {
    const { element, depth, width } = box;
    const isMatch = depth > 0 && matches(box);
    element.classList.toggle("unmatched", text !== "" && !isMatch);
    if (depth <= countedAt) countedAt = isMatch ? depth : Infinity;
    if (depth === countedAt) sum += width;
  }
  byId("found").textContent = text && `${text}: ${sum.toFixed(1)}% in the boxes drawn.`;
}

const ask = () => search(prompt("Part of a name, or a regular expression", pattern) ?? pattern);
byId("search").textContent = "Search ( / )";
byId("search").addEventListener("click", ask);
for (const box of boxes) box.element.addEventListener("click", () => zoom(box));
addEventListener("keydown", (event) => {
  if (event.key === "/") ask();
  if (event.key !== "Escape") return;
  zoom(boxes[0]);
  search("");
});
