// Plots of the ticked conditions.
"use strict";

const WIDTH = 400, HEIGHT = 260, LEFT = 56, BOTTOM = 40, MARGIN = 14, ROW = 20, LETTER = 7;

function scaleOf(values, from, to, isShare) {
  let [low, high] = [Math.min(...values), Math.max(...values)];
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10((high - low || 0.1) / 5))).find((s) => s >= (high - low || 0.1) / 5);
  [low, high] = [Math.floor(low / step + 1e-9) * step, Math.ceil(high / step - 1e-9) * step];
  if (low === high) isShare && high >= 1 ? (low -= step) : (high += step);
  const ticks = Array.from({ length: Math.round((high - low) / step) + 1 }, (_, n) => +(low + n * step).toFixed(6));
  return { at: (value) => from + ((value - low) / (high - low)) * (to - from), ticks: ticks.map((tick) => [tick, tick]) };
}

// Labels too wide to stand side by side are turned, and need `drop` more room below the plot.
function steps(labels) {
  const pitch = (WIDTH - LEFT - MARGIN - 40) / Math.max(1, labels.length - 1);
  const widest = LETTER * Math.max(...labels.map(({ length }) => length));
  return { at: (step) => LEFT + 16 + step * pitch, ticks: labels.map((label, step) => [step, label]), drop: widest > pitch ? widest : 0 };
}

const line = (x1, y1, x2, y2, stroke, more = {}) => drawing("line", { x1, y1, x2, y2, stroke, ...more });
const words = (x, y, content, anchor = "middle", more = {}) => drawing("text", { x, y, "text-anchor": anchor, ...more }, String(content));
const turned = (x, y, content, anchor) => words(-y, x, content, anchor, { transform: "rotate(-90)" });
const known = (points) => points.flatMap(({ value, lo, hi }) => [value, lo, hi]).filter((value) => value !== null);

function figure(caption, height, parts, legend = []) {
  return element("figure", {}, element("figcaption", {}, caption),
    drawing("svg", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": caption }, parts.flat(3)),
    element("div", { className: "legend" }, legend));
}

function axes({ at, ticks, drop = 0 }, y, across, up) {
  return [
    ticks.map(([value, label]) => (drop ? turned(at(value) + 4, HEIGHT - BOTTOM + 10, label, "end") : words(at(value), HEIGHT - BOTTOM + 20, label))),
    y.ticks.map(([value]) => [line(LEFT, y.at(value), WIDTH - MARGIN, y.at(value), "#e6e9ee"), words(LEFT - 10, y.at(value) + 4, value, "end")]),
    words((LEFT + WIDTH) / 2, HEIGHT + drop - 3, across),
    turned(10, HEIGHT / 2 - 14, up),
  ];
}

// Differences where there is a baseline, and otherwise the rates themselves.
function intervalPlot(view, key) {
  const isCompared = analysed(view).some(({ baseline }) => baseline);
  const rows = analysed(view).map((c) => ({ c, ...(isCompared ? difference(view, c, key) : rate(view, c.name, key)) }))
    .filter(({ value }) => typeof value === "number");
  if (!rows.length) return null;
  const { label, is_share: isShare } = study.results.metrics[key];
  const x = scaleOf([...known(rows), ...(isCompared ? [0] : [])], MARGIN + 6, WIDTH - MARGIN - 6, isShare && !isCompared);
  const bottom = rows.length * (ROW + 14);
  return figure(isCompared ? `${label}: difference from the baseline` : label, bottom + 22, [
    rows.map((_, row) => drawing("rect", { y: row * (ROW + 14), width: WIDTH, height: ROW + 11, rx: 3, fill: "#f3f4f7" })),
    x.ticks.map(([value]) => [line(x.at(value), 0, x.at(value), bottom, isCompared && !value ? "#5b6475" : "#e6e9ee"), words(x.at(value), bottom + 16, value)]),
    rows.map(({ c, value, lo, hi }, row) => {
      const y = row * (ROW + 14) + 22;
      return [words(4, y - 9, c.label, "start", { class: "haloed" }),
        lo !== null && line(x.at(lo), y, x.at(hi), y, c.color, { "stroke-width": 2 }), symbolAt(c, x.at(value), y)];
    }),
  ]);
}

function tradeoffPlot(view) {
  const { metrics } = study.results;
  const points = !metrics.avoid_ok ? [] : analysed(view).map((c) => ({ c, x: rate(view, c.name, "recall"), y: rate(view, c.name, "avoid_ok") }))
    .filter(({ x, y }) => x.value !== null && y.value !== null);
  if (!points.length) return null;
  const across = scaleOf(points.map(({ x }) => x.value), LEFT, WIDTH - MARGIN, true);
  const up = scaleOf(points.map(({ y }) => y.value), HEIGHT - BOTTOM, MARGIN, true);
  return figure(`${metrics.recall.label} against ${metrics.avoid_ok.label}. The top right is best`, HEIGHT,
    [axes(across, up, "Recall", "Avoid-OK"), symbolsAt(points.map(({ c, x, y }) => ({ c, x: across.at(x.value), y: up.at(y.value) })))],
    points.map(({ c }) => named(c)));
}

// A curve is a list of points, each with its condition, step, value and bounds. A level is a baseline's rate.
function curvePlot(caption, curves, labels, across, metric, levels = []) {
  const drawn = curves.map((curve) => curve.filter(({ value }) => value !== null)).filter((curve) => curve.length);
  if (!drawn.length) return null;
  const [x, y] = [steps(labels), scaleOf([...known(drawn.flat()), ...levels.map(({ value }) => value)], HEIGHT - BOTTOM, MARGIN, metric.is_share)];
  const path = (curve) => curve.map(({ step, value }) => `${x.at(step)},${y.at(value)}`).join(" ");
  return figure(caption, HEIGHT + x.drop, [
    axes(x, y, across, metric.label),
    drawn.map((curve) => drawing("polyline", { points: path(curve), fill: "none", stroke: curve[0].c.color })),
    levels.map(({ c, value }) => line(LEFT, y.at(value), WIDTH - MARGIN, y.at(value), c.color, { "stroke-dasharray": "5 4" })),
    drawn.flat().map(({ c, step, lo, hi }) => lo !== null && line(x.at(step), y.at(lo), x.at(step), y.at(hi), c.color, { opacity: 0.3, "stroke-width": 3 })),
    symbolsAt(drawn.flat().map(({ c, step, value }) => ({ c, x: x.at(step), y: y.at(value) }))),
  ], [...levels.map(({ c }) => element("span", {}, `- - ${c.label}`)), ...[...new Set(drawn.flat().map(({ c }) => c))].map((c) => named(c))]);
}

function settingPlots(view, setting, curves) {
  const values = [...new Set(curves.flatMap(({ points }) => points.map(([, value]) => value)))];
  if (values.every((value) => typeof value === "number" || value === null)) values.sort((a, b) => (a ?? Infinity) - (b ?? Infinity));
  const isOnACurve = ({ name }) => curves.some(({ points }) => points.some(([other]) => other === name));
  const baselines = analysed(view).filter((c) => !isOnACurve(c) && study.conditions.some(({ baseline }) => baseline === c.name));
  return study.results.headline.map((key) => curvePlot(`${study.results.metrics[key].label} against ${setting}`,
    curves.map(({ points }) => analysed(view).flatMap((c) => points.filter(([name]) => name === c.name)
      .map(([, value]) => ({ c, step: values.indexOf(value), ...rate(view, c.name, key) }))).sort((a, b) => a.step - b.step)),
    values.map((value) => String(value ?? (setting === "capacity" ? "all" : null))), setting, study.results.metrics[key],
    baselines.map((c) => ({ c, ...rate(view, c.name, key) })).filter(({ value }) => value !== null && !key.startsWith("ref_"))));
}

function renderPlots(view) {
  const { headline, gaps, drift, axes: swept, metrics } = study.results;
  const byGap = analysed(view).map((c) => gaps.map(([key], step) => ({ c, step, ...rate(view, c.name, key), lo: null, hi: null })));
  byId("plots").replaceChildren(...present([
    headline.map((key) => intervalPlot(view, key)),
    tradeoffPlot(view),
    curvePlot("Recall by gap, the shots for which an entity was away", byGap, gaps.map(([, label]) => label), "Shots since last cast", metrics.recall),
    Object.entries(drift).map(([metric, depths]) => curvePlot(`${metrics[metric].label} along continued shots`,
      analysed(view).map((c) => depths.map(([key], step) => ({ c, step, ...rate(view, c.name, key) }))),
      depths.map(([, label]) => label), "Joins since the last cut", metrics[metric])),
    Object.entries(swept).flatMap(([setting, curves]) => settingPlots(view, setting, curves)),
  ]));
}
