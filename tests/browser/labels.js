// The key `cells` is one that the page's rows have too, and its value is markup.
import assert from "node:assert/strict";
import { extras, inBrowser, press, profile, serve, settled } from "./harness.js";

const [value] = extras;

await inBrowser((await serve("-i", profile)).url, async (page) => {
  const series = () => page.locator("#series button").allTextContents();
  await page.selectOption("select[name=split]", "cells");
  await page.getByRole("button", { name: "(none)", exact: true }).waitFor();
  assert.deepEqual(await series(), [value, "(none)"]);
  await page.evaluate(() => {
    window.painted = [];
    CanvasRenderingContext2D.prototype.fillText = (text) => window.painted.push(text);
  });
  await press(page, "Treemap");
  await page.waitForFunction((caption) => window.painted.includes(caption), `${value}  62.5%`);
  await press(page, value);
  await settled(page);
  assert.deepEqual(await series(), [value]);
  assert.equal(await page.textContent(".chip"), `--label cells=${value}`);
  assert.equal(await page.locator("img").count(), 0);
});
