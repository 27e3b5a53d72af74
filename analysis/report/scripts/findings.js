// What each condition gained and cost, in words that claim no more than the intervals do.
"use strict";

function findingOf(view, condition) {
  const { metrics, headline } = study.results;
  const changes = headline.map((key) => ({ key, ...difference(view, condition, key) })).filter((c) => "value" in c);
  const told = ({ key, from, to }) => `${metrics[key].label} ${to === from ? "stayed at" : `${to > from ? "rose" : "fell"} from ${fixed(from)} to`} ${fixed(to)}`;
  const sentence = (heading, chosen) => chosen.length > 0 && element("span", {}, ` ${heading}: ${chosen.map(told).join("; ")}.`);
  const open = changes.filter(({ verdict }) => !verdict);
  const untested = open.filter(({ isFew }) => isFew !== false);
  return element("li", {}, element("strong", {}, named(condition)), ` against ${condition.baseline}.`,
    sentence("Gained", changes.filter(({ verdict }) => verdict === "better")),
    sentence("Cost", changes.filter(({ verdict }) => verdict === "worse")),
    sentence("Within chance", open.filter(({ isFew }) => isFew === false)),
    sentence(isWhole(view) ? "With too few stories to rule out chance" : "In this part, untested", untested),
    !changes.length && " No rate has cases in both.");
}

function renderFindings(view) {
  const compared = analysed(view).filter(({ baseline }) => baseline);
  const nothing = element("li", {}, "None of the conditions shown is compared with a baseline. Choose one with memreel report --baseline.");
  byId("findings").replaceChildren(...(compared.length ? compared.map((c) => findingOf(view, c)) : [nothing]));
}
