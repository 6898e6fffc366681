// An alarm's explanation: what was seen, against what is healthy, and what became of it.

import { badge, h } from "dom.js";
import { apart, capital, number, percent } from "words.js";

export const priorityBadge = ({ priority }) => badge(priority, capital(priority));

export const severityNote = ({ severity }) => severity != null && h("span.soft", ` · severity ${number(severity, 2)}`);

/** `when` words the time of a change. */
export function explanation(alarm, changes, when) {
  const flags = Object.entries(alarm.sensor_flags).map(([name, reasons]) => `${name} (${reasons.join(", ")})`);
  const facts = [
    ["Confidence", alarm.confidence != null && percent(Math.min(alarm.confidence, 0.99))],
    ["Severity", alarm.severity != null && number(alarm.severity, 3)],
    ["Escalates at severity", alarm.escalates_at != null && number(alarm.escalates_at, 3)],
    ["Sensor or machine", alarm.suspects.join(", ")],
    ["Judged without", alarm.without.join(", ")],
    ["Sensor flags", flags.join(", ")],
  ].filter(([, value]) => value);
  return [
    h("p", alarm.message),
    alarm.action && h("p.advice", h("span", "Advised"), alarm.action),
    alarm.evidence.length > 0 && [h("h4", "Evidence"), h("div.evidence", alarm.evidence.map(gauge))],
    facts.length > 0 && h("dl.facts", facts.map(([name, value]) => [h("dt", name), h("dd", value)])),
    h("h4", "Changes"),
    h("ol.changes", changes.map((each) => h("li", h("time", when(each)), capital(each.change), each.by && ` by ${each.by}`, severityNote(each)))),
  ];
}

/** One measurement on a scale with its healthy range. */
function gauge({ channel, quantity, observed, usual: [low, high], unit }) {
  const [seen, from, to] = apart([observed, low, high]);
  const side = high != null && observed > high ? "above" : low != null && observed < low ? "below" : "within";
  const range = low == null ? `up to ${to}` : high == null ? `from ${from}` : low === high ? from : `${from} to ${to}`;
  const known = low != null || high != null;
  return h("div.measurement", { "data-side": side },
    h("div", h("strong", channel), " ", h("span.soft", quantity)),
    h("div.value", `${seen} ${unit}`),
    known && scale(observed, low, high),
    known && h("small", `${capital(side)} the healthy range: ${range} ${unit}`));
}

function scale(observed, low, high) {
  const values = [observed, low, high].filter((value) => value != null);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const at = (value) => (most > least ? 12 + (76 * (value - least)) / (most - least) : 50);
  const band = { left: `${low == null ? 0 : at(low)}%`, right: `${high == null ? 0 : 100 - at(high)}%` };
  return h("div.scale", h("i.healthy", { style: band }), h("i.needle", { style: { left: `${at(observed)}%` } }));
}
