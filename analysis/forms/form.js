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

function say(id, text) {
  Object.assign(byId(id), { textContent: text.trim(), hidden: !text.trim() });
}

// Chromium silently disconnects storage that a page opens before its navigation is committed.
// Registering a blob URL is a synchronous call to the browser, which waits for that commit.
URL.revokeObjectURL(URL.createObjectURL(new Blob()));

// A browser has one store for all local files, and each copy of a page is someone else's.
const keyOf = (name) => `memreel-${data.id}-${location.pathname}-${name}`;

// Each answer is stored under a key of its own, so that one tab can never write over another's.
const unstored = new Map();
let isUnsaved = false;

function kept(name) {
  try {
    // Release 92fdbb7 kept answers without the path.
    return unstored.get(name) ?? JSON.parse(localStorage.getItem(keyOf(name)) ?? localStorage.getItem(`memreel-${data.id}-${name}`));
  } catch {
    byId("no-storage").hidden = false;
    return null;
  }
}

function keep(name, answer) {
  isUnsaved = true;
  try {
    localStorage.setItem(keyOf(name), JSON.stringify(answer));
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
  const buttons = () => [...document.querySelectorAll("ol button")];
  const focused = buttons().findIndex((button) => button.matches(":focus-visible"));
  document.querySelector("ol").replaceChildren(...rows);
  buttons()[focused]?.focus();
}

const bringIntoView = () => document.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });

// `moves` repeat while a key is held, and `answers` do not.
function begin({ moves, answers, show, save }) {
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const action = { ...moves, ...answers, s: save }[key];
    if (key === "escape") event.target.blur();
    if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || !action) return;
    if (event.target.matches("textarea, select, input:not([type=file])")) return;
    // Space and Enter belong to the focused control. Any other key gives the focus back to the page.
    if ([" ", "enter"].includes(key) && event.target.matches("button, input, video")) {
      if (event.repeat) event.preventDefault();
      return;
    }
    event.preventDefault();
    event.target.blur();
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
