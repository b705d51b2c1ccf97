// Halfway through the profile, the clocks go back from 15:01 to 14:01.
import assert from "node:assert/strict";
import { drag, inBrowser, profile, query, serve, settled } from "./harness.js";

await inBrowser((await serve("-i", profile)).url, async (page) => {
  await page.getByText("times at +01:00, then Z").waitFor();
  await page.evaluate(() => {
    window.painted = [];
    CanvasRenderingContext2D.prototype.fillText = (text) => window.painted.push(text);
  });
  await drag(page, 0.25, 0.9);
  await settled(page);
  const painted = await page.evaluate(() => window.painted);
  assert.ok(painted.includes("15:00:30+01:00") && painted.includes("14:01:30Z"), `${painted}`);
  const picked = new URLSearchParams(new URL(page.url()).hash.slice(1));
  assert.match(`${picked.get("since")} ${picked.get("until")}`, /T15:00:\S+\+01:00 \S+T14:01:\S+Z$/);
  assert.equal(query("flat", "--since", picked.get("since"), "--until", picked.get("until")).total, 3);
});
