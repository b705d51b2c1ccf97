// A name that is markup stays text in every view. It is that of the program, and of its one function and line.
import assert from "node:assert/strict";
import { extras, inBrowser, point, press, profile, serve, settled } from "./harness.js";

const [name, saved] = extras;

await inBrowser(saved ? `file://${saved}` : (await serve("-i", profile)).url, async (page) => {
  const check = async (selector) => {
    assert((await page.textContent(selector)).includes(name), selector);
    assert.equal(await page.locator("img").count(), 0);
  };
  await check("#series");
  await point(page, 0.5, 2);
  await check("#tip");
  await press(page, "Treemap");
  await point(page, 0.5, 5);
  await check("#tip");
  await press(page, "Flame chart");
  await check("#actions");
  await press(page, "Table");
  await check("#view");
  await page.locator("tbody tr").first().click();
  await settled(page);
  await check("#actions");
  await page.locator("#actions").getByRole("button", { name: "Source" }).click();
  await settled(page);
  await check("#view h2");
  await check("#view tbody");
});
