// A report's page: of a model, of one log, or of many, each of which is a click away.

import { sweep } from "chart.js";
import { fill, h, masthead } from "dom.js";
import { logView } from "log.js";
import { logsView } from "logs.js";
import { modelView } from "model.js";

const data = JSON.parse(document.getElementById("data").textContent);
const main = h("main");
document.body.append(masthead(data.runs ? `Replay through ${data.pipeline}` : "Evaluation"), main);

function route() {
  const { runs } = data;
  const number = runs?.length === 1 ? 1 : Number(location.hash.slice("#log-".length));
  if (!runs) fill(main, modelView(data));
  else if (runs[number - 1]) fill(main, runs.length > 1 && pager(number, runs.length), logView(runs[number - 1]));
  else fill(main, logsView(data));
  sweep();
  scrollTo(0, 0);
}

function pager(number, count) {
  const link = (to, text) => to >= 1 && to <= count && h("a.button", { href: `#log-${to}` }, text);
  return h("nav.row", h("a.button", { href: "#all" }, "All logs"), link(number - 1, "Previous"), link(number + 1, "Next"),
    h("span.soft", `Log ${number} of ${count}`));
}

addEventListener("hashchange", route);
route();
