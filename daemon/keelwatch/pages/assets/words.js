// Numbers and times as people read them.

export function number(value, digits = 4) {
  if (value == null || Number.isNaN(value)) return "–";
  const size = Math.abs(value);
  if (size >= 1e9 || (size > 0 && size < 1e-4)) return value.toExponential(2);
  return size >= 10 ** digits ? value.toFixed(0) : String(Number(value.toPrecision(digits)));
}

/** With as many digits as it takes to tell them apart. */
export function apart(values) {
  for (let digits = 4; ; digits++) {
    const texts = values.map((value) => number(value, digits));
    if (digits === 10 || new Set(texts).size === new Set(values).size) return texts;
  }
}

export const percent = (share) => `${Math.round(100 * share)}%`;

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const capital = (text) => text[0].toUpperCase() + text.slice(1);

/** Seconds as m:ss or h:mm:ss. */
export function clock(seconds, decimals = 0) {
  const all = Number(Math.abs(seconds).toFixed(decimals));
  const [hours, minutes] = [Math.floor(all / 3600), Math.floor(all / 60) % 60];
  const rest = (all % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  const head = hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes;
  return `${seconds < 0 && all ? "−" : ""}${head}:${rest}`;
}

export const date = (utc) => `${utc.slice(0, 10)} ${utc.slice(11, 19)}`;

export const labelWords = (label) => (label === "cannot_assess" ? "cannot assess" : label);
