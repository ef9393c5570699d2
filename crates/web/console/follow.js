// Keeps the answers that the page needs current.
//
// It asks again and again, and holds no stream: a browser allows all its windows together only six
// connections to a server.

import { Refusal, read } from "./api.js";

/** How soon it asks again in an outage, and while the server works on a newer answer. */
const RETRY_MILLISECONDS = 2000;
const UPDATING_MILLISECONDS = 700;

/** @type {Map<string, Followed>} */
const followed = new Map();
/** @type {(isNews: boolean) => void} */
let onChange = () => {};

/**
 * @param {typeof onChange} listener Is told of each answer or failure, and whether it differs from the last.
 */
export function listen(listener) {
  onChange = listener;
}

/**
 * Follows exactly these URLs, by name. While a name's new query has no answer yet, its last one stays.
 * @param {Asks} asks
 * @param {(name: string) => number} period
 */
export function follow(asks, period) {
  for (const [name, known] of followed) {
    if (known.url !== asks[name]) known.stop.abort();
    if (!asks[name]) followed.delete(name);
  }
  for (const [name, url] of Object.entries(asks)) {
    const known = followed.get(name);
    if (!url || known?.url === url) continue;
    const data = known?.url.split("?")[0] === url.split("?")[0] ? known?.data : undefined;
    const fresh = {
      url,
      stop: new AbortController(),
      data,
      isLoading: true,
      confirmedAt: known?.confirmedAt ?? 0,
    };
    followed.set(name, fresh);
    poll(fresh, () => period(name));
  }
}

/** Stops, and drops every answer. */
export function forget() {
  follow({}, () => 0);
}

export function all() {
  return followed;
}

/**
 * @param {Followed} own
 * @param {() => number} period
 */
async function poll(own, period) {
  const { signal } = own.stop;
  let last = "";
  while (!signal.aborted) {
    own.awaitedSince ??= Date.now();
    const outcome = await read(own.url, signal).catch((error) => (error instanceof Error ? error : new Error(error)));
    if (signal.aborted) return;
    if (outcome instanceof Error) {
      // What is shown answers another question.
      if (own.isLoading) own.data = undefined;
      Object.assign(own, { error: outcome, awaitedSince: undefined });
    } else {
      /** @type {(seconds: number) => number} */
      const ago = (seconds) => Date.now() - seconds * 1000;
      const { ageSeconds = 0, waitingSeconds } = outcome;
      const awaitedSince = typeof waitingSeconds === "number" ? ago(waitingSeconds) : undefined;
      Object.assign(own, { data: outcome, error: undefined, confirmedAt: ago(ageSeconds), awaitedSince });
    }
    own.isLoading = false;
    const now = own.error?.message ?? JSON.stringify({ ...own.data, ageSeconds: 0, waitingSeconds: 0 });
    onChange(Boolean(own.error) || now !== last);
    last = now;
    const isAway = own.error && !(own.error instanceof Refusal && own.error.status < 500);
    await pause(isAway ? RETRY_MILLISECONDS : own.awaitedSince ? UPDATING_MILLISECONDS : period());
  }
}

/**
 * Waits, and then for as long as nobody looks at the page.
 * @param {number} milliseconds
 */
async function pause(milliseconds) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  if (document.hidden)
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}
