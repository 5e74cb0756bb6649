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
const selfTimeOfRun = row => row.run_ns != null && (row.is_overstated ? "≤ " : row.uncertain_ns ? "≥ " : "") + time(row.run_ns);
const shareOf = row => signedPercent(row.is_overstated ? "≤ " : row.uncertain_ns ? "≥ " : "", row.self_share ?? NaN);
const rateOf = key => row => row[key] != null && (row.uncertain_ns ? "≤ " : "") + amount(row[key]);
const workOf = (key, unit) => row => row[key] != null && (row.lower_bound ? "≥ " : "") + amount(row[key], unit);
const rooflineShare = row => row.roofline_share != null &&
  joined(" ", row.beats_roofline && "*", row.uncertain_ns && "≤", row.lower_bound && "≥", percent(row.roofline_share));
const meanSize = key => row => row[key] != null && count(Math.round(row[key] / row.sized_count));
const shapes = row => joined(" → ", row.operands?.join(", "), row.results?.join(", "));
const shortName = row => ownName(row) && (row.short_name ?? row.name);

// A header, the key that it sorts by, and a cell's content. One with nothing to show is left out.
const COLUMNS = [
  ["Op", "index", place],
  ["Type", "type", row => [dot(color(row)), (!ownName(row) && row.short_name) || row.type]],
  ["Name", "name", shortName],
  ["Failed", "failure_count", row => row.failure_count && count(row.failure_count)],
  ["Share", "self_share", shareOf],
  ["Self", "self_ns", selfTimeOf],
  ["Per run", "run_ns", row => data.options.group != "op" && selfTimeOfRun(row)],
  ["Total", "total_ns", totalOf("total_ns")],
  ["Workers", "worker_ns", row => time(row.worker_ns)],
  ["Pool use", "pool_use", row => percent(row.pool_use)],
  ["Calls", "count", row => count(row.count)],
  ["Mean", "mean_ns", timeOf("mean_ns")],
  ["p50", "p50_ns", timeOf("p50_ns")],
  ["p99", "p99_ns", timeOf("p99_ns")],
  ["Details", "detail_count", row => row.detail_count && count(row.detail_count)],
  ["Distribution", "stddev_ns", row => distribution(row, 84, 16)],
  ["Memory", "memory_mean_bytes", row => amount(row.memory_mean_bytes, "B")],
  ["Size in", "size_before", meanSize("size_before")],
  ["Size out", "size_after", meanSize("size_after")],
  ["FLOPs", "flops", workOf("flops")],
  ["FLOP/s", "flops_per_second", rateOf("flops_per_second")],
  ["Bytes/s", "bytes_per_second", rateOf("bytes_per_second")],
  ["Roofline", "roofline_share", rooflineShare],
  ["Above", "excess_ns", row => row.excess_ns != null && (row.uncertain_ns ? "≥ " : "") + time(row.excess_ns)],
];
const isText = key => ["index", "type", "name"].includes(key);
const SORT_KEYS = { self: "self_ns", total: "total_ns", mean: "mean_ns", p50: "p50_ns", p99: "p99_ns", count: "count" };

function compare(a, b, key) {
  if (key == "index") return place(a).localeCompare(place(b), "en", { numeric: true });
  if (key.startsWith("size_")) return a[key] / a.sized_count - b[key] / b.sized_count;
  return isText(key) ? a[key].localeCompare(b[key], "en", { numeric: true }) : a[key] - b[key];
}

// For each row of the tables on show, what opens it.
const openers = new Map();
const reveal = (row, isStaying) => openers.get(identity(row))?.(isStaying);

function table(view, name) {
  const title = titled(sentence(name), view), rows = view[name], omitted = view.sums[name].line_count - rows.length;
  const cut = omitted && `${count(omitted)} more rows are not in this file.`;
  if (!rows.length) return cut && section(title, [], note(cut));
  const [filterKey, sortKey] = [".filter", ".sort"].map(ending => idOf(title) + ending);
  const hasTotals = rows.some(row => row.total_ns != row.self_ns) || data.sort == "total" || state.get(sortKey)?.endsWith("total_ns");
  const columns = COLUMNS.filter(([, key, cell]) => (key != "total_ns" || hasTotals) && rows.some(cell));
  const body = el("tbody", {}), status = el("span", { class: "soft", role: "status" });
  const setFilter = text => { remember(filterKey, text); draw(); };
  const filter = el("input", {
    type: "search", placeholder: "Filter", "aria-label": "Filter " + title, autocomplete: "off",
    value: state.get(filterKey), input: () => setFilter(filter.value),
  });
  let limit = ROWS_AT_ONCE, kept;
  const more = button("Show all", () => { limit = Infinity; draw(); });
  // A key and a direction. A column that this view lacks leaves it in the file's order.
  function order() {
    const asked = state.get(sortKey) ?? "", key = asked.replace(/^-/, "");
    return columns.some(column => column[1] == key) ? [key, asked == key ? 1 : -1] : [SORT_KEYS[data.sort], -1];
  }
  const classOf = key => (isText(key) ? "text " + key : null);
  const headers = columns.map(([header, key]) => el("th", {
    class: classOf(key),
    click() {
      const [old, direction] = order();
      remember(sortKey, ((key == old ? direction > 0 : !isText(key)) ? "-" : "") + key);
      draw();
    },
  }, el("button", {}, key == "type" && name == "ops" ? sentence(groupedBy) : header)));

  const lines = new Map(), opened = new Map();
  function setOpen(row, isOpen) {
    opened.get(row)?.remove();
    opened.delete(row);
    if (isOpen) opened.set(row, el("tr", { class: "detail" }, el("td", { colspan: columns.length }, detail(row))));
    if (isOpen) lines.get(row).after(opened.get(row));
    lines.get(row).setAttribute("aria-expanded", isOpen);
  }
  function line(row) {
    const toggle = () => setOpen(row, !opened.has(row));
    const step = by => () => lines.get(kept[kept.indexOf(row) + by])?.focus();
    const keydown = keys({
      Enter: toggle, " ": toggle, ArrowUp: step(-1), ArrowDown: step(1),
      Home: () => lines.get(kept[0]).focus(), End: () => [...lines.values()].at(-1).focus(),
    });
    const cells = columns.map(([, key, cell]) => el("td", {
      class: classOf(key), title: key == "name" || key == "type" ? row[key] : null,
      // A narrow window has no column of names, and shows each under its type.
      "data-name": (key == "type" && shortName(row)) || null,
      style: key == "self_share" ? `background:linear-gradient(90deg,var(--wash) ${100 * row[key]}%,#0000 0)` : null,
    }, cell(row)));
    lines.set(row, el("tr", { class: row.failure_count ? "row bad" : "row", tabindex: -1, click: toggle, keydown }, cells));
    return lines.get(row);
  }

  function draw() {
    const part = filter.value.toLowerCase(), [key, direction] = order(), wereOpen = [...opened.keys()];
    kept = rows.filter(row => joined(" ", mention(row), row.layer, row.category, row.source, shapes(row),
      ...row.details.map(one => one.detail)).toLowerCase().includes(part));
    const isAbsent = row => key != "index" && row[key] == null;
    // The file's own order knows more: it ranks a group by the medians of its members.
    if (key && (key != SORT_KEYS[data.sort] || direction > 0)) kept.sort((a, b) => isAbsent(a) - isAbsent(b) || direction * compare(a, b, key) || 0);
    headers.forEach((header, i) => {
      header.ariaSort = columns[i][1] != key ? null : direction > 0 ? "ascending" : "descending";
    });
    lines.clear();
    opened.clear();
    body.replaceChildren();
    fill(body, {}, kept.slice(0, limit).map(line));
    oneTabStop(body);
    for (const row of wereOpen) if (lines.has(row)) setOpen(row, true);
    more.hidden = kept.length <= limit;
    const sign = boundSign({ under_ns: sum(kept, row => row.uncertain_ns), over_ns: sum(kept, row => row.overstated_ns) });
    status.textContent = joined(" · ", `${count(kept.length)} of ${count(rows.length)}`,
      sign + time(sum(kept, row => row.self_ns)), signedPercent(sign, sum(kept, row => row.self_share)));
  }

  for (const row of rows) {
    openers.set(identity(row), isStaying => {
      if (!kept.includes(row)) setFilter((filter.value = ""));
      limit = Math.max(limit, kept.indexOf(row) + ROWS_AT_ONCE / 10);
      opened.clear();
      draw();
      setOpen(row, true);
      const node = lines.get(row), box = body.closest(".scroll");
      box.scrollTop = node.offsetTop - headers[0].offsetHeight;
      if (isStaying) return;
      node.focus({ preventScroll: true });
      opened.get(row).scrollIntoView({ block: "center" });
    });
  }
  onResize.push(() => [...opened.keys()].forEach(row => setOpen(row, true)));
  draw();
  return section(title, [status, more, filter],
    el("div", { class: "scroll rows" }, el("table", {}, el("thead", {}, el("tr", {}, headers)), body)),
    note(joined(" ", "Click a row, or use the arrows and Enter, for its distribution and details.",
      rows.some(row => row.uncertain_ns || row.lower_bound) && "≥, ≤ and < mark figures that are only bounded.",
      rows.some(row => row.beats_roofline) && "* Beats the roofline: its data may have been in cache.",
      rows.some(row => row.worker_ns != null) && "Pool use is worker time over the total and the number of threads.",
      view.part.details_omitted && `The ${count(view.part.details_omitted)} cheapest details are not in this file.`, cut)));
}
