const ROWS_AT_ONCE = 200;
const totalOf = key => row => bounded(row[key], row.uncertain_ns);
// If most calls were too short for their clock, the upper bound of their mean says more than the lower.
function timeOf(key) {
  return row => {
    const under = row.uncertain_ns / row.count;
    return key == "mean_ns" && row[key] < under ? "<" + time(row[key] + under) : row[key] != null && bounded(row[key], under);
  };
}
const selfTimeOf = row => (row.is_overstated ? "≤ " + time(row.self_ns) : totalOf("self_ns")(row));
function shareOf(row) {
  const text = percent(row.self_share);
  if (row.is_overstated) return text[0] == "<" ? text : "≤ " + text;
  return !text || !row.uncertain_ns ? text : "≥ " + (text[0] == "<" ? percent(0) : text);
}
const rateOf = key => row => row[key] != null && (row.uncertain_ns ? "≤ " : "") + amount(row[key]);
const workOf = (key, unit) => row => row[key] != null && (row.lower_bound ? "≥ " : "") + amount(row[key], unit);
const meanSize = key => row => row[key] != null && count(Math.round(row[key] / row.sized_count));
const shapes = row => joined(" → ", row.operands?.join(", "), row.results?.join(", "));

// A header, the key that it sorts by, and a cell's content. One with nothing to show is left out.
const COLUMNS = [
  ["Op", "index", place],
  ["Type", "type", row => [dot(color(row)), row.type]],
  ["Name", "name", ownName],
  ["Failed", "failure_count", row => row.failure_count && count(row.failure_count)],
  ["Share", "self_share", shareOf],
  ["Self", "self_ns", selfTimeOf],
  ["Total", "total_ns", totalOf("total_ns")],
  ["Workers", "worker_ns", row => time(row.worker_ns)],
  ["Pool use", "pool_use", row => percent(row.pool_use)],
  ["Calls", "count", row => count(row.count)],
  ["Mean", "mean_ns", timeOf("mean_ns")],
  ["p99", "p99_ns", timeOf("p99_ns")],
  ["Details", "detail_count", row => row.detail_count && count(row.detail_count)],
  ["Distribution", "stddev_ns", row => distribution(row, 84, 16)],
  ["Memory", "memory_mean_bytes", row => amount(row.memory_mean_bytes, "B")],
  ["Size in", "size_before", meanSize("size_before")],
  ["Size out", "size_after", meanSize("size_after")],
  ["FLOPs", "flops", workOf("flops")],
  ["FLOP/s", "flops_per_second", rateOf("flops_per_second")],
  ["Bytes/s", "bytes_per_second", rateOf("bytes_per_second")],
  ["Roofline", "roofline_share", row => row.roofline_share != null &&
    joined(" ", row.beats_roofline && "*", row.uncertain_ns && "≤", row.lower_bound && "≥", percent(row.roofline_share))],
  ["Above", "excess_ns", row => row.excess_ns != null && (row.uncertain_ns ? "≥ " : "") + time(row.excess_ns)],
];
const isText = key => ["index", "type", "name"].includes(key);
const SORT_KEYS = { self: "self_ns", total: "total_ns", mean: "mean_ns", p99: "p99_ns", count: "count" };

function compare(a, b, key) {
  if (key == "index") return place(a).localeCompare(place(b), "en", { numeric: true });
  if (key.startsWith("size_")) return a[key] / a.sized_count - b[key] / b.sized_count;
  return isText(key) ? a[key].localeCompare(b[key], "en", { numeric: true }) : a[key] - b[key];
}

function detail(row) {
  const times = (...names) =>
    names.map(name => `${name} ${name == "stddev" ? time(row.stddev_ns) : timeOf(name + "_ns")(row)}`).join(" · ");
  return el("div", {}, distribution(row, 420, 150, true), facts([
    ["name", row.name], ["type", `${row.type} (${row.kind})`], ["layer", row.layer], ["category", row.category],
    ["source", row.source],
    ["partition", row.parent?.toString()], ["rows", row.members > 1 && count(row.members)], ["shapes", shapes(row)],
    ["latency", times("min", "p50", "p90", "p99", "max")], ["spread", times("mean", "stddev", "first", "last")],
    ["at most", row.uncertain_ns && time(row.total_ns + row.uncertain_ns) + " in all: the clock or the trace only bounds it"],
    ["workers", row.worker_ns != null && joined(" · ", time(row.worker_ns), poolText(row))],
    ["helping", row.helping_ns && time(row.helping_ns) + " of its self time is another row's worker time, and in no share"],
    ["one call", joined(" · ", amount(row.flops, "FLOP"), amount(row.bytes, "B"),
      row.flops_per_byte != null && digits(row.flops_per_byte) + " FLOP/B")],
    ["lower bound", row.lower_bound],
    ["optimum", joined(" · ", time(row.optimal_ns), row.bound && row.bound + "-bound")],
    ["failures", failures(row)],
  ]), row.details.length && el("div", { class: "breakdown" }, plainTable(["Detail", "Calls", "Total", "Self"], 1,
    row.details.map(one => {
      const figures = [count(one.count), time(one.total_ns), time(one.self_ns)];
      return [one.detail, ...figures.map(text => (one.is_partial || row.uncertain_ns ? "≥ " : "") + text)];
    }))));
}

function table(title, rows, omitted, detailsOmitted) {
  if (!rows.length) return null;
  const columns = COLUMNS.filter(([, , cell]) => rows.some(cell));
  const body = el("tbody", {}), status = el("span", { class: "soft" });
  const filter = el("input", { type: "search", placeholder: "Filter", "aria-label": "Filter", input: draw });
  let sortKey = SORT_KEYS[data.sort], direction = -1, limit = ROWS_AT_ONCE;
  const more = button("Show all", () => { limit = Infinity; draw(); });
  const headers = columns.map(([name, key]) => el("th", {
    class: isText(key) ? "text" : null,
    click() {
      direction = key == sortKey ? -direction : isText(key) ? 1 : -1;
      sortKey = key;
      draw();
    },
  }, el("button", {}, name)));

  function line(row) {
    const cells = columns.map(([, key, cell]) => el("td", {
      class: isText(key) ? "text" : null,
      title: key == "name" || key == "type" ? row[key] : null,
      style: key == "self_share" ? `background:linear-gradient(90deg,var(--wash) ${100 * row[key]}%,#0000 0)` : null,
    }, cell(row)));
    let open;
    function toggle() {
      open?.remove();
      open = open ? null : el("tr", { class: "detail" }, el("td", { colspan: columns.length }, detail(row)));
      if (open) node.after(open);
      node.setAttribute("aria-expanded", !!open);
    }
    const keydown = event => event.key == "Enter" && toggle();
    const node = el("tr", { class: row.failure_count ? "row bad" : "row", tabindex: 0, click: toggle, keydown }, cells);
    return node;
  }

  function draw() {
    const part = filter.value.toLowerCase();
    const kept = rows.filter(row => joined(" ", mention(row), row.layer, row.category, shapes(row),
      ...row.details.map(one => one.detail)).toLowerCase().includes(part));
    const isAbsent = row => sortKey != "index" && row[sortKey] == null;
    if (sortKey) kept.sort((a, b) => isAbsent(a) - isAbsent(b) || direction * compare(a, b, sortKey) || 0);
    headers.forEach((header, i) => {
      header.ariaSort = columns[i][1] != sortKey ? null : direction > 0 ? "ascending" : "descending";
    });
    body.replaceChildren();
    fill(body, {}, kept.slice(0, limit).map(line));
    more.hidden = kept.length <= limit;
    status.textContent = `${count(kept.length)} of ${count(rows.length)} · ` +
      bounded(sum(kept, row => row.self_ns), sum(kept, row => row.uncertain_ns));
  }

  draw();
  return section(title, [status, more, filter],
    el("div", { class: "scroll" }, el("table", {}, el("thead", {}, el("tr", {}, headers)), body)),
    note(joined(" ", "Click a row for its distribution and details.",
      rows.some(row => row.uncertain_ns || row.lower_bound) && "≥, ≤ and < mark figures that are only bounded.",
      rows.some(row => row.beats_roofline) && "* Beats the roofline: its data may have been in cache.",
      rows.some(row => row.worker_ns != null) && "Pool use is worker time over the total and the number of threads.",
      detailsOmitted && `The ${count(detailsOmitted)} cheapest details are not in this file.`,
      omitted && `${count(omitted)} more rows are not in this file.`)));
}
