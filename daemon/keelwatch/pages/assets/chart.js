// One plot, drawn by BokehJS once it comes into sight. Names and legends stay outside the canvas,
// where they are plain text: Bokeh would read `$$` in a label as TeX.

import { fill, h } from "dom.js";
import { apart, clock, number } from "words.js";

const MARGIN = { left: 56, right: 18, top: 6, bottom: 22 };
const DASHES = [[], [7, 3], [2, 2], [7, 3, 2, 3], [13, 3]];
const HATCHES = { filled: ".", doubted: "/", failed: "x" };
const COLOURS = 8;

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** The look of the nth line of a plot. */
export const pen = (index) => ({ colour: `line-${index % COLOURS}`, dash: index % DASHES.length });

/** A `Drawn` as arrays, with `shift` added to its x. */
export function unpack({ origin, x, y }, shift = 0) {
  const floats = (text, offset) => {
    const [raw, bytes] = [atob(text), new Uint8Array(Math.floor((text.length * 3) / 16) * 4)];
    for (let i = 0; i < bytes.length; i++) bytes[i] = raw.charCodeAt(i);
    return new Float64Array(new Float32Array(bytes.buffer)).map((value) => value + offset);
  };
  return { x: floats(x, origin[0] + shift), y: floats(y, origin[1]) };
}

/** A stretch of the x axis, which several charts can share. */
export class Span extends EventTarget {
  constructor(start, end) {
    super();
    Object.assign(this, { start, end, whole: [start, end] });
  }

  show(start, end) {
    const [first, last] = this.whole;
    const width = Math.min(Math.max(end - start, (last - first) * 1e-6), last - first);
    this.start = Math.min(Math.max(start, first), last - width);
    this.end = this.start + width;
    this.dispatchEvent(new Event("change"));
  }

  reset(whole = this.whole) {
    this.whole = whole;
    this.show(...whole);
  }

  /** Both are in widths of what is shown. */
  move(shift, scale) {
    const [middle, width] = [(this.start + this.end) / 2, this.end - this.start];
    this.show(middle + width * (shift - scale / 2), middle + width * (shift + scale / 2));
  }
}

const charts = new Map();
let building = Promise.resolve();

const sight = new IntersectionObserver(
  (entries) => entries.forEach((entry) => charts.get(entry.target)?.seen(entry.isIntersecting)),
  { rootMargin: "80px" },
);

addEventListener("theme", () => charts.forEach((chart) => chart.restyle()));

/** Frees the charts that have left the page. */
export function sweep() {
  for (const [element, chart] of charts) {
    if (element.isConnected) continue;
    sight.unobserve(element);
    charts.delete(element);
    chart.dispose();
  }
}

export class Chart {
  visible = false;
  #content = { lines: [] };
  #stale = true;
  #built = null;
  #parts = null;

  /** `time` formats x as a clock, `y` fixes that axis, and `xText` words an x for the readout. */
  constructor({ span, label, height = 116, time = true, y = null, zoom = false, xText, whole = false }) {
    Object.assign(this, { span, time, y, whole });
    this.xText = xText ?? ((x) => (time ? clock(x, 2) : number(x)));
    this.canvas = h("div.canvas");
    const style = { height: `${height}px` };
    this.element = h("div.chart", { role: "img", "aria-label": label, style }, this.canvas, this.#overlay(zoom));
    span.addEventListener("change", this.#update);
    charts.set(this.element, this);
    sight.observe(this.element);
  }

  /**
   * `lines` have `x`, `y` and a pen, and may have a `name` and `dots`. `band` is a range of y,
   * `level` a y to rule off, `floor` one to keep in sight, `moment` an x, and `marks` are flagged stretches.
   * It may be a function, which is called only when the chart is in sight.
   */
  draw(content) {
    this.#content = content;
    this.#update();
  }

  seen(visible) {
    this.visible = visible;
    if (visible && this.#stale) this.#update();
  }

  restyle() {
    if (this.#parts) style(this.#parts);
    this.#update();
  }

  dispose() {
    this.visible = false;
    this.span.removeEventListener("change", this.#update);
    this.#built?.then((view) => view.remove());
  }

  #update = () => {
    this.#stale = true;
    if (!this.visible) return;
    if (this.#parts) return this.#paint();
    // One at a time, so that the page answers while they appear.
    this.#built ??= building = building.then(async () => {
      await new Promise((resume) => setTimeout(resume));
      this.#parts = assemble(this);
      this.#paint();
      const view = await Bokeh.Plotting.show(this.#parts.plot, this.canvas);
      this.element.dataset.drawn = "";
      return view;
    });
  };

  #paint() {
    if (typeof this.#content === "function") this.#content = this.#content();
    const { plot, sources } = this.#parts;
    const { band, level, moment, marks = [] } = this.#content;
    const lines = this.#content.lines.map((line) => within(line, this.span));
    const [start, end] = this.y ?? extent(lines, level, this.#content.floor);
    this.#stale = false;
    this.element.dataset.range = `${start} ${end}`;
    plot.x_range.setv({ start: this.span.start, end: this.span.end });
    plot.y_range.setv({ start, end });
    const dots = lines.flatMap((line) => dotsOf(line).map((index) => ({ line, index })));
    const spans = marks.flatMap(({ tone, spans }) => spans.map((span) => ({ tone, span })));
    sources.lines.data = columns(lines, {
      xs: (line) => line.x,
      ys: (line) => line.y,
      colour: (line) => colour(line.colour),
      dash: (line) => DASHES[line.dash ?? 0],
    });
    sources.dots.data = columns(dots, {
      x: ({ line, index }) => line.x[index],
      y: ({ line, index }) => line.y[index],
      size: ({ line, index }) => line.dots?.[index] ?? 3,
      colour: ({ line }) => colour(line.colour),
    });
    const tones = Object.fromEntries(marks.map(({ tone }) => [tone, colour(tone)]));
    sources.marks.data = columns(spans, {
      x0: ({ span }) => span[0],
      x1: ({ span }) => span[1],
      colour: ({ tone }) => tones[tone],
      hatch: ({ tone }) => HATCHES[tone],
    });
    sources.band.data = columns(band ? [band] : [], { y0: (it) => it[0], y1: (it) => it[1] });
    sources.level.data = { y: level == null ? [] : [level] };
    sources.moment.data = { x: moment == null ? [] : [moment] };
  }

  /** A readout under the pointer, and dragging to zoom, which leaves a finger free to scroll. */
  #overlay(zoom) {
    const [cursor, readout] = [h("div.cursor"), h("div.readout")];
    const inset = `${MARGIN.top}px ${MARGIN.right}px ${MARGIN.bottom}px ${MARGIN.left}px`;
    const overlay = h("div.overlay", { style: { inset } }, cursor, readout);
    const share = (event) => Math.min(Math.max(event.offsetX / overlay.clientWidth, 0), 1);
    const at = (part) => this.span.start + part * (this.span.end - this.span.start);
    let anchor = null;
    overlay.onpointermove = (event) => {
      const [low, high] = [Math.min, Math.max].map((pick) => pick(anchor ?? share(event), share(event)));
      Object.assign(cursor.style, { left: `${100 * low}%`, width: `${100 * (high - low)}%` });
      readout.dataset.side = share(event) < 0.5 ? "right" : "left";
      fill(readout, this.#reading(at(share(event))).map((text) => h("div", text)));
    };
    if (!zoom) return overlay;
    overlay.onpointerdown = (event) => {
      anchor = share(event);
      overlay.setPointerCapture(event.pointerId);
    };
    overlay.onpointerup = (event) => {
      const ends = [anchor ?? share(event), share(event)].sort((a, b) => a - b);
      if (ends[1] - ends[0] > 0.01) this.span.show(...ends.map(at));
    };
    overlay.onlostpointercapture = () => (anchor = null);
    overlay.ondblclick = () => this.span.reset();
    return overlay;
  }

  #reading(x) {
    const { lines = [], marks = [] } = this.#content;
    const reach = (this.span.end - this.span.start) / (this.time ? 100 : 10);
    const values = lines.flatMap((line) => {
      const after = place(line.x, x);
      const index = x - line.x[after - 1] < (line.x[after] ?? Infinity) - x ? after - 1 : after;
      return Math.abs(line.x[index] - x) < reach && !line.guide ? [`${line.name ?? ""} ${number(line.y[index], 6)}`] : [];
    });
    const flagged = marks.filter(({ spans }) => spans.some(([start, end]) => start <= x && x <= end));
    return [this.xText(x), ...values.slice(0, 6), ...flagged.map(({ words }) => words)];
  }
}

const columns = (rows, fields) =>
  Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, rows.map(field)]));

/** How many of the sorted `xs` are below `x`. */
function place(xs, x) {
  let [low, high] = [0, xs.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (xs[middle] < x) low = middle + 1;
    else high = middle;
  }
  return low;
}

function within(line, { start, end }) {
  const part = (values) => values?.slice(Math.max(place(line.x, start) - 1, 0), place(line.x, end) + 1);
  return { ...line, x: part(line.x), y: part(line.y), dots: part(line.dots) };
}

/** A point between two gaps would not show as a line. */
function dotsOf({ y, dots }) {
  const alone = (i) => !Number.isFinite(y[i - 1]) && !Number.isFinite(y[i + 1]);
  const found = [];
  for (let i = 0; i < y.length; i++) if (Number.isFinite(y[i]) && (dots || alone(i))) found.push(i);
  return found;
}

function extent(lines, level, floor) {
  let [low, high] = [floor ?? Infinity, level ?? -Infinity];
  for (const { y } of lines) {
    for (const value of y) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  if (low > high) return [0, 1];
  const margin = (high - low) * 0.1 || Math.abs(high) * 0.05 || 1;
  return [low - margin, high + margin];
}

function assemble({ time, whole }) {
  const plot = new Bokeh.Plot({
    sizing_mode: "stretch_both",
    toolbar_location: null,
    x_range: new Bokeh.Range1d(),
    y_range: new Bokeh.Range1d(),
    background_fill_color: null,
    border_fill_color: null,
    outline_line_color: null,
    context_menu: null,
    ...Object.fromEntries(Object.entries(MARGIN).map(([side, size]) => [`min_border_${side}`, size])),
  });
  const plain = (ticks) => new Bokeh.AdaptiveTicker({ desired_num_ticks: ticks, num_minor_ticks: 0 });
  const xTicker = time ? clockTicker() : plain(5);
  if (whole) xTicker.min_interval = 1;
  const axes = [axis(xTicker, time ? clockLabels : apart), axis(plain(3), apart)];
  const grids = axes.map(({ ticker }, dimension) => new Bokeh.Grid({ ticker, dimension }));
  plot.add_layout(axes[0], "below");
  plot.add_layout(axes[1], "left");
  grids.forEach((grid) => plot.add_layout(grid));
  const field = (name) => ({ field: name });
  const tint = field("colour");
  const glyphs = {
    band: new Bokeh.HStrip({ line_color: null, fill_alpha: 0.1 }),
    marks: new Bokeh.VStrip({
      line_color: tint, line_alpha: 0.6, fill_color: tint, fill_alpha: 0.12,
      hatch_pattern: field("hatch"), hatch_color: tint, hatch_alpha: 0.4, hatch_scale: 9,
    }),
    level: new Bokeh.HSpan({ line_dash: [4, 4] }),
    moment: new Bokeh.VSpan({ line_width: 1.5, line_dash: [4, 3] }),
    lines: new Bokeh.MultiLine({ line_color: tint, line_dash: field("dash"), line_width: 1.5 }),
    dots: new Bokeh.Scatter({ size: field("size"), fill_color: tint, line_color: null }),
  };
  const sources = {};
  for (const [name, glyph] of Object.entries(glyphs)) {
    plot.add_glyph(glyph, (sources[name] = new Bokeh.ColumnDataSource()));
  }
  return style({ plot, axes, grids, glyphs, sources });
}

function style(parts) {
  const [soft, rule] = ["soft", "rule"].map(colour);
  for (const each of parts.axes) each.major_label_text_color = soft;
  for (const grid of parts.grids) grid.grid_line_color = rule;
  parts.glyphs.band.fill_color = colour("good");
  parts.glyphs.level.line_color = soft;
  parts.glyphs.moment.line_color = colour("text");
  return parts;
}

function axis(ticker, labels) {
  const formatter = new Bokeh.BasicTickFormatter();
  formatter.doFormat = labels; // Bokeh's own hook for this needs `eval`, which the page forbids.
  return new Bokeh.LinearAxis({
    ticker,
    formatter,
    axis_line_color: null,
    major_tick_line_color: null,
    minor_tick_line_color: null,
    major_tick_out: 0,
    major_label_text_font: getComputedStyle(document.body).fontFamily,
    major_label_text_font_size: "11px",
  });
}

function clockTicker() {
  const tickers = [
    new Bokeh.AdaptiveTicker({ max_interval: 0.5 }),
    new Bokeh.AdaptiveTicker({ base: 60, mantissas: [1, 2, 5, 10, 15, 30], min_interval: 1, max_interval: 1800 }),
    new Bokeh.AdaptiveTicker({ base: 3600, mantissas: [1, 2, 4, 6, 12, 24, 48, 120, 240], min_interval: 3600 }),
  ];
  return new Bokeh.CompositeTicker({ tickers, desired_num_ticks: 5 });
}

function clockLabels(ticks) {
  const step = ticks.length > 1 ? ticks[1] - ticks[0] : 1;
  return ticks.map((tick) => clock(tick, Math.max(0, Math.ceil(-Math.log10(step) - 1e-6))));
}
