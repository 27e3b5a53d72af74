// The labelling page.

const { header, entries } = data;
const WORDS = { y: "yes", n: "no", u: "unsure" };
const clips = [...new Set(entries.map((entry) => entry.clip))];
const wordAt = (index) => kept(index)?.word;
const keepWord = (index, word, time = Date.now()) => keep(index, { word, time });
const gaps = () => [...entries.keys()].filter((index) => !wordAt(index));
let at = gaps()[0] ?? 0;

function show(index = at) {
  at = Math.max(0, Math.min(entries.length - 1, index));
  const [{ clip }, left] = [entries[at], gaps().length];
  showRows(clip, entries.flatMap((entry, i) => (entry.clip === clip ? [row(entry, i)] : [])));
  byId("progress").textContent = `Clip ${clips.indexOf(clip) + 1} of ${clips.length}. `
    + (left ? `${left} answers left.` : "All are answered. Save them.");
}

function row(entry, index) {
  const button = (word) => made("button", { ariaPressed: wordAt(index) === word, onclick: () => canAnswer() && answer(index, word) }, word);
  return made("li", { ariaCurrent: index === at },
    made("span", {}, entry.name, made("small", {}, entry.appearance)), ...Object.values(WORDS).map(button));
}

function toGap() {
  const open = gaps();
  show(open.find((index) => index > at) ?? open[0]);
}

function answer(index, word) {
  keepWord(index, word);
  if (index + 1 < entries.length) show(index + 1);
  else toGap();
}

function turn(step) {
  const clip = clips[clips.indexOf(entries[at].clip) + step];
  if (clip) show(entries.findIndex((entry) => entry.clip === clip));
}

// Reads a CSV file as this page or a spreadsheet saved it, into each row's cells by their columns.
function csvRows(text) {
  const start = text.search(/^.*entity_id.*$/im);
  const delimiter = text.slice(start).match(/[,;\t]/)?.[0];
  if (start < 0 || !delimiter) return [];
  const rows = [[]];
  const cells = new RegExp(`(?: *"((?:[^"]|"")*)" *|([^${delimiter}\\r\\n]*))(${delimiter}|\\r\\n?|\\n|$)`, "g");
  for (const [, quoted, bare, end] of text.slice(start).matchAll(cells)) {
    rows.at(-1).push((quoted?.replaceAll('""', '"') ?? bare).trim().replace(/^'(?='*[=+@-])/, "").toLowerCase());
    if (end !== delimiter) rows.push([]);
  }
  const [columns, ...body] = rows;
  return body.map((row) => Object.fromEntries(columns.map((column, i) => [column, row[i]])));
}

// Where the file and the page differ, the newer answer holds, and the other is a click away.
function load(file, text) {
  const indexes = new Map(entries.map((entry, index) => [`${entry.condition} ${entry.entity_id}`.toLowerCase(), index]));
  const counts = { taken: 0, same: 0, replaced: 0, outdated: 0, foreign: 0, unreadable: 0 };
  const others = new Map();
  const rows = csvRows(text).filter(({ present }) => present);
  for (const { condition, entity_id: entity, present } of rows) {
    const index = indexes.get(`${condition} ${entity}`);
    const [own, word] = [kept(index), Object.entries(WORDS).find((pair) => pair.includes(present))?.[1]];
    if (index === undefined) counts.foreign++;
    else if (!word) counts.unreadable++;
    else if (own?.word === word) counts.same++;
    else if (own && own.time > file.lastModified) {
      counts.outdated++;
      others.set(index, word);
    } else {
      counts.taken++;
      if (own) counts.replaced++;
      if (own) others.set(index, own.word);
      keepWord(index, word, file.lastModified);
    }
  }
  const details = Object.entries({
    "In place of older answers here": counts.replaced, "Here already": counts.same, "Left, since the answer here is newer": counts.outdated,
    "Not about this sheet's clips": counts.foreign, "Not yes, no or unsure": counts.unreadable,
  }).filter(([, count]) => count).map(([what, count]) => `${what}: ${count}.`);
  say("loaded", rows.length ? `Took ${counts.taken} of the ${rows.length} answers in ${file.name}. ${details.join(" ")}` : `${file.name} holds no answers. Choose a labels.csv that this page saved.`);
  const useOthers = () => {
    others.forEach((word, index) => keepWord(index, word));
    say("loaded", `Went back to the older answer wherever ${file.name} and this page differed.`);
    show();
  };
  if (others.size) byId("loaded").append(" ", made("button", { onclick: useOthers }, "Use the older answers instead"));
}

byId("load").onchange = async ({ target }) => {
  const [file] = target.files;
  if (file) load(file, await file.text());
  // Choosing the same file again must load it again.
  target.value = "";
  target.blur();
  show(gaps()[0]);
};

begin({
  show,
  save: () => download("labels.csv", ["\ufeff", header, ...entries.map((entry, i) => `${entry.before},${wordAt(i) ?? ""},${entry.after}`)], "text/csv"),
  answers: Object.fromEntries(Object.entries(WORDS).map(([key, word]) => [key, () => answer(at, word)])),
  moves: {
    arrowup: () => show(at - 1), backspace: () => show(at - 1), arrowdown: () => show(at + 1),
    arrowleft: () => turn(-1), arrowright: () => turn(1), g: toGap,
  },
});
