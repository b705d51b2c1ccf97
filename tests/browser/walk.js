// A seeded random walk of clicks, keys and Back. Its arguments are the seed, the steps, and a saved file or web's options.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import {
  cellsIn,
  drag,
  extras,
  inBrowser,
  inkOf,
  point,
  profile,
  runShown,
  serve,
  settled,
  squeezed,
} from "./harness.js";
import { stateOf } from "./harness.js";

const [seed, steps, ...source] = extras;
const isSaved = /\.html$/.test(source[0] ?? "");
const folder = dirname(profile);

let state = (Number(seed) * 2654435761) % 2 ** 31 || 1;
const chance = () => (state = (state * 48271) % (2 ** 31 - 1)) / (2 ** 31 - 1);
const oneOf = (items) => items[Math.floor(chance() * items.length)];

async function anyOf(page, selector) {
  const all = page.locator(selector).filter({ visible: true });
  const count = Math.min(await all.count(), 40);
  return count ? all.nth(Math.floor(chance() * count)) : undefined;
}

const clickAny = (selector) => async (page) => (await anyOf(page, selector))?.click();

async function pointInGraph(page) {
  if (!(await page.locator("#view canvas").count())) return [];
  await page.locator("#view canvas").scrollIntoViewIfNeeded();
  return point(page, chance(), Math.floor(chance() * 9));
}

const moves = {
  tab: clickAny("#tabs button"),
  button: clickAny("button:enabled:not(form *, #copy, [name=Follow], [name=Back], td *)"),
  action: clickAny("#actions button:not([name=Back]), #view-tools button"),
  row: clickAny("#view tr[tabindex] td:first-child"),
  async choice(page) {
    const select = await anyOf(page, "select[name]:enabled");
    await select?.selectOption({ index: Math.floor(chance() * (await select.locator("option").count())) });
  },
  async box(page) {
    if (!(await pointInGraph(page)).length) return;
    await page.mouse.down();
    await page.mouse.up();
  },
  async window(page) {
    if (!(await page.locator("#strip canvas").isVisible())) return;
    await page.locator("#strip canvas").scrollIntoViewIfNeeded();
    const isBase = chance() < 0.3;
    if (isBase) await page.keyboard.down("Shift");
    await drag(page, chance(), chance());
    if (isBase) await page.keyboard.up("Shift");
  },
  async keys(page) {
    await (await anyOf(page, "canvas, tr[tabindex='0']"))?.focus();
    for (let i = 0; i < 4; i++) {
      await page.keyboard.press(oneOf(["ArrowDown", "ArrowDown", "ArrowRight", "End", "Enter", "Escape", "a", "b"]));
      await settled(page);
    }
  },
  async search(page) {
    if (await page.isVisible("#search")) await page.fill("#search", oneOf(["", "", "a", "(?i)MAIN", "module:lib"]));
  },
  async back(page) {
    if (!Object.keys(await stateOf(page)).length) return;
    await page.evaluate(() => new Promise((resolve) => (addEventListener("popstate", resolve), history.back())));
  },
};

async function checkShown(page) {
  assert.deepEqual(await page.locator("[role=alert]").allTextContents(), []);
  assert.doesNotMatch(await page.innerText("body"), /undefined|NaN|\[object/);
  if (await page.locator("#view canvas").count()) assert(await inkOf(page), "the view is blank");
  else assert(await page.locator("#view th, #view [role=status]").count(), "the view is empty");
}

const unescapeXml = (text) =>
  text.replace(
    /&(#\d+|\w+);/g,
    (_, name) => ({ lt: "<", gt: ">", amp: "&", quot: '"', apos: "'" })[name] ?? String.fromCharCode(name.slice(1)),
  );

const isLive = (page) => page.locator("[name=Follow]").count();

/** The heading, each row of a table, and the tip of some box. */
async function checkFigures(page) {
  if (await page.locator("#view > .message").count()) return;
  const view = (await stateOf(page)).view ?? "flame";
  let printed = await runShown(page, "2>/dev/null", folder);
  if (view === "flame") printed = unescapeXml(readFileSync(`${folder}/flame.svg`, "utf8"));
  // fprofd goes on adding to its newest row of losses, so a live window's share of them can change.
  const lostShare = (await isLive(page)) ? /, \S+ lost( among all processes)?/ : "";
  const steady = (texts) => squeezed(texts).map((text) => text.replace(lostShare, ""));
  const lines = steady(printed.split("\n"));
  const has = (...parts) =>
    assert(
      lines.some((line) => parts.every((part) => line.includes(part))),
      `${parts}\nis not in\n${printed.slice(0, 700)}`,
    );
  for (const line of steady(await page.locator("#heading div").allTextContents()))
    if (/^(\d{4}-|@|[\d,]+ |Before|After|In all)/.test(line) && !(view === "chart" && isSaved)) has(line);
  if (view !== "events") for (const row of squeezed(await cellsIn(page.locator("#view > div")))) has(row);
  const [name, figures] = await pointInGraph(page);
  if (!name || /^\((smaller|\d+ short)/.test(name) || figures.includes("Click")) return;
  if (view === "flame") has(squeezed([figures])[0]);
  if (view === "treemap")
    has(name.replace(/ in \S+$/, ""), figures.match(/self ([^,]+)/)[1], figures.match(/total ([^,]+)/)[1]);
  if (view === "chart" && !isSaved) has(name.replace(/ in \S+$/, ""), figures.match(/About (\S+)/)[1]);
}

/** A live window has moved on after a reload, so there only the controls are compared. */
async function checkReload(page) {
  const parts = `#tabs [aria-pressed=true], .chip${(await isLive(page)) ? "" : ", #heading, #command, #view table, #found"}`;
  const read = () => page.locator(parts).allTextContents();
  const before = await read();
  await page.reload();
  await page.locator("#tabs button").first().waitFor();
  await settled(page);
  assert.deepEqual(await read(), before);
}

await inBrowser(isSaved ? `file://${source[0]}` : (await serve("-i", profile, ...source)).url, async (page) => {
  for (let step = 1, emptyFor = 0; step <= Number(steps); step++) {
    const move = emptyFor > 1 ? "start over" : oneOf(Object.keys(moves));
    try {
      await (moves[move] ?? clickAny("[name='Start over']"))(page);
      await settled(page);
      await checkShown(page);
      await checkFigures(page);
      if (step % 6 === 0) await checkReload(page);
    } catch (error) {
      console.error(`Step ${step}, ${move}: ${decodeURIComponent(page.url())}\n${await page.textContent("#command")}`);
      throw error;
    }
    emptyFor = (await page.locator("#view > .message").count()) ? emptyFor + 1 : 0;
  }
});
