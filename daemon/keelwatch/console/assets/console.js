// The console's page: a banner and the alarms, which are always there, above one of three views.

import { alarmList } from "alarms.js";
import { ask } from "api.js";
import { fill, h, icon, masthead, refresh } from "dom.js";
import { historyView } from "history.js";
import { Horn } from "horn.js";
import { liveView } from "live.js";
import { systemView } from "system.js";

const PATIENCE = 3000;

const views = { Live: liveView(), History: historyView(), System: systemView() };
const [alarms, horn] = [alarmList(), new Horn()];
const [subject, words, symbol] = [h("span"), h("div", { role: "alert" }), h("span.symbol")];
const banner = h("section.banner", symbol, words, horn.silencer);
const links = Object.keys(views).map((name) => h("a", { href: `#${name.toLowerCase()}` }, name));
const content = h("div.stack.content", alarms.element, Object.values(views).map((view) => view.element));
document.body.append(masthead(subject, h("nav", links), horn.button), h("main", h("div.pinned", banner), content));

let latest = null;
// Two clocks, as the steady one may stand still while a tablet sleeps, and the date may be set.
const clocks = () => [performance.now(), Date.now()];
let heard = clocks();

function route() {
  const chosen = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    link.ariaCurrent = link === chosen ? "page" : null;
    views[link.textContent].element.hidden = link !== chosen;
  }
  if (latest) views[chosen.textContent].show(latest);
}

function announce(headline) {
  const { tone, title, detail } = headline;
  banner.dataset.tone = document.body.dataset.tone = tone;
  document.title = `${title} · Keelwatch`;
  refresh(symbol, tone, icon);
  refresh(words, headline, () => [h("h1", title), h("p", detail)]);
  const lost = tone === "lost";
  alarms.show(latest?.alarms ?? [], lost);
  horn.follow(latest?.alarms ?? [], lost && Boolean(latest?.status));
}

function checkContact() {
  const quiet = Math.max(...clocks().map((now, index) => now - heard[index]));
  if (quiet < PATIENCE) return;
  const detail = `Last heard ${Math.round(quiet / 1000)} s ago. Nothing below is current.`;
  announce({ tone: "lost", title: "No contact with the console", detail });
}

// A chain of requests, unlike a timer, keeps its pace in a tab that is out of sight.
async function follow() {
  for (;;) {
    try {
      latest = await ask("situation", { after: latest?.version ?? "" }, PATIENCE);
      fill(subject, latest.status?.pipeline);
      announce(latest.headline);
      heard = clocks();
      for (const view of Object.values(views)) if (!view.element.hidden) view.show(latest);
    } catch (error) {
      console.warn(error);
      checkContact();
      await new Promise((resume) => setTimeout(resume, 500));
    }
  }
}

addEventListener("hashchange", route);
document.addEventListener("visibilitychange", checkContact);
setInterval(checkContact, 500);
announce({ tone: "idle", title: "Connecting", detail: "Waiting for the console." });
route();
follow();
