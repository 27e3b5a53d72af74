// What the judge was asked about a clip, what it said, and what follows from that.
"use strict";

const OUTCOMES = {
  shown: "shown",
  missed: "missed",
  stale: "in an old look",
  returned: "came back",
  avoided: "stayed away",
  unsure: "judge unsure",
  uninvited: "seen, though not cast",
  covered: "in the references",
  uncovered: "not in the references",
};

function likenessText({ likeness, pasting, changed }) {
  if (pasting === undefined) return "not found, so no likeness";
  return `likeness ${likeness.toFixed(2)}${changed ? " to its outdated picture" : ""}`;
}

function outcomeChips({ story, page, position }, { outcomes, likeness = [] }) {
  const chips = Object.entries(outcomes ?? {}).map(([entity, outcome]) => Object.assign(
    linkTo({ story: story.id, seed: story.seed, entity, place: placeOf(story, position), at: "shots" }, `${page.entities[entity]}: ${OUTCOMES[outcome]}`,
      likeness.filter((unit) => unit.entity === entity).map((unit) => ` · ${likenessText(unit)}`)),
    { className: `verdict ${outcome}` }));
  const plain = (text) => element("span", { className: "verdict" }, text);
  return [!outcomes && page.has_gold && plain("not scored"), ...chips,
    ...likeness.filter(({ entity }) => !outcomes?.[entity]).map((unit) => plain(`${unit.name}: ${likenessText(unit)}`))];
}

function causeLine(page, { entity, stage, references }) {
  const which = `reference${references.length > 1 ? "s" : ""} ${references.join(", ")}`;
  const wasRight = ["keyframe", "video"].includes(stage);
  const detail = references.length && (wasRight ? ` The memory did its part, with ${which}.` : ` It is in ${which}.`);
  return element("p", { className: "cause" }, `${page.entities[entity]}: `, element("strong", {}, stage), ". ", study.stages[stage], detail || "");
}

function judgeRecord(page, shot, take) {
  const asked = (entry) => present([entry.appearance,
    entry.expected_look && `Does it look like this: ${entry.expected_look}`,
    entry.look_options && `Which look: ${entry.look_options.map((look, at) => `(${at}) ${look}`).join(" ")}`,
    entry.ask_count && "How many?", entry.feature && `Which look-alike: ${entry.feature}`]).map((text) => element("div", {}, text));
  const said = ({ present: seen, ...rest } = {}) => [seen === undefined ? "abstained" : seen ? "yes" : "no",
    ...Object.entries(rest).map(([key, value]) => `${key} ${value}`)].join(", ");
  const rows = shot.roster.map((entry) => [
    element("div", {}, page.entities[entry.entity_id], small(entry.role.replaceAll("_", " "))),
    element("div", {}, asked(entry)), said(take.answers?.[entry.entity_id])]);
  return element("div", { className: "record" }, tableOf(["Entity", "Asked", "Said"], [rows]),
    small(`It was not told the roles. It was ${shot.judge_sees_prompt ? "also" : "not"} given the prompt.`,
      take.frames && ` It saw frames ${take.frames.join(", ")}.`),
    take.replies && element("pre", {}, take.replies));
}
