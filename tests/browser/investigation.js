// From a spike on the timeline to its line of source, on a recording of tests/workloads/spike.c.
import assert from "node:assert/strict";
import {
  cellsIn,
  click,
  drag,
  inBrowser,
  point,
  press,
  profile,
  query,
  runShown,
  serve,
  settled,
  squeezed,
} from "./harness.js";

const { url } = await serve("-i", profile);
const samplesIn = (tip) => Number(tip.match(/samples ([\d,]+)/)[1].replace(",", ""));
const totalOf = (name, ...options) => query("flat", ...options).rows.find((row) => row.name === name).total;

await inBrowser(url, async (page) => {
  const state = () => new URLSearchParams(new URL(page.url()).hash.slice(1));
  const all = query("flat");
  assert.equal(samplesIn((await point(page, 0.5, 0))[1]), all.total);

  const burst = query("spans", "--focus", "rebuild_index").rows;
  const place = (time) => (time - all.since) / (all.until - all.since);
  await drag(page, place(burst[0].start) + 0.02, place(Math.max(...burst.map((span) => span.end))) - 0.02);
  const window = ["--since", state().get("since"), "--until", state().get("until")];
  const inWindow = query("flat", ...window).total;
  assert(inWindow > 300 && inWindow < all.total, `${inWindow} samples`);
  assert.match(await page.textContent("#heading"), new RegExp(`: ${inWindow} samples`));

  let depth = 1;
  while ((await point(page, 0.3, depth))[0] !== "rebuild_index in spike") assert(++depth < 12);
  await click(page, 0.3, depth);
  assert.equal(await page.textContent("#actions b"), "rebuild_index");
  assert.equal(samplesIn((await point(page, 0.999, depth))[1]), totalOf("rebuild_index", ...window));

  await page.keyboard.press("/");
  await page.keyboard.type("^check");
  await settled(page);
  assert.equal(samplesIn(await page.textContent("#found")), totalOf("checksum", ...window));
  await page.goBack();
  await settled(page);
  assert.equal(await page.inputValue("#search"), "");
  await page.reload();
  await settled(page);
  assert.equal(await page.textContent("#actions b"), "rebuild_index");

  await press(page, "Compare");
  await drag(page, 0.01, place(burst[0].start) - 0.03);
  assert.match((await point(page, 0.3, depth)).join(), /^rebuild_index.*total \+[\d.]+% new, before 0.0%/);
  await press(page, "Table");
  assert.match(await page.textContent("#command"), /^fprofctl diff /);
  const printed = (await runShown(page)).split("\n");
  assert.deepEqual((await page.locator("#heading div").allTextContents()).slice(0, 4), printed.slice(0, 4));
  const changes = await cellsIn(page.locator("#view"));
  assert.equal(changes[0].at(-1), "checksum");
  assert.deepEqual(squeezed(changes.slice(0, 1)), squeezed(printed.slice(6, 7)));

  await press(page, "Compare");
  await page.locator("tbody tr", { hasText: "work_for" }).click();
  await settled(page);
  const flat = (await runShown(page)).trim().split("\n").slice(3);
  assert.deepEqual(squeezed(await cellsIn(page.locator("#view > div"))).sort(), squeezed(flat).sort());
  const [callers, callees] = await Promise.all([0, 1].map((i) => cellsIn(page.locator("aside table").nth(i))));
  assert.equal(callers[0].at(-1), "rebuild_index");
  assert.deepEqual([callees[0].at(-1), callees[0][0]], ["checksum", squeezed(flat)[0].split(" ")[2]]);

  await page.locator("aside tr", { hasText: "checksum" }).click();
  await settled(page);
  await page.locator("#actions").getByRole("button", { name: "Source" }).click();
  await settled(page);
  assert.match(await page.textContent("[data-hottest]"), /the hot line|for \(int i/);
  const listing = (await runShown(page)).trimEnd().split("\n").slice(4);
  assert.deepEqual(squeezed(await cellsIn(page.locator("#view"))), squeezed(listing));

  await press(page, "Treemap");
  assert.equal((await point(page, 0.2, 5))[0], "checksum in spike");
  await press(page, "Flame chart");
  assert.match((await page.locator("#actions option").allTextContents())[1], /^spike \(\d+\)$/);
  await press(page, "Heat map");
  assert.match(await page.textContent("#series"), /cells of 20 ms/);
});
