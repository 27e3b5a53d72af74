// What each condition gained and cost, in words that claim no more than the intervals do.
"use strict";

const MOST_LISTED = 4;

function findingOf(view, condition) {
  const { metrics, headline } = study.results;
  const keys = [...new Set([...headline, ...Object.keys(metrics).filter((key) => metrics[key].group === "Clips")])];
  const changes = keys.map((key) => ({ key, ...difference(view, condition, key) })).filter((c) => "value" in c);
  const told = ({ key, from, to }) => `${metrics[key].label} ${to === from ? "stayed at" : `${to > from ? "rose" : "fell"} from ${fixed(from)} to`} ${fixed(to)}`;
  const sentence = (heading, chosen) => chosen.length > 0 && element("span", {}, ` ${heading}: `,
    chosen.slice(0, MOST_LISTED).map(told).join("; "),
    chosen.length > MOST_LISTED && `; and ${chosen.length - MOST_LISTED} more under “Every metric”`, ".");
  const open = changes.filter(({ key, verdict }) => headline.includes(key) && !verdict);
  const untested = open.filter(({ isFew }) => isFew !== false);
  return element("li", {}, element("strong", {}, named(condition)), ` against ${condition.baseline}.`,
    sentence("Gained", changes.filter(({ verdict }) => verdict === "better")),
    sentence("Cost", changes.filter(({ verdict }) => verdict === "worse")),
    sentence("Within chance", open.filter(({ isFew }) => isFew === false)),
    sentence(isWhole(view) ? "With too few stories to rule out chance" : "In this part, untested", untested));
}

function renderFindings(view) {
  const compared = analysed(view).filter(({ baseline }) => baseline);
  const nothing = element("li", {}, "None of the conditions shown is compared with a baseline. Choose one with memreel report --baseline.");
  byId("findings").replaceChildren(...(compared.length ? compared.map((c) => findingOf(view, c)) : [nothing]));
}
