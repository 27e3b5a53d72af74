// The list of shots: which pass the choices, and one page of them.
"use strict";

const PAGE_SIZE = 8;
const FILTERS = {
  returned: "A forbidden entity came back",
  missed: "Something was missed",
  disagree: "Conditions disagree",
  stale: "Stale look",
  unsure: "Judge unsure",
  unparsable: "Unparsable reply",
  flags: "Flagged clip",
  branches: "Branched",
  revisit: "First view and revisit",
};
// The places that pass the choices, and which of them is being read.
let listed = { places: [], at: 0 };

// `metric:KEY` passes every shot with a case of that metric, and `short:KEY` those that fell short.
function metricOf(filter) {
  const [, kind, key] = filter?.match(/^(metric|short):(.*)$/) ?? [];
  return Object.hasOwn(study.results?.metrics ?? {}, key) ? { ...study.results.metrics[key], onlyShort: kind === "short" } : null;
}

function passing(view, filter, cases) {
  const columns = shownConditions(view).map((condition) => study.conditions.indexOf(condition));
  return study.stories.flatMap((story, number) => (!isChosen(view, story.id, story.seed) ? [] : story.shots.flatMap((all, shot) => {
    const takes = present(columns.map((column) => all[column] && { kind: all[column][0], alike: all[column][1] }));
    const passes = cases ? cases.has(`${number}/${shot}`)
      : filter === "disagree" ? new Set(takes.map(({ alike }) => alike).filter(Boolean)).size > 1
        : takes.some(({ kind }) => !filter || study.findings[kind].includes(filter));
    return passes ? [{ story, number, shot }] : [];
  })));
}

// By story number and shot: what each condition added to the metric there.
async function casesOf(view, metric) {
  const [byCondition, found] = [await load(metric.file), new Map()];
  const isShort = (hits, total) => (metric.better === "lower" ? hits > 0 : hits < total);
  const shown = shownConditions(view).filter(({ name }) => Object.hasOwn(byCondition, name));
  for (const { name } of shown) {
    for (const [number, shot, hits, total] of byCondition[name]) {
      const own = found.get(`${number}/${shot}`) ?? { said: new Map() };
      own.said.set(name, `${metric.label}: ${metric.is_share && Number.isInteger(hits) ? `${hits} of ${total}` : fixed(hits / total)}`);
      own.isShort ||= isShort(hits, total) && [null, name].includes(view.behind);
      found.set(`${number}/${shot}`, own);
    }
  }
  return new Map([...found].filter(([, { isShort: short }]) => short || !metric.onlyShort));
}

function shotCard(view, { story, shot: position }, page, cases) {
  const [shot, isTarget] = [page.shots[position], view.place === placeOf(story, position)];
  const cards = shownConditions(view).filter(({ name }) => Object.hasOwn(shot.takes, name)).flatMap((condition) => {
    const take = shot.takes[condition.name];
    const context = { story, page, shot, position, condition, cases: cases?.said.get(condition.name) };
    const card = takeCard(context, take, named(condition));
    const mark = (own, name) => own.classList.toggle("target", isTarget && view.of === condition.name && view.branch === name);
    const branches = (take.branches ?? []).map((branch) => branchCard(context, take, branch, branch.from === position));
    mark(card, null);
    branches.forEach((own, at) => mark(own, branchName(take.branches[at])));
    return branches.length ? element("div", { className: "takes family" }, card, branches) : card;
  });
  const facts = [story.id, `seed ${story.seed}`, shot.segment, ...(shot.stresses.length ? [`tests ${shot.stresses.join(", ").replaceAll("_", " ")}`] : [])];
  const article = element("article", { className: "shot", tabIndex: -1 },
    element("div", { className: "meta" }, linkTo(toShot(story, position), `Shot ${position}`), ` · ${facts.join(" · ")}`),
    promptText(shot.prompt), shot === page.shots[0] && givenPictures(page), element("div", { className: "takes" }, cards));
  article.dataset.place = placeOf(story, position);
  return article;
}

// Returns what puts the page in place, so that a slow load cannot undo a later choice.
async function loadShots(view) {
  const metric = metricOf(view.filter);
  const cases = metric && await casesOf(view, metric);
  const found = passing(view, view.filter, cases);
  const places = found.map(({ story, shot }) => placeOf(story, shot));
  // A place that does not pass gives way to the next that does.
  const wanted = positionOf(view.place) ?? { number: 0, shot: 0 };
  const next = found.findIndex(({ number, shot }) => (number - wanted.number || shot - wanted.shot) >= 0);
  const reading = next < 0 ? Math.max(0, found.length - 1) : next;
  const first = reading - (reading % PAGE_SIZE);
  const visible = found.slice(first, first + PAGE_SIZE);
  const pages = await Promise.all(visible.map(({ story }) => load(story.file)));
  return () => {
    listed = { places, at: reading };
    // The timeline may stand in one of the cards.
    byId("cards").before(byId("timeline"));
    for (const video of byId("cards").querySelectorAll("video")) firstFrames.unobserve(video);
    byId("cards").replaceChildren(...visible.map((at, n) => shotCard(view, at, pages[n], cases?.get(`${at.number}/${at.shot}`))));
    byId("previous").ariaDisabled = first === 0;
    byId("next").ariaDisabled = first + PAGE_SIZE >= found.length;
    byId("count").textContent = found.length ? `${first + 1}–${first + visible.length} of ${found.length.toLocaleString("en")}` : "No such shots";
    const video = document.querySelector("#cards .take.target video");
    if (video && view.t !== null && Number.isFinite(Number(view.t))) showMoment(video, Number(view.t));
  };
}

function moveBy(shots) {
  const view = readView();
  const from = listed.places.includes(view.place) ? listed.places.indexOf(view.place) : listed.at;
  // A page is turned to its first shot.
  const to = Math.abs(shots) === PAGE_SIZE ? from - (from % PAGE_SIZE) + shots : from + shots;
  if (listed.places[to]) return go({ place: listed.places[to], at: "shots" });
}
