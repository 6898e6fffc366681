// The health of the computer, the service and its sources.

import { badge, card, h, refresh, table, tiles } from "dom.js";
import { clock } from "words.js";

const whole = (value) => Math.round(value).toLocaleString("en");
const size = (megabytes) => (megabytes < 10_000 ? `${whole(megabytes)} MB` : `${whole(megabytes / 1000)} GB`);

const HEALTH = {
  "host.cpu": ["CPU in use", (value) => `${whole(value)}%`],
  "host.memory": ["Memory in use", (value) => `${whole(value)}%`],
  "host.disk_free": ["Disk free", size],
  "host.temperature": ["Temperature", (value) => `${whole(value)} °C`],
  "service.cpu": ["CPU", (value) => `${whole(value)}%`, "of one core"],
  "service.memory": ["Memory", size],
  "service.lag": ["Lag", (value) => `${value.toFixed(2)} s`],
  "service.shed_windows": ["Windows shed", whole],
  "service.lost_blocks": ["Blocks lost", whole],
  "service.late_rows": ["Rows too late", whole],
  "service.bad_frames": ["Frames refused", whole],
};

/** The name, value and note of each channel of health whose key has `prefix`. */
export const health = (status, prefix) =>
  Object.entries(HEALTH)
    .filter(([key]) => key.startsWith(prefix) && key in status.health)
    .map(([key, [name, text, note]]) => [name, text(status.health[key]), note]);

export function systemView() {
  const element = h("div.stack");
  return { element, show: ({ status }) => status && refresh(element, status, describe) };
}

function describe(status) {
  const journal = status.durable ? badge("good", "Saving") : badge("failed", "Cannot be written");
  const service = [
    ["Running for", clock(status.uptime)],
    ["Journal", journal, `${whole(status.seq)} changes`],
    ...health(status, "service."),
    ...Object.entries(status.devices).map(([name, device]) => ["Model runs on", device.toUpperCase(), name]),
  ];
  const sources = Object.entries(status.sources).map(([name, source]) => [
    name, `${source.quiet_for.toFixed(1)} s ago`, ...[source.rows, source.lost, source.duplicates].map(whole),
  ]);
  return [
    card("Host", null, h("div.padded", tiles(health(status, "host.")))),
    card("Service", null, h("div.padded", tiles(service))),
    card("Sources", null, sources.length
      ? table(["Source", "Last block", "Rows", "Blocks lost", "Duplicates"], sources)
      : h("p.empty", "No adapter has sent anything yet.")),
  ];
}
