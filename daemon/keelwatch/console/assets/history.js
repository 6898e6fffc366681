// Past alarms, to filter and to export.

import { priorityBadge, severityNote } from "alarm.js";
import { ask, attempt, download, oneAtATime } from "api.js";
import { fullWhen, openDetail } from "detail.js";
import { card, h, icon, refresh, table } from "dom.js";
import { capital, counted } from "words.js";

const CHOICES = {
  priority: ["critical", "high", "medium", "low"],
  kind: ["fault", "unknown", "sensor", "system"],
  change: ["raised", "cleared", "acknowledged", "escalated", "reminded", "latched", "shelved", "unshelved", "suppressed"],
};

export function historyView() {
  const [results, notice] = [h("div.history"), h("p.notice", { role: "alert" })];
  const filter = () => new URLSearchParams(new FormData(form));
  const form = h("form.row", { role: "search", oninput: () => load(), onsubmit: (event) => event.preventDefault() },
    h("input", { type: "search", name: "text", placeholder: "Search", "aria-label": "Search" }),
    Object.entries(CHOICES).map(([name, values]) =>
      h("select", { name, "aria-label": capital(name) },
        h("option", { value: "" }, `Any ${name}`),
        values.map((value) => h("option", { value }, capital(value))))),
    h("button", { type: "button", onclick: (event) => attempt(event.currentTarget, notice, () => download("history.csv", filter())) },
      icon("download"), "Export CSV"));
  const load = oneAtATime(async () => refresh(results, await ask("history", filter()), listing));
  return { element: card("History", form, notice, results), show: load };
}

function listing({ count, alarms }) {
  if (!count) return h("p.empty", "No alarm matches.");
  const rows = alarms.map((alarm) => [
    h("time", fullWhen(alarm)),
    priorityBadge(alarm),
    h("button.link", { "data-key": `open ${alarm.seq}`, onclick: () => openDetail(alarm) }, alarm.id),
    [capital(alarm.change), severityNote(alarm)],
    h("span.soft", alarm.by ? `By ${alarm.by}` : alarm.message),
  ]);
  const shown = count > alarms.length ? `The latest ${alarms.length} of ` : "";
  return [
    table(["Time (UTC)", "Priority", "Alarm", "Change", "Note"], rows),
    h("p.empty", shown + counted(count, "change")),
  ];
}
