// Values as people read them.

import { h } from "./dom.js";

const NUMBERS = new Intl.NumberFormat("en");
const AGES = new Intl.RelativeTimeFormat("en");
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];
const JUST_NOW_SECONDS = 10;
/** Characters that are invisible, or that reorder the text around them. */
const DECEPTIVE = /[^\P{Cc}\n\t]|[\u200b\u202a-\u202e\u2066-\u2069]/gu;

/**
 * @param {number} count
 */
export function number(count) {
  return NUMBERS.format(count);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function none() {
  return h("span.quiet", {}, "—");
}

/**
 * @param {string | undefined} time
 */
export function age(time) {
  if (!time) return none();
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? ["second", 1];
  const ago = AGES.format(-Math.floor(seconds / length), unit);
  return h("time", { datetime: time, title: time }, seconds < JUST_NOW_SECONDS ? "just now" : ago);
}

/**
 * @param {unknown} value
 * @param {number} [indent]
 */
export function text(value, indent) {
  const plain = typeof value === "string" ? value : JSON.stringify(value, null, indent);
  return plain.replace(DECEPTIVE, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export function isMap(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * A list's elements, a map's entries, or the value itself; nothing if it is empty.
 * @param {unknown} value
 * @param {string[]} [keys] The list's fields. An element then shows their values alone.
 * @returns {string[]}
 */
export function pieces(value, keys) {
  if (value === undefined || value === null || value === "") return [];
  if (Array.isArray(value)) return value.map((element) => (isMap(element) && line(element, keys)) || text(element));
  if (typeof value !== "object") return [text(value)];
  return Object.entries(value).map(([key, member]) => `${text(key)}=${text(member)}`);
}

/**
 * What is set in an element of a list, on one line.
 * @param {Record<string, unknown>} element
 * @param {string[]} [keys]
 */
function line(element, keys) {
  const set = (keys ?? Object.keys(element)).filter((key) => Object.hasOwn(element, key) && element[key] !== null);
  return set.map((key) => (keys ? "" : `${text(key)}=`) + text(element[key])).join(" · ");
}
