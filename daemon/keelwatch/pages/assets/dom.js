// Building the page. Text only ever enters it as text nodes and attribute values, never as markup.

/** An element from a tag such as `div.card.wide`, optional attributes, and children. */
export function h(tag, ...rest) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "style") Object.entries(value).forEach((pair) => element.style.setProperty(...pair));
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, rest);
}

/** Replaces the children. Nested lists are flattened, and what is absent is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const drawn = new WeakMap();

/** Fills an element only if `data` has changed, so that a click or a selection is not cut short. */
export function refresh(element, data, render) {
  const key = JSON.stringify(data);
  if (drawn.get(element) === key) return;
  drawn.set(element, key);
  const focused = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, render(data));
  if (!focused) return;
  // A button that has done its job is gone, and the keyboard goes on from its row.
  const find = (name) => element.querySelector(`[data-key="${CSS.escape(name)}"]`);
  (find(focused) ?? find(focused.replace(/^\w+/, "open")))?.focus({ preventScroll: true });
}

// Each has a shape of its own, so that nothing rests on colour alone.
const ICONS = {
  critical: "M8 2h8l6 6v8l-6 6H8l-6-6V8zM12 7v6M12 16.5v.5",
  high: "M12 3l10 18H2zM12 10v4.5M12 17.5v.5",
  medium: "M12 2l10 10-10 10L2 12zM12 8v4.5M12 15.5v.5",
  low: "M4 4h16v16H4zM12 11v5M12 7.5v.5",
  good: "M12 2a10 10 0 100 20 10 10 0 000-20M7.5 12.5l3 3 6-7",
  doubt: "M12 2a10 10 0 100 20 10 10 0 000-20M9.3 9.5a2.8 2.8 0 114.2 2.4c-1 .6-1.5 1-1.5 2M12 17v.3",
  failed: "M12 2a10 10 0 100 20 10 10 0 000-20M8.5 8.5l7 7M15.5 8.5l-7 7",
  idle: "M12 2a10 10 0 100 20 10 10 0 000-20M12 7v5l3 2",
  lost: "M3 3l18 18M2 9a15 15 0 014-2.5M11 5a15 15 0 0111 4M5.5 13a10 10 0 014.5-2.5M16 11.3a10 10 0 012.5 1.7M9 16.5a5 5 0 016 0M12 20v.1",
  sound: "M4 9v6h4l5 4V5L8 9zM16.5 9a4 4 0 010 6M19 6a8 8 0 010 12",
  muted: "M4 9v6h4l5 4V5L8 9zM17 9.5l5 5M22 9.5l-5 5",
  day: "M12 8a4 4 0 100 8 4 4 0 000-8M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1.5 1.5M17.5 17.5L19 19M5 19l1.5-1.5M17.5 6.5L19 5",
  night: "M20 14.5A8.5 8.5 0 019.5 4 8.5 8.5 0 1020 14.5",
  download: "M12 4v11M7 10.5l5 5 5-5M5 20h14",
  close: "M6 6l12 12M18 6L6 18",
  left: "M15 5l-7 7 7 7",
  right: "M9 5l7 7-7 7",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
};

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

export const iconButton = (name, label, onclick) =>
  h("button.square", { "aria-label": label, title: label, onclick }, icon(name));

/** A state, by colour, shape and word at once. */
export const badge = (tone, text) => h("span.badge", { "data-tone": tone }, icon(tone), text);

export const card = (title, tools, ...content) =>
  h("section.card", h("header", h("h2", title), tools), content);

export const table = (heads, rows) =>
  h("div.scroll", h("table",
    h("thead", h("tr", heads.map((head) => (head?.tagName === "TH" ? head : h("th", { scope: "col" }, head))))),
    h("tbody", rows.map((row) => h("tr", row.map((cell) => (cell?.tagName === "TD" ? cell : h("td", cell))))))));

export const tiles = (pairs) =>
  h("dl.tiles", pairs.map(([name, value, note]) => h("div", h("dt", name), h("dd", value), note && h("dd.note", note))));

/** The bar at the top of every page. */
export function masthead(subject, ...tools) {
  const logo = h("img", { src: document.querySelector("link[rel=icon]").href, alt: "" });
  return h("header.masthead", h("span.brand", logo, "Keelwatch"), h("span.subject", subject), tools, themeButton());
}

function themeButton() {
  const root = document.documentElement;
  const button = h("button.square", { onclick: () => choose(other()) });
  const other = () => (root.dataset.theme === "night" ? "day" : "night");
  const apply = (theme) => {
    root.dataset.theme = theme;
    button.ariaLabel = button.title = `Use ${other()} colours`;
    fill(button, icon(other()));
    dispatchEvent(new Event("theme"));
  };
  const choose = (theme) => {
    apply(theme);
    localStorage.setItem("keelwatch-theme", theme);
  };
  let saved;
  try {
    saved = localStorage.getItem("keelwatch-theme");
  } catch {
    // A mail program's preview of a report has no storage.
  }
  apply(saved ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "night" : "day"));
  return button;
}
