// A chart with its title and legend, for each kind of thing that is plotted.

import { Chart, pen, unpack } from "chart.js";
import { h, refresh } from "dom.js";

/** `show` takes a chart's content, or a function that makes it, and the entries of the legend. */
export function figure(title, unit, options) {
  const chart = new Chart({ label: `Plot of ${title}`, ...options });
  const legend = h("span.legend");
  const element = h("figure", h("figcaption", h("strong", title), unit && h("span.unit", unit), legend), chart.element);
  const show = (content, entries = []) => {
    refresh(legend, entries, () => entries.map(key));
    chart.draw(content);
  };
  return { element, chart, show };
}

function key({ name, mark, colour, dash }) {
  const swatch = mark
    ? h("i.swatch", { "data-mark": mark })
    : h("i.stroke", { "data-dash": dash, style: { color: `var(--${colour})` } });
  return h("span", { title: name }, swatch, name);
}

/** For a `SensorPlot`. `usual` adds its healthy range, and `moment` a time. */
export function showSensor(target, plot, { shift = 0, usual, moment } = {}) {
  const marks = plot.marks.map((each) => ({ ...each, spans: each.spans.map((span) => span.map((x) => x + shift)) }));
  // Reasons that look alike share an entry, and the pointer's readout tells them apart.
  const entries = [...Map.groupBy(marks, ({ tone }) => tone)].map(([mark, own]) => ({
    name: mark === "filled" ? "filled" : own.map(({ words }) => words).join("; "),
    mark,
  }));
  if (moment != null) entries.push({ name: "raised", colour: "text", dash: 1 });
  if (usual) entries.unshift({ name: "healthy level", mark: "usual" });
  target.show(() => ({ lines: [{ ...unpack(plot.line, shift), ...pen(0) }], marks, band: usual, moment }), entries);
}

/** The figures of a `MonitorPlot`. Those that its model has no score for stay hidden. */
export function monitorFigures(name, options) {
  const classes = figure("Probability of each class", name, { y: [-0.06, 1.06], ...options });
  const novelty = figure("Novelty", name, options);
  const severity = figure("Severity", name, options);
  const show = (plot, shift = 0) => {
    // Health has the first pen, as it has the first place in a model.
    const pens = Object.keys(plot.classes).map((label, index) => ({ name: label, ...pen(index) }));
    const lines = () => pens.map((each) => ({ ...each, ...unpack(plot.classes[each.name], shift) }));
    classes.show(() => ({ lines: lines() }), pens);
    const limit = { name: "unknown above 1", colour: "soft", dash: 1 };
    for (const [target, line, level, entries] of [[novelty, plot.novelty, 1, [limit]], [severity, plot.severity]]) {
      target.element.hidden = !line;
      if (line) target.show(() => ({ lines: [{ ...unpack(line, shift), ...pen(0) }], level, floor: 0 }), entries);
    }
  };
  classes.element.classList.add("classes");
  novelty.element.hidden = severity.element.hidden = true;
  const all = [classes, novelty, severity];
  return { elements: all.map((each) => each.element), charts: all.map((each) => each.chart), show };
}
