// One condition's clip of one shot, with its references and its branches.
"use strict";

// A clip without a keyframe shows its first frame, but a page holds too many to open them all.
const firstFrames = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) target.preload = "metadata";
});

// Swapping the source interrupts a play, and `onerror` tells of a clip that cannot be played.
function play(video) {
  video.play().catch(() => {});
}

// A plain web server cannot send part of a file, so only a copy in memory can be scrubbed.
async function makeSeekable(video) {
  if (!video.src.startsWith("http")) return;
  const [wasPlaying, blob] = [!video.paused, await (await fetch(video.src)).blob()];
  video.src = URL.createObjectURL(blob);
  if (wasPlaying) play(video);
}

async function showMoment(video, seconds) {
  Object.assign(video, { preload: "auto", poster: "", controls: true });
  video.nextElementSibling.textContent = `At ${seconds} s`;
  await makeSeekable(video);
  video.currentTime = seconds;
}

function screenOf(page, take) {
  const still = take.still && pictureAt(page, take.still);
  if (!take.clip) return [still && element("img", { className: "screen", src: still, alt: "" }), small(still ? "The middle frame" : "No picture")];
  const caption = small(still ? "The keyframe. Click to play the clip" : "Click to play");
  const video = element("video", { className: "screen", src: take.clip, tabIndex: 0, muted: true, loop: true, playsInline: true, preload: "none" });
  // Controls would cover the picture, so they come with the first play.
  video.onclick = () => video.controls || play(video);
  video.onkeydown = (event) => video.controls || event.key !== "Enter" || play(video);
  video.onplay = () => {
    video.controls = true;
    caption.textContent = "The clip";
    makeSeekable(video);
  };
  video.onerror = () => { caption.textContent = "This clip is missing, or this browser cannot play it"; };
  if (still) video.poster = still;
  else firstFrames.observe(video);
  return [video, caption];
}

function promptText(prompt) {
  const parts = prompt.split(/（([^）]*)）/).map((part, at) => (at % 2 ? element("span", { className: "look" }, ` (${part})`) : part));
  return element("p", { className: "prompt" }, parts);
}

const branchName = ({ from, variant }) => `${from}/${variant}`;

function referenceLink({ story, page, condition, branch }, reference, remark) {
  const names = (entities) => entities.map((entity) => page.entities[entity]).join(", ");
  const guilty = reference.guilty?.length > 0 && `${reference.shows ? "Shows" : "Its source showed"} ${names(reference.guilty)}`;
  const isOwn = branch && reference.shot >= branch.from;
  const source = reference.given ? `given picture of ${reference.given}` : `${isOwn ? "its own " : ""}shot ${reference.shot}, ${reference.seconds} s`;
  const link = linkTo(toShot(story, Math.max(0, reference.shot), condition.name, reference.given ? null : reference.seconds, isOwn ? branchName(branch) : null),
    reference.image && element("img", { src: pictureAt(page, reference.image), loading: "lazy", alt: "" }),
    element("strong", {}, `${reference.number ?? "New"}. `), source, reference.derived && ", derived",
    remark && element("small", { className: "remark" }, remark),
    guilty && element("small", { className: "worse" }, guilty),
    reference.caption && reference.caption !== reference.given && small(`“${reference.caption}”`),
    reference.shows?.length > 0 && small(`Seen: ${names(reference.shows)}`));
  link.className = guilty ? "guilty" : "";
  link.title = "score" in reference ? `Score ${fixed(reference.score)}` : "";
  return link;
}

function givenPictures(page) {
  const figure = ({ name, look, image }) => element("figure", { title: look },
    image && element("img", { src: pictureAt(page, image), loading: "lazy", alt: "" }), element("figcaption", {}, name));
  return page.given.length > 0 && [element("h4", {}, "Given before this shot"), element("div", { className: "references kept given" }, page.given.map(figure))];
}

function ledgerTable(story, condition, entries) {
  const look = ([description, shot]) => element("div", {}, `${description} `, linkTo(toShot(story, Math.max(0, shot), condition.name), shot < 0 ? "given" : `from shot ${shot}`));
  const rows = entries.map(({ name, gone, looks }) => [gone === null ? name : `${name} (gone since shot ${gone})`, element("div", {}, looks.map(look))]);
  return element("div", { className: "record ledger" }, tableOf(["Entity", "Looks"], [rows]));
}

function revisitOf({ views, scores, missing }) {
  const figure = ([caption, webp]) => element("figure", {}, element("img", { src: `data:image/webp;base64,${webp}`, alt: "" }), element("figcaption", {}, caption));
  const shown = (study.results?.headline ?? Object.keys(scores)).filter((key) => typeof scores[key] === "number");
  return [element("div", { className: "views" }, views.map(figure)),
    element("div", { className: "verdicts" }, shown.map((key) => element("span", { className: "verdict" }, `${study.results?.metrics[key].label ?? key} ${fixed(scores[key])}`))),
    ...[...new Set(Object.values(missing))].map((why) => small(why))];
}

function takeCard(context, take, heading, more = []) {
  const { story, page, shot, condition, cases } = context;
  const references = take.references.map((reference) => referenceLink(context, reference));
  return element("div", { className: Object.values(take.outcomes ?? {}).includes("returned") ? "take violation" : "take" },
    element("h4", {}, heading, take.flags && ` (${take.flags.join(", ")})`),
    take.prompt && promptText(take.prompt),
    take.continues && small("Continues from the last frame of the shot before"),
    take.refusal ? element("p", { className: "notice" }, `Not made, and not scored. ${take.refusal}`) : screenOf(page, take),
    element("div", { className: "verdicts" }, cases && element("span", { className: "verdict cases" }, cases),
      take.unparsable && element("span", { className: "verdict unsure" }, "unparsable reply"), outcomeChips(context, take)),
    (take.causes ?? []).map((cause) => causeLine(page, cause)),
    element("div", { className: "references" }, references, more),
    take.text && element("p", { className: "added" }, element("strong", {}, "Added text: "), take.text),
    take.sent && foldout("The prompt as it was sent", () => element("pre", {}, take.sent)),
    take.references.some((reference) => reference.is_unjudged) && small("Not every reference has been judged, so one that shows a forbidden entity may be unmarked.",
      !context.branch && " Run memreel attribute to judge them."),
    take.revisit && revisitOf(take.revisit),
    shot.roster && take.outcomes && foldout("What the judge was asked, and said", () => judgeRecord(page, shot, take)),
    take.ledger && foldout("Ledger after this shot", () => ledgerTable(story, condition, take.ledger)),
    take.state && foldout("Memory state", () => element("pre", {}, JSON.stringify(take.state, null, 1))));
}

function branchCard(context, parent, branch, isAtItsStart) {
  const changes = present([branch.dropped.length > 0 && `without reference ${branch.dropped.join(", ")}`,
    branch.added > 0 && `with ${counted(branch.added, "other picture")}`, branch.text_change]).join(", ") || "unchanged";
  const name = `${context.condition.name}:${branch.variant}`;
  const heading = isAtItsStart ? [`Branch at shot ${branch.from}: ${changes}`, small(name)]
    : [`After the branch at shot ${branch.from}`, small(`${name}. Shot ${branch.from} was made ${changes}. Here the memory chose its references as usual.`)];
  const dropped = branch.dropped.filter(() => isAtItsStart).map((rank) =>
    Object.assign(referenceLink(context, parent.references[rank], "Dropped"), { className: parent.references[rank].guilty?.length ? "dropped guilty" : "dropped" }));
  const card = takeCard({ ...context, cases: null, branch }, branch, heading, dropped);
  card.classList.add("branch");
  return card;
}
