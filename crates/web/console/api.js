// Calls the server.

const TOKEN = "kollect-token";
/** A little more than the server gives itself. */
const DEADLINE_MILLISECONDS = 25_000;

/** An answer other than 200. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   * @param {string} challenge The header `WWW-Authenticate`.
   */
  constructor(status, message, challenge) {
    super(message);
    this.status = status;
    this.challenge = challenge;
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
 * What a view asks for. It is relative, so that a proxy may serve the console under a prefix.
 * @param {string} name
 * @param {URLSearchParams} parameters
 */
export function url(name, parameters) {
  return `console/api/${name}?${parameters}`;
}

/**
 * @param {string} url
 * @param {RequestInit} options
 */
export async function request(url, options) {
  const headers = new Headers();
  if (hasToken()) headers.set("Authorization", `Bearer ${sessionStorage.getItem(TOKEN)}`);
  const response = await fetch(url, { headers, ...options });
  if (response.ok) return response;
  const isOurs = response.headers.get("Content-Type")?.startsWith("text/plain");
  const message = isOurs ? (await response.text()).trim() : `a proxy answers with status ${response.status}`;
  throw new Refusal(response.status, message, response.headers.get("WWW-Authenticate") ?? "");
}

/**
 * @param {string} url
 * @param {AbortSignal} signal
 * @returns {Promise<Partial<Answer<unknown>>>}
 */
export async function read(url, signal) {
  const response = await request(url, {
    signal: AbortSignal.any([signal, AbortSignal.timeout(DEADLINE_MILLISECONDS)]),
  });
  const text = await response.text();
  // An attribute may be an integer that a double cannot hold; its digits are kept as text.
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const exact = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
  return JSON.parse(text, /[:,[]-?\d{16}/.test(text) ? exact : undefined);
}

/**
 * Saves all of an answer as CSV. A plain link could not send the token.
 * @param {string} url
 */
export async function download(url) {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(new Error("the server does not answer")), DEADLINE_MILLISECONDS);
  const response = await request(`${url}&format=csv`, { signal: late.signal }).finally(() => clearTimeout(timer));
  const [, name = "kollect.csv"] = /filename="(.*)"/.exec(response.headers.get("Content-Disposition") ?? "") ?? [];
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
