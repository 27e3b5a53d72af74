// One entity through a story: how it fared in each condition, and what a ledger kept of it.
"use strict";

const GLYPHS = { shown: "✓", covered: "✓", avoided: "–", missed: "✗", uncovered: "✗", stale: "≈", returned: "!", unsure: "?", uninvited: "+" };

// A part of a clip's frame. It may never have been handed over, and so have no file of its own.
function cropOf(page, condition, { shot, seconds, box }) {
  const take = page.shots[shot]?.takes[condition.name];
  const still = shot < 0 ? page.given.at(shot)?.image : !take?.clip && take?.still;
  if (shot < 0) return still && element("img", { src: pictureAt(page, still), alt: "" });
  const picture = take?.clip ? element("video", { src: take.clip, muted: true, preload: "auto" }) : still && element("img", { src: pictureAt(page, still), alt: "" });
  if (!picture) return null;
  if (take.clip) makeSeekable(picture).then(() => { picture.currentTime = seconds; });
  const [left, top, right, bottom] = box ?? [0, 0, 1, 1];
  const [across, down] = [right - left, bottom - top];
  const frame = element("span", { className: "crop" }, picture);
  frame.style.aspectRatio = (across * page.size[0]) / (down * page.size[1]);
  Object.assign(picture.style, { width: `${100 / across}%`, height: `${100 / down}%`, left: `${(-100 * left) / across}%`, top: `${(-100 * top) / down}%` });
  return frame;
}

function recordOf(story, page, condition, { name, looks, absences, is_from_captions: isFromCaptions }) {
  const toSource = (shot, seconds, ...children) => linkTo(toShot(story, Math.max(0, shot), condition.name, shot < 0 ? null : seconds), ...children);
  const view = (own) => Object.assign(
    toSource(own.shot, own.seconds, cropOf(page, condition, own), own.shot < 0 ? "given" : `shot ${own.shot}, ${own.seconds} s`,
      "evicted" in own && element("small", { className: "worse" }, `Evicted after shot ${own.evicted}`)),
    { className: "evicted" in own ? "dropped" : "" });
  return element("div", { className: "record" }, element("h4", {}, named(condition, `${condition.label}: ${name}`)),
    isFromCaptions && small("The references that it passed under this name"),
    absences.map(([left, back]) => element("p", { className: "cause" }, `Gone since shot ${left}`, back !== null && `, and back in shot ${back}`, ".")),
    looks.flatMap((look) => [
      look.from !== null && element("p", { className: "cause" }, `${look.description} `, toSource(look.from, null, look.from < 0 ? "given" : `from shot ${look.from}`)),
      element("div", { className: "references crops" }, look.views.map(view))]));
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
    tableOf(["Shot", ...shots], [conditions.map((condition) => [named(condition), ...shots.map((shot) => cell(shot, condition))])]),
    element("p", { className: "notes" }, [...used].map((found) => `${GLYPHS[found]} ${OUTCOMES[found]}`).join(", ")),
    ...conditions.flatMap((condition) => (page.records[condition.name]?.[view.entity] ?? []).map((record) => recordOf(story, page, condition, record)))];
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
    // It stands with the shot being read, so that the reader need not leave that.
    if (view.place) cardAt(listed.places[listed.at])?.querySelector(".prompt").after(byId("timeline"));
  };
}
