// Fits a name into a box. The end of a path or of a qualified name says the most, so the start goes first.

/** @typedef {"path" | "code" | "plain"} NameSort */

/** @type {Record<NameSort, RegExp | undefined>} */
const DROPPABLE_STARTS = {
  path: /^\/?[^/]+\/(?=.)/,
  // What follows a dot may also be a suffix, as in `memmove.S`, `libz.so.1+0x10` and `walk.constprop.0`.
  code: /^[\w$-]*(?:::|[./](?=[A-Za-z_<]\w\w)(?!java\b|cpp\b|constprop\b|isra\b|part\b|cold\b|.*\+0x))(?=.)/,
  plain: undefined,
};

/** @param {string} by a grouping @returns {NameSort} */
export const nameSortOf = (by) => (by === "file" || by === "dir" ? "path" : by === "module" ? "plain" : "code");

/** "" if too little of it fits. @param {CanvasRenderingContext2D} context @param {string} text @param {number} room @param {NameSort} sort */
export function fittedName(context, text, room, sort) {
  const start = DROPPABLE_STARTS[sort];
  while (start?.test(text) && context.measureText(text).width > room) text = text.replace(start, "");
  const { width } = context.measureText(text);
  const length = Math.floor((text.length * (room - 14)) / width);
  return width <= room ? text : length > 1 ? `${text.slice(0, length)}…` : "";
}
