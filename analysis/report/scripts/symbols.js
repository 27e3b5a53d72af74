// Each condition's colour and symbol, the same as in `memreel figures`.
"use strict";

function star(points, outer, inner = outer, turn = 0) {
  const count = inner === outer ? points : 2 * points;
  return Array.from({ length: count }, (_, step) => {
    const [angle, radius] = [(2 * Math.PI * step) / count + turn * Math.PI, step % 2 ? inner : outer];
    return `${(radius * Math.sin(angle)).toFixed(2)},${(-radius * Math.cos(angle)).toFixed(2)}`;
  }).join(" ");
}

// By Matplotlib's names for them.
const SHAPES = {
  o: star(20, 4.5), s: star(4, 6, 6, 0.25), D: star(4, 6), "^": star(3, 6), v: star(3, 6, 6, 1),
  "<": star(3, 6, 6, 1.5), ">": star(3, 6, 6, 0.5), h: star(6, 5.2), p: star(5, 5.5), "*": star(5, 7, 3),
  P: star(4, 7, 2.5), X: star(4, 7, 2.5, 0.25), d: "0,-6.5 4,0 0,6.5 -4,0",
};

function symbolAt({ marker, color, label }, x, y) {
  const place = `translate(${x} ${y})`;
  return drawing("polygon", { points: SHAPES[marker], fill: color, transform: place }, drawing("title", {}, label));
}

// Symbols that would cover one another stand around their place, each tied to its own point.
function symbolsAt(points) {
  const [size, groups] = [10, []];
  for (const point of points) {
    const near = groups.find(([first]) => Math.hypot(first.x - point.x, first.y - point.y) < size);
    near ? near.push(point) : groups.push([point]);
  }
  return groups.flatMap((group) => group.flatMap(({ c, x, y }, number) => {
    if (group.length === 1) return symbolAt(c, x, y);
    const mean = (axis) => group.reduce((sum, point) => sum + point[axis], 0) / group.length;
    const [turn, radius] = [(2 * Math.PI * number) / group.length, size * Math.max(0.9, group.length / 4.5)];
    const [left, top] = [mean("x") - radius * Math.cos(turn), mean("y") - radius * Math.sin(turn)];
    return [drawing("line", { x1: x, y1: y, x2: left, y2: top, stroke: c.color }), symbolAt(c, left, top)];
  }));
}

function named(condition, text = condition.label) {
  const icon = condition.marker && drawing("svg", { viewBox: "-8 -8 16 16", class: "symbol", "aria-hidden": true },
    symbolAt({ ...condition, label: "" }, 0, 0));
  return element("span", { className: "named" }, icon, text);
}
