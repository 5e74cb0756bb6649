// Shows one of the `slowest` runs of the view on show.
let showSlowRun;

function timeline(view) {
  const everyEvent = data.events.map(([thread, key, ...rest]) => [thread, data.keys[key], ...rest]);
  const own = layOut(everyEvent.filter(event => isOf(view, event[1])), data.threads);
  const kept = view.run?.slowest ?? [], hasOthers = everyEvent.some(event => !isOf(view, event[1]));
  if (!everyEvent.length && !kept.length) return null;
  const [line, read] = readout(), caption = el("div", { class: "caption", role: "status" }), help = note();
  const others = el("input", { type: "checkbox", autocomplete: "off", change: () => reset() });
  let whole, scene, runs, from, span, chosen, shownRun;

  function describe({ key, band, duration, extent }) {
    const how = { added: "timed by the host; its place is approximate", open: "still open", failure: "failed" };
    return joined("\n", mention(key), isOf(view, key) ? subject(key) : viewName(key), band.label, time(duration), how[extent]);
  }
  function eventAt({ offsetX, offsetY }) {
    const perPixel = span / canvas.clientWidth, at = from + offsetX * perPixel;
    const within = slack => scene.events.findLast(event =>
      offsetY >= topOf(event) && offsetY < topOf(event) + LANE && at >= event.start - slack && at <= event.end + slack);
    return within(0) ?? within(2 * perPixel);
  }
  function select(event) {
    if (!event) return;
    chosen = event;
    read(describe(event), isOf(view, event.key) && event.key);
    const margin = span / 50, isInSight = event.end > from + margin && event.start < from + span - margin;
    draw(isInSight ? from : event.start - Math.max(span - (event.end - event.start), 2 * margin) / 2, span);
    scrollTo(event);
  }
  function scrollTo(event) {
    box.scrollTop = Math.min(Math.max(box.scrollTop, topOf(event) + LANE - box.clientHeight), topOf(event) - LANE - AXIS);
  }
  const laneOf = event => scene.lanes.find(([one]) => one.band == event.band && one.y == event.y);
  const nearest = (lane, at) => lane?.reduce((best, event) => (distance(event, at) < distance(best, at) ? event : best));
  const distance = ({ start, end }, at) => Math.max(start - at, at - end, 0);
  const first = () => shownRun ?? nearest(scene.lanes.find(([one]) => one.band.top) ?? scene.lanes[0], from + span / 2);
  // The first key only chooses an event, if none is chosen.
  const move = find => () => select(chosen ? find(laneOf(chosen)) : first());
  const along = by => move(lane => lane[lane.indexOf(chosen) + by]);
  const across = by => move(lane => {
    // A thread that is busy in this stretch of time comes before one that is not.
    const at = scene.lanes.indexOf(lane), beyond = by > 0 ? scene.lanes.slice(at + 1) : scene.lanes.slice(0, at).reverse();
    const next = beyond.find(([one]) => one.band.top) ?? beyond[0];
    const inside = by > 0 && next?.find(event => event.start >= chosen.start && event.start < chosen.end);
    return inside || nearest(next, (chosen.start + chosen.end) / 2);
  });
  const zoom = (factor, about = 0.5) => draw(from + span * about * (1 - factor), span * factor);
  const zoomAtChosen = factor => () =>
    zoom(factor, chosen && Math.max(0, Math.min(1, ((chosen.start + chosen.end) / 2 - from) / span)));
  const show = ({ start, end }) => draw(start - (end - start) / 100, (end - start) * 1.02);

  let pressedAt, lastX;
  const canvas = el("canvas", {
    role: "application", "aria-label": "Timeline", tabindex: 0,
    focus: () => canvas.matches(":focus-visible") && select(chosen ?? first()),
    keydown: keys({
      ArrowLeft: along(-1), ArrowRight: along(1), ArrowUp: across(-1), ArrowDown: across(1),
      Home: move(lane => lane[0]), End: move(lane => lane.at(-1)), Enter: () => chosen && show(chosen),
      "+": zoomAtChosen(0.5), "=": zoomAtChosen(0.5), "-": zoomAtChosen(2),
    }),
    pointerleave: event => tip(event),
    pointerdown(event) {
      pressedAt = lastX = event.clientX;
      canvas.setPointerCapture(event.pointerId);
    },
    click: event => Math.abs(event.clientX - pressedAt) < 4 && select(eventAt(event)),
    pointermove(event) {
      const isDragging = canvas.hasPointerCapture(event.pointerId), found = !isDragging && eventAt(event);
      tip(event, found && describe(found));
      if (isDragging) draw(from - ((event.clientX - lastX) * span) / canvas.clientWidth, span);
      lastX = event.clientX;
    },
    wheel(event) {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoom(event.deltaY > 0 ? 1.25 : 0.8, event.offsetX / canvas.clientWidth);
    },
  });
  const box = el("div", { class: "scroll" }, canvas);

  function draw(newFrom, newSpan) {
    canvas.hidden = !scene.events.length;
    if (canvas.hidden) return;
    span = Math.max(10, Math.min(newSpan, (scene.end - scene.start) * 1.5));
    from = Math.max(scene.start - span / 2, Math.min(newFrom, scene.end - span / 2));
    paintScene(canvas, scene, from, span, chosen);
  }

  function turnTo(next, part, text) {
    [scene, shownRun, chosen] = [next, part];
    read();
    caption.textContent = text;
    help.textContent = joined(" ", scene.events.length && "Drag to move, and Ctrl+wheel to zoom; or use the arrows, Enter, + and -.",
      scene.events.some(event => event.extent == "added") && "Pale events were timed by the host; their places are approximate.",
      data.events_omitted && `The ${count(data.events_omitted)} oldest events are not in this file.`,
      scene.hidden && `${count(scene.hidden)} more threads and tracks are not drawn.`);
    show(part ?? scene);
    box.scrollTop = 0;
    if (part) scrollTo(part);
  }
  const hasAllRuns = () => runs.length >= view.run?.count;
  const showAll = () => turnTo(whole, null, !whole.events.length ? `The timeline has no events of ${viewName(view)}.` :
    joined(", ", others.checked ? "The events of all models and phases" : "The events of " + viewName(view),
      view.run && !others.checked && `with ${count(runs.length)} of its ${plural(view.run.count, "run")}`) + ".");
  // Under a budget most runs have no ops.
  function lastSampled() {
    const ops = own.events.filter(({ key, extent }) => key.kind != "run" && !key.device && extent != "failure");
    const lastOp = most(ops, event => event.start);
    return isSampled(view.run) ? runs.findLast(run => run.start <= lastOp) : runs.at(-1);
  }
  function showLast() {
    const sampled = lastSampled(), run = sampled ?? runs.at(-1);
    turnTo(whole, run, joined(" ", `The last ${run == runs.at(-1) ? "" : "sampled "}run, of ${time(run.duration)}.`,
      !sampled && "No run that is left in the timeline was sampled, so their ops are unknown."));
  }
  // Statistics and the timeline convert the clock's ticks at different times, and so can differ a little.
  const isAsLong = (ns, wanted) => ns >= wanted * 0.999 - 2;
  function showKept(slow) {
    const run = runs.find(one => Math.abs(one.start - slow.start) <= 1 && isAsLong(one.duration, slow.duration_ns));
    const inside = run && whole.events.filter(one => one.thread == run.thread && one.end >= run.start && one.start <= run.end);
    const drawable = slow.events?.filter(([, , duration, extent]) => duration || extent != "added").length ?? 0;
    const isThere = run && inside.length > drawable;
    const why = !slow.is_sampled ? "It was not sampled, so its ops are unknown."
      : slow.has_lost_events ? (isThere ? "Some of its events may be lost." : "Its events were lost.")
      : isThere ? "" : slow.events ? "It is not whole in the timeline, so this is the copy that was kept of its own thread."
      : "Its events are not in this file.";
    const name = slow == kept[0] && isAsLong(slow.duration_ns, view.run.max_ns) ? "The slowest run" : "A slow run";
    turnTo(isThere ? whole : layOutCopy(view, slow), isThere ? run : null, joined(" ", `${name}, of ${time(slow.duration_ns)}.`, why));
  }
  function showSlowest() {
    const slowest = view.run.max_ns;
    if (kept.length && isAsLong(kept[0].duration_ns, slowest)) return showKept(kept[0]);
    const run = runs.reduce((best, one) => (best?.duration >= one.duration ? best : one), null);
    const isIt = run && (hasAllRuns() || isAsLong(run.duration, slowest));
    turnTo(whole, run, joined(" ", `The slowest run, of ${time(slowest)}${isIt ? "" : ", is no longer in the timeline"}.`,
      run && !isIt && `This is the slowest of the ${plural(runs.length, "run")} left, of ${time(run.duration)}.`,
      run && run == runs[0] && !hasAllRuns() && "It is the oldest there, and may have lost its first events."));
  }
  const runsOf = ({ events }) =>
    events.filter(({ key, extent }) => key.kind == "run" && extent == "span" && isOf(view, key)).sort((a, b) => a.start - b.start);
  function reset() {
    whole = others.checked ? layOut(everyEvent, data.threads) : own;
    runs = runsOf(whole);
    const copy = !lastSampled() && kept.findLast(slow => slow.events?.length);
    if (others.checked) showAll();
    else if (copy) showKept(copy);
    else if (runs.length) showLast();
    else showAll();
  }

  onResize.push(() => (scene ? draw(from, span) : reset()));
  showSlowRun = slow => {
    showKept(slow);
    node.scrollIntoView();
    canvas.focus({ preventScroll: true });
  };
  const node = section("Timeline", [unfiltered(), hasOthers && el("label", {}, others, "Other models and phases"),
    runsOf(own).length && button("Last run", () => (runs.length ? showLast() : showAll())), view.run && button("Slowest run", showSlowest),
    button("All", showAll), button("Zoom in", zoomAtChosen(0.5)), button("Zoom out", zoomAtChosen(2)),
  ], caption, box, line, help);
  return node;
}
