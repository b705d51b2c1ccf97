// Draws the page from the URL, whenever that changes.
import { waitTools } from "./actions.js";
import { Asker, askAfresh, canAnswer, message } from "./ask.js";
import { chartView } from "./chart.js";
import { findSplitKeys, showControls } from "./controls.js";
import { button, byId, fill, h, isShortcut, pointerRested, showTip, toggle } from "./dom.js";
import { eventsView } from "./events.js";
import { showFindings } from "./findings.js";
import { flameView, forgetMatches, forgetZooms, zoomWithinShown } from "./flame.js";
import { searchFault, searchText } from "./search.js";
import { isSaved, setup } from "./setup.js";
import { sourceView } from "./source.js";
import { changed, commandLine, go, isComparing, isSnapshot, optionsOf, state, update } from "./state.js";
import { tableView } from "./table.js";
import { markWindows, showTimeline } from "./timeline.js";
import { timeOf, timeOption, windowOptions } from "./times.js";
import { treemapView } from "./treemap.js";
import { whoView } from "./who.js";
/** @import { Answer } from "./ask.js" */
/** @import { Pair } from "./setup.js" */

/**
 * @typedef {object} View
 * @property {string} title
 * @property {() => Pair[]} [options] of its question, if they are not just the user's
 * @property {() => string} [detail] of its question
 * @property {() => string[]} [words] that end its command
 * @property {() => string} [lacks] what the user must do before there is one
 * @property {() => (Node | string)[]} [tools]
 * @property {(answer: Answer) => (Node | string)[]} show returns what goes below it
 */

/** By topic. @type {Record<string, View>} */
const views = {
  flame: flameView,
  table: tableView,
  treemap: treemapView,
  chart: chartView,
  source: sourceView,
  who: whoView,
  events: eventsView,
};
const HEAD_START_MS = 3000;
const FOLLOW_INTERVAL_MS = 2000;
const FOLLOWS_FOR_EACH_WHY = 15;
const viewAsker = new Asker();
const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

const shownTopic = () => Object.keys(views).find((name) => name === state().get("view")) ?? "flame";
/** @param {string} topic */
const questionOf = (topic) => views[topic].options?.() ?? optionsOf(topic);
const canUnfold = () => setup.topics[shownTopic()].options.includes("own-code") && !(isSaved && state().has("finding"));
const unfold = () => update({ "no-own-code": state().has("no-own-code") ? null : "", "own-code": null });

/** A live database moves on, and a chart has only a window's end, so these have the window that was answered. @param {Record<string, any>} [facts] */
function showCommand(facts = {}) {
  const options = new URLSearchParams(questionOf(shownTopic()));
  if (setup.isLive && facts.until && !options.has("at") && !isSnapshot()) {
    if (options.has("since") && Number.isNaN(timeOf(options.get("since"))))
      options.set("since", timeOption(facts.since));
    if (!(timeOf(options.get("until")) <= facts.until)) options.set("until", timeOption(facts.until));
  }
  if (shownTopic() === "chart" && setup.isHistory && facts.since && !state().has("call-since"))
    options.set("since", windowOptions("", facts.since, facts.until).since);
  const words = views[shownTopic()].words?.() ?? [];
  byId("command").textContent = byId("command").title = commandLine(shownTopic(), [...options], words);
  byId("copy").textContent = "Copy";
}

/** @param {View} view @param {Pick<Answer, "error" | "is_empty"> & Partial<Answer>} answer */
function showAnswer(view, answer) {
  const { heading = [], notes = [], rows = [], facts } = answer;
  const unused =
    isComparing() && !setup.topics[shownTopic()].options.includes("base") ? ["This view leaves out the base."] : [];
  const folded = facts?.folded_plumbing ? ["Start-up and interpreter frames are folded."] : [];
  fill(byId("heading"), ...[...heading, ...folded, ...notes, ...unused].map((line) => h("div", {}, line)));
  forgetMatches();
  fill(byId("found"), searchBox.hidden ? "" : searchFault());
  showCommand(facts);
  if (!(view === chartView && state().has("call-since"))) markWindows(facts);
  showTip();
  if (rows.length) return fill(byId("actions"), ...view.show(/** @type {Answer} */ (answer)));
  fill(byId("actions"), location.hash ? button("Back", () => history.back()) : "");
  fill(byId("view"), message(answer.error ?? "The selection has no such rows.", answer.is_empty ?? !answer.error));
}

async function showView() {
  const view = views[shownTopic()];
  const lacking = view.lacks?.();
  if (!lacking)
    return viewAsker.ask(byId("view"), shownTopic(), questionOf(shownTopic()), view.detail?.() ?? "", (answer) =>
      showAnswer(view, answer),
    );
  viewAsker.cancel();
  byId("view").ariaBusy = "false";
  showAnswer(view, { error: lacking, is_empty: true });
}

/** A saved finding has only the view of its evidence, so another view goes back to the whole. @param {string} topic */
function openView(topic) {
  const stays = !state().has("finding") || canAnswer(topic, questionOf(topic), views[topic].detail?.());
  go(changed({ view: topic }, stays ? state() : new URLSearchParams(setup.given)));
}

/** @param {string} topic */
function isOffered(topic) {
  if (topic === "events") return setup.isHistory && !isSaved;
  if (topic === "who") return setup.isHistory || !isSaved;
  return topic !== "chart" || !isSnapshot();
}

function showFrame() {
  const shown = shownTopic();
  showControls(shown);
  const topics = Object.keys(views).filter((topic) => topic === shown || isOffered(topic));
  const tabs = topics.map((topic) => toggle(views[topic].title, topic === shown, () => openView(topic)));
  tabs[topics.indexOf("chart")]?.classList.add("timed");
  fill(byId("tabs"), ...tabs);
  const allFrames = toggle("All frames", state().has("no-own-code"), unfold);
  allFrames.title = "Show start-up code and interpreters' frames too (A)";
  fill(byId("view-tools"), ...(views[shown].tools?.() ?? []), ...waitTools(), canUnfold() ? allFrames : "");
  searchBox.hidden = views[shown] === sourceView;
  if (searchBox.value.trim() !== searchText()) searchBox.value = searchText();
}

function stateBesidesZoom() {
  const rest = state();
  rest.set("view", shownTopic());
  rest.delete("zoom");
  return `${rest}`;
}

let rendered = stateBesidesZoom();

/** @param {boolean} asksWhyAgain */
function showAroundView(asksWhyAgain) {
  findSplitKeys(showFrame);
  return Promise.all([showTimeline(), showFindings(asksWhyAgain)]);
}

function render(asksWhyAgain = false) {
  rendered = stateBesidesZoom();
  forgetZooms();
  const shown = showView();
  showFrame();
  return Promise.all([shown, showAroundView(asksWhyAgain)]);
}

async function followUrl() {
  byId("view").ariaBusy = "true";
  await pointerRested();
  if (stateBesidesZoom() !== rendered) return render();
  if (shownTopic() === "flame") zoomWithinShown();
  showView();
}

/** A slow answer must not keep a CPU busy. */
async function followDatabase() {
  for (let turn = 1, took = 0; ; turn++) {
    await new Promise((resolve) => setTimeout(resolve, Math.max(FOLLOW_INTERVAL_MS, 10 * took)));
    await pointerRested();
    const start = performance.now();
    if (state().has("follow") && !document.hidden && !document.querySelector('[aria-busy="true"]')) {
      askAfresh();
      await render(turn % FOLLOWS_FOR_EACH_WHY === 0);
    }
    took = performance.now() - start;
  }
}

async function copyCommand() {
  getSelection()?.selectAllChildren(byId("command"));
  await navigator.clipboard.writeText(byId("command").textContent ?? "").then(
    () => (byId("copy").textContent = "Copied"),
    () => (byId("copy").textContent = "Press Ctrl+C"),
  );
}

/** @param {KeyboardEvent} event */
function obeyKey(event) {
  if (isShortcut(event) || event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement)
    return;
  if (event.key.toLowerCase() === "a" && canUnfold()) unfold();
  if (event.key !== "/") return;
  event.preventDefault();
  searchBox.select();
  searchBox.focus();
}

const inputNames = setup.files
  .filter(([name]) => name === "input" || name === "remote")
  .map(([, path]) => path.split("/").at(-1));
byId("inputs").textContent = [...inputNames, ...(isSaved ? ["saved page"] : [])].join(", ");
document.title = ["fprof", ...inputNames].join(" ");
byId("copy").onclick = copyCommand;
// The second click of a double click would land on whatever the first has moved there.
byId("view").addEventListener("click", (event) => event.detail > 1 && event.stopPropagation(), true);
// One search is one step for Back, however many keys it took.
searchBox.oninput = () => update({ search: searchBox.value.trim() || null }, state().has("search"));
addEventListener("keydown", obeyKey);
addEventListener("scroll", () => showTip());
addEventListener("popstate", followUrl);
addEventListener("stale", () => render(true));
matchMedia("(prefers-color-scheme: dark)").onchange = () => dispatchEvent(new Event("repaint"));
byId("findings").hidden = !setup.isHistory;
// The view gets the CPUs first.
Promise.race([showView(), new Promise((resolve) => setTimeout(resolve, HEAD_START_MS))]).then(() =>
  showAroundView(false),
);
showFrame();
showCommand();
if (setup.isLive && !isSaved) followDatabase();
