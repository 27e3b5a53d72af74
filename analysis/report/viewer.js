// The story viewer. Users' text only ever reaches the page as text nodes.
"use strict";

const memreel = (() => {
  const PAGE_SIZE = 12;
  const FILTERS = {
    returned: "A forbidden entity came back",
    disagree: "Conditions disagree",
    stale: "Stale look",
    unparsable: "Unparsable reply",
    branched: "Branched",
  };
  const STAGES = {
    history: "no earlier clip showed it",
    selection: "an earlier clip showed it, but no reference did",
    keyframe: "the keyframe left it out",
    video: "the video lost it",
    references: "a reference showed it",
    generator: "no reference showed it",
    judge: "the second judge disagrees",
    unresolved: "the judge was unsure",
    unattributed: "not attributed yet: run memreel attribute",
  };
  const OUTCOMES = {
    shown: "shown",
    missed: "missed",
    stale: "in an old look",
    returned: "came back",
    avoided: "stayed away",
    uninvited: "not cast",
    covered: "in the references",
    uncovered: "not in the references",
  };

  let index;
  let renders = 0;
  const view = { story: 0, filter: null, page: 0, target: null, hidden: new Set() };
  const stories = new Map();
  const arrivals = new Map();

  // A clip without a keyframe shows its first frame, but a page holds too many to open them all.
  const firstFrames = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) target.preload = "metadata";
  });

  function element(tag, properties = {}, ...children) {
    const node = Object.assign(document.createElement(tag), properties);
    node.append(...children.filter(Boolean));
    return node;
  }

  function load(number) {
    if (!stories.has(number)) {
      stories.set(number, new Promise((resolve, reject) => {
        arrivals.set(number, resolve);
        document.head.append(element("script", { src: `data/${number}.js`, onerror: reject }));
      }));
    }
    return stories.get(number);
  }

  function show(change) {
    Object.assign(view, { page: 0, target: null }, change);
    return render();
  }

  // A filter searches every story; without one, the chosen story is shown whole.
  function candidates(filter) {
    return index.stories.flatMap((story, number) => story.findings.flatMap((found, shot) =>
      (filter ? found.includes(filter) : number === view.story) ? [[number, shot]] : []));
  }

  // The index knows of all conditions. With some hidden, each shot is looked at again.
  async function matches() {
    const found = candidates(view.filter);
    if (!view.filter || !view.hidden.size) return found;
    const pages = await Promise.all(found.map(([number]) => load(number)));
    return found.filter(([, shot], at) => passes(pages[at].shots[shot]));
  }

  function passes(shot) {
    const takes = Object.entries(shot.takes)
      .filter(([name, take]) => !view.hidden.has(name) && take.verdicts).map(([, take]) => take);
    if (view.filter === "branched") return shot.branches.some((branch) => !view.hidden.has(branch.condition));
    if (view.filter in STAGES) return takes.some((take) => take.causes?.some((cause) => cause[1] === view.filter));
    if (view.filter === "unparsable") return takes.some((take) => "unparsable" in take);
    if (view.filter !== "disagree") return takes.some((take) => has(take, view.filter));
    const summary = (take) => JSON.stringify(take.verdicts.filter((v) => v[1] !== "uninvited"));
    return new Set(takes.map(summary)).size > 1;
  }

  const has = (take, outcome) => (take.verdicts || []).some((verdict) => verdict[1] === outcome);

  async function render() {
    const ticket = ++renders;
    const found = await matches();
    const visible = found.slice(view.page * PAGE_SIZE, (view.page + 1) * PAGE_SIZE);
    const pages = await Promise.all(visible.map(([number]) => load(number)));
    if (ticket !== renders) return;
    firstFrames.disconnect();
    const cards = visible.map(([number, shot], at) => shotCard(number, pages[at], shot));
    document.getElementById("shots").replaceChildren(...cards);
    document.getElementById("story").value = view.story;
    for (const button of document.querySelectorAll("#filters button")) {
      button.setAttribute("aria-pressed", button.value === (view.filter || ""));
    }
    for (const box of document.querySelectorAll("#conditions input")) box.checked = !view.hidden.has(box.value);
    for (const pager of document.querySelectorAll(".pager")) {
      pager.replaceChildren(...pageControls(found.length));
    }
    document.querySelector(".shot.target")?.scrollIntoView();
  }

  function pageControls(total) {
    const first = view.page * PAGE_SIZE;
    const turn = (label, page, disabled) => element("button", {
      disabled,
      onclick: () => show({ page }).then(() => document.getElementById("viewer").scrollIntoView()),
    }, label);
    return [
      turn("Previous", view.page - 1, view.page === 0),
      turn("Next", view.page + 1, first + PAGE_SIZE >= total),
      total ? `${first + 1}–${Math.min(total, first + PAGE_SIZE)} of ${total} shots` : "No such shots",
    ];
  }

  function storyName({ id, seed }) {
    return index.stories.some((other) => other.seed !== seed) ? `${id}, seed ${seed}` : id;
  }

  function promptText(prompt) {
    const parts = prompt.split(/(（[^）]*）)/).map((part, at) =>
      at % 2 ? element("span", { className: "look" }, part) : part);
    return element("p", { className: "prompt" }, ...parts);
  }

  function shotCard(number, story, position) {
    const shot = story.shots[position];
    const takes = index.conditions
      .filter(({ name }) => !view.hidden.has(name) && Object.hasOwn(shot.takes, name))
      .map((condition) => takeCard(number, condition, story.homes[condition.name], shot.takes[condition.name]));
    const branches = shot.branches.filter(({ condition }) => !view.hidden.has(condition)).map((branch) => {
      const name = `${branch.condition}, branch ${branch.variant}${branch.shot < shot.shot ? ` at shot ${branch.shot}` : ""}`;
      const card = takeCard(number, { name }, branch.home, branch.take);
      card.classList.add("branch");
      return card;
    });
    const link = element("a", { href: `#shot=${number}.${shot.shot}` }, `Shot ${shot.shot}`);
    const facts = [storyName(index.stories[number]), shot.segment, ...shot.stresses];
    return element("article", { className: shot.shot === view.target ? "shot target" : "shot" },
      element("div", { className: "meta" }, link, ` · ${facts.join(" · ")}`),
      promptText(shot.prompt),
      element("div", { className: "takes" }, ...takes, ...branches));
  }

  function takeCard(number, condition, home, take) {
    const flags = [condition.privileged && "privileged", condition.imported && "whole system", ...take.flags];
    const video = element("video", {
      src: `${home}/${take.clip}`, controls: !take.poster, muted: true, loop: true,
      preload: "none", tabIndex: 0,
      onmouseenter: () => { video.controls = true; },
      onfocus: () => { video.controls = true; },
    });
    if (take.poster) video.poster = `${home}/${take.poster}`;
    else firstFrames.observe(video);
    const verdicts = (take.verdicts || []).map(([name, outcome]) =>
      element("span", { className: `verdict ${outcome}` }, `${name}: ${OUTCOMES[outcome]}`));
    return element("div", { className: has(take, "returned") ? "take violation" : "take" },
      element("h4", {}, condition.name, ...flags.filter(Boolean).map((flag) => ` (${flag})`)),
      take.prompt && promptText(take.prompt),
      video,
      element("div", { className: "verdicts" }, ...verdicts,
        !take.verdicts && element("span", { className: "verdict" }, "not scored")),
      ...(take.causes || []).map(causeLine),
      element("div", { className: take.references.length > 6 ? "references many" : "references" },
        ...take.references.map((reference) => referenceLink(number, home, reference))),
      "unparsable" in take && foldout("Unparsable reply", take.unparsable),
      "ledger" in take && ledgerTable(number, take.ledger),
      "state" in take && foldout("Memory state", JSON.stringify(take.state, null, 1)));
  }

  function causeLine([name, stage, references]) {
    const which = references.length ? ` (reference ${references.join(", ")})` : "";
    return element("p", { className: "cause" }, `${name}: `, element("b", {}, stage), `, ${STAGES[stage]}${which}`);
  }

  function ledgerTable(number, entries) {
    const look = ([description, shot], at, all) => element("div", { className: at + 1 < all.length ? "earlier" : "" },
      `${description} `, shot === null ? "(no trusted view)" : element("a", { href: `#shot=${number}.${shot}` }, `shot ${shot}`));
    const rows = entries.map(({ name, gone, looks }) => element("tr", { className: gone === null ? "" : "gone" },
      element("th", {}, name, gone !== null && ` (gone since shot ${gone})`), element("td", {}, ...looks.map(look))));
    return element("details", {}, element("summary", {}, "Ledger after this shot"),
      element("table", { className: "ledger" }, ...rows));
  }

  function referenceLink(number, home, reference) {
    const label = `shot ${reference.shot}, ${reference.seconds} s${reference.derived ? ", derived" : ""}`;
    const details = [
      reference.caption,
      "score" in reference && `score ${reference.score.toFixed(3)}`,
      reference.shows && `shows ${reference.shows.join(", ") || "nothing on the roster"}`,
    ];
    return element("a", { href: `#shot=${number}.${reference.shot}`, title: details.filter(Boolean).join("\n") },
      element("img", { src: `${home}/${reference.image}`, loading: "lazy", alt: `Reference from ${label}` }),
      label);
  }

  function foldout(heading, text) {
    return element("details", {}, element("summary", {}, heading), element("pre", {}, text));
  }

  function followLink() {
    const [, stage, condition] = location.hash.match(/^#stage=(\w+)\/(.+)$/) || [];
    if (stage) {
      const only = decodeURIComponent(condition);
      view.hidden = new Set(index.conditions.map(({ name }) => name).filter((name) => name !== only));
      show({ filter: stage }).then(() => document.getElementById("viewer").scrollIntoView());
      return true;
    }
    const [, story, shot] = (location.hash.match(/^#shot=(\d+)\.(\d+)$/) || []).map(Number);
    if (!index.stories[story]) return false;
    show({ story, filter: null, page: Math.floor(shot / PAGE_SIZE), target: shot });
    return true;
  }

  function start(given) {
    index = given;
    const picker = document.getElementById("story");
    picker.append(...index.stories.map((story, value) => element("option", { value }, storyName(story))));
    picker.onchange = () => show({ story: Number(picker.value), filter: null });

    const stages = Object.keys(STAGES).map((stage) => [stage, `Cause: ${stage}`]);
    const filters = [...Object.entries(FILTERS), ...stages]
      .map(([value, label]) => [value, label, candidates(value).length])
      .filter(([value, , count]) => count || ["returned", "disagree"].includes(value))
      .map(([value, label, count]) =>
        element("button", { value, onclick: () => show({ filter: value }) }, `${label} (${count})`));
    const whole = element("button", { value: "", onclick: () => show({ filter: null }) }, "Whole story");
    document.getElementById("filters").append(whole, ...filters);

    document.getElementById("conditions").append(...index.conditions.map(({ name }) => {
      const onchange = ({ target }) => {
        view.hidden[target.checked ? "delete" : "add"](name);
        show({ page: view.filter ? 0 : view.page });
      };
      return element("label", {}, element("input", { type: "checkbox", checked: true, value: name, onchange }), name);
    }));
    addEventListener("hashchange", followLink);
    if (!followLink()) render();
  }

  return { start, addStory: (number, story) => arrivals.get(number)(story) };
})();
