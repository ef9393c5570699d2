// One row in full, with its history.

import * as address from "./address.js";
import { read } from "./api.js";
import { h, part, render } from "./dom.js";
import { attribute, attributeId } from "./fields.js";
import { age, isMap, none, pieces, text } from "./format.js";

const REFRESH_MILLISECONDS = 2000;
const dialog = part("detail", HTMLDialogElement);

/** @type {{key: string, loading: AbortController, items?: Item[], past?: RowHistory | Error}} */
let shown = { key: "", loading: new AbortController() };

dialog.addEventListener("close", () => {
  if (address.get("row") && !dialog.open) address.go(address.here({ row: "" }));
});

/**
 * Opens the dialog on a row, or closes it.
 * @param {string} key Empty for no row.
 */
export function showDetail(key) {
  if (key === shown.key) return;
  shown.loading.abort();
  shown = { key, loading: new AbortController() };
  if (!key) return dialog.close();
  draw();
  dialog.showModal();
  follow(shown);
}

/**
 * Polls, since the row may leave the table's page, and its history follows only with the export.
 * @param {typeof shown} asked
 */
async function follow(asked) {
  while (asked === shown) {
    if (!document.hidden) await load(asked);
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MILLISECONDS));
  }
}

/**
 * @param {typeof shown} asked
 */
async function load(asked) {
  const [namespace, target, ...uid] = asked.key.split("/");
  const parameters = address.changed(address.scope(), { namespace, target, uid: uid.join("/") });
  try {
    /** @type {Summary} */
    const page = await read("inventory", parameters, asked.loading.signal);
    asked.items = page.items;
    draw();
    asked.past = await read("inventory/history", parameters, asked.loading.signal);
  } catch (error) {
    asked.past = error instanceof Error ? error : new Error(String(error));
  }
  if (asked === shown) draw();
}

function draw() {
  const { items, past } = shown;
  const item = items?.[0] ?? (past instanceof Error ? undefined : past?.versions[0]?.item);
  const close = h("a.button", { href: address.here({ row: "" }) }, "Close");
  const title = h("h2", { id: "detail-title" }, item ? text(item.name) : "Row");
  render(
    dialog,
    h("header", {}, h("div", {}, item && h("span.quiet", {}, text(item.kind)), title), close),
    items?.length === 0 && h("p.notice.warning", {}, "This row is not in the inventory any more."),
    item && h("section", { "data-key": "item" }, identity(item), h("h3", {}, "Attributes"), attributes(item)),
    h("section", { "data-key": "history" }, h("h3", {}, "History"), timeline(past)),
  );
}

/**
 * @param {[string, Child][]} entries
 */
function definitions(entries) {
  return h(
    "dl",
    {},
    entries.map(([term, value]) => [h("dt", {}, text(term)), h("dd", {}, value)]),
  );
}

/**
 * @param {Item} item
 */
function identity(item) {
  return definitions([
    ["Namespace", text(item.namespace) || none()],
    ["API version", text(address.keyOf({ namespace: item.group ?? "", name: item.version }))],
    ["Target", address.keyOf({ namespace: item.targetNamespace, name: item.targetName })],
    ["UID", h("span.value", {}, text(item.uid))],
  ]);
}

/**
 * @param {unknown} value
 */
function isNested(value) {
  return typeof value === "object" && value !== null;
}

/**
 * @param {unknown} value
 */
function isFlatMap(value) {
  return isMap(value) && !Object.values(value).some(isNested);
}

/**
 * One element of a list, with a line per field.
 * @param {Record<string, unknown>} map
 */
function element(map) {
  const shown = (/** @type {unknown} */ value) => (value === null ? none() : h("span.value", {}, text(value)));
  return h("div.element", {}, definitions(Object.entries(map).map(([key, value]) => [key, shown(value)])));
}

/**
 * Plain values link to the rows that share them.
 * @param {Item} item
 */
function attributes(item) {
  /** @type {(name: string, value: unknown) => Child} */
  const describe = (name, value) => {
    if (pieces(value).length === 0) return none();
    const values = [value].flat();
    if (Array.isArray(value) && value.every(isFlatMap)) return value.map(element);
    if (values.some(isNested)) return h("pre", {}, text(value, 2));
    return values.map((one) => {
      const href = address.filtered(attributeId(name), "=", String(one ?? ""));
      return h("div.value", {}, h("a", { href, title: "Show the rows with this value" }, text(one)));
    });
  };
  return definitions(Object.entries(item.attributes).map(([name, value]) => [name, describe(name, value)]));
}

/**
 * @param {RowHistory | Error | undefined} past
 */
function timeline(past) {
  if (!past) return h("p.quiet", {}, "Loading…");
  if (past instanceof Error) return h("p.notice.failing", {}, text(past.message));
  if (!past.sink) {
    const how = [h("code", {}, "history.enabled"), " on a Postgres or SQLite sink, or ", h("code", {}, "--sqlite")];
    return h("p.quiet", {}, "None is kept for this row. It takes ", how, " on the command line.");
  }
  const events = past.versions.map((version, position) => {
    const [newer, older] = [past.versions[position - 1], past.versions[position + 1]];
    const before = older?.validTo === version.validFrom ? older.item : undefined;
    return [
      version.validTo && version.validTo !== newer?.validFrom && event("Removed", version.validTo),
      event(before ? "Changed" : "Recorded", version.validFrom, differences(before, version.item)),
    ];
  });
  const origin = events.length > 0 ? `From ${past.sink}.` : `The row has not reached ${past.sink} yet.`;
  return [h("ol.timeline", {}, events), h("p.quiet", {}, origin)];
}

/**
 * @param {string} what
 * @param {string} time
 * @param {Child} [details]
 */
function event(what, time, details) {
  const exact = h("span.quiet", {}, time.replace("T", " ").replace(/(\.\d+)?Z/, " UTC"));
  return h("li", {}, h("div.when", {}, h("strong", {}, what), age(time), exact), details);
}

/**
 * @param {Item | undefined} before
 * @param {Item} after
 */
function differences(before, after) {
  const names = new Set([...Object.keys(after.attributes), ...Object.keys(before?.attributes ?? {})]);
  /** @type {[string, Child][]} */
  const entries = [];
  for (const name of names) {
    const [was, is] = [pieces(before && attribute(before, name)), pieces(attribute(after, name))];
    if (JSON.stringify(was) === JSON.stringify(is)) continue;
    const lost = was.filter((it) => !is.includes(it)).map((it) => h("del.value", {}, it));
    const gained = is.filter((it) => !was.includes(it)).map((it) => h(before ? "ins.value" : "div.value", {}, it));
    entries.push([name, lost.length + gained.length > 0 ? [lost, gained] : "The order or number of values"]);
  }
  return definitions(entries);
}
