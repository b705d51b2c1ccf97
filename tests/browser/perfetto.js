// perfetto.js FOLDER TRACE QUERY: opens a trace in the build of Perfetto's UI in FOLDER, and prints the answer as JSON.
import { existsSync } from "node:fs";
import { launch } from "./harness.js";

const [folder, trace, query] = process.argv.slice(2);
const origin = "http://localhost";
const browser = await launch();
try {
  const context = await browser.newContext({ serviceWorkers: "block" });
  // It would also look for a trace processor on this machine, and report to its makers.
  await context.route("**", (route) => {
    const url = new URL(route.request().url());
    const path = folder + url.pathname.replace(/\/$/, "/index.html");
    return url.origin === origin && existsSync(path) ? route.fulfill({ path }) : route.abort();
  });
  const page = await context.newPage();
  page.setDefaultTimeout(100_000);
  await page.goto(origin);
  await page.locator("input.trace_file").setInputFiles(trace);
  await page.waitForFunction(() => globalThis.app?.trace?.engine);
  const rows = await page.evaluate(async (sql) => {
    const result = await globalThis.app.trace.engine.query(sql);
    const found = [];
    for (const row = result.iter({}); row.valid(); row.next())
      found.push(result.columns().map((key) => `${row.get(key)}`));
    return found;
  }, query);
  console.log(JSON.stringify(rows));
} finally {
  await browser.close();
}
