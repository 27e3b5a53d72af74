// The labelling page. Answers stay in the browser's storage, so that closing it loses none.
"use strict";

const { id, header, entries } = JSON.parse(document.getElementById("sheet").textContent);
const ANSWERS = { y: "yes", n: "no", u: "unsure" };
const storageKey = `memreel-labels-${id}`;
const answers = JSON.parse(localStorage.getItem(storageKey)) ?? entries.map(() => "");
const clips = [...new Set(entries.map((entry) => entry.clip))];
let at = Math.max(0, answers.indexOf(""));

function show(index) {
  at = Math.max(0, Math.min(entries.length - 1, index));
  const { clip } = entries[at];
  const video = document.querySelector("video");
  if (video.getAttribute("src") !== clip) video.src = clip;
  const rows = entries.flatMap((entry, i) => (entry.clip === clip ? [row(entry, i)] : []));
  document.querySelector("ol").replaceChildren(...rows);
  const left = answers.filter((given) => !given).length;
  document.getElementById("progress").textContent =
    `Clip ${clips.indexOf(clip) + 1} of ${clips.length}. ` +
    (left ? `${left} answers left.` : "All are answered. Save them.");
}

function row(entry, index) {
  const made = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const text = made("span", { textContent: entry.name });
  text.append(made("small", { textContent: entry.appearance }));
  const item = made("li", { ariaCurrent: index === at });
  item.append(text);
  for (const word of Object.values(ANSWERS)) {
    const onclick = () => answer(index, word);
    item.append(made("button", { textContent: word, ariaPressed: answers[index] === word, onclick }));
  }
  return item;
}

function answer(index, word) {
  answers[index] = word;
  localStorage.setItem(storageKey, JSON.stringify(answers));
  show(index + 1);
}

function turn(step) {
  const clip = clips[clips.indexOf(entries[at].clip) + step];
  if (clip) show(entries.findIndex((entry) => entry.clip === clip));
}

function save() {
  const lines = entries.map((entry, i) => `${entry.before},${answers[i]},${entry.after}`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", header, ...lines], { type: "text/csv" }));
  link.download = "labels.csv";
  link.click();
}

const KEYS = {
  arrowup: () => show(at - 1),
  backspace: () => show(at - 1),
  arrowdown: () => show(at + 1),
  arrowleft: () => turn(-1),
  arrowright: () => turn(1),
  s: save,
};
addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey || !(key in ANSWERS || key in KEYS)) return;
  event.preventDefault();
  if (key in KEYS) KEYS[key]();
  else if (!event.repeat) answer(at, ANSWERS[key]);
});
document.getElementById("save").onclick = save;
show(at);
