// The keys alone, the themes, and the states of having nothing to show. The profile is `shop` of test_browser.py.
import assert from "node:assert/strict";
import { once } from "node:events";
import { cellsIn, choose, open, press, profile, rowNames } from "./harness.js";
import { runCases, search, serve, settled, testCase } from "./harness.js";

const { url, server } = await serve("-i", profile, "--comm", "web");
const tip = (page) => page.locator("#tip div").first().textContent();

async function type(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
  await settled(page);
}

async function tabTo(page, selector) {
  for (let tabs = 0; !(await page.evaluate((s) => document.activeElement.matches(s), selector)); tabs++) {
    assert(tabs < 80, selector);
    await page.keyboard.press("Tab");
  }
}

testCase("the timeline", async (page) => {
  assert.match(await page.textContent("#command"), /--comm web --own-code -o flame.svg$/);
  await tabTo(page, "#strip canvas");
  await type(page, "Home", "Shift+PageDown", "Enter");
  assert.match(await page.textContent("#heading"), /: 100 samples/);
  await type(page, "End", "Shift+PageUp", "b");
  assert.match(await page.textContent("#heading"), /Before.*: 50 samples.*After.*: 100 samples/);
});

testCase("the graph", async (page) => {
  await tabTo(page, "#view canvas");
  await type(page, "ArrowDown", "ArrowDown", "ArrowDown");
  assert.equal(await tip(page), "parse in app");
  await type(page, "ArrowRight");
  assert.equal(await tip(page), "render in app");
  await type(page, "Enter");
  assert.equal(await page.textContent("#actions b"), "render");
  await type(page, "Escape");
  assert.equal(await page.locator("#actions b").count(), 0);
  await press(page, "Inverted");
  await tabTo(page, "#view canvas");
  await type(page, "ArrowDown", "ArrowDown");
  assert.equal(await tip(page), "copy in app");
});

testCase("the table", async (page) => {
  await tabTo(page, "[name=Table]");
  await type(page, "Enter");
  await tabTo(page, "th [name=TOTAL]");
  await type(page, "Enter");
  assert.deepEqual(await rowNames(page.locator("#view")), ["main", "copy", "parse", "render"]);
  await tabTo(page, "tbody tr");
  await type(page, "ArrowDown", "Enter");
  const callers = (await cellsIn(page.locator("aside"))).map((row) => `${row[0]} ${row.at(-1)}`);
  assert.deepEqual(callers, ["73.3% parse", "6.7% render"]);
});

testCase("searches", async (page) => {
  await press(page, "Table");
  for (const [text, found] of [
    ["(?i)COPY", /1 of 4 rows/],
    ["file:app", /add --focus/],
    ["(a|", /not a valid regular expression/],
    ["cop", /1 of 4 rows/],
    ["[stopped]", /0 of 4 rows/],
    ["", /^$/],
  ])
    assert.match(await search(page, text), found);
});

testCase("themes", async (page) => {
  const ground = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await ground();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await ground(), light);
  await press(page, "Light or dark");
  assert.equal(await ground(), light);
});

testCase("nothing to show", async (page) => {
  await page.getByLabel("Its value").fill("nowhere");
  await press(page, "Add");
  assert.match(await page.textContent("#view [role=status]"), /--focus 'nowhere' matches nothing/);
  await page.locator(".chip", { hasText: "--focus nowhere" }).click();
  await open(page, "#kind=offcpu");
  assert.match(await page.textContent("#view [role=status]"), /^Nothing to show.*no samples of --kind offcpu/);
});

testCase("a question that is never answered shows as loading, until the next one cancels it", async (page) => {
  await page.route(/by=line/, () => {});
  const cancelled = page.waitForEvent("requestfailed", (request) => /by=line/.test(request.url()));
  await page.selectOption("[name=by]", "line");
  assert.equal(await page.getAttribute("#view", "aria-busy"), "true");
  await choose(page, "by", "module");
  await cancelled;
});

testCase("the server ends", async (page) => {
  server.kill();
  assert.deepEqual(await once(server, "exit"), [0, null]);
  await press(page, "Refresh");
  assert.match(await page.textContent("#view [role=alert]"), /does not answer/);
});

await runCases(url);
