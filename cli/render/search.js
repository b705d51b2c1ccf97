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
  const [, key, text] = /** @type {string[]} */ (typed.match(/^(?:(module|function):(?!:))?(.*)$/s));
  /** @param {string} name */
  let matches = (name) => name.includes(text);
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
