// What went wrong, and where the profile came from.

const MOST_LISTED = 10, MOST_STATUSES = 100;
const failures = row => Object.entries(row.failures).map(([name, n]) => `${name} (${count(n)})`).join("; ");
const failedRows = view => [view, ...view.devices].flatMap(one => one.rows).filter(row => row.failure_count);
const firstFew = (items, line, noun) => [items.slice(0, MOST_LISTED).map(line),
  items.length > MOST_LISTED && note(`${count(items.length - MOST_LISTED)} more ${noun}`)];

function warnings(view) {
  const own = view ? failedRows(view) : [], elsewhere = views.filter(other => other != view && failedRows(other).length);
  const statuses = data.telemetry.filter(event => event.code && (!view || !event.model || event.model == view.model));
  const lost = Object.entries(data.losses).map(([cause, n]) => `${count(n)} ${cause}`).join(", ");
  const lines = [
    firstFew(own, row => el("p", { class: "bad" }, `${titled(mention(row), row)} failed: ${failures(row)}`), "failures"),
    firstFew(statuses, event => el("p", { class: "bad" },
      `${event.name} reported code ${event.code} from source ${event.source} (${count(event.count)}) `,
      event.model && views.length > 1 ? scope("covers all phases of this model") : coversAll()), "statuses"),
    firstFew(data.warnings.filter(warning => !isAlarm(warning)),
      warning => el("p", {}, sentence(warning.message) + " ", coversAll()), "warnings"),
    lost && note([`Losses: ${lost} `, coversAll()]),
    firstFew(elsewhere, other => note(["There are failures in ", link(viewName(other), () => choose(other))]), "have failures"),
  ].flat(2).filter(Boolean);
  return lines.length && section("Warnings", [], lines);
}

// A profile does not say which process a row is from, so this lists them all. Those on one machine are together.
function source() {
  const machines = [...groupBy(data.processes, process => JSON.stringify(process.host)).values()];
  const lists = machines.slice(0, MOST_LISTED).map(processes => [
    [processes.length > 1 ? "processes" : "process", joined(", ",
      ...processes.slice(0, MOST_LISTED).map(process => joined(" ", process.name, process.id)),
      processes.length > MOST_LISTED && `and ${count(processes.length - MOST_LISTED)} more`)],
    ...Object.entries(processes[0].host)]);
  lists.push([
    ...Object.entries(data.labels), ...data.settings.map(setting => [`${setting.name}: ${setting.key}`, setting.value]),
    ["telemetry", data.telemetry.slice(0, MOST_STATUSES).map(event =>
      joined(": ", event.model, event.name, `source ${event.source}, code ${event.code} (${count(event.count)})`)).join("\n")],
  ]);
  const shown = lists.filter(pairs => pairs.some(pair => pair[1]));
  return shown.length && section("Source", coversAll(), el("div", { class: "lists" }, shown.map(facts)),
    machines.length > MOST_LISTED && note(`${count(machines.length - MOST_LISTED)} more machines`));
}
