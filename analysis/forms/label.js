// The labelling page.

const { header, entries } = data;
const WORDS = { y: "yes", n: "no", u: "unsure" };
const clips = [...new Set(entries.map((entry) => entry.clip))];
const gaps = () => [...entries.keys()].filter((index) => !kept(index));
let at = gaps()[0] ?? 0;

function show(index = at) {
  at = Math.max(0, Math.min(entries.length - 1, index));
  const [{ clip }, left] = [entries[at], gaps().length];
  showRows(clip, entries.flatMap((entry, i) => (entry.clip === clip ? [row(entry, i)] : [])));
  byId("progress").textContent = `Clip ${clips.indexOf(clip) + 1} of ${clips.length}. `
    + (left ? `${left} answers left.` : "All are answered. Save them.");
}

function row(entry, index) {
  const button = (word) => made("button", { ariaPressed: kept(index) === word, onclick: () => canAnswer() && answer(index, word) }, word);
  return made("li", { ariaCurrent: index === at },
    made("span", {}, entry.name, made("small", {}, entry.appearance)), ...Object.values(WORDS).map(button));
}

function toGap() {
  const open = gaps();
  show(open.find((index) => index > at) ?? open[0]);
}

function answer(index, word) {
  keep(index, word);
  if (index + 1 < entries.length) show(index + 1);
  else toGap();
}

function turn(step) {
  const clip = clips[clips.indexOf(entries[at].clip) + step];
  if (clip) show(entries.findIndex((entry) => entry.clip === clip));
}

// Only gaps are filled, so that an older file cannot undo a newer answer.
byId("load").onchange = async ({ target }) => {
  const saved = await target.files[0].text();
  for (const index of gaps()) {
    const word = Object.values(WORDS).find((given) => saved.includes(`\n${entries[index].before},${given},`));
    if (word) keep(index, word);
  }
  target.blur();
  show(gaps()[0]);
};

begin({
  show,
  save: () => download("labels.csv", ["\ufeff", header, ...entries.map((entry, i) => `${entry.before},${kept(i) ?? ""},${entry.after}`)], "text/csv"),
  answers: Object.fromEntries(Object.entries(WORDS).map(([key, word]) => [key, () => answer(at, word)])),
  moves: {
    arrowup: () => show(at - 1), backspace: () => show(at - 1), arrowdown: () => show(at + 1),
    arrowleft: () => turn(-1), arrowright: () => turn(1), g: toGap,
  },
});
