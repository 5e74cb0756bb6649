function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return item => groups.get(keyOf(item)) ?? [];
}

// One for each variant of each model in each phase. Each of its `devices` is a view too.
const views = Object.keys(PHASES).flatMap(phase => {
  const part = phase == "steady" ? data : data[phase];
  const owner = item => JSON.stringify([item.model, item.variant, item.device ?? ""]);
  const lists = ["ops", "spans", "passes", "runs", "partitions"].map(name => groupBy(part[name], owner));
  const detailsOf = groupBy(part.details, identity), hosts = [];
  for (const totals of part.totals) {
    const [ops, spans, passes, runs, partitions] = lists.map(of => of(totals));
    const { model, variant, device } = totals, rows = [...ops, ...passes, ...spans];
    const partitionsOf = groupBy(partitions, one => JSON.stringify([one.graph, one.id ?? one.index ?? one.type]));
    for (const row of rows) {
      row.details = detailsOf(row);
      row.detail_count = row.details.length;
      row.pool_use = poolUse(row);
      // What a partition's operators fall short by is in its self time.
      row.is_overstated = row.kind == "op" && row.self_ns > 0 && partitionsOf(row).some(one => one.inner_uncertain_ns);
    }
    // The devices follow their host.
    (device ? hosts.at(-1).devices : hosts).push({
      phase, part, totals, ops, spans, passes, model, variant, device, rows, partitions, devices: [],
      run: runs.find(run => run.count), selfTime: totals.ops_self_ns + totals.spans_self_ns + totals.passes_self_ns,
    });
  }
  return hosts;
});

const main = document.querySelector("main"), nav = el("nav", {});

const rowsOf = (view, name, title) =>
  table(titled(title, view), view[name], view.part[name + "_omitted"], view.part.details_omitted);

function present(view) {
  redrawTimeline = null;
  main.replaceChildren();
  const nothing = data.open_spans.length ? "Nothing had ended" : "Nothing was recorded";
  fill(main, {}, [alarms(), hasDied && [openSpans(), lastEvents()]]);
  const open = !hasDied && openSpans();
  fill(main, {}, !view ? [note(nothing + ", or no rows match the options."), warnings(), open, source()] : [
    cards(view), warnings(view.model), open, timeByType(view),
    rowsOf(view, "ops", "Ops"), rowsOf(view, "passes", "Passes"),
    slowRuns(view), roofline(view), flame(view), timeline(view), partitions(view), rowsOf(view, "spans", "Spans"),
    view.devices.map(device => [rowsOf(device, "ops", "Ops"), rowsOf(device, "passes", "Passes"),
      flame(device), partitions(device), rowsOf(device, "spans", "Spans")]),
    source(),
  ]);
  nav.replaceChildren(...[...main.querySelectorAll("section")].map(part =>
    el("a", { href: "#" + part.id }, part.querySelector("h2").textContent)));
  document.title = joined(" · ", view && subject(view), "opmeter profile");
  redrawTimeline?.();
}

const hasWork = view => view.run || view.ops.length || view.passes.length || view.devices.length;
const asked = views.filter(view => view.phase == data.phase);
const opening = asked.find(view => data.phase != "steady" || hasWork(view)) ?? views.find(hasWork) ?? views[0];
const change = event => present(views[event.target.selectedIndex]);
const choices = views.map(view =>
  el("option", { selected: view == opening ? "" : null }, joined(" · ", subject(view), PHASES[view.phase])));
fill(document.querySelector("header"), {},
  [opening && el("select", { change, "aria-label": "Model, variant and phase" }, choices), nav]);
addEventListener("resize", () => redrawTimeline?.());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => redrawTimeline?.());
present(opening);
