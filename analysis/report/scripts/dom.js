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

const small = (...children) => element("small", {}, ...children);
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

// A condition's title, after its memory's marker. The tooltip has the name that commands take.
function named(condition, text = condition.label) {
  const icon = condition.marker && drawing("svg", { viewBox: "-0.75 -0.75 1.5 1.5", class: "symbol", "aria-hidden": true },
    drawing("polygon", { points: condition.marker, fill: condition.colour }));
  return element("span", { className: "named", title: condition.name }, icon, text);
}
