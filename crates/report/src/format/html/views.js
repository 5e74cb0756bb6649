const TABLES = ["ops", "passes", "spans"];
function lookUp(items, keyOf) {
  const groups = groupBy(items, keyOf);
  return item => groups.get(keyOf(item)) ?? [];
}

// One for each variant of each model in each phase. Each of its `devices` is a view too.
const views = Object.keys(PHASES).flatMap(phase => {
  const part = phase == "steady" ? data : data[phase];
  for (const name of TABLES) part[name].forEach((row, at) => (row.short_name = data.short_names[phase][name][at]));
  const owner = item => JSON.stringify([item.model, item.variant, item.device ?? ""]);
  const lists = [...TABLES, "runs", "partitions"].map(name => lookUp(part[name], owner));
  const detailsOf = lookUp(part.details, identity), allSums = data.views.filter(sums => sums.phase == phase), hosts = [];
  part.totals.forEach((totals, at) => {
    const [ops, passes, spans, runs, partitions] = lists.map(of => of(totals));
    const { model, variant, device } = totals, rows = [...ops, ...passes, ...spans], sums = allSums[at];
    const partitionsOf = lookUp(partitions, one => JSON.stringify([one.graph, one.id ?? one.index ?? one.type]));
    sums.run = runs.find(run => run.count);
    const sampled = (device ? hosts.at(-1) : sums).run?.sampled_count;
    for (const row of rows) {
      row.run_ns = sampled ? row.self_ns / sampled : null;
      row.details = detailsOf(row);
      row.detail_count = row.details.length;
      row.pool_use = poolUse(row);
      // What a partition's operators fall short by is in its self time.
      row.overstated_ns = row.kind == "op" && row.self_ns > 0 ? sum(partitionsOf(row), one => one.inner_uncertain_ns) : 0;
      row.is_overstated = row.overstated_ns > 0;
    }
    // The devices follow their host.
    (device ? hosts.at(-1).devices : hosts).push({
      phase, part, totals, sums, ops, spans, passes, model, variant, device, rows, partitions, devices: [],
      run: sums.run, selfTime: totals.ops_self_ns + totals.spans_self_ns + totals.passes_self_ns,
    });
  });
  return hosts;
});
for (const [at, rank, start, events] of data.kept_runs) {
  Object.assign(data.views[at].run?.slowest[rank] ?? {}, { start, events });
}

const groupedBy = data.options.group == "op" ? "type" : data.options.group;
const leavesOutRows = data.options.filter != null || data.options.graph != null || data.options.kinds.length > 0;
const coversAll = () => (views.length > 1 || data.options.model != null) && scope("covers all models and phases");
const unfiltered = () => leavesOutRows && scope("not filtered");
