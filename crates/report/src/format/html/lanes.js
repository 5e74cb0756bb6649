const LANE = 19, AXIS = 20, MOST_THREADS = 64, MOST_LANES = 24;
// Browsers draw nothing on a canvas that is much taller.
const MOST_PIXELS = 30000;
const lastMoment = most(data.events, event => event[2] + event[3]);

// Gives each event a start, an end and a height in its thread's band.
// `given` are `[thread, key, start, duration, extent]`, and a thread is a position in `names`.
function layOut(given, names) {
  const threads = new Map();
  for (const [thread, key, start, duration, extent] of given) {
    if (extent == "added" && !duration) continue;
    if (!threads.has(thread)) threads.set(thread, []);
    const end = extent == "open" ? Math.max(start, lastMoment) : start + duration;
    threads.get(thread).push({ key, thread, start, end, duration, extent });
  }
  // There can be a track for each request, and those must not crowd out the threads and devices.
  const those = test => [...threads].filter(([index]) => test(names[index] ?? {}));
  const chosen = [
    ...those(thread => !thread.is_track).slice(0, MOST_THREADS),
    ...those(thread => thread.is_track && thread.device).slice(0, MOST_THREADS),
    ...those(thread => thread.is_track && !thread.device)
      .sort(([, a], [, b]) => a.at(-1).start - b.at(-1).start).slice(-MOST_THREADS),
  ];
  const hasRuns = ([, events]) => events.some(event => event.key.kind == "run");
  const [withRuns, without] = [true, false].map(wanted => chosen.filter(thread => hasRuns(thread) == wanted));
  const shown = [];
  let y = AXIS;
  for (const [index, events] of [...withRuns, ...without]) {
    if (y * devicePixelRatio > MOST_PIXELS) break;
    // An added duration has no start: a burst of them is drawn back to back, up to when it was added.
    let limit = Infinity;
    for (const event of [...events].reverse()) {
      if (event.extent != "added") limit = Infinity;
      else limit = event.start = (event.end = Math.min(event.start, limit)) - event.duration;
    }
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
      event.y = (lane + 1) * LANE;
    }
    const band = { label: threadName(names[index] ?? {}), events, height: (lanes.length + 1) * LANE + 4 };
    for (const event of events) event.band = band;
    shown.push(band);
    y += band.height;
  }
  const events = shown.flatMap(band => band.events);
  return {
    events, bands: shown, hidden: threads.size - shown.length,
    lanes: shown.flatMap(band => [...groupBy(band.events, event => event.y).values()].sort((a, b) => a[0].y - b[0].y)),
    start: least(events, event => event.start), end: most(events, event => event.end),
  };
}

// The copy of a run that was kept for being slow. It has only the events of the run's own thread.
function layOutCopy(view, { duration_ns, events }) {
  const run = { ...view, kind: "run", type: "run", name: "run" };
  const inside = (events ?? []).map(([key, ...rest]) => [0, data.keys[key], ...rest]);
  return layOut([[0, run, 0, duration_ns, "span"], ...inside], [{ name: "the run's thread" }]);
}

const topOf = event => event.band.top + event.y;

function paintScene(canvas, { bands }, from, span, chosen) {
  // A server has many tracks, of which few are busy at a time. The others have no `top`, and take no room.
  let height = AXIS;
  for (const band of bands) {
    band.top = band.events.some(({ start, end }) => end >= from && start <= from + span) ? height : NaN;
    if (band.top) height += band.height;
  }
  const busy = bands.filter(band => band.top);
  height = Math.max(height, AXIS + 2 * LANE);
  canvas.style.height = height + "px";
  const width = canvas.clientWidth, pen = canvas.getContext("2d"), x = ns => ((ns - from) / span) * width;
  const paint = name => getComputedStyle(document.body).getPropertyValue(name);
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  const finest = (span * 80) / Math.max(width, 200), decade = 10 ** Math.floor(Math.log10(finest));
  const step = decade * [1, 2, 5, 10].find(factor => decade * factor >= finest), origin = Math.max(Math.round(from + span / 102), 0);
  for (let tick = 0; tick * step < span; tick++) {
    const at = x(origin + tick * step), text = tick ? "+" + time(tick * step) : time(origin);
    pen.fillStyle = paint("--line");
    pen.fillRect(at, 0, 1, height);
    pen.fillStyle = paint("--soft");
    if (at + 4 + pen.measureText(text).width <= width) pen.fillText(text, at + 4, 11);
  }
  pen.fillStyle = paint("--soft");
  for (const { label, top } of busy) pen.fillText(label, 4, top + 13);
  const red = paint("--bad"), drawnTo = [], edges = ({ start, end }) => [Math.max(x(start), -1), Math.min(x(end), width + 1)];
  for (const event of busy.flatMap(band => band.events)) {
    const { key, extent } = event, y = topOf(event), [left, right] = edges(event), failed = extent == "failure";
    if (right < left || (!failed && right < drawnTo[y])) continue;
    drawnTo[y] = Math.max(right, left + 1);
    pen.globalAlpha = extent == "span" || failed ? 1 : 0.75;
    pen.fillStyle = failed ? red : color(key);
    pen.fillRect(left, y, Math.max(right - left - 1, failed ? 3 : 1), LANE - 1);
    pen.fillStyle = "#10141a";
    const room = right - left - 8;
    if (room > 24) pen.fillText(mention(key).slice(0, room / 7), left + 4, y + 13, room);
  }
  if (!chosen) return;
  const [left, right] = edges(chosen);
  Object.assign(pen, { globalAlpha: 1, lineWidth: 2, strokeStyle: paint("--ink") });
  if (right >= left) pen.strokeRect(left, topOf(chosen), Math.max(right - left - 1, 2), LANE - 1);
}
