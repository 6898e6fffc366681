// One log: its summary, the alarms in time above the traces, and the evidence for each.

import { explanation, priorityBadge, severityNote } from "alarm.js";
import { Span } from "chart.js";
import { card, fill, h, icon, iconButton, tiles } from "dom.js";
import { figure, monitorFigures, showSensor } from "figures.js";
import { clock, counted, date, number } from "words.js";

export function logView(run) {
  const span = new Span(0, run.seconds || 1);
  const health = Object.entries(run.health).map(([name, score]) => ["Health score", number(score), name]);
  const banner = h("section.banner", { "data-tone": run.tone }, icon(run.tone), h("div", h("h1", run.title), h("p", run.name)));
  const summary = card("Summary", null, h("div.padded.summary",
    h("ul", run.summary.map((sentence) => h("li", sentence))),
    tiles([["Length", clock(run.seconds)], ["Alarms raised", run.raised.toLocaleString("en")], ...health])));
  if (!run.sensors.length) return [banner, summary];
  const traces = traceCard(run, span);
  const left = run.raised - run.episodes.length;
  const note = left > 0 && h("span.soft", `The timeline has ${counted(left, "lesser alarm")} more`);
  const alarms = run.episodes.map((episode, index) => episodeView(episode, run, span, traces, index < 3));
  const overview = card("Timeline", zoomTools(span), timeline(run, span), monitors(run, span));
  return [banner, summary, overview, alarms.length > 0 && card("Alarms and their evidence", note, alarms), traces];
}

function zoomTools(span) {
  const shown = h("span.soft");
  const update = () => fill(shown, `${clock(span.start)} to ${clock(span.end)}`);
  span.addEventListener("change", update);
  update();
  return h("div.row.tools", shown,
    iconButton("left", "Earlier", () => span.move(-0.5, 1)),
    iconButton("right", "Later", () => span.move(0.5, 1)),
    iconButton("plus", "Zoom in", () => span.move(0, 0.4)),
    iconButton("minus", "Zoom out", () => span.move(0, 2.5)),
    h("button", { onclick: () => span.reset() }, "Whole log"));
}

function zoomTo(span, start, end) {
  const margin = Math.max(20, (end - start) / 4);
  span.show(start - margin, end + margin);
}

function timeline({ lanes: alarms }, span) {
  const bar = (id) => ([start, end]) =>
    h("button.bar", {
      title: `${id}, ${clock(start)} to ${clock(end)}`,
      style: { "--from": start, "--to": end },
      onclick: () => zoomTo(span, start, end),
    });
  const lanes = alarms.map(({ id, priority, spans }) =>
    h("div.lane", { "data-tone": priority }, h("div.row", h("strong", id), priorityBadge({ priority })), h("div.track", spans.map(bar(id)))));
  const element = h("div.timeline", lanes.length ? lanes : h("p.soft", "No alarm was raised."));
  const update = () => {
    element.style.setProperty("--start", span.start);
    element.style.setProperty("--width", span.end - span.start);
  };
  span.addEventListener("change", update);
  update();
  return element;
}

function monitors(run, span) {
  return h("div.figures.single", run.monitors.map((plot) => {
    const figures = monitorFigures(plot.name, { span, zoom: true });
    figures.show(plot);
    return figures.elements;
  }));
}

function traceCard({ sensors }, span) {
  const width = Math.max(...sensors.map(({ line }) => line.resolution));
  const thinned = width > 0 && ` The lowest and highest sample of every ${number(width, 2)} s are kept.`;
  const figures = sensors.map((plot) => {
    const made = figure(plot.name, plot.unit, { span, zoom: true, height: 104 });
    showSensor(made, plot);
    return made.element;
  });
  const element = card("Traces", zoomTools(span),
    h("p.empty", "Drag across a plot to zoom them all, and double-click to see the whole log.", thinned),
    h("div.figures.single", figures));
  element.classList.add("traces");
  return element;
}

function episodeView(episode, run, span, traces, open) {
  const { alarm, changes } = episode;
  const end = changes.find(({ change }) => change === "cleared" || change === "latched")?.elapsed;
  const when = ({ elapsed, utc }) => clock(elapsed, 1) + (utc ? ` (${date(utc)} UTC)` : "");
  const locate = () => {
    zoomTo(span, alarm.elapsed, end ?? run.seconds);
    traces.scrollIntoView();
  };
  const body = h("div.episode");
  const ontoggle = () => body.childElementCount || fill(body,
    h("div.stack", explanation(alarm, changes, when), h("div", h("button", { onclick: locate }, "Show in the traces"))),
    h("div.stack", closeUps(episode, run)));
  return h("details", { open, ontoggle },
    h("summary", priorityBadge(alarm), h("span", h("strong", alarm.id), severityNote(alarm)),
      h("time", `${clock(alarm.elapsed)} to ${end == null ? "the end" : clock(end)}`)),
    body);
}

/** Where there was no room for close-ups at full detail, the whole log's traces stand in. */
function closeUps({ alarm, witnesses, close_ups: closer }, run) {
  const span = new Span(Math.max(alarm.elapsed - 30, 0), Math.min(alarm.elapsed + 15, run.seconds));
  return witnesses.map((name) => {
    const plot = [...closer, ...run.sensors].find((each) => each.name === name);
    const made = figure(name, plot.unit, { span, zoom: true, height: witnesses.length > 1 ? 120 : 190 });
    const level = alarm.evidence.find((each) => `/${name}`.endsWith(`/${each.channel}`) && /^(level|reading)/.test(each.quantity));
    const usual = level?.usual.some((bound) => bound != null) && [level.usual[0] ?? -1e9, level.usual[1] ?? 1e9];
    showSensor(made, plot, { usual, moment: alarm.elapsed });
    return made.element;
  });
}
