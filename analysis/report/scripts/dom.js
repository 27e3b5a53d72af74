// Building the page. Users' text only ever reaches it as text nodes.
"use strict";

const byId = (id) => document.getElementById(id);
const present = (children) => children.flat().filter((child) => child || child === 0);

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...present(children));
  return node;
}

function drawing(tag, attributes = {}, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...present(children));
  return node;
}

function foldout(heading, content) {
  const node = element("details", {}, element("summary", {}, heading));
  node.addEventListener("toggle", () => node.append(...present([content()])), { once: true });
  return node;
}

function tableOf(header, rows) {
  const heads = header.map((title) => element("th", { scope: "col" }, title));
  // On a phone, each cell stands under its column's title.
  const titles = heads.map((head) => (head.querySelector(".metric")?.firstChild ?? head).textContent);
  const labelled = (cell, at) => {
    const node = element("td", {}, cell);
    node.dataset.label = titles[at + 1];
    return node;
  };
  const lines = rows.map(([name, ...cells]) => element("tr", {}, element("th", { scope: "row" }, name), cells.map(labelled)));
  return element("div", { className: "scroll", tabIndex: 0 },
    element("table", {}, element("thead", {}, element("tr", {}, heads)), element("tbody", {}, lines)));
}

const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
