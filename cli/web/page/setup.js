// What fprofctl tells the page about itself. page.c writes it.
import { byId } from "./dom.js";

/**
 * @typedef {[string, string]} Pair
 * @typedef {object} Setup
 * @property {Record<string, {value: string, help: string, choices: string[]}>} options those that the page may set
 * @property {Record<string, {command: string, options: string[]}>} topics
 * @property {string[]} processKeys the keys of labels that whole processes have, and not single samples
 * @property {boolean} isHistory whether all inputs are databases
 * @property {boolean} isLive whether fprofd is adding to the first
 * @property {string[]} kinds those that have samples
 * @property {string[]} metrics
 * @property {Pair[]} given the command line's options, which the page starts from
 * @property {Pair[]} files those that name files, which it cannot change
 * @property {Pair[]} origins a legend of names and colours
 * @property {Pair[]} changes likewise
 * @property {[number, number][]} utcOffsets from when fprofctl's zone has each offset, both in seconds
 * @property {boolean} isFirst whether fprofctl has begun on the flame graph, as round 0
 * @property {Record<string, any>} [answers] in a saved page, all that it can show
 */

const packed = atob(byId("setup").textContent ?? "");
const packedBytes = new Uint8Array(packed.length).map((_, i) => packed.charCodeAt(i));
const unpacked = new Blob([packedBytes]).stream().pipeThrough(new DecompressionStream("gzip"));

/** @type {Setup} */
export const setup = await new Response(unpacked).json();
export const isSaved = setup.answers !== undefined;
