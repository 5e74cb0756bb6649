// What went on beside a view's own rows: its workers, and the spans that had not ended.

// Workers that outlasted their parent did more than fits in its time, and have no share of it.
function poolUse({ worker_ns, worker_threads, total_ns }) {
  const share = worker_ns / total_ns / worker_threads;
  return worker_ns != null && share <= 1 ? share : null;
}
const poolText = row => row.worker_ns != null && joined(" · ",
  row.total_ns && `${digits(row.worker_ns / row.total_ns)} of ${plural(row.worker_threads, "thread")} busy`,
  poolUse(row) != null && percent(poolUse(row)) + " use");

const threadName = ({ name, id, device, is_track }) =>
  joined(": ", device, joined(" ", name || (is_track ? "track" : "thread"), !(is_track && name) && id));

// Those of every model and phase, so that no choice of view hides what is stuck.
function openSpans() {
  const groups = new Map();
  for (const span of data.open_spans) {
    const place = JSON.stringify([identity(span), span.phase, span.thread]);
    // The longest open come first.
    if (!groups.has(place)) groups.set(place, { ...span, count: 0 });
    groups.get(place).count++;
  }
  const lines = [...groups.values()].map(span => [
    mention(span), joined(" · ", subject(span), span.phase != "steady" && PHASES[span.phase]),
    threadName(data.threads[span.thread]), count(span.count), (span.is_lower_bound ? "≥ " : "") + time(span.elapsed_ns)]);
  return lines.length && section("Open spans", coversAll(), plainTable(["What", "In", "Thread", "Open", "Longest"], 3, lines),
    note(joined(" ", "These had not ended, and are in no statistics.",
      data.open_spans_omitted && `${count(data.open_spans_omitted)} newer ones are not in this file.`)));
}
