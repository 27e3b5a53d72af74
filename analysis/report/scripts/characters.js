// Each character's crops across the shots, with the outliers and the shots where it was not found.
"use strict";

// The choices that the section shows. It is rebuilt only for others, so that open stories stay open.
let charactersShown = null;

const flagOf = ({ thumbnail, outlier }) => (thumbnail ? outlier && "outlier" : "not found");

function cropCard(story, condition, crop) {
  const score = (label, key) => crop[key] !== null &&
    element("small", { className: crop.outlier === key ? "worse" : "" }, `${label} ${crop[key].toFixed(2)}`);
  return Object.assign(linkTo(toShot(story, crop.shot, condition),
    crop.thumbnail ? element("img", { src: `data:image/webp;base64,${crop.thumbnail}`, alt: "" }) : element("span", { className: "blank" }, "✗"),
    element("span", {}, `shot ${crop.shot}`, flagOf(crop) && `: ${flagOf(crop)}`),
    score("similarity", "similarity"), score("text match", "text_match"),
    crop.outlier === "change" && element("small", { className: "worse" }, "changes from here")), { className: flagOf(crop) ? "flagged" : "" });
}

function stripsOf(view, story, { strips, without_crops, min_crops }) {
  const shown = strips.filter(({ condition }) => view.conditions?.includes(condition) ?? true);
  const title = ({ name, drafted, condition }) => `${name}${drafted ? " (drafted cast)" : ""} in ${conditionNamed(condition).label}`;
  const flags = ({ condition, crops }) => crops.filter(flagOf).flatMap((crop, at) =>
    [at ? ", " : ": ", linkTo(toShot(story, crop.shot, condition), `shot ${crop.shot}`), ` ${flagOf(crop)}`]);
  return present([
    without_crops.length > 0 && element("p", { className: "notice" }, `${without_crops.join(", ")}: some shots were measured without crops. `,
      "To add them, move each run's measures/identity.jsonl away, and score again."),
    element("ul", { className: "flags" }, shown.filter(({ crops }) => crops.some(flagOf)).map((strip) => element("li", {}, title(strip), flags(strip)))),
    shown.map((strip) => element("div", { className: "strip" },
      element("h4", {}, title(strip), element("small", {}, strip.look,
        strip.crops.filter(({ thumbnail }) => thumbnail).length < min_crops && " · too few crops to mark outliers")),
      strip.crops.map((crop) => cropCard(story, strip.condition, crop))))]);
}

async function loadCharacters(view) {
  const choices = JSON.stringify([view.story, view.seed, view.conditions]);
  if (!byId("strips") || choices === charactersShown) return () => {};
  const stories = study.stories.filter(({ id, seed, characters }) => characters && isChosen(view, id, seed));
  const first = stories[0] && await load(stories[0].characters);
  const section = (story, at) => {
    const node = element("details", { open: !at }, element("summary", {}, `${story.id}, seed ${story.seed}`), !at && stripsOf(view, story, first));
    const fill = () => load(story.characters).then((data) => node.append(...stripsOf(view, story, data)), (error) => node.append(error.message));
    if (at) node.addEventListener("toggle", fill, { once: true });
    return node;
  };
  return () => {
    charactersShown = choices;
    byId("strips").replaceChildren(...stories.map(section));
  };
}
