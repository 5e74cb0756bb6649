const PHASES = { steady: "Steady state", warmup: "Warm-up", init: "Initialization" };

// One for each model in each phase.
const views = Object.keys(PHASES).flatMap(phase => {
  const part = phase == "steady" ? data : data[phase];
  return part.totals.map(totals => {
    const of = name => part[name].filter(item => item.model == totals.model);
    const [ops, spans, passes] = ["ops", "spans", "passes"].map(of);
    return {
      phase, part, totals, ops, spans, passes, model: totals.model, rows: [...ops, ...passes, ...spans],
      run: of("runs").find(run => run.count), partitions: of("partitions"),
      selfTime: totals.ops_self_ns + totals.spans_self_ns + totals.passes_self_ns,
    };
  });
});

const main = document.querySelector("main"), nav = el("nav", {});

function present(view) {
  redrawTimeline = null;
  main.replaceChildren();
  fill(main, {}, !view ? [note("Nothing was recorded, or no rows match the options."), warnings(), source()] : [
    cards(view), warnings(view.model), timeByType(view),
    table("Ops", view.ops, view.part.ops_omitted), table("Passes", view.passes, view.part.passes_omitted),
    roofline(view), flame(view), timeline(view), partitions(view),
    table("Spans", view.spans, view.part.spans_omitted), source(),
  ]);
  nav.replaceChildren(...[...main.querySelectorAll("section")].map(part =>
    el("a", { href: "#" + part.id }, part.querySelector("h2").textContent)));
  document.title = joined(" · ", view?.model, "opmeter profile");
  redrawTimeline?.();
}

const hasWork = view => view.run || view.ops.length || view.passes.length;
const asked = views.filter(view => view.phase == data.phase);
const opening = asked.find(view => data.phase != "steady" || hasWork(view)) ?? views.find(hasWork) ?? views[0];
const change = event => present(views[event.target.selectedIndex]);
const choices = views.map(view =>
  el("option", { selected: view == opening ? "" : null }, joined(" · ", view.model, PHASES[view.phase])));
fill(document.querySelector("header"), {},
  [opening && el("select", { change, "aria-label": "Model and phase" }, choices), nav]);
addEventListener("resize", () => redrawTimeline?.());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => redrawTimeline?.());
present(opening);
