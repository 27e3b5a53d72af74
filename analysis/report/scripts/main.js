// Show whatever the address says.
"use strict";

let renders = 0;

function say(problem, ...actions) {
  byId("problem").replaceChildren(problem, ...actions);
  byId("problem").hidden = !problem;
}

async function render(event) {
  const [view, ticket] = [readView(), ++renders];
  const unknown = unknownNames(view);
  say(unknown.length ? `This report has no ${unknown.join(", and no ")}.` : "");
  updateControls(view);
  hideUnchosen(view);
  try {
    const parts = await Promise.all([loadResults(view), loadShots(view), loadEntities(view), loadCharacters(view)]);
    if (ticket !== renders) return;
    parts.forEach((putInPlace) => putInPlace());
    scrollToThePlace(view, event?.type === "hashchange");
    if (unknown.length) byId("problem").scrollIntoView();
  } catch (error) {
    if (ticket !== renders) return;
    byId("cards").replaceChildren();
    say(`${error.message} `, element("button", { onclick: () => location.reload() }, "Retry"));
    byId("problem").scrollIntoView();
  }
}

function begin() {
  makeControls();
  trackReading();
  addEventListener("hashchange", render);
  // A link to where one already is changes no address.
  addEventListener("click", ({ target }) => target.closest("a")?.href === location.href && render());
  render();
}
