// Ordinary clicks lead somewhere. The profile is `town` of test_browser.py.
import assert from "node:assert/strict";
import { cellsIn, choose, clickAt, drag, extras, inkOf, open, press, profile } from "./harness.js";
import { rowNames, runCases, serve, settled, shows, stateOf, testCase } from "./harness.js";

const [folder] = extras;
const { url } = await serve("-i", profile);
const hasMessage = async (page) => (await page.locator("#view .message").count()) > 0;

testCase("with the root at the bottom, another window still shows it", async (page) => {
  await drag(page, 0.01, 0.05);
  await press(page, "Root at bottom");
  await drag(page, 0.01, 0.99);
  assert(await shows(page, "all"));
  await page.goBack();
  await settled(page);
  assert(await shows(page, "all"));
});

testCase("the first call of a file with its own clock zooms in", async (page) => {
  for (const [name, length] of Object.entries({ rprof: 2, perf: 0.02 })) {
    await open(page, `${(await serve("-i", `${folder}/${name}`)).url}#view=chart`);
    await clickAt(page, /^first$/);
    const state = await stateOf(page);
    const [since, until] = [state["call-since"], state["call-until"]].map((time) => Number(time.slice(1)));
    assert(since >= 0 && until - since < 0.7 * length, `${since} to ${until}`);
    assert(await shows(page, "first"));
  }
});

testCase("a saved treemap has no dead box", async (page) => {
  await open(page, `file://${folder}/all.html#view=treemap&by=module`);
  await clickAt(page, /^app$/);
  assert(!(await hasMessage(page)) && (await page.textContent("#actions b")) === "app");
  await press(page, "Table");
  await page.locator("tbody tr", { hasText: "lookup" }).click();
  await page.locator("#actions").getByRole("button", { name: "Source" }).click();
  assert.match(await page.textContent("[data-hottest]"), /line/);
  await open(page, `file://${folder}/modules.html`);
  await press(page, "Treemap");
  await choose(page, "by", "function");
  assert(await shows(page, "lookup"));
});

testCase("a library's box opens in a comparison", async (page) => {
  await open(page, "#view=treemap&by=module&comm=redis&since=@1709301650&base-until=@1709301650");
  await clickAt(page, /^libc.so.6$/);
  assert.deepEqual(await rowNames(page.locator("aside")), ["app"]);
});

testCase("code without a namespace or a source can be focused on", async (page) => {
  for (const [by, name] of Object.entries({ namespace: "(global)", file: "(no source)", dir: "(no source)" })) {
    await open(page, `#view=table&by=${by}`);
    await page.locator("#view > div tr", { hasText: name }).click();
    await press(page, "Focus");
    assert(!(await hasMessage(page)) && (await page.locator("#strip canvas").count()));
  }
});

testCase("a heap recording opens on a kind that it has", async (page) => {
  await open(page, (await serve("-i", `${folder}/heap.db`)).url);
  assert.deepEqual(await page.locator("[name=kind] option").allTextContents(), ["alloc", "live"]);
  assert(await shows(page, "grow"));
  await choose(page, "kind", "live");
  assert((await inkOf(page)) && (await page.locator("#strip canvas").count()));
});

testCase("a mistyped time can be undone", async (page) => {
  await page.fill("[name=since]", "yesterdy");
  await page.keyboard.press("Enter");
  await page.locator("#view [role=alert]").waitFor();
  await press(page, "All time");
  assert(await shows(page, "all"));
  await page.fill("[name=since]", "all");
  await page.keyboard.press("Enter");
  await settled(page);
  assert(await shows(page, "all"));
});

testCase("an old address says what to do", async (page) => {
  await page.goto(url.replace(/\w+\/$/, `${"0".repeat(32)}/`));
  assert.match(await page.textContent("body"), /makes a new one each time it starts/);
});

testCase("a click after typing is not lost", async (page) => {
  await page.fill("[name=since]", "@1709301650");
  await page.getByRole("button", { name: "Table", exact: true }).click({ delay: 400 });
  await settled(page);
  assert.deepEqual(await stateOf(page), { since: "@1709301650", view: "table" });
  assert((await cellsIn(page.locator("#view"))).length);
});

testCase("typing after Tab replaces the next time", async (page) => {
  await open(page, "#until=@1709301690");
  await page.fill("[name=since]", "@1709301650");
  await page.keyboard.press("Tab");
  await settled(page);
  await page.keyboard.type("@1709301680");
  assert.equal(await page.inputValue("[name=until]"), "@1709301680");
});

await runCases(url);
