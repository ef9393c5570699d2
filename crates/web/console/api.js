// Calls the read API.

const TOKEN = "kollect-token";
/** Three heartbeats. */
const SILENCE_MILLISECONDS = 45_000;

/** An answer other than 200. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   * @param {string | null} challenge The header `WWW-Authenticate`.
   */
  constructor(status, message, challenge = null) {
    super(message);
    this.status = status;
    this.isFromServe = Boolean(challenge?.includes("kollect serve"));
  }
}

export function hasToken() {
  return sessionStorage.getItem(TOKEN) !== null;
}

/**
 * @param {string} token Empty to forget it.
 */
export function setToken(token) {
  if (token) sessionStorage.setItem(TOKEN, token);
  else sessionStorage.removeItem(TOKEN);
}

/** Moves a `#token=…` out of the URL, so that a link copied from there does not hold it. */
export function takeTokenFromAddress() {
  const [, token] = /^#token=([!-~]+)$/.exec(location.hash) ?? [];
  if (!token) return;
  setToken(token);
  history.replaceState(null, "", location.pathname + location.search);
}

/**
 * @param {string} path
 * @param {URLSearchParams} parameters
 * @param {AbortSignal | null} signal
 */
export async function request(path, parameters, signal) {
  const headers = new Headers();
  if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(TOKEN)}`);
  // Relative, so that a proxy may serve the console under a prefix.
  const response = await fetch(`v1alpha1/${path}?${parameters}`, { headers, signal });
  if (response.ok) return response;
  throw new Refusal(response.status, (await response.text()).trim(), response.headers.get("WWW-Authenticate"));
}

/**
 * @param {string} text
 */
function parse(text) {
  // An attribute may be an integer that a double cannot hold; its digits are kept as text.
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const exact = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
  return JSON.parse(text, exact);
}

/**
 * @template T
 * @param {string} path
 * @param {URLSearchParams} parameters
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
export async function read(path, parameters, signal) {
  return parse(await (await request(path, parameters, signal)).text());
}

/**
 * A page, and then again whenever its rows change. `EventSource` could not send the token.
 * @param {URLSearchParams} parameters
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Summary>}
 */
export async function* watch(parameters, signal) {
  const response = await request("inventory/watch", parameters, signal);
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (;;) {
    // A connection can die without being closed, and must not pass for a quiet one.
    const watchdog = setTimeout(() => reader?.cancel(), SILENCE_MILLISECONDS);
    const chunk = await reader?.read().finally(() => clearTimeout(watchdog));
    if (!chunk || chunk.done) throw new Error("the stream has ended");
    const frames = (unread + chunk.value).split("\n\n");
    unread = frames.pop() ?? "";
    for (const frame of frames) {
      const [, event, data = ""] = /^event: (\w+)\ndata: (.*)$/s.exec(frame) ?? [];
      if (event === "inventory") yield parse(data);
      if (event === "end") throw new Refusal(parse(data).status, parse(data).message);
    }
  }
}

/**
 * Rejects if the signal comes first.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export async function pause(milliseconds, signal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal.throwIfAborted();
}
