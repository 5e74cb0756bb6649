// What became of the host, what was sampled, and why the slowest runs were slow.

const isAlarm = warning => ["process_died", "live_file_full"].includes(warning.key);
const hasDied = data.processes.some(process => process.fate == "died");
const isSampled = run => run && run.sampled_count < run.count;
const sampledTime = run => run.total_ns - run.unsampled_ns;

function alarms() {
  const running = data.processes.filter(process => process.fate == "running");
  const lines = [
    ...data.warnings.filter(isAlarm).map(({ message }) =>
      el("p", { class: "bad" }, el("b", {}, sentence(message)))),
    running.length && el("p", {}, joined(" ", "Read from the live file of", running[0].name, running[0].id,
      running.length > 1 && `and ${count(running.length - 1)} more`) + ", while running."),
  ].filter(Boolean);
  return lines.length && section(hasDied ? "The host died" : "Live file", coversAll(), lines);
}

function lastEvents() {
  const lines = data.last_events.map(event => [
    joined(" ", mention(event), event.code != null && `failed with code ${event.code}`), subject(event),
    threadName(data.threads[event.thread]), time(event.duration_ns), time(event.before_end_ns)]);
  return section("Last events", coversAll(), !lines.length ? note("The timeline has no events.") : [
    plainTable(["What", "In", "Thread", "Took", "Ended before"], 3, lines),
    note("Newest first, by how long before the last sign of life of its process each ended.")]);
}

function slowRuns({ run }) {
  const cause = one => `+${one.uncertain_ns > one.excess_ns / 100 ? "~" : ""}${time(one.excess_ns)} in ` +
    (one.type == "run" && one.kind == "run" ? joined(" of ", "a run", one.model) : mention(one));
  function why({ causes, is_sampled, has_lost_events, duration_ns }) {
    if (!is_sampled) return "not sampled, so its ops are unknown";
    if (has_lost_events) return "its events were lost, so its ops are unknown";
    if (!causes) return "no other run was sampled to compare its ops with";
    const large = causes.filter((one, at) => !at || one.excess_ns >= (duration_ns - run.p50_ns) / 20);
    return large.map(cause).join(" · ") || "no op took longer than in the other sampled runs";
  }
  const pairs = (run?.slowest ?? []).filter(slow => slow.stands_out).map(slow => [
    link(time(slow.duration_ns), () => showSlowRun(slow)),
    joined("\n", why(slow), slow.waiting_ns == null ? "whether its thread was running was not measured"
      : slow.waiting_ns ? "its thread was not running for " + time(slow.waiting_ns) : "its thread was running throughout")]);
  return pairs.length && section("Slowest runs", [], facts(pairs),
    note(`What took longer than in a typical run, of ${time(run.p50_ns)}. A run's time leads to its timeline.`));
}
