// The keys alone, the themes, and the states of having nothing to show. The profile is `shop` of test_browser.py.
import assert from "node:assert/strict";
import { once } from "node:events";
import { cellsIn, inBrowser, press, profile, serve, settled } from "./harness.js";

const { url, server } = await serve("-i", profile, "--comm", "web");

await inBrowser(url, async (page) => {
  const type = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
    await settled(page);
  };
  const tabTo = async (selector) => {
    for (let tabs = 0; !(await page.evaluate((s) => document.activeElement.matches(s), selector)); tabs++) {
      assert(tabs < 60, selector);
      await page.keyboard.press("Tab");
    }
  };
  const tip = () => page.locator("#tip div").first().textContent();
  assert.match(await page.textContent("#command"), /--comm web -o flame.svg$/);

  await tabTo("#strip canvas");
  await type("Home", "Shift+PageDown", "Enter");
  assert.match(await page.textContent("#heading"), /: 100 samples/);
  await type("End", "Shift+PageUp", "b");
  assert.match(await page.textContent("#heading"), /Before.*: 50 samples.*After.*: 100 samples/);
  await page.goBack();
  await settled(page);

  await tabTo("#view canvas");
  await type("ArrowDown", "ArrowDown", "ArrowDown");
  assert.equal(await tip(), "parse in app");
  await type("ArrowRight");
  assert.equal(await tip(), "render in app");
  await type("Enter");
  assert.equal(await page.textContent("#actions b"), "render");
  await type("Escape");
  assert.equal(await page.locator("#actions b").count(), 0);
  await press(page, "Inverted");
  await tabTo("#view canvas");
  await type("ArrowDown", "ArrowDown");
  assert.equal(await tip(), "copy in app");

  await tabTo("[name=Table]");
  await type("Enter");
  await tabTo("th [name=TOTAL]");
  await type("Enter");
  assert.deepEqual(
    (await cellsIn(page.locator("#view"))).map((row) => row.at(-1)),
    ["main", "copy", "parse", "render"],
  );
  await tabTo("tbody tr");
  await type("ArrowDown", "Enter");
  assert.deepEqual(
    (await cellsIn(page.locator("aside"))).map((row) => `${row[0]} ${row.at(-1)}`),
    ["60.0% parse", "10.0% render"],
  );

  for (const [text, found] of [
    ["(?i)COPY", /1 of 4 rows/],
    ["file:app", /add --focus/],
    ["(a|", /not a valid regular expression/],
    ["cop", /1 of 4 rows/],
    ["[stopped]", /0 of 4 rows/],
    ["", /^$/],
  ]) {
    await page.fill("#search", text);
    assert.match(await page.textContent("#found"), found);
  }

  const ground = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await ground();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await ground(), light);
  await press(page, "Light or dark");
  assert.equal(await ground(), light);

  await page.selectOption("[name=by]", "module");
  await settled(page);
  assert.deepEqual(
    (await cellsIn(page.locator("#view"))).map((row) => row.at(-1)),
    ["app"],
  );
  await page.getByLabel("Its value").fill("nowhere");
  await press(page, "Add");
  assert.match(await page.textContent("#view [role=alert]"), /--focus 'nowhere' matches nothing/);
  await page.locator(".chip", { hasText: "--focus nowhere" }).click();
  await page.selectOption("[name=kind]", "offcpu");
  await settled(page);
  assert.match(await page.textContent("#view [role=status]"), /^Nothing to show.*no samples of --kind offcpu/);

  // A question that is never answered shows as loading, until the next one cancels it.
  await page.route(/kind=wall/, () => {});
  const cancelled = page.waitForEvent("requestfailed", (request) => /table.*kind=wall/.test(request.url()));
  await page.selectOption("[name=kind]", "wall");
  assert.equal(await page.getAttribute("#view", "aria-busy"), "true");
  await page.selectOption("[name=kind]", "cpu");
  await cancelled;

  server.kill();
  assert.deepEqual(await once(server, "exit"), [0, null]);
  await press(page, "Refresh");
  assert.match(await page.textContent("#view [role=alert]"), /does not answer/);
});
