const card = (title, figure, text) =>
  el("div", { class: "card" }, el("span", { class: "soft" }, title), el("b", {}, figure), text);

function cards(view) {
  const { run, totals } = view, list = [];
  if (run) {
    list.push(card(`Mean of ${plural(run.count, "run")}`, time(run.mean_ns),
      `p50 ${time(run.p50_ns)} · p99 ${time(run.p99_ns)}`));
    list.push(card("Time in runs", time(run.total_ns), !run.sampled_count ? "no ops were measured" :
      `${percent(run.unattributed_ns / sampledTime(run)) || "none"} unattributed`));
    if (run.tokens != null) {
      const rate = run.tokens_per_second;
      list.push(card("Tokens a second", rate == null ? "-" : rate >= 99.95 ? count(Math.round(rate)) : digits(rate),
        plural(run.tokens, "token") + " in all"));
    }
    if (isSampled(run)) {
      list.push(card("Sampled", `${count(run.sampled_count)} of ${plural(run.count, "run")}`,
        "rows and shares are of those; failures are of all"));
    }
    if (run.worker_ns != null) list.push(card("Workers of the runs", time(run.worker_ns), poolText({ ...run, total_ns: sampledTime(run) })));
  } else if (view.rows.length) {
    list.push(card("Self times", time(view.selfTime), "no runs were marked"));
  }
  for (const device of view.devices) {
    list.push(card("Busy on " + device.device, bounded(device.selfTime, sum(device.rows, row => row.uncertain_ns)),
      joined(" · ", run?.sampled_count && time(device.selfTime / run.sampled_count) + " a run", "beside the host's time")));
  }
  if (totals.total_flops != null) {
    const flops = (totals.lower_bound ? "≥ " : "") + amount(totals.total_flops / (run?.sampled_count || 1), "FLOP");
    list.push(card(run?.sampled_count ? "Work of a run" : "Work", flops, joined(" · ",
      totals.flops_per_second != null && (totals.rates_are_bounds ? "≤ " : "") + amount(totals.flops_per_second, "FLOP/s"),
      `covers ${count(totals.costed_op_count)} of ${count(totals.op_count)} ops`)));
  }
  if (totals.least_roofline_share != null) {
    const low = percent(totals.least_roofline_share), high = percent(totals.roofline_share);
    list.push(card("Share of the roofline", low == high ? low : high ? `${low} to ${high}` : "over " + low,
      low == high ? "of the ops with an optimum" : "some times are only bounded"));
  }
  if (view.passes.length && data.outside_passes_ns != null) {
    list.push(card("In passes", time(totals.passes_self_ns), time(data.outside_passes_ns) + " outside any pass"));
  }
  for (const other of views.filter(other => other.model == view.model && other.variant == view.variant && other != view)) {
    list.push(card(PHASES[other.phase], time(other.run?.total_ns ?? other.selfTime),
      other.run ? "in " + plural(other.run.count, "run") : "of self times"));
  }
  if (data.overhead_share != null) {
    list.push(card("Profiler's share", percent(data.overhead_share), "an estimated " + time(data.overhead_ns)));
  }
  return el("div", { class: "cards" }, list);
}

const failures = row => Object.entries(row.failures).map(([name, n]) => `${name} (${count(n)})`).join("; ");

function warnings(model) {
  const rows = views.filter(view => view.model == model).flatMap(view => [view, ...view.devices]).flatMap(view => view.rows);
  const failed = [
    ...rows.filter(row => row.failure_count).map(row => `${joined(" ", mention(row), subject({ ...row, model: "" }))} failed: ${failures(row)}`),
    ...data.telemetry.filter(event => event.code).map(event =>
      `${event.name} reported code ${event.code} from source ${event.source} (${count(event.count)})`),
  ];
  const lost = Object.entries(data.losses).map(([cause, n]) => `${count(n)} ${cause}`).join(", ");
  const others = data.warnings.filter(warning => !isAlarm(warning));
  return (failed.length || lost || others.length) && section("Warnings", [],
    failed.slice(0, 10).map(text => el("p", { class: "bad" }, text)),
    failed.length > 10 && note(`${count(failed.length - 10)} more failures`),
    others.slice(0, 10).map(warning => el("p", {}, warning.message)),
    others.length > 10 && note(`${count(others.length - 10)} more warnings`), lost && note("Losses: " + lost));
}

function timeByType(view) {
  const types = new Map();
  for (const row of view.rows) types.set(row.type, (types.get(row.type) ?? 0) + row.self_ns - row.helping_ns);
  const ranked = [...types].sort((a, b) => b[1] - a[1]);
  const parts = ranked.slice(0, PALETTE.length).map(([type, ns]) => [type, ns, color({ type })]);
  const selfTime = Math.max(view.selfTime - sum(view.rows, row => row.helping_ns), view.run?.attributed_ns ?? 0);
  const isCut = view.part.ops_omitted || view.part.passes_omitted || view.part.spans_omitted;
  parts.push([isCut ? "other types, and rows not in this file" : "other", selfTime - sum(parts, part => part[1]), NEUTRAL]);
  parts.push(["unattributed", view.run?.unattributed_ns, "var(--line)"]);
  const shown = parts.filter(part => part[1] > 0), whole = sum(shown, part => part[1]);
  const loose = new Set(view.rows.filter(row => row.uncertain_ns).map(row => row.type));
  const tight = new Set(view.rows.filter(row => row.is_overstated).map(row => row.type));
  const mark = name => (loose.has(name) ? "≥ " : tight.has(name) ? "≤ " : "");
  return whole && section("Self time by type", [],
    el("div", { class: "split" }, shown.map(([name, ns, paint]) =>
      el("div", { style: `flex:${(100 * ns) / whole};background:${paint}`, ...tipped(`${name}\n${mark(name)}${time(ns)}`) }))),
    el("div", { class: "legend" }, shown.map(([name, ns, paint]) =>
      el("span", {}, dot(paint), name + " ", el("span", { class: "soft" }, mark(name) + percent(ns / whole))))));
}

function partitions(view) {
  const line = one => {
    const replaced = one.replaces.map(op => joined(" ", op.index + ":", op.type, op.name != op.type && op.name,
      op.flops != null && `(${amount(op.flops, "FLOP")})`));
    const text = joined(" · ",
      one.total_ns == null ? "no wall time, as it had no span" : `${time(one.total_ns)} in ${count(one.count)} calls`,
      one.inner_ns != null && `${bounded(one.inner_ns, one.inner_uncertain_ns)} in ${count(one.inner_op_count)} operators`,
      one.inner_ns != null && one.total_ns != null &&
        `${one.inner_uncertain_ns ? "≤ " : ""}${time(one.unattributed_ns)} unattributed`,
      one.opaque && "opaque: its delegate reports nothing from inside",
      one.flops != null && amount(one.flops, "FLOP") + " a call");
    const name = joined(" ", one.name, place({ graph: one.graph, index: one.id }));
    return [el("p", {}, el("b", {}, name), " " + text), replaced.length && el("details", {},
      el("summary", { class: "soft" }, `replaces ${count(replaced.length)} ops`), el("dd", {}, replaced.join("\n")))];
  };
  return view.partitions.length && section(titled("Partitions", view), [],
    el("div", { class: "scroll" }, view.partitions.map(line)));
}

function source() {
  const [first, ...others] = data.processes;
  const pairs = [
    ["process", first && joined(" ", first.name, first.id, others.length && `and ${count(others.length)} more`)],
    ...Object.entries(first?.host ?? {}), ...Object.entries(data.labels),
    ...data.settings.map(setting => [`${setting.name}: ${setting.key}`, setting.value]),
    ["telemetry", data.telemetry.slice(0, 100).map(event =>
      `${event.name}: source ${event.source}, code ${event.code} (${count(event.count)})`).join("\n")],
  ];
  return pairs.some(pair => pair[1]) && section("Source", [], facts(pairs));
}
