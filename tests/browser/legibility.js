// What is drawn can be read, at any size. The profile is `town` of test_browser.py.
import assert from "node:assert/strict";
import { clickAt, drag, extras, inkOf, open, paintedTexts, point, pointAt, press, profile } from "./harness.js";
import { ROW_HEIGHT, runCases, search, serve, settled, stateOf, testCase } from "./harness.js";

const [folder] = extras;
const labels = async (page, parent) => (await paintedTexts(page, parent)).map(({ text }) => text);
const scrollTo = (page, top) =>
  page.locator("#view > div").evaluate((pane, top) => {
    pane.scrollTop = top;
    return new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
  }, top);
const widthOf = async (locator) => (await locator.boundingBox()).width;

testCase("short calls are merged, not dropped", async (page) => {
  await open(page, "#view=chart&comm=cc1");
  assert((await inkOf(page, 3)) > 0.35);
  assert.match((await point(page, 0.3, 3))[0], /^\(\d+ short calls\)$/);
});

testCase("a deep call stays in view as it is zoomed to, with the axis and the thread", async (page) => {
  await open(page, "#view=chart&comm=deep");
  await scrollTo(page, 5000);
  await clickAt(page, /^bottom$/);
  const shown = await labels(page);
  assert(shown.includes("bottom") && shown.includes("deep (40)") && shown.some((text) => /^\| 14:0/.test(text)));
});

testCase("a treemap names files, and its captions have tips and zoom", async (page) => {
  await open(page, `${(await serve("-i", `${folder}/files.db`)).url}#view=treemap&by=file`);
  const shown = await labels(page);
  assert(shown.includes("memmove.S") && shown.includes("decoder.py") && !shown.includes("S"), `${shown}`);
  assert.match((await pointAt(page, /x86_64 /)).join(), /^\/build\/glibc\/sysdeps\/x86_64,self 9.1%/);
  await clickAt(page, /x86_64 /);
  assert(!(await labels(page)).includes("decoder.py"));
  await press(page, "Reset zoom");
  assert((await labels(page)).includes("decoder.py"));
});

testCase("a small window keeps the names and the graph", async (page) => {
  await page.setViewportSize({ width: 1024, height: 768 });
  await open(page, "#view=table&since=@1709301650&base-until=@1709301650");
  await page.locator("tbody tr", { hasText: "validate" }).click();
  await settled(page);
  const [name, pane] = await Promise.all(
    [".scroller tbody td:last-child", "#view > div"].map((part) => page.locator(part).first().boundingBox()),
  );
  assert(name.width > 150 && name.x + name.width <= pane.x + pane.width + 1);
  assert.equal(await page.locator("aside h2").first().textContent(), "Callers of validate");
  await page.setViewportSize({ width: 1024, height: 600 });
  await press(page, "Flame graph");
  assert((await page.locator("#view canvas").boundingBox()).height >= 250);
});

testCase("a long line of source wraps", async (page) => {
  await open(page, "#view=source&function=lookup");
  const line = page.locator("td.text", { hasText: "third line" });
  assert(await line.evaluate((cell) => cell.scrollWidth <= cell.clientWidth && cell.clientHeight > 30));
  assert((await widthOf(line)) < 1400);
});

testCase("a search scrolls to its match, and takes a trailing space", async (page) => {
  await open(page, "#comm=deep");
  assert.match(await search(page, "bottom "), /^Matches/);
  assert((await labels(page)).includes("bottom"));
  await page.getByLabel("Its value").fill("bottom ");
  await press(page, "Add");
  assert.equal((await stateOf(page)).focus, "bottom");
});

testCase("a group keeps its colour on a zoom", async (page) => {
  const colour = () => page.locator("#series [name=redis] .swatch").getAttribute("style");
  const before = await colour();
  await drag(page, 0.7, 0.95);
  await press(page, "Zoom in");
  assert.equal(await colour(), before);
});

testCase("a double click zooms once, and a right click picks nothing", async (page) => {
  await open(page, "#comm=deep");
  await page.locator("#view canvas").dblclick({ position: { x: 50, y: 12 * ROW_HEIGHT + 9 }, delay: 40 });
  await settled(page);
  // Firefox's driver sends two single clicks.
  if (process.env.FPROF_BROWSER !== "firefox") assert.equal(await page.textContent("#actions b"), "level10");
  const once = await stateOf(page);
  await page.locator("#strip canvas").click({ button: "right" });
  await settled(page);
  assert.deepEqual(await stateOf(page), once);
});

testCase("Alt+Left is left to the browser", async (page) => {
  for (const part of ["#strip", "#view"]) {
    const keys = { key: "ArrowLeft", altKey: true, cancelable: true, bubbles: true };
    assert(
      await page
        .locator(`${part} canvas`)
        .evaluate((canvas, keys) => canvas.dispatchEvent(new KeyboardEvent("keydown", keys)), keys),
    );
  }
});

testCase("a tip follows scrolling, and sorting goes back to the top", async (page) => {
  await open(page, "#comm=deep");
  assert.equal((await point(page, 0.5, 3))[0], "level1 in app");
  await scrollTo(page, 10 * ROW_HEIGHT);
  assert.equal(await page.locator("#tip div").first().textContent(), "level11 in app");
  await press(page, "Table");
  await scrollTo(page, 500);
  await press(page, "TOTAL");
  assert.equal(await page.locator("#view > div").evaluate((pane) => pane.scrollTop), 0);
});

testCase("the theme lasts, and Copy answers", async (page) => {
  await press(page, "Light or dark");
  await page.reload();
  await settled(page);
  assert.equal(await page.evaluate(() => document.documentElement.style.colorScheme), "dark");
  await page.click("#copy");
  await page.getByRole("button", { name: /Copied|Ctrl\+C/ }).waitFor();
});

testCase("a picture has a visible reset", async (page) => {
  await open(page, `file://${folder}/all.svg`);
  const box = (name) =>
    page
      .locator("#boxes > svg", { hasText: new RegExp(`^${name}\\b`) })
      .locator("rect")
      .first();
  await box("redis").click();
  assert(await box("cc1").isHidden());
  await page.getByText("Reset (Esc)").click();
  assert(await box("cc1").isVisible());
});

testCase("a saved comparison's timeline has the base", async (page) => {
  await open(page, `file://${folder}/compared.html`);
  const shown = await labels(page, "#strip");
  assert(shown.includes("base") && shown.includes("14:00:10") && shown.includes("14:01:30"), `${shown}`);
});

await runCases((await serve("-i", profile)).url);
