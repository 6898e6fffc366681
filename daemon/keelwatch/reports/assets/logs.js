// Many logs: each monitor's health from one to the next, and a table to sort.

import { pen, Span } from "chart.js";
import { badge, card, fill, h, icon, table } from "dom.js";
import { figure } from "figures.js";
import { clock, counted, date } from "words.js";

const TONES = ["good", "doubt", "low", "medium", "high", "critical", "lost"];
const byText = new Intl.Collator("en", { numeric: true }).compare;

let order = { column: 0, sign: 1 };

export function logsView(runs) {
  const monitors = [...new Set(runs.flatMap((run) => Object.keys(run.health)))];
  const tone = TONES[Math.max(...runs.map((run) => TONES.indexOf(run.tone)).filter((rank) => rank < 6), 0)];
  const count = (test) => runs.filter(test).length;
  const [alarmed, unread, doubted] = [count((run) => run.raised), count((run) => run.tone === "lost"), count((run) => run.tone === "doubt")];
  const notes = [
    `${clock(runs.reduce((sum, run) => sum + run.seconds, 0))} in all.`,
    unread > 0 && ` ${unread} could not be read.`,
    doubted > 0 && ` ${doubted} raised no alarm but cannot be called healthy.`,
  ];
  const shown = tone === "good" && unread ? "doubt" : tone;
  return [
    h("section.banner", { "data-tone": shown }, icon(shown),
      h("div", h("h1", `${alarmed || "None"} of ${counted(runs.length, "log")} raised an alarm`), h("p", notes))),
    monitors.length > 0 && card("Health from log to log", null,
      h("p.empty", "It falls as the data grow less like healthy running, which begins before any alarm. Compare a monitor only with itself."),
      h("div.figures", monitors.map((name) => trend(name, runs)))),
    card("Logs", null, listing(runs, monitors)),
  ];
}

function trend(name, runs) {
  const xText = (x) => runs[Math.round(x) - 1]?.name ?? "";
  const span = new Span(0.5, runs.length + 0.5);
  const made = figure(name, "health score against the number of the log", { span, height: 220, time: false, whole: true, y: [-4, 104], zoom: true, xText });
  const dots = runs.map(() => (runs.length > 60 ? 4 : 7));
  made.show({ lines: [{ x: runs.map((_, index) => index + 1), y: runs.map((run) => run.health[name] ?? NaN), dots, ...pen(0) }] });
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
    ["Alarms", (run) => run.troubles.map(({ id }) => id).join(", ")],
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
