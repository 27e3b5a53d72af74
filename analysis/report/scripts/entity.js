// One entity through a story: how it fared in each condition, and what a ledger kept of it.
"use strict";

const GLYPHS = { shown: "✓", covered: "✓", avoided: "–", missed: "✗", uncovered: "✗", stale: "≈", returned: "!", unsure: "?", uninvited: "+" };

function isAbout(name, text) {
  const wordsOf = (words) => words.toLowerCase().split(/[^\p{L}\p{N}]+/u).filter(Boolean);
  const [ours, theirs] = [wordsOf(name), wordsOf(text.replace(/'s face$/, ""))];
  return ours.every((word) => theirs.includes(word)) || theirs.every((word) => ours.includes(word));
}

// Each distinct picture that was handed over under the entity's name, and the looks on record.
function keptOf(story, page, condition, name) {
  const takes = present(page.shots.map((shot) => shot.takes[condition.name]));
  const crops = new Map(takes.flatMap(({ references }) => references)
    .filter(({ caption }) => caption && !caption.includes(", ") && isAbout(name, caption))
    .map((reference) => [`${reference.shot} ${reference.seconds} ${reference.caption}`, { ...reference, guilty: [], shows: [] }]));
  const entries = (takes.findLast((take) => take.ledger)?.ledger ?? []).filter((entry) => isAbout(name, entry.name));
  return (crops.size > 0 || entries.length > 0) && element("div", {}, element("h4", {}, named(condition)),
    entries.length > 0 && ledgerTable(story, condition, entries),
    element("div", { className: "references kept" }, [...crops.values()].map((crop, rank) => referenceLink({ story, page, condition }, crop, rank))));
}

function timelineOf(view, story, page) {
  const [conditions, name] = [shownConditions(view), page.entities[view.entity]];
  const outcome = (shot, condition) => page.shots[shot].takes[condition.name]?.outcomes?.[view.entity];
  const shots = [...page.shots.keys()].filter((shot) => conditions.some((condition) => outcome(shot, condition)));
  const cell = (shot, condition, found = outcome(shot, condition)) => found && Object.assign(
    linkTo(toShot(story, shot, condition.name), GLYPHS[found]),
    { className: `verdict ${found}`, title: OUTCOMES[found], ariaLabel: `Shot ${shot}: ${OUTCOMES[found]}` });
  const used = new Set(shots.flatMap((shot) => present(conditions.map((condition) => outcome(shot, condition)))));
  return [element("h3", {}, `${name}, in ${story.id} with seed ${story.seed}`),
    tableOf(["Shot", ...shots], conditions.map((condition) => [named(condition), ...shots.map((shot) => cell(shot, condition))])),
    element("p", { className: "notes" }, [...used].map((found) => `${GLYPHS[found]} ${OUTCOMES[found]}`).join(", ")),
    conditions.map((condition) => keptOf(story, page, condition, name))];
}

async function loadEntities(view) {
  const stories = study.stories.filter(({ id, seed }) => isChosen(view, id, seed));
  const isOneStory = new Set(stories.map(({ id }) => id)).size === 1;
  const pages = await Promise.all((isOneStory ? stories : []).map(({ file }) => load(file)));
  return () => {
    const entities = pages[0]?.entities ?? {};
    const isFollowed = Object.hasOwn(entities, view.entity);
    setOptions(byId("entity"), isOneStory ? "No entity" : "Choose a story first", Object.entries(entities), isFollowed && view.entity);
    byId("timeline").replaceChildren(...present(isFollowed ? stories.flatMap((story, at) => timelineOf(view, story, pages[at])) : []));
  };
}
