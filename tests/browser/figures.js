// The page's figures are those of the commands. The profile is `town` of test_browser.py.
import assert from "node:assert/strict";
import { cellsIn, clickAt, extras, inkOf, open, paintedTexts, pointAt, press, profile, query } from "./harness.js";
import { runCases, runShown, search, serve, settled, squeezed, testCase } from "./harness.js";

const [folder] = extras;
const COMPARISON = "since=@1709301650&base-until=@1709301650";
const { url, server } = await serve("-i", profile);
const percent = (part, whole) => `${((100 * part) / whole).toFixed(1)}%`;

function sharesOf(module, ...options) {
  const { rows, total } = query("flat", "--by", "module", ...options);
  const row = rows.find(({ name }) => name === module);
  return { self: percent(row.self, total), total: percent(row.total, total) };
}

async function searchPicture(page, text) {
  page.once("dialog", (dialog) => dialog.accept(text));
  await page.click("#search");
  return page.textContent("#found");
}

testCase("a search has the self of every match", async (page) => {
  const { self, total } = sharesOf("[kernel]");
  assert.match(await search(page, "module:[kernel]"), new RegExp(`total ${total}.*; self ${self}$`));
  await open(page, `file://${folder}/all.html`);
  assert.match(await search(page, "module:[kernel]"), new RegExp(`total ${total}; self ${self} `));
});

testCase("colour and ratio follow the order of a comparison", async (page) => {
  await open(page, `#view=table&unit=api&${COMPARISON}`);
  await press(page, "TOTAL");
  const row = page.locator("tbody tr", { hasText: "validate" });
  assert.equal(await row.getAttribute("class"), "more");
  const cells = squeezed(await cellsIn(page.locator("#view"))).find((line) => line.endsWith("validate"));
  assert.match(cells, /^\+\S+ x490 /);
  assert(squeezed((await runShown(page)).split("\n")).includes(cells));
});

testCase("leaves that are too thin have a box together", async (page) => {
  await open(page, "#comm=cc1&invert=");
  assert((await inkOf(page, 2)) > 0.98);
  assert.match((await pointAt(page, /smaller calls/))[1], /^75.0% /);
  await open(page, `file://${folder}/inverted.svg`);
  assert.equal(await page.locator("[data-rest]").first().getAttribute("width"), "75.00000%");
});

testCase("saved files search by module and without case, and give both sides", async (page) => {
  const { total } = sharesOf("libcrypto.so.3");
  await open(page, `file://${folder}/all.svg`);
  assert.match(await searchPicture(page, "module:libcrypto.so.3"), new RegExp(`total ${total};`));
  const matching = query("flat", "--focus", "sre_ucs1_match").total;
  assert.match(await searchPicture(page, "(?i)SRE_"), new RegExp(`total ${percent(matching, query("flat").total)};`));
  const [before, after] = ["--until", "--since"].map((end) => sharesOf("libcrypto.so.3", end, "@1709301650").total);
  const both = new RegExp(`${before} of the base and ${after} of the later side`);
  await open(page, `file://${folder}/compared.svg`);
  assert.match(await searchPicture(page, "module:libcrypto.so.3"), both);
  await open(page, `file://${folder}/compared.html`);
  assert.match(await search(page, "module:libcrypto.so.3"), both);
});

testCase("by line, a filter is of that line", async (page) => {
  await open(page, "#comm=redis&by=line");
  await clickAt(page, /^lookup at app.c:3/);
  await press(page, "Ignore");
  assert.match(await page.textContent("#heading"), /: 700 of 1,000 samples/);
  assert((await paintedTexts(page)).some(({ text }) => text === "lookup at app.c:4"));
  assert.equal(await page.locator("#strip canvas").count(), 1);
  assert.equal(query("flat", "--focus", "lookup at app.c:3").total, 300);
});

testCase("a box of the treemap is its group's", async (page) => {
  await open(page, "#view=treemap&split=unit&by=module&area=cache.service");
  await clickAt(page, /^libc.so.6$/);
  assert.match(await page.textContent("#command"), / --label unit=cache.service /);
  assert.match(await page.textContent("#heading"), /: 1,000 samples/);
  assert.deepEqual((await cellsIn(page.locator("aside")))[0].at(0), "20.0%");
});

testCase("a base at the end gets the time before it as its window", async (page) => {
  const { x, y, width } = await page.locator("#strip canvas").boundingBox();
  await press(page, "Compare");
  await page.mouse.move(x + 0.5 * width, y + 30);
  await page.mouse.down();
  await page.mouse.move(x + width + 5, y + 30);
  await page.mouse.up();
  await settled(page);
  assert.match(await page.textContent("#heading"), /Before: .*14:00:50 to 14:01:40.*After: .*14:00:00 to 14:00:50/);
});

testCase("the flame chart says what its calls are made of", async (page) => {
  await open(page, "#view=chart&comm=redis");
  assert.match(await page.textContent("#actions"), /rebuilt from samples.*several short calls in a row/);
  assert.match((await pointAt(page, /^main$/))[2], /samples in a row, of one call or of several/);
});

testCase("a search says so if the server has gone", async (page) => {
  server.kill();
  assert.match(await search(page, "lookup"), /does not answer/);
});

await runCases(url);
