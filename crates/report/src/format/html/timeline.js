const LANE = 19, AXIS = 20, MOST_THREADS = 64, MOST_LANES = 24;
// Browsers draw nothing on a canvas that is much taller.
const MOST_PIXELS = 30000;

// Gives each event a start, an end and a height on the canvas, thread under thread.
function layOut() {
  const threads = new Map(), labels = [], last = most(data.events, event => event[2] + event[3]);
  for (const [thread, key, start, duration, extent] of data.events) {
    if (extent == "added" && !duration) continue;
    if (!threads.has(thread)) threads.set(thread, []);
    const end = extent == "open" ? last : start + duration;
    threads.get(thread).push({ key: data.keys[key], start, end, duration, extent });
  }
  // There can be a track for each request, and those must not crowd out the threads and devices.
  const those = test => [...threads].filter(([index]) => test(data.threads[index] ?? {}));
  const chosen = [
    ...those(thread => !thread.is_track).slice(0, MOST_THREADS),
    ...those(thread => thread.is_track && thread.device).slice(0, MOST_THREADS),
    ...those(thread => thread.is_track && !thread.device)
      .sort(([, a], [, b]) => a.at(-1).start - b.at(-1).start).slice(-MOST_THREADS),
  ];
  const shown = [];
  let y = AXIS;
  for (const [index, events] of chosen) {
    if (y * devicePixelRatio > MOST_PIXELS) break;
    shown.push(events);
    // An added duration has no start: a burst of them is drawn back to back, up to when it was added.
    let limit = Infinity;
    for (const event of [...events].reverse()) {
      if (event.extent != "added") limit = Infinity;
      else limit = event.start = (event.end = Math.min(event.start, limit)) - event.duration;
    }
    labels.push([threadName(data.threads[index] ?? {}), y + 13]);
    // The latest event of each lane.
    const lanes = [];
    for (const event of events.sort((a, b) => a.start - b.start || b.end - a.end)) {
      // It takes the first free lane below what is around it. Leaks from one place share a lane.
      let lane = lanes.findIndex(other => other.extent == "open" && event.extent == "open" && other.key == event.key);
      if (lane < 0) {
        lane = lanes.findLastIndex(other => other.end > event.start && other.end >= event.end) + 1;
        while (lanes[lane]?.end > event.start) lane++;
      }
      lane = Math.min(lane, MOST_LANES - 1);
      lanes[lane] = event;
      event.y = y + (lane + 1) * LANE;
    }
    y += (lanes.length + 1) * LANE + 4;
  }
  return { events: shown.flat(), labels, height: y, hidden: threads.size - shown.length };
}

let redrawTimeline;

function timeline(view) {
  const { events, labels, height, hidden } = layOut();
  if (!events.length) return null;
  const all = { start: least(events, event => event.start), end: most(events, event => event.end) };
  const runs = events.filter(({ key, extent }) =>
    key.kind == "run" && extent == "span" && isOf(view, key));
  const pick = figure => runs.reduce((best, run) => (figure(run) > figure(best) ? run : best));
  let from, span;
  const canvas = el("canvas", {
    style: `height:${height}px`, role: "img", "aria-label": "Timeline",
    pointerleave: event => tip(event),
    pointerdown: event => canvas.setPointerCapture(event.pointerId),
    pointermove(event) {
      const perPixel = span / canvas.clientWidth, at = from + event.offsetX * perPixel;
      if (event.buttons) return draw(from - event.movementX * perPixel, span);
      const found = events.findLast(({ y, start, end }) =>
        event.offsetY >= y && event.offsetY < y + LANE && at >= start - 2 * perPixel && at <= end + 2 * perPixel);
      const how = { added: "timed by the host; its place is approximate", open: "still open", failure: "failed" };
      tip(event, found && joined("\n", mention(found.key), subject(found.key), time(found.duration), how[found.extent]));
    },
    wheel(event) {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoom(event.deltaY > 0 ? 1.25 : 0.8, event.offsetX / canvas.clientWidth);
    },
  });
  const show = ({ start, end }) => draw(start - (end - start) / 100, (end - start) * 1.02);
  const zoom = (factor, about = 0.5) => draw(from + span * about * (1 - factor), span * factor);

  function draw(newFrom, newSpan) {
    span = Math.max(10, Math.min(newSpan, (all.end - all.start) * 1.5));
    from = Math.max(all.start - span / 2, Math.min(newFrom, all.end - span / 2));
    const width = canvas.clientWidth, pen = canvas.getContext("2d"), x = ns => ((ns - from) / span) * width;
    const paint = name => getComputedStyle(document.body).getPropertyValue(name);
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11px system-ui, sans-serif";
    const decade = 10 ** Math.floor(Math.log10(span / 5));
    const step = decade * [5, 2, 1].find(factor => decade * factor <= span / 4.9);
    const origin = Math.max(Math.round(from), 0);
    for (let tick = 0; tick * step < span; tick++) {
      const at = x(origin + tick * step);
      pen.fillStyle = paint("--line");
      pen.fillRect(at, 0, 1, height);
      pen.fillStyle = paint("--soft");
      pen.fillText(tick ? "+" + time(tick * step) : time(origin), at + 4, 11);
    }
    for (const [text, y] of labels) pen.fillText(text, 4, y);
    const red = paint("--bad"), drawnTo = [];
    for (const { key, start, end, y, extent } of events) {
      const left = Math.max(x(start), -1), right = Math.min(x(end), width + 1), failed = extent == "failure";
      if (right < left || (!failed && right < drawnTo[y])) continue;
      drawnTo[y] = Math.max(right, left + 1);
      pen.globalAlpha = extent == "span" || failed ? 1 : 0.75;
      pen.fillStyle = failed ? red : color(key);
      pen.fillRect(left, y, Math.max(right - left - 1, failed ? 3 : 1), LANE - 1);
      pen.fillStyle = "#10141a";
      const room = right - left - 8;
      if (room > 24) pen.fillText(mention(key).slice(0, room / 7), left + 4, y + 13, room);
    }
    pen.globalAlpha = 1;
  }

  redrawTimeline = () => (span ? draw(from, span) : show(runs.length ? pick(run => run.start) : all));
  return section("Timeline", [
    runs.length && [button("Last run", () => show(pick(run => run.start))),
      button("Slowest run", () => show(pick(run => run.duration)))],
    button("All", () => show(all)), button("Zoom in", () => zoom(0.5)), button("Zoom out", () => zoom(2)),
  ], el("div", { class: "scroll" }, canvas), note(joined(" ", "Drag to move, and Ctrl+wheel to zoom.",
    events.some(event => event.extent == "added") && "Pale events were timed by the host; their places are approximate.",
    data.events_omitted && `The ${count(data.events_omitted)} oldest events are not in this file.`,
    hidden && `${count(hidden)} more threads and tracks are not drawn.`)));
}
