// The address follows the reader, so that Back, the keys and a copied link all start from what is being read.
"use strict";

// Where the page last scrolled by itself. The last shots of a page cannot reach its top.
let scrolledTo = 0;
// The address that the page shows. A late scroll must not write over one that is still to be shown.
let shownAddress = null;

const cardAt = (place) => [...document.querySelectorAll("#cards .shot")].find((card) => card.dataset.place === place);
const noteScroll = () => history.replaceState({ scrollY }, "");

function noteReading(card) {
  const change = card ? { place: card.dataset.place, at: "shots" } : { at: null };
  if (Object.entries(change).some(([key, value]) => readView()[key] !== value)) history.replaceState(null, "", addressOf(change));
  shownAddress = location.href;
}

function followScroll() {
  if (location.href !== shownAddress || Math.abs(scrollY - scrolledTo) < 2) return;
  scrolledTo = NaN;
  const cards = [...document.querySelectorAll("#cards .shot")];
  const isReached = (card) => card.getBoundingClientRect().top < byId("browse").getBoundingClientRect().bottom + innerHeight / 8;
  const { top, bottom } = byId("shots").getBoundingClientRect();
  noteReading(top < innerHeight / 4 && bottom > 0 && cards.findLast(isReached));
}

function scrollToThePlace(view, isReturning) {
  const card = view.at === "shots" && view.place && cardAt(listed.places[listed.at]);
  const target = card && card.querySelector(".take.target");
  if (card) card.scrollIntoView();
  else if (isReturning && history.state) scrollTo(0, history.state.scrollY);
  else byId(view.at)?.scrollIntoView();
  if (target) target.scrollIntoView({ block: "nearest" });
  if (card && document.activeElement === document.body) card.focus({ preventScroll: true });
  [scrolledTo, shownAddress] = [scrollY, location.href];
}

function trackReading() {
  history.scrollRestoration = "manual";
  addEventListener("scroll", followScroll);
  addEventListener("click", ({ target }) => {
    const card = target.closest("#cards .shot");
    if (card) noteReading(card);
    noteScroll();
  }, true);
}
