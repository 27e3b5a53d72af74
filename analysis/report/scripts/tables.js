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
  const isCount = Number.isInteger(found.hits) && study.results.metrics[key].is_share && !study.results.metrics[key].parts;
  const cases = isCount ? `${found.hits.toLocaleString("en")} of ${found.cases.toLocaleString("en")}` : counted(found.cases, "case");
  const behind = { filter: `metric:${key}`, conditions: present([condition.baseline, condition.name]), place: null, at: "shots" };
  return element("div", {}, linkTo(behind, fixed(found.value)), !change && bounds(found, fixed), " ",
    element("span", { className: "cases" }, cases),
    change && small(signed(change.value), bounds(change, signed)),
    change && !isSaidBelow && element("small", { className: change.verdict ?? "" },
      change.verdict ?? change.reason, change.holm && ", also after Holm’s correction"));
}

function renderTables(view) {
  const { metrics, headline } = study.results;
  const conditions = analysed(view);
  const heading = (key) => element("div", { className: "metric" }, metrics[key].label, small(definitionOf(metrics[key])));
  const row = (condition) => [named(condition), ...headline.map((key) => rateCell(view, condition, key))];
  byId("headline").replaceChildren(tableOf(["Condition", ...headline.map(heading)], conditions.map(row)),
    element("p", { className: "notes" }, isWhole(view)
      ? "Under a rate is its difference from the baseline. Brackets hold 95% intervals. Click a rate for its shots."
      : "These rates are of the chosen story and seed. Intervals need the whole study."));
  const groups = Map.groupBy(Object.keys(metrics), (key) => metrics[key].group);
  byId("metrics").replaceChildren(...[...groups].map(([group, keys]) => tableOf(
    [group, ...conditions.map((condition) => named(condition))],
    keys.map((key) => [heading(key), ...conditions.map((condition) => rateCell(view, condition, key))]))));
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
