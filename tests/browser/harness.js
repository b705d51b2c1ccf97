// A headless Chromium, and what a user does in the page.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chromium } from "playwright-core";

export function launch() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
  return chromium.launch({ executablePath, args: ["--disable-quic", "--disable-gpu"] });
}

/** Until nothing is loading. */
export const settled = (page) => page.waitForFunction(() => !document.querySelector('[aria-busy="true"]'));

export async function press(page, name) {
  await page.getByRole("button", { name, exact: true }).click();
  await settled(page);
}

/** Across the timeline, between two shares of its width. */
export async function drag(page, from, to) {
  const { x, y, width } = await page.locator("#strip canvas").boundingBox();
  await page.mouse.move(x + from * width, y + 1);
  await page.mouse.down();
  await page.mouse.move(x + to * width, y + 1, { steps: 3 });
  await page.mouse.up();
  await settled(page);
}

/** At a row of the flame graph, and a share of its width. Gives the tip's lines. */
export async function point(page, share, depth) {
  const { x, y, width } = await page.locator("#view canvas").boundingBox();
  await page.mouse.move(x + share * width, y + 19 * depth + 9);
  return page.locator("#tip div").allTextContents();
}

export async function click(page, share, depth) {
  await point(page, share, depth);
  await page.mouse.down();
  await page.mouse.up();
  await settled(page);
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
export async function inBrowser(url, visit) {
  const browser = await launch();
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (line) => /Content Security/.test(line.text()) && faults.push(line.text()));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  page.on("dialog", (dialog) => dialog.type() === "prompt" || dialog.dismiss(faults.push(dialog.message())));
  try {
    await page.goto(url);
    await settled(page);
    await visit(page);
  } finally {
    await browser.close();
    assert.deepEqual(faults, []);
  }
  process.exit();
}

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
    env: { ...process.env, PATH: `${bin}:${process.env.PATH}` },
  }).toString();
}

/** Lines of a table of fprofctl's, or rows of the page's, with single spaces. */
export const squeezed = (rows) => rows.map((row) => [row].flat().join(" ").replace(/\s+/g, " ").trim());
