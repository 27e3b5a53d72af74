// The address is the only state. It names things, so that a link outlives a rebuild.
"use strict";

// `place` is story/seed/shot, the shot being read. `of`, `branch` and `t` pick out a clip and a moment there.
// `behind` is the condition whose rate a filter is about.
const KEYS = ["story", "seed", "filter", "behind", "entity", "place", "of", "branch", "t", "at"];

function readView() {
  const given = new URLSearchParams(location.hash.slice(1));
  const view = Object.fromEntries(KEYS.map((key) => [key, given.get(key)]));
  return { ...view, conditions: given.has("condition") ? given.getAll("condition") : null };
}

function addressOf(change) {
  const view = { ...readView(), of: null, branch: null, t: null, ...change };
  const pairs = KEYS.filter((key) => view[key] !== null).map((key) => [key, view[key]]);
  const conditions = view.conditions?.length === 0 ? [""] : view.conditions ?? [];
  return `#${new URLSearchParams([...pairs, ...conditions.map((name) => ["condition", name])])}`;
}

function go(change) {
  noteScroll();
  history.pushState(null, "", addressOf(change));
  return render();
}

const linkTo = (change, ...children) => element("a", { href: addressOf(change) }, ...children);
const placeOf = (story, shot) => `${story.id}/${story.seed}/${shot}`;
const isChosen = (view, story, seed) => [null, story].includes(view.story) && [null, seed].includes(view.seed);
const conditionNamed = (name) => study.conditions.find((condition) => condition.name === name);
const shownConditions = (view) => study.conditions.filter(({ name }) => view.conditions?.includes(name) ?? true);

// A shot in its whole story, with one condition picked out.
function toShot(story, shot, of = null, t = null, branch = null) {
  return { story: story.id, seed: story.seed, filter: null, place: placeOf(story, shot), of, t, branch, at: "shots" };
}

// A place as its story's number and its shot, or null if the report lacks it.
function positionOf(place) {
  const [, name, shot] = place?.match(/^(.*)\/(\d+)$/) ?? [];
  const number = study.stories.findIndex(({ id, seed }) => `${id}/${seed}` === name);
  return study.stories[number]?.shots[shot] ? { number, shot: Number(shot) } : null;
}

function unknownNames(view) {
  const has = (key, value) => value === null || study.stories.some((story) => story[key] === value);
  const conditions = (view.conditions ?? []).filter((name) => name && !study.conditions.some((c) => c.name === name));
  return present([!has("id", view.story) && `story ${view.story}`, !has("seed", view.seed) && `seed ${view.seed}`,
    conditions.map((name) => `condition ${name}`), view.place !== null && !positionOf(view.place) && `shot ${view.place}`,
    view.t !== null && !Number.isFinite(Number(view.t)) && `moment ${view.t}`]);
}
