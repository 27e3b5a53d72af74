// Rates for the chosen stories and seeds. Intervals belong to the whole study alone.
"use strict";

// Only odd sixteenths lie exactly between two roundings. They go to the even one, as in the tables.
const fixed = (value) => (Math.abs(value * 16) % 2 === 1 ? (2 * Math.round(value * 500)) / 1000 : value).toFixed(3);
const signed = (value) => `${value < 0 ? "−" : "+"}${fixed(Math.abs(value))}`;
const isWhole = (view) => study.stories.every(({ id, seed }) => isChosen(view, id, seed));
const analysed = (view) => shownConditions(view).filter(({ name }) => Object.hasOwn(study.results.point, name));

function tally(view, condition, key) {
  const found = { hits: 0, cases: 0, stories: 0 };
  for (const [story, seeds] of Object.entries(study.results.counts[condition])) {
    const before = found.cases;
    for (const [seed, counts] of Object.entries(seeds)) {
      const [hits, cases] = (isChosen(view, story, seed) && counts[key]) || [0, 0];
      found.hits += hits;
      found.cases += cases;
    }
    found.stories += found.cases > before;
  }
  return found;
}

function rate(view, condition, key) {
  // An F1 is made of a recall and a precision.
  const parts = study.results.metrics[key]?.parts;
  const found = tally(view, condition, parts?.[0] ?? key);
  if (isWhole(view)) {
    return { ...found, ...study.results.interval[condition][key], value: study.results.point[condition][key] };
  }
  let value = found.cases ? found.hits / found.cases : null;
  if (parts && value) {
    const precision = rate(view, condition, parts[1]).value;
    value = precision === null ? null : (2 * value * precision) / (value + precision);
  }
  return { ...found, value, lo: null, hi: null };
}

// `verdict` is better, worse, higher or lower only where the interval allows one. Else it says why not.
function difference(view, { name, baseline }, key) {
  const [ours, theirs] = [name, baseline].map((condition) => condition && rate(view, condition, key));
  if (!baseline || ours.value === null || theirs.value === null) return null;
  const found = { from: theirs.value, to: ours.value, value: ours.value - theirs.value, lo: null, hi: null };
  if (!isWhole(view)) return found;
  const { diff, lo, hi } = study.results.diff[name][key];
  found.value = diff ?? found.value;
  const { paper, holm } = study.results.marks[name][key];
  if (!paper) {
    const isFew = ours.stories < study.results.fewest_stories;
    const reason = isFew ? `too few stories with a case: ${ours.stories}` : lo === null ? "the same in every story" : "no clear change";
    return { ...found, lo, hi, reason };
  }
  const direction = paper === "+" ? "higher" : "lower";
  const { better } = study.results.metrics[key];
  return { ...found, lo, hi, holm, verdict: !better ? direction : better === direction ? "better" : "worse" };
}
