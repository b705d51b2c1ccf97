// Questions to fprofctl, or to the answers in a saved page.
import { h, pointerRested } from "./dom.js";
import { setup } from "./setup.js";
import { state } from "./state.js";
/** @import { Pair } from "./setup.js" */

/**
 * @typedef {Record<string, any> & {cells: string[], labels: Pair[]}} Row the keys of fprofctl's JSON, the cells of its
 *   table, and the labels of its groups
 * @typedef {object} Answer
 * @property {string} [error]
 * @property {boolean} [is_empty] whether the error is only that there is nothing to show
 * @property {string[]} heading
 * @property {string[]} notes
 * @property {Record<string, any>} facts
 * @property {{title: string, type: "text" | "figure" | "wide figure" | "bar"}[]} columns
 * @property {Row[]} rows
 * @property {Record<string, any>[]} [events] of a timeline
 */

const NOT_SAVED = "A saved page has this only for its heaviest functions.";
let round = setup.isFirst ? 0 : Date.now();

export function askAfresh() {
  round = Date.now();
}

/** @param {any} sent @returns {Answer} */
function unpackAnswer(sent) {
  /** @type {string[]} */
  const keys = sent.keys;
  const rows = (sent.rows ?? []).map((/** @type {any[]} */ values) => {
    /** @type {Row} */
    const row = {
      cells: values.slice(keys.length).map((cell) => (Array.isArray(cell) ? cell.join("\n") : cell)),
      labels: [],
    };
    keys.forEach((key, i) => (key[0] === "=" ? row.labels.push([key.slice(1), values[i]]) : (row[key] = values[i])));
    return row;
  });
  return { heading: [], notes: [], facts: {}, columns: [], ...sent, rows };
}

/** @param {string} address @param {AbortSignal} signal */
async function fetchAnswer(address, signal) {
  if (setup.answers) return setup.answers[address] ?? { error: NOT_SAVED, is_empty: true };
  try {
    const reply = await fetch(address, { signal });
    if (reply.status === 403)
      return { error: "This address has expired. Open the one that fprofctl web printed last." };
    return reply.ok ? await reply.json() : { error: `fprofctl could not answer: ${reply.statusText}.` };
  } catch {
    return { error: "fprofctl web does not answer. Is it still running?" };
  }
}

/** snapshot.c makes the same keys. @param {string} topic @param {Pair[]} options @param {string} detail */
function savedAddress(topic, options, detail) {
  const given = new URLSearchParams(options);
  const finding = topic !== "findings" && state().has("finding") ? `finding=${state().get("finding")}&` : "";
  /** @type {Record<string, string>} */
  const variants = {
    flame: given.has("invert") ? "invert=&" : "",
    treemap: `by=${given.get("by") ?? "function"}&`,
    who: `split=${given.get("split")}&`,
  };
  const address = (/** @type {string} */ frames) => `${topic}?${finding}${frames}${variants[topic] ?? ""}#${detail}`;
  // Where nothing was folded, one answer serves for both.
  const whole = address("no-own-code=&");
  return given.has("no-own-code") && setup.answers?.[whole] ? whole : address("");
}

/** Only a saved page can lack an answer. @param {string} topic @param {Pair[]} options */
export function canAnswer(topic, options, detail = "") {
  const saved = setup.answers?.[savedAddress(topic, options, detail)];
  return !setup.answers || (saved !== undefined && !saved.error);
}

/** One part of the page. Each of its questions cancels the one before. */
export class Asker {
  #address = "";
  #controller = new AbortController();
  /** @type {Promise<Answer> | undefined} */
  #answer;
  #turn = 0;

  cancel() {
    this.#controller.abort();
    this.#address = "";
    this.#turn++;
  }

  /**
   * Calls `show`, unless another question comes first. The element is busy until then.
   * @param {HTMLElement} element @param {string} topic @param {Pair[]} options @param {string} detail
   * @param {(answer: Answer) => void} show
   */
  async ask(element, topic, options, detail, show) {
    const address = setup.answers
      ? savedAddress(topic, options, detail)
      : `${topic}?${new URLSearchParams([...options, ["detail", detail], ["round", `${round}`]])}`;
    if (address !== this.#address || !this.#answer) {
      this.cancel();
      this.#address = address;
      this.#controller = new AbortController();
      this.#answer = fetchAnswer(address, this.#controller.signal).then(unpackAnswer);
    }
    const turn = ++this.#turn;
    element.ariaBusy = "true";
    const answer = await this.#answer;
    await pointerRested();
    if (turn !== this.#turn) return;
    // The next question tries again.
    if (answer.error && !answer.is_empty) this.#address = "";
    show(answer);
    element.ariaBusy = "false";
  }
}

/** @param {string} text @param {boolean} [isEmpty] */
export const message = (text, isEmpty) =>
  h(
    "p",
    { className: "message", role: isEmpty ? "status" : "alert" },
    h("b", {}, isEmpty ? "Nothing to show" : "That did not work"),
    text,
  );
