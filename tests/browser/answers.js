// Findings, metrics, events, labels, waits and the user's own code. The profile is `incident` of test_browser.py.
import assert from "node:assert/strict";
import { cellsIn, choose, extras, open, paintedTexts, press, profile, query, rowNames } from "./harness.js";
import { runCases, runShown, serve, settled, shows, squeezed, stateOf, testCase } from "./harness.js";

const [saved, town] = extras;

async function followFindings(page) {
  const { findings } = query("why");
  assert.deepEqual(findings.map(({ type }) => type).sort(), ["code", "crash", "memory", "wait"]);
  const headlines = await page.locator("#findings b").allTextContents();
  assert.deepEqual(
    headlines,
    findings.map(({ text }) => text.split("; ")[0]),
  );
  for (const [number, finding] of findings.entries()) {
    await page.click(`[name="finding ${number}"]`);
    await settled(page);
    assert.match(
      await page.textContent("#view tbody"),
      new RegExp(finding.type === "crash" ? "SIGSEGV" : finding.function),
    );
  }
  await page
    .locator("#findings li", { has: page.locator(".code") })
    .getByRole("button", { name: "Line", exact: true })
    .click();
  await settled(page);
  assert.match(await page.textContent("[data-hottest]"), /line 13 of the source/);
}

testCase("each finding is one click from its evidence", followFindings);

testCase("in a saved page too", async (page) => {
  await open(page, `file://${saved}`);
  await followFindings(page);
  await press(page, "Flame graph");
  assert(await shows(page, "dispatch"));
  await choose(page, "metric", "rss");
  assert.match(await page.textContent("#series"), /peak [\d.]+ MiB/);
});

testCase("the timeline has events and metrics", async (page) => {
  const texts = (await paintedTexts(page, "#strip")).map(({ text }) => text);
  assert(texts.includes("deploy") && texts.includes("crash"), `${texts}`);
  await choose(page, "metric", "rss");
  assert.match(await page.textContent("#series"), /^cache.*peak 400.0 MiB/);
  await press(page, "Events");
  await page.locator("tbody tr", { hasText: "deploy" }).click();
  await settled(page);
  assert.equal((await rowNames(page.locator("#view > div")))[0], "sign");
});

testCase("a label is picked from its values", async (page) => {
  await press(page, "Labels");
  await choose(page, "key", "unit");
  const printed = squeezed((await runShown(page)).trim().split("\n").slice(2));
  assert.deepEqual(squeezed(await cellsIn(page.locator("#view"))), printed);
  await press(page, "Split the graphs by this");
  await page.locator("tbody tr", { hasText: "cache.service" }).getByRole("button").click();
  await settled(page);
  assert.equal((await stateOf(page)).label, "unit!=cache.service");
  await page.locator("tbody tr", { hasText: "api.service" }).click();
  await settled(page);
  assert.deepEqual(await page.locator("#series button").allTextContents(), ["api.service"]);
  assert(await shows(page, "dispatch"));
});

testCase("waits show their causes and their holders", async (page) => {
  await choose(page, "kind", "offcpu");
  assert.deepEqual(await page.locator("#series button").allTextContents(), ["db / lock"]);
  await press(page, "Table");
  assert.deepEqual((await cellsIn(page.locator("#view")))[0].slice(-3), ["lock", "app", "take_lock"]);
  await press(page, "Causes");
  assert.deepEqual((await cellsIn(page.locator("#view")))[0].slice(-2), ["lock", "(none)"]);
  await press(page, "Holders");
  assert.equal((await rowNames(page.locator("#view")))[0], "vacuum");
});

testCase("plumbing is folded, one key away", async (page) => {
  await open(page, `${(await serve("-i", town)).url}#unit=api`);
  assert((await shows(page, "handle")) && !(await shows(page, "_start")) && !(await shows(page, "Py_BytesMain")));
  await page.keyboard.press("a");
  await settled(page);
  assert((await shows(page, "_start")) && (await shows(page, "Py_BytesMain")));
  assert.match(await page.textContent("#command"), / --no-own-code /);
});

await runCases((await serve("-i", profile)).url);
