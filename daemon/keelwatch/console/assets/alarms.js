// The standing alarms, with the commands that each allows.

import { priorityBadge, severityNote } from "alarm.js";
import { attempt, command } from "api.js";
import { openDetail, when } from "detail.js";
import { openDialog } from "dialog.js";
import { card, h, refresh } from "dom.js";
import { counted } from "words.js";

const STATES = {
  unacknowledged: "Not acknowledged",
  acknowledged: "Acknowledged",
  returned: "Over, not acknowledged",
  latched: "Over, held until acknowledged",
  shelved: "Shelved",
  suppressed: "Suppressed",
};
const SHELVES = { "10 minutes": 600, "1 hour": 3600, "8 hours": 28_800, "1 day": 86_400 };

export function alarmList() {
  const [list, count, notice] = [h("ul.alarms"), h("span.soft"), h("p.notice", { role: "alert" })];
  // Only those that were on the page at the click, so that none is acknowledged unseen.
  let waiting = [];
  const acknowledge = () => Promise.all(waiting.map((id) => command({ action: "ack", id })));
  const all = h("button", { onclick: () => attempt(all, notice, acknowledge) }, "Acknowledge all");
  const element = card("Alarms", h("div.row", count, all), notice, list);
  const show = (standing, lost) => {
    element.hidden = !standing.length;
    waiting = standing.filter(({ commands }) => commands.includes("ack")).map(({ alarm }) => alarm.id);
    all.hidden = lost || waiting.length < 2;
    count.textContent = `${standing.filter(({ alarm }) => alarm.active).length} active`;
    refresh(list, [standing, lost], () => standing.map((each) => row(each, lost, notice)));
  };
  return { element, show };
}

function row({ alarm, commands }, disabled, notice) {
  const { id } = alarm;
  const button = (action, text, onclick) =>
    h(action === "ack" && alarm.active ? "button.primary" : "button",
      { "data-key": `${action} ${id}`, "aria-label": `${text} ${id}`, disabled: disabled && action !== "open", onclick }, text);
  const send = (action) => ({ currentTarget }) => attempt(currentTarget, notice, () => command({ action, id }));
  const buttons = {
    ack: () => button("ack", "Acknowledge", send("ack")),
    shelve: () => button("shelve", "Shelve", () => askShelf(id)),
    unshelve: () => button("unshelve", "Unshelve", send("unshelve")),
  };
  const shelf = alarm.shelved_for != null && ` for ${counted(Math.ceil(alarm.shelved_for / 60), "minute")}`;
  return h("li", { "data-tone": alarm.priority, "data-state": alarm.state, "data-id": id },
    priorityBadge(alarm),
    h("div.what",
      h("div", h("strong", id), severityNote(alarm),
        alarm.active && alarm.action && h("span.action", alarm.action)),
      h("div.soft.message", { title: alarm.message }, alarm.message)),
    h("div.state",
      h("div", STATES[alarm.state], shelf, !alarm.durable && " (not saved)"),
      h("small", when(alarm), alarm.by && ` by ${alarm.by}`)),
    h("div.row", commands.map((action) => buttons[action]()), button("open", "Details", () => openDetail(alarm))));
}

function askShelf(id) {
  const notice = h("p.notice", { role: "alert" });
  const choice = ([text, seconds]) =>
    h("button", {
      onclick: ({ currentTarget }) => attempt(currentTarget, notice, async () => {
        await command({ action: "shelve", id, seconds });
        dialog.close();
      }),
    }, text);
  const dialog = openDialog(`Shelve ${id}`,
    h("p", "It stays on record, and sounds again when the time is up or if it escalates."),
    h("div.row", Object.entries(SHELVES).map(choice)),
    notice);
}
