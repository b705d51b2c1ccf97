// What a search box matches, in the page and in an SVG. cli/analysis/pattern.c has the same rules, and explains them.
const EXPRESSION_SIGN = /^\^|\$$|\(\?|(?<!go\.shape)\.[*+]|(?<!operator|operator\|)\||\\(\W|[bdsw](?![a-z]))/;

/** @param {string} text */
export const escapeSigns = (text) => text.replace(/[\\^$.|?*+()[\]{}]/g, "\\$&");

/** A pattern for that name and no other. @param {string} name */
export const exactly = (name) => (EXPRESSION_SIGN.test(name) ? `^${escapeSigns(name)}$` : name);

/**
 * A text says why it cannot be done.
 * @param {string} typed
 * @returns {((code: Record<string, any>) => boolean) | string}
 */
export function parseSearch(typed) {
  if (/^(file|namespace):(?!:)/.test(typed)) return "For files and namespaces, add --focus";
  const [, key, text] = /** @type {string[]} */ (typed.trim().match(/^(?:(module|function):(?!:))?(.*)$/s));
  /** @param {string} name */
  let matches = (name) => name.includes(text) || (name.endsWith(".so") && text.startsWith(name));
  if (EXPRESSION_SIGN.test(text)) {
    try {
      const expression = new RegExp(text.replace(/^\(\?i\)/, ""), text.startsWith("(?i)") ? "i" : "");
      matches = (name) => name === text || expression.test(name);
    } catch {
      return "That is not a valid regular expression";
    }
  }
  return (code) =>
    (key === "module" ? [code.module] : [code.name, code.function]).some((name) => name && matches(name));
}

/**
 * The figures of the boxes that match, in words; "" if there are none. The boxes come depth first, from the root.
 * @param {Record<string, any>[]} boxes each with `depth`, `width` and `calls`, and with a base `before` and `after`
 * @param {(code: Record<string, any>) => boolean} matches
 */
export function matchedShares(boxes, matches) {
  const sums = { width: 0, self: 0, before: 0, after: 0 };
  let countedAt = Infinity;
  for (const box of boxes) {
    const isMatch = box.depth > 0 && matches(box);
    if (box.depth <= countedAt) countedAt = isMatch ? box.depth : Infinity;
    if (isMatch) sums.self += box.width - box.calls;
    if (box.depth !== countedAt) continue;
    for (const key of /** @type {const} */ (["width", "before", "after"])) sums[key] += box[key];
  }
  const share = (/** @type {number} */ sum) => `${((100 * sum) / boxes[0].width).toFixed(1)}%`;
  if (!sums.width) return "";
  return Number.isNaN(sums.before)
    ? `total ${share(sums.width)}; self ${share(sums.self)}`
    : `${share(sums.before)} of the base and ${share(sums.after)} of the later side`;
}
