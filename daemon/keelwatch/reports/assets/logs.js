// Many logs: each monitor's health from one to the next, and a table to sort.

import { pen, Span } from "chart.js";
import { badge, card, fill, h, icon, table } from "dom.js";
import { figure } from "figures.js";
import { clock, counted, date } from "words.js";

const TONES = ["good", "doubt", "failed", "low", "medium", "high", "critical"];
const byText = new Intl.Collator("en", { numeric: true }).compare;

let order = { column: 0, sign: 1 };

export function logsView({ runs, trends }) {
  const monitors = [...new Set(runs.flatMap((run) => Object.keys(run.health)))];
  const tone = TONES.findLast((each) => runs.some((run) => run.tone === each));
  const count = (test) => runs.filter(test).length;
  const [alarmed, unread, doubted] = [count((run) => run.raised), count((run) => run.error), count((run) => run.tone === "doubt")];
  const notes = [
    `Their length in all is ${clock(runs.reduce((sum, run) => sum + run.seconds, 0))}.`,
    unread > 0 && ` ${unread} could not be read.`,
    doubted > 0 && ` ${doubted} raised no alarm but cannot be called healthy.`,
  ];
  const span = new Span(0.5, runs.length + 0.5);
  return [
    h("section.banner", { "data-tone": tone }, icon(tone),
      h("div", h("h1", `${alarmed || "None"} of ${counted(runs.length, "log")} raised an alarm`), h("p", notes))),
    monitors.length > 0 && card("Health from log to log", null,
      h("p.empty", "The score falls as the data grow less like healthy running. Compare a monitor only with itself."),
      h("div.figures", monitors.map((name) => health(name, runs, span)))),
    trends && card("What is changing", null,
      h("p.empty", trends.length
        ? "These move steadily from log to log. Wear does that, and so does a change of mission or of season."
        : "No channel's level or noise moves steadily from log to log."),
      h("div.figures.wear", trends.map((each) => trend(each, runs, span)))),
    card("Logs", null, listing(runs, monitors)),
  ];
}

function health(name, runs, span) {
  const scores = runs.map((run) => run.health[name]);
  const lowest = Math.min(...scores.map((score) => score ?? 100), 75);
  return series(name, "health score, by the number of the log", scores, runs, { span, height: 220, y: [lowest - 5, 103] });
}

function trend({ measure: { channel, quantity, unit }, correlation, values }, runs, span) {
  const note = `${quantity}${unit && ` in ${unit}`}, ${correlation > 0 ? "rising" : "falling"}`;
  return series(channel, note, values, runs, { span, height: 140 });
}

function series(title, note, values, runs, options) {
  const xText = (x) => runs[Math.round(x) - 1]?.name ?? "";
  const made = figure(title, note, { time: false, whole: true, zoom: true, xText, ...options });
  const dots = runs.map(() => (runs.length > 60 ? 4 : 7));
  made.show({ lines: [{ x: runs.map((_, index) => index + 1), y: values.map((value) => value ?? NaN), dots, ...pen(0) }] });
  return made.element;
}

function listing(runs, monitors) {
  // A title, what to sort by, and what to show.
  const columns = [
    ["No.", (run, index) => index + 1],
    ["Log", (run) => run.name, (name, index) => h("a", { href: `#log-${index + 1}` }, name)],
    runs.some((run) => run.began) && ["Began (UTC)", (run) => run.began ?? "", (began) => h("time", began && date(began))],
    ["Length", (run) => run.seconds, (seconds) => clock(seconds)],
    ["Result", (run) => TONES.indexOf(run.tone), (_, index) => badge(runs[index].tone, runs[index].title)],
    ["Alarms", (run) => run.lanes.map(({ id }) => id).join(", ")],
    ...monitors.map((name) => [`Health of ${name}`, (run) => run.health[name] ?? -1, meter]),
  ].filter(Boolean);
  const element = h("div.listing");
  const draw = () => {
    const key = (index) => columns[order.column][1](runs[index], index);
    const compare = (a, b) => order.sign * (typeof key(a) === "string" ? byText(key(a), key(b)) : key(a) - key(b));
    const rows = [...runs.keys()].sort(compare).map((index) =>
      columns.map(([, value, show = (it) => it]) => show(value(runs[index], index), index)));
    fill(element, table(columns.map(head), rows));
  };
  const head = ([title], column) => {
    const onclick = () => {
      order = { column, sign: order.column === column ? -order.sign : 1 };
      draw();
      element.querySelectorAll("th button")[column].focus();
    };
    const sort = order.column === column && (order.sign > 0 ? "ascending" : "descending");
    return h("th", { scope: "col", "aria-sort": sort }, h("button.link", { onclick }, title));
  };
  draw();
  return element;
}

const meter = (score) => (score < 0 ? "–" : h("span.meter", h("i", { style: { "--share": `${score}%` } }), score.toFixed(1)));
