// What `why` has found. A click on a finding sets the whole page to its evidence.
import { Asker, canAnswer } from "./ask.js";
import { button, byId, fill, h, hint } from "./dom.js";
import { isSaved, setup } from "./setup.js";
import { NO_BASE, changed, go, optionsOf, state, update, without } from "./state.js";
import { localTime } from "./times.js";
/** @import { Answer, Row } from "./ask.js" */

const findingsAsker = new Asker();
const findingsList = h("ol");
/** @type {{question: string, answer?: Answer}} */
let lastFindings = { question: "?" };

/** @param {Row} row @param {number} number */
function evidenceOf(row, number) {
  const kept = [...state()].filter(([name]) => ["why-since", "why-until"].includes(name));
  return new URLSearchParams([...row.state, ...kept, ["finding", `${number}`]]);
}

/** @param {Row} row @param {number} number @param {boolean} isOneDay */
function findingItem(row, number, isOneDay) {
  const [headline, ...details] = row.lines;
  const time = localTime(row.since).replace("T", " ");
  const open = h(
    "button",
    { name: `finding ${number}`, title: row.lines.join("\n"), onclick: () => go(evidenceOf(row, number)) },
    h("time", {}, time.slice(isOneDay ? 11 : 5, 19)),
    h("span", { className: `tag ${row.type}` }, row.type),
    h("b", {}, headline),
    hint(details.join("; ")),
  );
  open.ariaPressed = `${state().get("finding") === `${number}`}`;
  const saved = setup.answers?.[`source?finding=${number}&#${row.function}`];
  const hasSource = row.line && row.type !== "crash" && (!isSaved || (saved && !saved.error));
  const toSource = () =>
    go(changed({ ...(isSaved ? {} : NO_BASE), view: "source", function: row.function }, evidenceOf(row, number)));
  return h("li", {}, open, hasSource ? button("Line", toSource, { name: `line ${number}`, title: "Its source" }) : "");
}

/** The findings stay with the command line's window until the user asks for another. */
function windowButtons() {
  const [since, until] = ["since", "until"].map((end) => state().get(end));
  const isOwn = state().has("why-since");
  const isNew = since && (since !== state().get("why-since") || until !== state().get("why-until"));
  const look = () => update({ "why-since": since, "why-until": until, finding: null });
  return [
    isNew && !state().has("finding") ? button("Look in this window", look) : "",
    isOwn ? button("Look as at first", () => update(without("why-since", "why-until", "finding"))) : "",
  ];
}

/** @param {Answer} answer */
function drawFindings({ heading, rows, facts, error }) {
  const isOneDay = !error && localTime(facts.since).slice(0, 10) === localTime(facts.until).slice(0, 10);
  const { scrollTop } = findingsList;
  fill(findingsList, ...rows.map((row, number) => findingItem(row, number, isOneDay)));
  const count =
    rows.length > 1 ? ` ${rows.length} findings${facts.omitted ? ", of more" : ""}, the weightiest first.` : "";
  const summary = hint(error ? `No findings: ${error}` : heading[0] + count);
  fill(byId("findings"), h("div", { className: "bar" }, summary, ...(isSaved ? [] : windowButtons())), findingsList);
  const chosen = /** @type {HTMLElement | null} */ (findingsList.querySelector('[aria-pressed="true"]'));
  const top = chosen?.offsetTop ?? scrollTop;
  findingsList.scrollTop = Math.min(
    Math.max(scrollTop, top + (chosen?.offsetHeight ?? 0) - findingsList.clientHeight),
    top,
  );
}

/** @param {boolean} isStale whether to ask again even if the question is the same */
export function showFindings(isStale = false) {
  const panel = byId("findings");
  panel.hidden = !setup.isHistory || !canAnswer("findings", []);
  if (panel.hidden) return void (panel.ariaBusy = "false");
  const given = new URLSearchParams(setup.given);
  if (state().has("why-since")) changed({ since: state().get("why-since"), until: state().get("why-until") }, given);
  const options = optionsOf("findings", given);
  if (`${options}` === lastFindings.question && !isStale)
    return lastFindings.answer && drawFindings(lastFindings.answer);
  lastFindings = { question: `${options}` };
  return findingsAsker.ask(panel, "findings", options, "", (answer) => drawFindings((lastFindings.answer = answer)));
}
