// One alarm's episode, with its stretch of the black box.

import { explanation, priorityBadge } from "alarm.js";
import { ask, attempt, download } from "api.js";
import { openDialog } from "dialog.js";
import { fill, h, icon } from "dom.js";
import { clock, date } from "words.js";

export const when = ({ utc, elapsed }) => (utc ? `${utc.slice(11, 19)} UTC` : `${clock(elapsed)} in`);

export const fullWhen = (alarm) => (alarm.utc ? date(alarm.utc) : when(alarm));

export function openDetail(alarm) {
  const [body, notice] = [h("div.stack"), h("p.notice", { role: "alert" })];
  const change = { epoch: alarm.epoch, seq: alarm.seq };
  const save = (path, text) =>
    h("button", { onclick: (event) => attempt(event.currentTarget, notice, () => download(path, change)) }, icon("download"), text);
  openDialog([priorityBadge(alarm), alarm.id], body, notice);
  attempt(body, notice, async () => {
    const { changes, black_box: atHand } = await ask("episode", change);
    // An alarm's last word is that it is over, so the evidence comes from before.
    const witness = changes.findLast((each) => each.active && each.state !== "latched") ?? changes[0];
    fill(body,
      explanation(witness, changes, (each) => (each.utc ? `${date(each.utc)} UTC` : when(each))),
      h("h4", "Black box"),
      atHand
        ? h("div.row", save("black-box.csv", "Samples (CSV)"), save("black-box.zip", "Segments to replay (ZIP)"))
        : h("p.soft", "The black box is off, or on another computer."));
  });
}
