// A saved page has every view, with no server and no profile. It was made from `shop`, with --comm web.
import assert from "node:assert/strict";
import { cellsIn, click, extras, inBrowser, point, press, settled } from "./harness.js";

await inBrowser(`file://${extras[0]}`, async (page) => {
  assert.match(await page.textContent("#heading"), /: 150 samples/);
  assert.equal(await page.textContent("#series button"), "web");
  assert.deepEqual(await point(page, 0.9, 3), ["render in app", "total 26.7%, time 400ms, samples 40; self 20.0%"]);
  await click(page, 0.9, 3);
  assert.match((await point(page, 0.2, 4))[1], /samples 10;/);
  assert.deepEqual(await point(page, 0.3, 4), []);
  await page.fill("#search", "copy");
  assert.match(await page.textContent("#found"), /80.0%/);
  await page.fill("#search", "");
  await press(page, "Inverted");
  assert.equal((await point(page, 0.5, 2))[0], "copy in app");

  await press(page, "Treemap");
  await page.selectOption("[name=by]", "line");
  assert.equal((await point(page, 0.1, 5))[0], "copy at app.c:3 in app");
  await press(page, "Flame chart");
  assert.deepEqual(await page.locator("#actions option").allTextContents(), ["All threads", "web (10)"]);
  await press(page, "Heat map");
  assert.match(await page.textContent("#series"), /cells of 20 ms/);
  await press(page, "Table");
  assert.equal(await page.textContent("#command"), "fprofctl flat -i shop.db --comm web --own-code");
  await page.locator("tbody tr", { hasText: "copy" }).click();
  await settled(page);
  assert.deepEqual(
    (await cellsIn(page.locator("aside"))).map((row) => row.at(-1)),
    ["parse", "render"],
  );
  await page.locator("#actions").getByRole("button", { name: "Source" }).click();
  await settled(page);
  assert.match(await page.textContent("[data-hottest]"), /80.0%.*third line/);
});
