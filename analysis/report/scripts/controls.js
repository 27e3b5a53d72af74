// The choices. Each control is made once and then updated, so that it keeps the keyboard's focus.
"use strict";

const PAGING = { j: 1, k: -1, n: PAGE_SIZE, p: -PAGE_SIZE };

function setOptions(select, nothing, options, chosen) {
  select.replaceChildren(...[["", nothing], ...options].map(([value, label]) => element("option", { value }, label)));
  select.value = chosen || "";
}

function makeControls() {
  for (const stage of Object.keys(study.stages)) FILTERS[stage] = `Cause: ${stage}`;
  for (const key of ["story", "seed"]) {
    byId(key).onchange = ({ target }) => go({ [key]: target.value || null, place: null, ...(key === "story" && { entity: null }) });
  }
  byId("entity").onchange = ({ target }) => go({ entity: target.value || null });
  byId("conditions").append(...study.conditions.map((condition) => {
    const onchange = () => {
      const ticked = [...document.querySelectorAll("#conditions :checked")].map(({ value }) => value);
      go({ conditions: ticked.length < study.conditions.length ? ticked : null });
    };
    return element("label", {}, element("input", { type: "checkbox", value: condition.name, onchange }), named(condition));
  }));
  byId("filter").onchange = ({ target }) => go({ filter: target.value || null, ...(!metricOf(target.value) && { behind: null }), place: null, at: "shots" });
  byId("previous").onclick = () => moveBy(-PAGE_SIZE);
  byId("next").onclick = () => moveBy(PAGE_SIZE);
  // What sticks below a bar needs its height.
  for (const [name, bar] of [["--header", document.querySelector("header")], ["--browse", byId("browse")]]) {
    const measure = () => document.documentElement.style.setProperty(name, `${bar.offsetHeight}px`);
    measure();
    new ResizeObserver(measure).observe(bar);
  }
  addEventListener("keydown", (event) => {
    const isTyping = event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select");
    if (!isTyping && Object.hasOwn(PAGING, event.key.toLowerCase())) moveBy(PAGING[event.key.toLowerCase()]);
  });
}

function updateControls(view) {
  const listOf = (key) => [...new Set(study.stories.map((story) => story[key]))].map((value) => [value, value]);
  setOptions(byId("story"), "All", listOf("id"), view.story);
  setOptions(byId("seed"), "All", listOf("seed"), view.seed);
  for (const box of document.querySelectorAll("#conditions input")) box.checked = view.conditions?.includes(box.value) ?? true;
  for (const link of document.querySelectorAll("[data-at]")) link.href = addressOf({ at: link.dataset.at });
  byId("seed").parentNode.hidden = listOf("seed").length < 2;
  byId("ticked").textContent = `${shownConditions(view).length} of ${counted(study.conditions.length, "condition")}`;
  const metric = metricOf(view.filter);
  const ofMetric = !metric ? [] : [[`metric:${metric.key}`, `Shots that count for ${metric.label}`],
    ...(metric.is_share && metric.better ? [[`short:${metric.key}`, `Only where ${metric.label}${behindText(view)} fell short`]] : [])];
  const total = (filter) => passing(view, filter).length;
  const filters = Object.entries(FILTERS).map(([filter, label]) => [filter, label, total(filter)])
    .filter(([filter, , count]) => count > 0 || filter === view.filter)
    .map(([filter, label, count]) => [filter, `${label} (${count.toLocaleString("en")})`]);
  setOptions(byId("filter"), `All shots (${total("").toLocaleString("en")})`, [...ofMetric, ...filters], view.filter);
}

function behindText(view) {
  const condition = conditionNamed(view.behind);
  return condition ? ` of ${condition.label}` : "";
}
