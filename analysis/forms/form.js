// What the labelling and review pages share: keeping answers, the clip, the keys, and saving.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const video = document.querySelector("video");

function made(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Each answer is stored under a key of its own, so that one tab can never write over another's.
const unstored = new Map();
let isUnsaved = false;

function kept(name) {
  try {
    return unstored.get(name) ?? JSON.parse(localStorage.getItem(`memreel-${data.id}-${name}`));
  } catch {
    byId("no-storage").hidden = false;
    return null;
  }
}

function keep(name, answer) {
  isUnsaved = true;
  try {
    localStorage.setItem(`memreel-${data.id}-${name}`, JSON.stringify(answer));
    unstored.delete(name);
  } catch {
    unstored.set(name, answer);
    byId("no-storage").hidden = false;
  }
}

function download(name, parts, type) {
  made("a", { href: URL.createObjectURL(new Blob(parts, { type })), download: name }).click();
  isUnsaved = false;
}

const canAnswer = () => byId("no-clip").hidden;

function showRows(clip, rows) {
  if (video.getAttribute("src") !== clip) {
    byId("no-clip").hidden = true;
    video.src = clip;
  }
  document.querySelector("ol").replaceChildren(...rows);
}

const bringIntoView = () => document.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });

// `moves` repeat while a key is held, and `answers` do not.
function begin({ moves, answers, show, save }) {
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const action = { ...moves, ...answers, s: save }[key];
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("textarea") || !action) return;
    if ([" ", "enter"].includes(key) && event.target.matches("p button, input")) return;
    event.preventDefault();
    const row = document.querySelector("[aria-current=true]")?.getBoundingClientRect();
    // An answer is never given to a row that cannot be seen.
    const isOffScreen = row && (row.bottom < 0 || row.top > innerHeight);
    if (!(key in answers) || (canAnswer() && !event.repeat && !isOffScreen)) action();
    bringIntoView();
  });
  addEventListener("storage", () => show());
  // Storage may be a private window's, which goes with it.
  addEventListener("beforeunload", (event) => isUnsaved && event.preventDefault());
  video.onerror = () => { byId("no-clip").hidden = false; };
  byId("save").onclick = () => {
    save();
    byId("save").blur();
  };
  show();
}
