// A headless browser, and what a user does in the page.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import playwright from "playwright-core";

const programPath = (name) =>
  execFileSync("sh", ["-c", `command -v ${name}`])
    .toString()
    .trim();

/** FPROF_BROWSER=firefox picks Debian's Firefox, which is driven over WebDriver BiDi. */
export const launch = () =>
  process.env.FPROF_BROWSER === "firefox"
    ? playwright._bidiFirefox.launch({ executablePath: programPath("firefox-esr") })
    : playwright.chromium.launch({
        executablePath: programPath("chromium"),
        args: ["--disable-quic", "--disable-gpu"],
      });

/** Of a box of the flame graph, in pixels. */
export const ROW_HEIGHT = 19;

/** Waits until nothing is loading. */
export const settled = (page) => page.waitForFunction(() => !document.querySelector('[aria-busy="true"]'));

export async function press(page, name) {
  await page.getByRole("button", { name, exact: true }).click();
  await settled(page);
}

/** Drags across the timeline, between two shares of its width. */
export async function drag(page, from, to) {
  const { x, y, width } = await page.locator("#strip canvas").boundingBox();
  await page.mouse.move(x + from * width, y + 1);
  await page.mouse.down();
  await page.mouse.move(x + to * width, y + 1, { steps: 3 });
  await page.mouse.up();
  await settled(page);
}

/** Moves the pointer to a row of the flame graph, at a share of its width. Gives the tip's lines. */
export async function point(page, share, depth) {
  const { x, y, width } = await page.locator("#view canvas").boundingBox();
  await page.mouse.move(x + share * width, y + ROW_HEIGHT * depth + 9);
  return page.locator("#tip div").allTextContents();
}

async function clickInPlace(page) {
  await page.mouse.down();
  await page.mouse.up();
  await settled(page);
}

export async function click(page, share, depth) {
  await point(page, share, depth);
  await clickInPlace(page);
}

/** What a scenario is given: the programs' folder, a profile and more, as its test says. */
export const [bin, profile, ...extras] = process.argv.slice(2);

export const fprofctl = (...words) => execFileSync(`${bin}/fprofctl`, words, { maxBuffer: 1 << 28 }).toString();
export const query = (verb, ...options) => JSON.parse(fprofctl(verb, "-i", profile, "--format", "json", ...options));

export async function serve(...options) {
  const server = spawn(`${bin}/fprofctl`, ["web", ...options], { stdio: ["ignore", "pipe", "inherit"] });
  process.on("exit", () => server.kill());
  const [line] = await once(server.stdout, "data");
  return { server, url: `${line}`.trim() };
}

/** Fails at any error in the page, any alert, and any request for another site. */
async function inPage(browser, url, visit) {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  const faults = [];
  page.setDefaultTimeout(20_000);
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (line) => /Content Security/.test(line.text()) && faults.push(line.text()));
  page.on(
    "request",
    (request) => /^(data:|file:|http:\/\/127\.0\.0\.1:)/.test(request.url()) || faults.push(request.url()),
  );
  page.on("dialog", (dialog) => dialog.type() === "prompt" || dialog.dismiss(faults.push(dialog.message())));
  try {
    await page.goto(url);
    await settled(page);
    await visit(page);
  } finally {
    await page.close();
    assert.deepEqual(faults, []);
  }
}

const cases = [];

/** Adds a case for runCases. */
export function testCase(name, visit) {
  cases.push([name, visit]);
}

/** Runs the cases in order, each in a fresh page, and exits. Any that fails is named, and the rest still run. */
export async function runCases(url) {
  const browser = await launch();
  for (const [name, visit] of cases)
    await inPage(browser, url, visit).catch((error) => {
      console.error(`Failed: ${name}\n${error.stack}`);
      process.exitCode = 1;
    });
  await browser.close();
  process.exit();
}

/** For a scenario that has only one case. */
export function inBrowser(url, visit) {
  testCase("visit", visit);
  return runCases(url);
}

/** Goes to a state of the page that is open, or to another address. */
export async function open(page, address) {
  if (address.startsWith("#")) await page.evaluate((hash) => (location.hash = hash), address);
  else await page.goto(address);
  await page.evaluate(() => new Promise(requestAnimationFrame));
  await settled(page);
}

export async function choose(page, name, value) {
  await page.selectOption(`select[name=${name}]`, value);
  await settled(page);
}

export async function search(page, text) {
  await page.fill("#search", text);
  await settled(page);
  return page.textContent("#found");
}

export const stateOf = (page) => page.evaluate(() => Object.fromEntries(new URLSearchParams(location.hash.slice(1))));

/** The texts that are in view on a canvas, each with its place there. */
export const paintedTexts = (page, parent = "#view") =>
  page.evaluate((parent) => {
    const { prototype } = CanvasRenderingContext2D;
    const [original, texts] = [prototype.fillText, []];
    prototype.fillText = function (text, x, y, ...more) {
      const place = this.getTransform().transformPoint({ x, y });
      if (this.canvas.closest(parent) && text && place.y > 0) texts.push({ text, x: place.x, y: place.y });
      original.call(this, text, x, y, ...more);
    };
    dispatchEvent(new Event("repaint"));
    prototype.fillText = original;
    return texts;
  }, parent);

export const shows = async (page, label) => (await paintedTexts(page)).some(({ text }) => text === label);

/** Moves the pointer to the box whose label matches, and gives the tip's lines. */
export async function pointAt(page, label, nth = 0) {
  const texts = await paintedTexts(page);
  const found = texts.filter(({ text }) => text.match(label))[nth];
  assert(found, `no ${label} among ${texts.map(({ text }) => text)}`);
  const { x, y } = await page.locator("#view canvas").boundingBox();
  await page.mouse.move(x + found.x + 2, y + found.y - 4);
  return page.locator("#tip div").allTextContents();
}

export async function clickAt(page, label, nth) {
  await pointAt(page, label, nth);
  await clickInPlace(page);
}

/** The share of the view's canvas that has any colour: of one row of boxes, or of all. */
export const inkOf = (page, depth) =>
  page.locator("#view canvas").evaluate(
    (canvas, rowTop) => {
      const [y, height] = rowTop === null ? [0, canvas.height] : [rowTop + 16, 1];
      const { data } = canvas.getContext("2d").getImageData(0, y, canvas.width, height);
      let inked = 0;
      for (let i = 3; i < data.length; i += 4) inked += data[i] > 0;
      return inked / (data.length / 4);
    },
    depth === undefined ? null : ROW_HEIGHT * depth,
  );

export const rowNames = async (locator) => (await cellsIn(locator)).map((row) => row.at(-1));

/** The cells of each row, without the bars. */
export const cellsIn = (locator) =>
  locator
    .locator("tbody tr")
    .evaluateAll((rows) =>
      rows.map((row) => [...row.querySelectorAll("td.figure, td.text")].map((cell) => cell.textContent)),
    );

/** Runs the command that the page shows. */
export async function runShown(page, more = "", cwd) {
  const command = `${await page.textContent("#command")} ${more}`;
  return execFileSync("sh", ["-c", command], {
    cwd,
    maxBuffer: 1 << 28,
    env: { ...process.env, PATH: `${bin}:${process.env.PATH}` },
  }).toString();
}

/** Lines of a table of fprofctl's, or rows of the page's, with single spaces. */
export const squeezed = (rows) => rows.map((row) => [row].flat().join(" ").replace(/\s+/g, " ").trim());
