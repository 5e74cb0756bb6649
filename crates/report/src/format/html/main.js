const nav = el("nav", {});
const menu = el("select", {
  "aria-label": "Model, variant and phase", autocomplete: "off", change: () => choose(views[menu.selectedIndex]),
}, views.map(view => el("option", {}, viewName(view))));
const redraw = () => onResize.forEach(draw => draw());

function sectionsOf(view) {
  const open = !hasDied && openSpans();
  if (!view) {
    const nothing = data.open_spans.length ? "Nothing had ended" : "Nothing was recorded";
    return [filters(), note(nothing + ", or no rows match the options."), warnings(), open, source()];
  }
  // The costliest types choose their colours first.
  view.sums.types.forEach(color);
  return [
    filters(view), findings(view), cards(view), warnings(view), open, models(view), timeByType(view),
    table(view, "ops"), table(view, "passes"), details(view), slowRuns(view), roofline(view), flame(view), timeline(view),
    partitions(view), table(view, "spans"),
    view.devices.map(device => [table(device, "ops"), table(device, "passes"), details(device), flame(device),
      partitions(device), table(device, "spans")]),
    source(),
  ];
}

function present(view) {
  onResize.length = 0;
  [openers, colors].forEach(map => map.clear());
  tip();
  menu.selectedIndex = views.indexOf(view);
  const parts = [alarms(), hasDied && [openSpans(), lastEvents()], sectionsOf(view)];
  main.replaceChildren();
  fill(main, {}, parts);
  nav.replaceChildren(...[...main.querySelectorAll("section")].map(part => el("a", {
    class: "link", href: "#" + part.id,
    click(event) {
      // Following it would take the view out of the address, and in a notebook's frame would load the notebook.
      event.preventDefault();
      part.scrollIntoView();
      part.focus({ preventScroll: true });
    },
  }, part.querySelector("h2").textContent)));
  document.title = joined(" · ", view && subject(view), "opmeter profile");
  redraw();
}

const hasWork = view => view.run || view.ops.length || view.passes.length || view.devices.length;
const asked = views.filter(view => view.phase == data.phase);
// A filter may leave rows in only some of the views.
const opening = (leavesOutRows && asked.find(view => [view, ...view.devices].some(one => one.rows.length))) ||
  (asked.find(view => data.phase != "steady" || hasWork(view)) ?? views.find(hasWork) ?? views[0]);

function followAddress() {
  state = new URLSearchParams(location.hash.slice(1));
  present(addressedView() || opening);
  // A fragment such as #timeline names a section.
  if (location.hash) document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

fill(document.querySelector("header"), {}, [opening && menu, nav]);
let drawnWidth = main.clientWidth;
addEventListener("resize", () => {
  if (drawnWidth != main.clientWidth) redraw();
  drawnWidth = main.clientWidth;
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
addEventListener("hashchange", followAddress);
followAddress();
