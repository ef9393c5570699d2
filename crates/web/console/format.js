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
const CLOCK = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });
const JUST_NOW_SECONDS = 5;
/** About the most characters of a value on one line. */
const LONGEST = 56;
const MEMBERS = ["cluster", "targetNamespace", "targetName", "namespace", "name", "group", "version", "kind", "uid"];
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
 * How long ago a time is. `refreshAges` keeps it counting.
 * @param {string | null | undefined} time
 */
export function age(time) {
  return time ? h("time.age", { datetime: time, title: time }, ago(time)) : none();
}

export function refreshAges() {
  for (const element of document.querySelectorAll("time.age")) {
    const words = ago(element.getAttribute("datetime") ?? "");
    if (element.textContent !== words) element.textContent = words;
  }
}

/**
 * @param {string} time
 */
function ago(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? ["second", 1];
  return seconds < JUST_NOW_SECONDS ? "just now" : AGES.format(-Math.floor(seconds / length), unit);
}

/**
 * A time in the browser's zone.
 * @param {string} time
 */
export function clock(time) {
  return CLOCK.format(new Date(time));
}

/**
 * @param {string} label
 */
export function clusterName(label) {
  return text(label || "This cluster");
}

/**
 * One of the server's messages as a sentence. One that starts with a name keeps its case.
 * @param {string} message
 */
export function sentence(message) {
  return text(message.replaceAll("`", ""))
    .replace(/^[a-z]+[ ,:]/, (word) => word.charAt(0).toUpperCase() + word.slice(1))
    .replace(/\.?$/, ".");
}

/**
 * A long value without its middle, and a digest with only its first digits.
 * @param {string} value
 */
export function shortened(value) {
  const short = value.replace(/(sha\d{3}:[0-9a-f]{12})[0-9a-f]+/g, "$1…");
  if (short.length <= LONGEST) return short;
  const name = short.length - short.lastIndexOf("/");
  const end = Math.min(Math.max(name, LONGEST / 2), 2 * LONGEST);
  const start = Math.max(LONGEST - end, LONGEST / 4);
  return start + end >= short.length ? short : `${short.slice(0, start)}…${short.slice(-end)}`;
}

/**
 * The API's name for an attribute, which must not pass for a member of the item.
 * @param {string} name
 */
export function attributeId(name) {
  return MEMBERS.includes(name) || /^(-|attributes\.)/.test(name) ? `attributes.${name}` : name;
}

/**
 * @param {Item} item
 * @param {string} name
 */
export function attribute({ attributes }, name) {
  return Object.hasOwn(attributes, name) ? attributes[name] : undefined;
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
