// A model's evaluation.

import { pen, Span } from "chart.js";
import { badge, card, h, table, tiles } from "dom.js";
import { figure } from "figures.js";
import { capital, counted, labelWords, percent } from "words.js";

export function modelView(data) {
  const figures = Object.entries(data.figures).map(([name, text]) => [name, ...text.split(/ \((.*)\)/, 2)]);
  const unstressed = h("p.empty", "Not run. Add --stress to inject sensor failures, noise and gaps.");
  return [
    h("div.title", h("h1", data.subject), h("p.soft", `Judged on ${counted(data.recordings, "recording")}`)),
    data.warnings.map((text) => h("section.banner.warning", { "data-tone": "doubt" }, badge("doubt", "Warning"), h("div", capital(text), "."))),
    card("Figures", null, h("div.padded", { style: { "--tile": "205px" } }, tiles(figures))),
    h("div.pair", card("Confusion matrix", h("span.soft", "Labels down, last verdicts across"), confusion(data)), card("Calibration", null, calibration(data.calibration))),
    mistakes(data),
    data.stress.length ? data.stress.map(stress) : card("Stress", null, unstressed),
  ];
}

const shaded = (tone, strength, text) =>
  h("td.shaded", { "data-tone": tone, style: { "--strength": `${Math.round(45 * strength)}%` } }, text);

function confusion({ confusion: counts, verdicts, expected }) {
  const rows = Object.entries(counts).map(([label, row]) => {
    const total = Object.values(row).reduce((sum, count) => sum + count);
    return [label, ...verdicts.map((verdict) => {
      if (!Object.hasOwn(row, verdict)) return h("td.soft", "·");
      const right = verdict === expected[label];
      return shaded(right ? "good" : "failed", 0.25 + (0.75 * row[verdict]) / total, `${right ? "✓" : "✗"} ${row[verdict]}`);
    })];
  });
  return h("div.matrix", { "data-crowded": verdicts.length > 6 || verdicts.join("").length > 60 }, table(["", ...verdicts.map((verdict) => h("span", labelWords(verdict)))], rows));
}

function calibration(bins) {
  if (!bins.length) return h("p.empty", "The model gave no class verdict.");
  const total = bins.reduce((sum, [count]) => sum + count, 0);
  const options = { span: new Span(0, 1.03), height: 250, time: false, y: [-0.04, 1.06], xText: (x) => `${percent(x)} sure` };
  const made = figure("Share right", "against confidence", options);
  const ideal = { name: "ideal", x: [0, 1], y: [0, 1], colour: "soft", dash: 1, guide: true };
  const dots = bins.map(([count]) => 5 + 13 * Math.sqrt(count / total));
  const seen = { name: "seen", x: bins.map((bin) => bin[1]), y: bins.map((bin) => bin[2]), dots, ...pen(0) };
  made.show({ lines: [ideal, seen] }, [seen, ideal].map(({ name, colour, dash }) => ({ name, colour, dash })));
  return [h("div.figures", made.element), h("p.empty", `${counted(total, "verdict")}; a larger dot holds more. Below the ideal, the model is too sure.`)];
}

function mistakes({ mistakes: worst, wrong }) {
  if (!wrong) return card("Worst mistakes", null, h("p.empty", "Every recording ended on the right verdict, with the right alarm and no other."));
  const mark = (verdict, expected) => (verdict === expected ? "right" : verdict === "cannot_assess" ? "filled" : "failed");
  const rows = worst.map((each) => [
    h("span.path", each.log),
    each.label,
    [h("div", each.what), each.alarms.length > 0 && h("small", `Raised ${each.alarms.join(", ")}`)],
    h("div.strip", each.strip.map(([verdict, flex]) =>
      h("i.swatch", { "data-mark": mark(verdict, each.expected), title: labelWords(verdict), style: { flex } }))),
    percent(each.right),
  ]);
  const legend = h("span.legend.key", Object.entries({ right: "right", failed: "wrong", filled: "cannot assess" })
    .map(([kind, name]) => h("span", h("i.swatch", { "data-mark": kind }), name)));
  const title = wrong > worst.length ? `Worst mistakes: ${worst.length} of ${wrong}` : "Worst mistakes";
  return card(title, legend, table(["Recording", "Label", "What went wrong", "Verdicts over time", "Right"], rows));
}

function stress({ title, heads, rows }) {
  const harm = (head, share) => (/cannot|alarm|blamed|false/.test(head) && !title.includes("percent") ? share : 1 - share);
  const cell = (text, column) =>
    column && /^[\d.]+%?$/.test(text) ? shaded("failed", harm(heads[column], parseFloat(text) / 100), text) : text;
  return card(title, null, h("div.numbers", table(heads, rows.map((row) => row.map(cell)))));
}
