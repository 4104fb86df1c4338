"use strict";
const PAGE = 50;
const [NAME, STATUS, FLAGS] = [0, 1, 2];
const byId = (id) => document.getElementById(id);
const study = JSON.parse(byId("study").textContent);
const scans = JSON.parse(byId("scans").textContent).map(([cells, reasons, stem, pictures]) => ({
  cells, reasons, stem, pictures,
  flags: cells[FLAGS] ? cells[FLAGS].split(" ") : [],
  failed: cells[STATUS] !== "ok",
  words: cells.filter((cell) => typeof cell === "string").join("\n").toLowerCase(),
}));
const isEmpty = (cell) => cell === null || cell === "";
const filled = [...study.columns.keys()].filter(
  (column) => column <= FLAGS || scans.some((scan) => !isEmpty(scan.cells[column])));
const filters = [
  ["All scans", () => true],
  ["Without flags", (scan) => !scan.failed && !scan.flags.length],
  ["Flagged", (scan) => scan.flags.length > 0],
  ["Failed", (scan) => scan.failed],
  ...Object.keys(study.flags).map((flag) => [flag, (scan) => scan.flags.includes(flag)]),
].filter(([, test]) => scans.some(test));
const view = { rows: scans, page: 0, column: null, sign: 1, chosen: null };

// Children are nodes or strings, and a string always becomes text.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function format(cell) {
  if (typeof cell !== "number") return cell ?? "";
  return Number.isInteger(cell) || cell >= 1000 ? cell.toFixed(0) : cell.toPrecision(4);
}

const badge = (flag) => element("span", { className: "flag", title: study.flags[flag] }, flag);

function tableCell(scan, column) {
  const cell = scan.cells[column];
  if (column === FLAGS) return element("td", {}, ...scan.flags.map(badge));
  const reason = study.reasons[scan.reasons[column]];
  if (reason) return element("td", { className: "number reason", title: reason }, "–");
  const kind = typeof cell === "number" ? "number" : column === STATUS && scan.failed ? "failed" : "";
  return element("td", { className: kind, title: cell ?? "" }, format(cell));
}

function median(column) {
  const values = Float64Array.from(
    view.rows.map((scan) => scan.cells[column]).filter((cell) => typeof cell === "number")).sort();
  const middle = (values.length - 1) / 2;
  return values.length ? (values[Math.floor(middle)] + values[Math.ceil(middle)]) / 2 : null;
}

function drawPage() {
  const first = view.page * PAGE;
  const shown = view.rows.slice(first, first + PAGE);
  byId("cohort").tBodies[0].replaceChildren(...shown.map((scan) => element(
    "tr",
    { className: scan === view.chosen ? "chosen" : "", onclick: () => choose(scan) },
    ...filled.map((column) => tableCell(scan, column)))));
  byId("range").textContent = `${first + Math.min(1, shown.length)}–${first + shown.length} of ${view.rows.length}`;
  byId("previous").disabled = view.page === 0;
  byId("next").disabled = first + PAGE >= view.rows.length;
}

// Numbers by value, also where a manifest holds them as text; empty cells always come last.
const collator = new Intl.Collator(undefined, { numeric: true });
function compare(one, other) {
  const [a, b] = [one.cells[view.column], other.cells[view.column]];
  if (isEmpty(a) || isEmpty(b)) return isEmpty(a) - isEmpty(b);
  return view.sign * (Number.isNaN(a - b) ? collator.compare(a, b) : a - b);
}

function arrange() {
  const words = byId("search").value.toLowerCase();
  const [, test] = filters[byId("filter").selectedIndex];
  view.rows = scans.filter((scan) => test(scan) && scan.words.includes(words));
  if (view.column !== null) view.rows.sort(compare);
  view.page = 0;
  byId("cohort").tFoot.replaceChildren(element("tr", {}, ...filled.map((column) => column === NAME
    ? element("td", {}, `Median of ${view.rows.filter((scan) => !scan.failed).length}`)
    : element("td", { className: "number" }, format(median(column))))));
  drawPage();
}

function sortBy(column, heading) {
  view.sign = view.column === column ? -view.sign : 1;
  view.column = column;
  document.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", view.sign > 0 ? "ascending" : "descending");
  arrange();
}

function choose(scan) {
  view.chosen = scan;
  view.page = Math.floor(view.rows.indexOf(scan) / PAGE);
  drawPage();
  byId("name").textContent = scan.cells[NAME];
  byId("warnings").replaceChildren(
    ...(scan.failed ? [element("li", { className: "failed" }, scan.cells[STATUS])] : []),
    ...scan.flags.map((flag) => element("li", {}, badge(flag), study.flags[flag])));
  byId("pictures").replaceChildren(...scan.pictures.map((index) => {
    const [file, title, legend] = study.pictures[index];
    const src = scan.stem + file;
    return element("figure", {},
      element("a", { href: src, target: "_blank" }, element("img", { src, alt: title })),
      element("figcaption", {}, element("b", {}, title), element("small", {}, legend)));
  }));
  byId("values").replaceChildren(...study.columns.flatMap(({ name, unit, meaning }, column) => {
    const [cell, reason] = [scan.cells[column], study.reasons[scan.reasons[column]]];
    if (column <= FLAGS || (isEmpty(cell) && !reason)) return [];
    return element("div", { title: meaning },
      element("dt", {}, name, " ", element("small", {}, unit)),
      element("dd", { className: reason ? "reason" : "" }, reason || format(cell)));
  }));
}

const count = (test) => scans.filter(test).length;
byId("summary").textContent =
  `Scans: ${scans.length}. Flagged: ${count((scan) => scan.flags.length)}. Failed: ${count((scan) => scan.failed)}.`;
byId("notes").append(...study.notes.map((note) => element("li", {}, note)));
byId("filter").append(...filters.map(([name, test]) => element("option", {}, `${name} (${count(test)})`)));
byId("cohort").tHead.append(element("tr", {}, ...filled.map((column) => {
  const { name, unit, meaning } = study.columns[column];
  const className = scans.some((scan) => typeof scan.cells[column] === "number") ? "number" : "";
  const heading = element("th", { className, title: meaning, scope: "col", onclick: () => sortBy(column, heading) },
    element("button", {}, (unit ? name.replace(/_(mm2?|um|deg|mm_per_mm2)$/, "") : name).replaceAll("_", " "), element("small", {}, unit)));
  return heading;
})));
byId("search").oninput = byId("filter").onchange = arrange;
byId("previous").onclick = () => { view.page -= 1; drawPage(); };
byId("next").onclick = () => { view.page += 1; drawPage(); };
document.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const next = step && view.rows[view.rows.indexOf(view.chosen) + step];
  if (!next || event.altKey || event.target.matches?.("input, select")) return;
  event.preventDefault();
  choose(next);
};
arrange();
choose(scans.find((scan) => !scan.failed) ?? scans[0]);
