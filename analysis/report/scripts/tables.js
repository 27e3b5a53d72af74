// Building tables, and sorting any table on the page by a column.
"use strict";

// `groups` are lists of rows. A row is its heading and its cells, and a heading alone titles its group.
function tableOf(header, groups, isSortable = false) {
  const heads = header.map((title) => element("th", { scope: "col" }, isSortable ? element("button", { className: "sort" }, title) : title));
  // On a phone, each cell stands under its column's title.
  const labelled = (cell, at) => {
    const node = element("td", {}, cell);
    node.dataset.label = heads[at + 1].textContent;
    return node;
  };
  const line = ([name, ...cells]) => element("tr", { className: cells.length ? "" : "group" },
    element("th", { scope: "row" }, name), cells.length ? cells.map(labelled) : element("td", { colSpan: Math.max(1, header.length - 1) }));
  return element("div", { className: "scroll", tabIndex: 0 },
    element("table", {}, element("thead", {}, element("tr", {}, heads)), groups.map((rows) => element("tbody", {}, rows.map(line)))));
}

// Each group is sorted by itself: numbers from the largest, text from A, and missing values last.
function sortBy(head, direction = null) {
  const [table, column] = [head.closest("table"), head.cellIndex];
  const textOf = (row) => row.cells[column].textContent.trim();
  const numberOf = (row) => parseFloat(textOf(row).replace("−", "-").replace(/,(?=\d{3})/g, ""));
  const groups = [...table.tBodies].map((body) => [body, [...body.querySelectorAll(":scope > tr:not(.group)")]]);
  const isNumeric = column > 0 && groups.some(([, rows]) => rows.some((row) => !Number.isNaN(numberOf(row))));
  const isAscending = direction ? direction === "ascending" : head.ariaSort ? head.ariaSort === "descending" : !isNumeric;
  for (const other of head.parentNode.cells) other.ariaSort = null;
  head.ariaSort = isAscending ? "ascending" : "descending";
  const order = (a, b) => (isNumeric ? numberOf(a) - numberOf(b) : textOf(a).localeCompare(textOf(b), "en", { numeric: true }));
  const isMissing = (row) => isNumeric && Number.isNaN(numberOf(row));
  for (const [body, rows] of groups) body.append(...rows.sort((a, b) => isMissing(a) - isMissing(b) || (isAscending ? order(a, b) : order(b, a)) || 0));
}

addEventListener("click", ({ target }) => target.closest("button.sort") && sortBy(target.closest("th")));
