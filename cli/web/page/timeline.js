// The timeline's panel, where the window and the base are picked.
import { Asker, canAnswer, message } from "./ask.js";
import { button, byId, fill, h, hint, setChoices, toggle } from "./dom.js";
import { heatSteps, stackedSteps } from "./series.js";
import { isSaved, setup } from "./setup.js";
import { NO_BASE, changed, comparesFiles, flip, isComparing, isSnapshot, optionsOf, shownKind } from "./state.js";
import { state, update, without } from "./state.js";
import { Strip } from "./strip.js";
import { timeOf, timeOption, timeOr, windowOptions } from "./times.js";
/** @import { Range } from "./strip.js" */

const FOLLOWED_LENGTH = "5m";
const timelineAsker = new Asker();
const strip = new Strip();
let picksBase = false;

const hasWindow = () => ["since", "until", "at"].some((name) => state().has(name));
const shownMetric = () => state().get("metric") ?? (shownKind() === "resident" ? "rss" : "");

/** A base needs a window beside it: the longer of what lies before it and after it. @param {Range} base */
function windowBeside([since, until]) {
  const { start = 0, step = 0, columns = 0, height = 0 } = strip.steps ?? {};
  const end = start + step * columns * height;
  if (since - start > end - until) return windowOptions("", start, since);
  return windowOptions("", end - until < step / 2 ? start : until, end);
}

/** @param {Range} range @param {boolean} isBase */
function pickRange(range, isBase) {
  const forBase = isBase || picksBase;
  picksBase = false;
  if (!forBase) return update({ ...without("at", "window"), ...windowOptions("", ...range) });
  const needsWindow = !state().has("since") && !state().has("until");
  update({ ...NO_BASE, ...(needsWindow ? windowBeside(range) : {}), ...windowOptions("base-", ...range) });
}

/** A time such as `10m` has a place only once a view has been answered. @param {Record<string, any>} [facts] */
export function markWindows(facts = {}) {
  /** @param {string} prefix @returns {Range | undefined} */
  const rangeOf = (prefix) => {
    const [since, until] = ["since", "until"].map((end) =>
      timeOr(timeOf(state().get(prefix + end)), facts[prefix.replace("-", "_") + end]),
    );
    return since < until ? [since, until] : undefined;
  };
  const marks = {
    window: hasWindow() ? rangeOf("") : undefined,
    base: isComparing() && !comparesFiles ? rangeOf("base-") : undefined,
  };
  if (JSON.stringify(marks) === JSON.stringify(strip.marks)) return;
  strip.marks = marks;
  strip.draw();
  showTimelineTools();
}

const metricChooser = h("select", { name: "metric", ariaLabel: "What the timeline shows" });
metricChooser.onchange = () =>
  update({ metric: metricChooser.value === "samples" ? null : metricChooser.value, heat: null });

function windowTools() {
  const { window } = strip.marks;
  const hasBase = isComparing() && !comparesFiles;
  const compare = () => {
    picksBase = !picksBase && !hasBase;
    update(NO_BASE);
    showTimelineTools();
  };
  const isZoomed = state().has("left");
  const allTime = {
    ...without("left", "right"),
    ...(isZoomed && window ? {} : { ...without("since", "until"), ...NO_BASE }),
  };
  const follow = () =>
    state().has("follow")
      ? flip("follow")
      : update({ ...without("until", "right", "at", "window"), since: FOLLOWED_LENGTH, left: "15m", follow: "" });
  return [
    picksBase ? hint("Now drag over the time to compare with") : "",
    picksBase || hasWindow() ? "" : h("span", { className: "faint optional" }, "Drag to pick a window"),
    comparesFiles ? "" : toggle("Compare", picksBase || hasBase, compare),
    button("Zoom in", () => window && update({ left: timeOption(window[0]), right: timeOption(window[1]) }), {
      disabled: !window,
      title: "Show only the window here",
    }),
    button("All time", () => update(allTime), { disabled: !hasWindow() && !isZoomed }),
    setup.isLive ? toggle("Follow", state().has("follow"), follow) : "",
  ];
}

function showTimelineTools() {
  const metrics = setup.metrics.filter((name) => canAnswer("metric", [], name));
  setChoices(
    metricChooser,
    [...(shownKind() === "resident" ? [] : ["samples"]), ...metrics],
    shownMetric() || "samples",
  );
  const hasHeat = !shownMetric() && !isSnapshot() && canAnswer("heat", []);
  fill(
    byId("timeline-tools"),
    ...(isSaved ? [] : windowTools()),
    metrics.length ? metricChooser : "",
    hasHeat ? toggle("Heat map", state().has("heat"), () => flip("heat")) : "",
  );
}

/** @param {string} topic */
function timelineOptions(topic) {
  const all = changed({ since: state().get("left"), until: state().get("right") });
  const keys = (all.get("split") ?? "").split(",");
  const isOfProcesses = keys.every((key) => key === "process" || setup.processKeys.includes(key));
  if (keys[0] === "none" || (topic === "metric" && !isOfProcesses)) all.delete("split");
  if (all.get("kind") === "live") all.set("kind", "alloc");
  return optionsOf(topic, all);
}

export function showTimeline() {
  const topic = shownMetric() ? "metric" : state().has("heat") && !isSnapshot() ? "heat" : "timeline";
  const element = byId("strip");
  showTimelineTools();
  return timelineAsker.ask(element, topic, timelineOptions(topic), shownMetric(), (answer) => {
    element.classList.toggle("tall", topic === "heat");
    if (/ has no times($|;)/.test(answer.error ?? "")) document.body.classList.add("timeless");
    if (!answer.rows.length) {
      fill(byId("series"));
      return fill(element, message(answer.error ?? `${shownMetric()} is zero throughout.`, answer.is_empty ?? true));
    }
    fill(element, strip.canvas);
    strip.steps = { ...(topic === "heat" ? heatSteps : stackedSteps)(answer), pick: isSaved ? undefined : pickRange };
    strip.draw();
  });
}
