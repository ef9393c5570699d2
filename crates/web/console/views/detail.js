// One row in full, with its history.

import * as address from "../address.js";
import { url } from "../api.js";
import { h } from "../dom.js";
import { all } from "../follow.js";
import { attributeId, isMap, none, pieces, sentence, text } from "../format.js";
import { history, historyOf } from "./changes.js";

/** The object that the URL opens. */
function opened() {
  const [cluster = "", namespace = "", kind = "", ...name] = address.get("row").split("/");
  return name.length > 0 && { cluster, namespace, kind, name: name.join("/") };
}

/**
 * @param {string} target
 * @param {About | undefined} about
 * @returns {Asks}
 */
export function detailAsks(target, about) {
  const object = opened();
  return {
    row: object && url("rows", address.pick([], { ...object, target })),
    history: object && about?.hasPast && url("history", historyOf({ ...object, target, pods: "true" })),
  };
}

/**
 * @param {Answers} answers
 */
export function detail(answers) {
  const [object, page] = [opened(), /** @type {RowPage | undefined} */ (answers.row)];
  if (!object) return;
  const [item, error] = [page?.rows.find((it) => address.rowKey(it) === address.get("row")), all().get("row")?.error];
  const close = h("a.button", { href: address.here({ row: "", older: "" }) }, "Close");
  const title = h("h2", { id: "detail-title" }, text(object.name));
  return [
    h("div.title", {}, h("div", {}, h("span.quiet", {}, text(object.kind)), title), close),
    error && h("p.notice.failing", {}, item && "What you see is old. ", sentence(error.message)),
    page && !item && h("p.notice.warning", {}, "This row is not in the inventory at this time."),
    item && h("section", { "data-key": "item" }, identity(item), h("h3", {}, "Attributes"), attributes(item)),
    h("section", { "data-key": "history" }, h("h3", {}, "History"), history(all().get("history"), answers.about)),
  ];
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
    ["Cluster", text(item.cluster) || none()],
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
