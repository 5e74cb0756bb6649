const card = (title, figure, text) =>
  el("div", { class: "card" }, el("span", { class: "soft" }, title), el("b", {}, figure), text);

const tokenRate = ({ tokens_per_second: rate }) => (rate == null ? "-" : rate >= 99.95 ? count(Math.round(rate)) : digits(rate));
function workOfRun(view, devices = []) {
  const all = [view, ...devices].map(one => one.totals);
  const isBound = all.some(totals => totals.lower_bound || (totals.op_count && totals.total_flops == null));
  return all.some(totals => totals.total_flops != null) &&
    (isBound ? "≥ " : "") + amount(sum(all, totals => totals.total_flops) / (view.run?.sampled_count || 1), "FLOP");
}

function cards(view) {
  const { run, totals } = view, list = [];
  if (run) {
    list.push(card(`Mean of ${plural(run.count, "run")}`, time(run.mean_ns),
      `p50 ${time(run.p50_ns)} · p99 ${time(run.p99_ns)}`));
    list.push(card("Time in runs", time(run.total_ns), !run.sampled_count ? "no ops were measured" :
      `${percent(run.unattributed_ns / sampledTime(run)) || "none"} unattributed`));
    if (run.tokens != null) {
      list.push(card("Tokens a second", tokenRate(run), plural(run.tokens, "token") + " in all"));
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
    list.push(card(run?.sampled_count ? "Work of a run" : "Work", workOfRun(view), joined(" · ",
      totals.flops_per_second != null && (totals.rates_are_bounds ? "≤ " : "") + amount(totals.flops_per_second, "FLOP/s"),
      `covers ${count(totals.costed_op_count)} of ${count(totals.op_count)} ops`)));
  }
  if (totals.least_roofline_share != null) {
    const low = percent(totals.least_roofline_share), high = percent(totals.roofline_share);
    list.push(card("Share of the roofline", low == high ? low : high ? `${low} to ${high}` : "over " + low,
      low == high ? "of the ops with an optimum" : "some times are only bounded"));
  }
  if (view.passes.length && data.outside_passes_ns != null) {
    list.push(card("In passes", time(totals.passes_self_ns),
      time(data.outside_passes_ns) + " outside any pass" + (coversAll() ? ", over all models and phases" : "")));
  }
  for (const other of views.filter(other => other.model == view.model && other.variant == view.variant && other != view)) {
    list.push(card(link(PHASES[other.phase], () => choose(other)), time(other.run?.total_ns ?? other.selfTime),
      other.run ? "in " + plural(other.run.count, "run") : "of self times"));
  }
  if (data.overhead_share != null) {
    list.push(card("Profiler's share", percent(data.overhead_share), [`an estimated ${time(data.overhead_ns)} `, coversAll()]));
  }
  return el("div", { class: "cards" }, list);
}

function findings(view) {
  const lines = view.part.findings.filter(one => one.model == view.model && one.variant == view.variant);
  return lines.length && section("Findings", unfiltered(), el("ul", {}, lines.map(one => el("li", {}, one.message))));
}

// The models and variants of the view's phase, side by side.
function models(view) {
  const peers = views.filter(other => other.phase == view.phase && other.run);
  const hasTokens = peers.some(({ run }) => run.tokens != null), hasWork = peers.some(other => workOfRun(other, other.devices));
  const lines = peers.map(other => [
    link(subject(other) || "(no name)", () => choose(other), other == view),
    count(other.run.count), ...["mean", "p50", "p99", "total"].map(name => time(other.run[name + "_ns"])),
    ...(hasWork ? [workOfRun(other, other.devices)] : []), ...(hasTokens ? [tokenRate(other.run)] : [])]);
  const headers = ["Model", "Runs", "Mean", "p50", "p99", "Total", hasWork && "Work of a run", hasTokens && "Tokens/s"];
  return peers.length > 1 && section("Models", scope("covers all models"), plainTable(headers.filter(Boolean), 1, lines));
}

function filters(view) {
  const { filter, model, graph, kinds } = data.options;
  const options = joined(", ", filter != null && `--filter "${filter}"`, model != null && `--model "${model}"`,
    graph != null && "--graph " + graph, kinds.length && "--kind " + kinds.join());
  const shares = (view && leavesOutRows ? [view, ...view.devices] : []).flatMap(one => TABLES.map(name => {
    const sums = one.sums[name], share = signedPercent(boundSign(sums), sums.own_ns / sums.whole_ns);
    return sums.count && `${count(sums.kept_count)} of ${count(sums.count)} ${titled(name, one)}` +
      (share && sums.kept_count ? `, with ${share} of the time` : "");
  }));
  const kept = joined("; ", ...shares);
  return options && section("Filtered", [], el("p", {}, `This page was written with ${options}. `,
    kept ? `Its tables have ${kept}. Shares and totals are still of all rows.` : view && "Other models are left out."));
}

function timeByType(view) {
  const { sums, run } = view, kept = sum(TABLES, name => sums[name].own_ns);
  const parts = sums.types.map(one => [one.type, one.own_ns, color(one), boundSign(one)]);
  parts.push(["other", kept - sum(parts, part => part[1]), NEUTRAL]);
  parts.push(["filtered out", sums.own_ns - kept, "repeating-linear-gradient(135deg,var(--soft) 0 1px,#0000 0 4px)"]);
  // What ran inside its runs for another model, or for none, is attributed, but has no rows here.
  parts.push(["not this model's", (run?.attributed_ns ?? 0) - sums.own_ns, "var(--soft)"]);
  const rest = Math.max(run?.unattributed_ns ?? 0, most(TABLES, name => sums[name].whole_ns) - sum(parts, part => Math.max(part[1], 0)));
  parts.push([run ? "unattributed" : "outside any pass", rest, "var(--line)"]);
  const shown = parts.filter(part => part[1] >= 1), whole = sum(shown, part => part[1]);
  return sums.own_ns && section(titled("Self time by " + groupedBy, view), el("span", { class: "soft" }, "of " + time(whole)),
    el("div", { class: "split" }, shown.map(([name, ns, paint, sign = ""]) =>
      el("div", { style: `flex:${(100 * ns) / whole};background:${paint}`, ...tipped(`${name}\n${sign}${time(ns)}`) }))),
    el("div", { class: "legend" }, shown.map(([name, ns, paint, sign = ""]) =>
      el("span", {}, dot(paint), name + " ", el("span", { class: "soft" }, signedPercent(sign, ns / whole))))));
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
