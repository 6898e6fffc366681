// Each sensor's trust, what the models believe, and the traces behind both.

import { severityNote } from "alarm.js";
import { ask, oneAtATime } from "api.js";
import { pen, Span, sweep, unpack } from "chart.js";
import { badge, card, h, refresh } from "dom.js";
import { figure, monitorFigures, showSensor } from "figures.js";
import { health } from "system.js";
import { capital, labelWords, number, percent } from "words.js";

const SPANS = { "15 seconds": 15, minute: 60, "3 minutes": 180, "10 minutes": 600 };
const TRUST = { trusted: "good", doubted: "doubt", failed: "failed", stale: "lost", waiting: "idle" };
const MONITOR = { watching: "good", degraded: "doubt", blind: "failed", standby: "idle", waiting: "idle" };

export function liveView() {
  const span = new Span(-60, 0);
  const choice = h("select", { "aria-label": "Time shown", onchange: () => span.reset([-choice.value, 0]) },
    Object.entries(SPANS).map(([text, value]) => h("option", { value, selected: value === 60 }, `Last ${text}`)));
  const [monitorList, sensorList, hostList] = [h("ul.list"), h("ul.list.sensors"), h("ul.list.host")];
  const tally = h("span.soft");
  const [beliefs, traces, spectra] = [h("div.figures.beliefs"), h("div.figures"), h("div.figures")];
  const [diagnosis, vibration] = [card("Diagnosis", null, beliefs), card("Vibration spectra", null, spectra)];
  const element = h("div.live",
    h("div.stack", card("Monitors", null, monitorList), card("Sensors", tally, sensorList), card("Host", null, hostList)),
    h("div.stack", diagnosis, card("Traces", choice, traces), vibration));
  const plots = { monitor: new Map(), sensor: new Map(), spectrum: new Map() };

  const arrange = ({ monitors, sensors }) => {
    const modelled = monitors.filter((each) => each.has_model).map(({ name }) => [name]);
    const named = (chosen) => chosen.map(({ name, unit }) => [name, unit]);
    place(beliefs, plots.monitor, modelled, (name) => monitorFigures(name, { span }));
    place(traces, plots.sensor, named(sensors), (name, unit) => sensorFigure(name, unit, span));
    place(spectra, plots.spectrum, named(sensors.filter(({ kind }) => kind === "vibration")), spectrumFigure);
    diagnosis.hidden = !plots.monitor.size;
    vibration.hidden = !plots.spectrum.size;
  };

  const redraw = oneAtATime(async () => {
    const wanted = Object.entries(plots).flatMap(([kind, own]) =>
      [...own].filter(([, { charts }]) => charts.some((chart) => chart.visible)).map(([name]) => [kind, name]));
    if (!wanted.length || document.hidden) return;
    const drawn = await ask("plots", [["span", choice.value], ...wanted], 3000);
    for (const [kind, name] of wanted) {
      if (Object.hasOwn(drawn[kind], name)) plots[kind].get(name)?.show(drawn[kind][name], -drawn.now);
    }
  });

  const show = (situation) => {
    const { monitors, sensors, alarms, status } = situation;
    arrange(situation);
    refresh(monitorList, monitors, () => monitors.map(monitorRow));
    refresh(sensorList, sensors, () => sensors.map(sensorRow));
    const host = status ? health(status, "host.") : [];
    refresh(hostList, host, () => host.map(([name, value]) => h("li", h("span", name), h("span.value", value))));
    tally.textContent = `${sensors.filter(({ trust }) => trust === "trusted").length} of ${sensors.length} trusted`;
    // The traces behind the standing alarms come first.
    const witnesses = alarms.flatMap(({ alarm }) => [alarm.channel, ...alarm.evidence.map(({ channel }) => channel)]);
    for (const [name, { elements }] of plots.sensor) {
      const rank = witnesses.findIndex((channel) => channel && `/${name}`.endsWith(`/${channel}`));
      elements[0].style.order = rank < 0 ? witnesses.length : rank;
    }
    redraw();
  };
  return { element, show };
}

/** Makes a figure for each item, unless the items are those that it has already. */
function place(container, figures, items, make) {
  refresh(container, items, () => {
    figures.clear();
    for (const item of items) figures.set(item[0], make(...item));
    queueMicrotask(sweep);
    return [...figures.values()].map(({ elements }) => elements);
  });
}

function sensorFigure(name, unit, span) {
  const made = figure(name, unit, { span, height: 104 });
  return { elements: [made.element], charts: [made.chart], show: (plot, shift) => showSensor(made, plot, { shift }) };
}

function spectrumFigure(name, unit) {
  const span = new Span(0, 1);
  const made = figure(name, `amplitude${unit && ` in ${unit}`} against Hz`, { span, height: 150, time: false, xText: (x) => `${number(x)} Hz` });
  const show = (drawn) => {
    const line = { ...unpack(drawn), ...pen(0) };
    const peak = line.y.indexOf(Math.max(...line.y));
    if (peak >= 0) span.reset([0, line.x.at(-1)]);
    made.show({ lines: [line], floor: 0 }, [{ name: peak < 0 ? "no recent samples" : `peak at ${number(line.x[peak], 3)} Hz`, ...pen(0) }]);
  };
  return { elements: [made.element], charts: [made.chart], show };
}

function monitorRow({ name, state, has_model: hasModel, verdict }) {
  const sure = verdict && (verdict.reason || `${percent(Math.min(verdict.confidence, 0.99))} sure`);
  const belief = verdict ? [h("strong.belief", { "data-healthy": verdict.label.toLowerCase() === "normal" }, labelWords(verdict.label)), h("span.soft", ` · ${sure}`), severityNote(verdict)] : "No current verdict";
  return h("li", h("span", name), badge(MONITOR[state], capital(state)), hasModel && h("div.wide", belief));
}

function sensorRow({ name, unit, trust, reasons, value }) {
  return h("li", { "data-trust": trust, "data-tone": TRUST[trust] },
    h("span", name),
    h("span.value", number(value), value != null && h("span.unit", ` ${unit}`)),
    badge(TRUST[trust], capital(trust)),
    reasons.length > 0 && h("small.wide", capital(reasons.join("; "))));
}
