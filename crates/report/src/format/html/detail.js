// What a row opens on, and the details of all rows together.

const MOST_DETAILS = 100;

// Draws a latency histogram on a logarithmic axis. Its buckets are 32 to an octave.
function distribution(row, width, height, hasAxis) {
  const low = Math.max(row.min_ns, 1) / 1.15, high = Math.max(row.max_ns, 1) * 1.15;
  const x = logScale(low, high, 0, width), step = hasAxis ? 6 : 3, bins = new Map();
  const base = hasAxis ? height - 18 : height, room = hasAxis ? base - 16 : base;
  for (let i = 0; i < row.histogram.length; i += 2) {
    const bucket = row.histogram[i], shift = Math.max((bucket >> 5) - 1, 0);
    const start = (bucket - shift * 32) * 2 ** shift;
    const first = Math.floor(x(Math.max(start, 1)) / step);
    const last = Math.max(first, Math.floor(x(start + 2 ** shift) / step) - 1);
    for (let bin = first; bin <= last; bin++) {
      bins.set(bin, (bins.get(bin) ?? 0) + row.histogram[i + 1] / (last - first + 1));
    }
  }
  const top = most([...bins.values()], n => n);
  const bars = [...bins].map(([bin, n]) => `M${bin * step} ${base}v${-Math.max(1, (room * n) / top)}h${step - 1}V${base}`);
  const drawing = svg("svg", { width, height, viewBox: `0 0 ${width} ${height}` }, svg("path", { d: bars.join("") }));
  if (!hasAxis) return drawing;
  const label = (at, y, anchor, text) => svg("text", { x: at, y, "text-anchor": anchor }, text);
  const mark = (name, anchor) => {
    const at = x(Math.max(row[name + "_ns"], 1));
    return [svg("line", { class: "mark", x1: at, x2: at, y1: 13, y2: base }), label(anchor == "end" ? Math.max(at, 24) : Math.min(Math.max(at, 28), width - 24), 10, anchor, name)];
  };
  return fill(drawing, {}, [
    svg("line", { x2: width, y1: base, y2: base }), mark("p50", "end"), mark("p99", "start"),
    label(0, height - 3, "start", time(low)), label(width, height - 3, "end", time(high)),
    label(width / 2, height - 3, "middle", time(Math.sqrt(low * high))),
  ]);
}

const detailFigures = (one, isBound) =>
  [count(one.count), time(one.total_ns), time(one.self_ns)].map(text => (isBound ? "≥ " : "") + text);

function detail(row) {
  const times = (...names) =>
    names.map(name => `${name} ${name == "stddev" ? time(row.stddev_ns) : timeOf(name + "_ns")(row)}`).join(" · ");
  return el("div", {}, distribution(row, Math.min(420, room() - 36), 150, true), facts([
    ["name", row.name], ["type", `${row.type} (${row.kind})`], ["layer", row.layer], ["category", row.category],
    ["source", row.source], ["replaces", row.replaces?.map(op => joined(" ", op.index + ":", op.type)).join(", ")],
    ["partition", row.parent?.toString()], ["rows", row.members > 1 && count(row.members)], ["shapes", shapes(row)],
    ["latency", times("min", "p50", "p90", "p99", "max")], ["spread", times("mean", "stddev", "first", "last")],
    ["self time", selfTimeOfRun(row) && selfTimeOfRun(row) + " a run"],
    ["at most", row.uncertain_ns && time(row.total_ns + row.uncertain_ns) + " in all: the clock or the trace only bounds it"],
    ["workers", row.worker_ns != null && joined(" · ", time(row.worker_ns), poolText(row))],
    ["helping", row.helping_ns && time(row.helping_ns) + " of its self time is another row's worker time, and in no share"],
    ["one call", joined(" · ", amount(row.flops, "FLOP"), amount(row.bytes, "B"),
      row.flops_per_byte != null && digits(row.flops_per_byte) + " FLOP/B")],
    ["lower bound", row.lower_bound],
    ["optimum", joined(" · ", time(row.optimal_ns), row.bound && row.bound + "-bound")],
    ["failures", failures(row)],
  ]), row.details.length && el("div", { class: "breakdown" }, plainTable(["Detail", "Calls", "Total", "Self"], 1,
    row.details.map(one => [one.detail, ...detailFigures(one, one.is_partial || row.uncertain_ns)]))));
}

function details(view) {
  const all = view.rows.flatMap(row => row.details.map(one => ({ ...one, row })));
  const lines = all.sort((a, b) => b.self_ns - a.self_ns).slice(0, MOST_DETAILS).map(one => [one.detail,
    link(mention(one.row), () => reveal(one.row)), ...detailFigures(one, one.is_partial || one.row.uncertain_ns)]);
  return lines.length && section(titled("Details", view), [], plainTable(["Detail", "In", "Calls", "Total", "Self"], 2, lines),
    all.length > MOST_DETAILS && note(`These have the most self time, of ${count(all.length)}. A row opens on its own.`));
}
