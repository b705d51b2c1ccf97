// For tests/bench/web.py: prints the milliseconds from starting a server to its flame graph, and those of zooms.
import { spawn } from "node:child_process";
import { extras, launch, point, profile, serve } from "./harness.js";

const go = extras[0] === "--go" && extras[1];
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
page.setDefaultTimeout(300_000);
await page.setContent("<canvas></canvas>The browser is running, as a user's would be.");
await page.waitForTimeout(2000);

async function timeOurs() {
  await page.addInitScript(() => {
    const painted = () =>
      requestAnimationFrame(() =>
        setTimeout(() => globalThis.report(Date.now(), globalThis.clicked, globalThis.atOnce)),
      );
    addEventListener(
      "click",
      () => {
        const clicked = (globalThis.clicked = Date.now());
        requestAnimationFrame(() => setTimeout(() => (globalThis.atOnce = Date.now() - clicked)));
      },
      true,
    );
    new MutationObserver(
      (changes) => changes.some(({ target }) => target.id === "view" && target.ariaBusy === "false") && painted(),
    ).observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
  });
  let report;
  await page.exposeFunction("report", (...times) => report(times));
  const nextPicture = () => new Promise((resolve) => (report = resolve));

  const [start, first] = [Date.now(), nextPicture()];
  await page.goto((await serve("-i", profile, ...extras)).url);
  const times = { first: (await first)[0] - start, zooms: [], refined: [] };
  await page.waitForTimeout(2000);
  for (const [share, depth] of [
    [0.1, 3],
    [0.6, 6],
    [0.1, 9],
    [0.1, 12],
    [0.5, 4],
    [0.5, 0],
  ]) {
    if (!(await point(page, share, depth)).length) continue;
    const zoomed = nextPicture();
    await page.waitForTimeout(200);
    await page.mouse.down();
    await page.mouse.up();
    const [painted, clicked, atOnce] = await zoomed;
    times.zooms.push(atOnce);
    times.refined.push(painted - clicked);
  }
  return times;
}

async function timePprof() {
  const start = Date.now();
  const server = spawn(go, ["tool", "pprof", "-http=127.0.0.1:8181", "-no_browser", "-symbolize=none", profile], {
    detached: true,
  });
  process.on("exit", () => process.kill(-server.pid));
  while (!(await fetch("http://127.0.0.1:8181/none", { redirect: "manual" }).catch(() => null)))
    await new Promise((resolve) => setTimeout(resolve, 20));
  await page.goto("http://127.0.0.1:8181/ui/flamegraph");
  await page.waitForSelector(".boxbg, .d3-flame-graph rect");
  return { first: Date.now() - start };
}

console.log(JSON.stringify(await (go ? timePprof() : timeOurs())));
await browser.close();
process.exit();
