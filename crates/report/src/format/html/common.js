const data = JSON.parse(document.getElementById("profile").textContent);

// Text only ever enters the page as text nodes, so a name cannot become markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value == "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}
const el = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const note = text => el("p", { class: "soft" }, text);
const button = (text, click) => el("button", { click }, text);
const idOf = title => title.toLowerCase().replaceAll(" ", "-");
const section = (title, controls, ...body) =>
  el("section", { id: idOf(title), tabindex: -1 }, el("div", { class: "bar" }, el("h2", {}, title), controls), body);
// Marks what does not follow the menu or the filters.
const scope = text => el("span", { class: "scope" }, text);
const facts = pairs => el("dl", {},
  pairs.filter(([, text]) => text).map(([name, text]) => [el("dt", {}, name), el("dd", {}, text)]));
// The first `texts` columns hold text, and the others figures.
function plainTable(headers, texts, lines) {
  const cells = (tag, line) => el("tr", {}, line.map((cell, i) =>
    el(tag, i < texts ? { class: "text" } : {}, cell)));
  return el("div", { class: "scroll plain" },
    el("table", {}, el("thead", {}, cells("th", headers)), el("tbody", {}, lines.map(line => cells("td", line)))));
}

const digits = x => x.toFixed(Math.abs(x) >= 99.95 ? 0 : Math.abs(x) >= 9.995 ? 1 : 2);
function scaled(x, units) {
  if (x == null) return "";
  let unit = 0;
  for (; Math.abs(x) >= 999.5 && unit + 1 < units.length; unit++) x /= 1000;
  return (unit == 0 && Number.isInteger(x) ? x : digits(x)) + " " + units[unit];
}
const time = ns => scaled(ns, ["ns", "µs", "ms", "s"]);
const amount = (x, unit = "") => scaled(x, ["", ..."kMGTPE"].map(prefix => prefix + unit)).trim();
const count = n => (n == null ? "" : n.toLocaleString("en-US"));
const plural = (n, noun) => `${count(n)} ${noun}${n == 1 ? "" : "s"}`;
const percent = x => (!Number.isFinite(x) ? "" : x > 0 && x < 5e-4 ? "<0.1%" : (100 * x).toFixed(1) + "%");
const sum = (items, figure) => items.reduce((total, item) => total + figure(item), 0);
const most = (items, figure) => items.reduce((top, item) => Math.max(top, figure(item)), -Infinity);
const least = (items, figure) => -most(items, item => -figure(item));
const joined = (separator, ...parts) => parts.filter(Boolean).join(separator);
// A time that may fall short by up to `under`. A coarse clock reads 0 for anything shorter than its tick.
const bounded = (ns, under) => (!under ? time(ns) : ns ? "≥ " + time(ns) : "<" + time(under));

// The sign before a time that may fall short by `under_ns`, and be too long by `over_ns`.
const boundSign = ({ under_ns, over_ns }) => (under_ns > over_ns ? "≥ " : under_ns < over_ns ? "≤ " : "");
const signedPercent = (sign, share) => {
  const text = percent(share);
  return text[0] != "<" ? text && sign + text : sign[0] == "≥" ? sign + percent(0) : text;
};
const sentence = text => text[0].toUpperCase() + text.slice(1);
function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const PHASES = { steady: "Steady state", warmup: "Warm-up", init: "Initialization" };
const identity = key =>
  JSON.stringify([key.model, key.variant, key.device, key.kind, key.graph, key.parent, key.index, key.type, key.name]);
const subject = ({ model, variant, device }) => joined(" ", model, variant && `[${variant}]`, device && "on " + device);
const isOf = (view, key) => key.phase == view.phase && key.model == view.model && key.variant == view.variant;
const viewName = view => joined(" · ", subject(view), PHASES[view.phase]);
const titled = (title, view) => joined(" on ", title, view.device);

function place({ graph, parent, index }) {
  const inside = parent == null ? "" : typeof parent == "number" ? parent + "/" : "/";
  if (index == null) return graph == null ? "" : "graph " + graph;
  return (graph == null ? "" : graph + ":") + inside + index;
}
const ownName = key => (key.name == key.type ? "" : key.name);
const mention = key => joined(" ", key.type, key.index != null && place(key), ownName(key));

// The costliest types get the most distinct colours, and keep them in every drawing.
const PALETTE = ["#6ea4f4", "#f2a65a", "#6cc59a", "#c79af0", "#ee8f9c", "#e3cd5c", "#66c6d6", "#b9a58c"];
const NEUTRAL = "#b3bcc9";
const colors = new Map();
function color({ type, kind }) {
  if (kind == "run") return NEUTRAL;
  const n = colors.size;
  if (!colors.has(type)) colors.set(type, PALETTE[n] ?? `hsl(${(n * 137) % 360} 40% 72%)`);
  return colors.get(type);
}
const dot = background => el("span", { class: "dot", style: "background:" + background });

const logScale = (low, high, from, to) => x => from + ((to - from) * Math.log(x / low)) / Math.log(high / low);
