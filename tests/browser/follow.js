// The profile is a live database with a busy process.
import assert from "node:assert/strict";
import { drag, inBrowser, press, profile, serve, stateOf } from "./harness.js";

await inBrowser((await serve("-i", profile)).url, async (page) => {
  await press(page, "Follow");
  await page.click("[name=until]");
  await page.keyboard.type("half a ti");
  const heading = await page.textContent("#heading");
  await page.waitForFunction((old) => document.getElementById("heading").textContent !== old, heading);
  assert.equal(await page.inputValue("[name=until]"), "half a ti");
  await page.fill("[name=until]", "");
  await drag(page, 0.2, 0.8);
  assert(!("follow" in (await stateOf(page))));
});
