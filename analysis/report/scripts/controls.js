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
    byId(key).onchange = ({ target }) => go({ [key]: target.value || null, place: null, at: null, ...(key === "story" && { entity: null }) });
  }
  byId("entity").onchange = ({ target }) => go({ entity: target.value || null });
  byId("conditions").append(...study.conditions.map((condition) => {
    const onchange = () => {
      const ticked = [...document.querySelectorAll("#conditions :checked")].map(({ value }) => value);
      go({ conditions: ticked.length < study.conditions.length ? ticked : null, at: null });
    };
    return element("label", {}, element("input", { type: "checkbox", value: condition.name, onchange }), named(condition));
  }));
  const button = (value, id = "") => element("button", { value, id, onclick: ({ target }) => go({ filter: target.value || null, ...(!id && { behind: null }), place: null, at: "shots" }) });
  byId("filters").append(button(""), button("", "cases"), button("", "short"), ...Object.keys(FILTERS).map((filter) => button(filter)));
  for (const pager of document.querySelectorAll(".pager")) {
    pager.querySelector(".previous").onclick = () => moveBy(-PAGE_SIZE);
    pager.querySelector(".next").onclick = () => moveBy(PAGE_SIZE);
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
  const metric = metricOf(view.filter);
  Object.assign(byId("cases"), { hidden: !metric, value: `metric:${metric?.key}`, textContent: `Behind ${metric?.label}${view.behind ? ` of ${view.behind}` : ""}` });
  Object.assign(byId("short"), { hidden: !(metric?.is_share && metric.better), value: `short:${metric?.key}`, textContent: "Only where it fell short" });
  for (const button of byId("filters").children) {
    button.ariaPressed = button.value === (view.filter ?? "");
    if (button.id) continue;
    const count = passing(view, button.value).length;
    button.textContent = `${FILTERS[button.value] ?? "All"} (${count.toLocaleString("en")})`;
    button.title = study.stages[button.value] ?? "";
    button.hidden = count === 0 && button.value !== "" && button.value !== view.filter;
  }
}
