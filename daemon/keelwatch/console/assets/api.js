// Requests to the console's server. A refusal becomes an error that has the server's words.

import { h } from "dom.js";

// Not relative, since a request is refused if the page's own address has a password in it.
const BASE = new URL("api/", location.origin + location.pathname);

const address = (path, query) => new URL(`${path}?${new URLSearchParams(query)}`, BASE);

async function request(url, options) {
  const response = await fetch(url, options);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function ask(path, query, patience = 10_000) {
  return (await request(address(path, query), { signal: AbortSignal.timeout(patience) })).json();
}

export const command = (order) =>
  request(address("command"), { method: "POST", body: JSON.stringify(order), signal: AbortSignal.timeout(10_000) });

export async function download(path, query) {
  const response = await request(address(path, query));
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: response.headers.get("Content-Disposition").split('"')[1] }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Says in `notice` why `work` failed, if it did. The button that asked for it waits meanwhile. */
export async function attempt(button, notice, work) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  notice.textContent = "";
  try {
    await work();
  } catch (error) {
    notice.textContent = `That failed: ${error.message}`;
  } finally {
    button.ariaBusy = null;
  }
}

/** Runs one call at a time and drops the others, for work that the next update repeats. */
export function oneAtATime(work) {
  let busy = false;
  return async (...given) => {
    if (busy) return;
    busy = true;
    await work(...given).catch(console.warn);
    busy = false;
  };
}
