// The tables of metrics. Each rate leads to the shots behind it.
"use strict";

const small = (...children) => element("small", {}, ...children);
const bounds = ({ lo, hi }, shown) => lo !== null && hi !== null && ` [${shown(lo)}, ${shown(hi)}]`;

function definitionOf({ definition, better }) {
  return `${definition ? `${definition}. ` : ""}${better ? `${better === "higher" ? "Higher" : "Lower"} is better.` : "Neither direction is better."}`;
}

function rateCell(view, condition, key) {
  const found = rate(view, condition.name, key);
  if (found.value === null) return small("no cases");
  const change = difference(view, condition, key);
  const isSaidBelow = !isWhole(view) || Object.keys(study.results.counts[condition.name]).length < study.results.fewest_stories;
  const judges = study.results.uncorrected[condition.name][key];
  const isCount = judges === undefined && Number.isInteger(found.hits) && study.results.metrics[key].is_share && !study.results.metrics[key].parts;
  const cases = isCount ? `${found.hits.toLocaleString("en")} of ${found.cases.toLocaleString("en")}` : counted(Math.round(found.cases), "case");
  const behind = { filter: `metric:${key}`, behind: condition.name, place: null, at: "shots" };
  return element("div", {}, linkTo(behind, fixed(found.value)), !change && bounds(found, fixed), " ",
    element("span", { className: "cases" }, cases),
    typeof judges === "number" && isWhole(view) && small(`by the judge alone: ${fixed(judges)}`),
    change && small(signed(change.value), bounds(change, signed)),
    change && !isSaidBelow && element("small", { className: change.verdict ?? "" },
      change.verdict ?? change.reason, change.holm && ", also after Holm’s correction"));
}

// Speaks only of what the tables hold.
function howToRead(view, { textContent: text }) {
  return element("p", { className: "notes" }, present([
    !isWhole(view) && "These rates are of the chosen story and seed. Intervals need the whole study.",
    analysed(view).some(({ baseline }) => baseline) && "Under a rate is its difference from the baseline.",
    /\d\]/.test(text) && "Brackets hold 95% intervals.",
    text.includes("Holm") && "Holm’s correction allows for making many comparisons at once.",
    "Click a rate for its shots."]).join(" "));
}

function renderTables(view) {
  const { metrics, headline } = study.results;
  const conditions = analysed(view);
  const heading = (key) => element("div", { className: "metric" }, metrics[key].label, small(definitionOf(metrics[key])));
  const row = (condition) => [named(condition), ...headline.map((key) => rateCell(view, condition, key))];
  const brief = (key) => element("div", { className: "metric" }, metrics[key].label, small(definitionOf({ better: metrics[key].better })));
  const main = tableOf(["Condition", ...headline.map(brief)], conditions.map(row));
  byId("headline").replaceChildren(main, howToRead(view, main));
  const groups = Map.groupBy(Object.keys(metrics), (key) => metrics[key].group);
  byId("metrics").replaceChildren(...[...groups].map(([group, keys]) => tableOf(
    [group, ...conditions.map((condition) => named(condition))],
    keys.map((key) => [heading(key), ...conditions.map((condition) => rateCell(view, condition, key))]))),
  element("p", { className: "notes" }, study.results.words.join(" ")));
  byId("metrics").append(howToRead(view, byId("metrics")));
}

// The further tables come ready-made. Their rows and columns follow the ticks too.
function hideUnticked(view) {
  const labels = new Map(study.conditions.map((c) => [c.label, view.conditions?.includes(c.name) ?? true]));
  const isHidden = ({ textContent }) => labels.get(textContent.replace(/^(Δ |Cases of |\d+\. )|: [^:]*$/g, "")) === false;
  for (const table of document.querySelectorAll(".by-condition table")) {
    const columns = [...table.rows[0].cells].map(isHidden);
    for (const row of table.rows) {
      row.hidden = isHidden(row.cells[0]);
      [...row.cells].forEach((cell, at) => { cell.hidden = columns[at]; });
    }
  }
  for (const note of document.querySelectorAll(".whole-study")) note.hidden = isWhole(view);
}
