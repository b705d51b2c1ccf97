// The zoom and the search of a flame graph's SVG, which was made from `shop` with --comm web.
import assert from "node:assert/strict";
import { extras, inBrowser } from "./harness.js";

await inBrowser(`file://${extras[0]}`, async (page) => {
  const box = (name) =>
    page
      .locator("#boxes > svg", { hasText: new RegExp(`^${name}\\b`) })
      .locator("rect")
      .first();
  const share = async (name) => (await box(name).boundingBox()).width / (await box("all").boundingBox()).width;
  assert(Math.abs((await share("render")) - 40 / 150) < 0.005);
  await box("render").click();
  assert((await share("render")) > 0.995);
  assert(await box("parse").isHidden());
  await page.keyboard.press("Escape");
  assert(await box("parse").isVisible());
  page.once("dialog", (dialog) => dialog.accept("^(copy|render)"));
  await page.click("#search");
  assert.match(await page.textContent("#found"), /: total 100.0%/);
  assert.equal(await page.locator("#boxes > svg:not(.unmatched)").count(), 3);
  for (const [text, found] of [
    ["[stopped]", /: no match/],
    ["(?i)RENDER", /: total 26.7%; self 20.0%/],
    ["module:app", /: total 100.0%/],
    ["(a|", /not a valid/],
  ]) {
    page.once("dialog", (dialog) => dialog.accept(text));
    await page.click("#search");
    assert.match(await page.textContent("#found"), found);
  }
});
