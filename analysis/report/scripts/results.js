// The first screen: the answer, the headline table and a pair of shots. Each rate links to the shots behind it.
"use strict";

// The choices that the section shows. It is rebuilt only for others, so that tables stay sorted.
let resultsShown = null;

const WHOLE_ANSWER = byId("answer")?.textContent;
const MARKS = { better: "✓", worse: "✗", higher: "↑", lower: "↓" };

const bounds = ({ lo, hi }, shown) => lo !== null && hi !== null && ` [${shown(lo)}, ${shown(hi)}]`;

function metricTitle(view, key) {
  const metric = study.results.metrics[key];
  return element("span", { className: "metric", title: metric.definition }, isWhole(view) ? metric.label : metric.uncorrected_label);
}

function rateCell(view, condition, key) {
  const found = rate(view, condition.name, key);
  if (found.value === null) return small("no cases");
  const [change, metric] = [difference(view, condition, key), study.results.metrics[key]];
  const uncorrected = isWhole(view) ? study.results.uncorrected[condition.name][key] : undefined;
  const isCount = uncorrected === undefined && Number.isInteger(found.hits) && metric.is_share && !metric.parts;
  const cases = isCount ? `${found.hits.toLocaleString("en")} of ${found.cases.toLocaleString("en")}` : counted(Math.round(found.cases), "case");
  const link = linkTo({ filter: `metric:${key}`, behind: condition.name, place: null, at: "shots" }, fixed(found.value));
  link.title = `${fixed(found.value)}${bounds(found, fixed) || ""}. Click for its shots`;
  return element("div", {}, link, " ", element("span", { className: "cases" }, cases),
    change ? element("small", { className: change.verdict ?? "", title: change.verdict ?? change.reason ?? "" },
      signed(change.value), bounds(change, signed), change.verdict && ` ${MARKS[change.verdict]}`, change.holm && "†") : small(bounds(found, fixed)),
    typeof uncorrected === "number" && small(`by the judge alone: ${fixed(uncorrected)}`));
}

// Explains only the notation that the table uses.
function keyOf(view, { textContent: text }) {
  return element("p", { className: "notes" }, present([
    analysed(view).some(({ baseline }) => baseline) && "Below a rate is its difference from the baseline.",
    /\d\]/.test(text) && "Brackets hold 95% intervals.",
    /[✓✗]/.test(text) && "✓ Better, ✗ worse.",
    /[↑↓]/.test(text) && "↑ Higher, ↓ lower.",
    text.includes("†") && "† Also after Holm’s correction."]).join(" "));
}

function renderEveryMetric(view) {
  const [{ metrics }, conditions] = [study.results, analysed(view)];
  const keys = Object.keys(metrics).filter((key) => conditions.some(({ name }) => rate(view, name, key).value !== null));
  const groups = [...Map.groupBy(keys, (key) => metrics[key].group)].map(([group, members]) =>
    [[group], ...members.map((key) => [metricTitle(view, key), ...conditions.map((condition) => rateCell(view, condition, key))])]);
  const table = tableOf(["Metric", ...conditions.map((condition) => named(condition))], groups, true);
  byId("metrics").replaceChildren(table, keyOf(view, table));
}

// The compared conditions that are ticked with their baselines, best first, each with its sentence.
function tickedFindings(view) {
  const isTicked = (name) => view.conditions?.includes(name) ?? true;
  return study.results.findings.filter(([name]) => isTicked(name) && isTicked(conditionNamed(name).baseline));
}

function answerOf(view) {
  if (!isWhole(view)) {
    const part = present([view.story !== null && `story ${view.story}`, view.seed !== null && `seed ${view.seed}`]).join(" with ");
    const isCorrected = Object.values(study.results.uncorrected).some((rates) => Object.keys(rates).length);
    return `These rates are of ${part} alone${isCorrected ? ", and uncorrected" : ""}. Conclusions, intervals and plots need the whole study.`;
  }
  if (analysed(view).length === Object.keys(study.results.point).length) return WHOLE_ANSWER;
  return tickedFindings(view)[0]?.[1] ?? "To compare a condition, tick it and its baseline.";
}

// The shot in which the leading condition differs most from its baseline.
async function pairOf(view) {
  const condition = conditionNamed(tickedFindings(view)[0]?.[0]);
  const stories = study.stories.filter(({ id, seed, contrasts }) => condition && isChosen(view, id, seed) && Object.hasOwn(contrasts, condition.name));
  if (!stories.length) return [];
  const story = stories.reduce((a, b) => (b.contrasts[condition.name][0] > a.contrasts[condition.name][0] ? b : a));
  const [page, position] = [await load(story.file), story.contrasts[condition.name][1]];
  const { prompt, takes } = page.shots[position];
  const sides = [conditionNamed(condition.baseline), condition];
  const isDifferent = ([entity]) => new Set(sides.map(({ name }) => takes[name].outcomes?.[entity])).size > 1;
  const side = (own, take = takes[own.name]) => element("div", {}, element("h4", {}, named(own)), screenOf(page, take)[0],
    element("div", { className: "verdicts" }, outcomeChips({ story, page, position },
      { outcomes: Object.fromEntries(Object.entries(take.outcomes ?? {}).filter(isDifferent)) })));
  const action = prompt.replace(/（[^）]*）/g, "");
  return [element("div", {}, element("h3", {}, "Where they differ most", linkTo(toShot(story, position, condition.name), `${story.id}, shot ${position}`)),
    element("p", { className: "action", title: action }, action)), ...sides.map((own) => side(own))];
}

async function loadResults(view) {
  const choices = JSON.stringify([view.story, view.seed, view.conditions]);
  if (!study.results || choices === resultsShown) return () => {};
  const pair = await pairOf(view);
  return () => {
    resultsShown = choices;
    const { headline } = study.results;
    const rows = analysed(view).map((condition) => [named(condition), ...headline.map((key) => rateCell(view, condition, key))]);
    const table = tableOf(["Condition", ...headline.map((key) => metricTitle(view, key))], [rows], true);
    byId("answer").textContent = answerOf(view);
    const sorted = byId("headline").querySelector("[aria-sort]");
    byId("headline").replaceChildren(table, keyOf(view, table));
    if (sorted) sortBy(table.querySelectorAll("thead th")[sorted.cellIndex], sorted.ariaSort);
    if (table.scrollHeight > table.clientHeight + 8) table.nextSibling.prepend(element("strong", {}, `Scroll for all ${rows.length} rows. `));
    byId("pair").replaceChildren(...pair);
    byId("pair").hidden = !pair.length;
    byId("every").ontoggle = () => (byId("every").open ? renderEveryMetric(view) : byId("metrics").replaceChildren());
    byId("every").ontoggle();
  };
}

// Plots and side tables come ready-made, for the whole study. They drop the unticked conditions.
function hideUnchosen(view) {
  const ticked = new Map(study.conditions.map((c) => [c.label, view.conditions?.includes(c.name) ?? true]));
  const isHidden = ({ textContent }) => ticked.get(textContent.replace(/^(Δ |Cases of |\d+\. )|: [^:]*$/g, "")) === false;
  for (const table of document.querySelectorAll(".by-condition table")) {
    const columns = [...table.rows[0].cells].map(isHidden);
    for (const row of table.rows) {
      row.hidden = isHidden(row.cells[0]);
      [...row.cells].forEach((cell, at) => { cell.hidden = columns[at]; });
    }
  }
  for (const mark of document.querySelectorAll("[data-conditions]")) {
    // A line needs all of its points, and its legend entry any.
    const ticks = JSON.parse(mark.dataset.conditions).map((name) => view.conditions?.includes(name) ?? true);
    mark.toggleAttribute("hidden", mark.closest(".legend") ? !ticks.includes(true) : ticks.includes(false));
  }
  for (const part of document.querySelectorAll(".whole")) part.hidden = !isWhole(view);
  for (const note of document.querySelectorAll(".in-part")) note.hidden = isWhole(view);
}
