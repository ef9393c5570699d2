// The rows of one target, with its own columns.

import * as address from "../address.js";
import { url } from "../api.js";
import { bars } from "../charts.js";
import { h } from "../dom.js";
import { attribute, attributeId, counted, number, pieces, text } from "../format.js";
import { apply, clusterSelect, field, options, searchBox, select, toolbar } from "../forms.js";
import { chip, clusterColumn, empty, pager, piece, table } from "../parts.js";
import { detail, detailAsks } from "./detail.js";

const PIECES_IN_A_CELL = 3;
const OPERATORS = { "~": "contains", "!~": "lacks", "=": "is", "!=": "is not", "<": "is below", ">=": "is at least" };

/**
 * @param {About | undefined} about
 */
function targetOf(about) {
  return address.get("target") || about?.targets[0] || "";
}

function isNarrowed() {
  return ["q", "filter", "cluster", "namespace"].some(address.get);
}

/** @type {View} */
export const rows = {
  title: "Rows",
  isOffered: () => true,
  asks(about) {
    const [target, names] = [targetOf(about), ["cluster", "namespace", "q", "filter"]];
    if (!target) return {};
    return {
      main: url("rows", address.pick([...names, "sort", "offset"], { target, limit: "50" })),
      counts: url("counts", address.pick([...names, "by"], { target, offset: address.get("bars"), limit: "10" })),
      ...detailAsks(target, about),
    };
  },
  summary(answers) {
    const counts = /** @type {Counts | undefined} */ (answers.counts);
    return counts && `${number(counts.count)} ${isNarrowed() ? "matching" : "in all"}`;
  },
  controls({ about, main }) {
    const fields = fieldsOf(/** @type {RowPage | undefined} */ (main)?.columns ?? []);
    const ofCluster = /** @type {[string, string][]} */ (
      (about?.clusters.length ?? 0) > 1 ? [["cluster", "Cluster"]] : []
    );
    const filters = address.current().getAll("filter");
    const without = (/** @type {string} */ filter) =>
      address.refined({ filter: filters.filter((other) => other !== filter) });
    return [
      toolbar(
        select("Target", "target", about?.targets.map((it) => [it, it]) ?? [], targetOf(about)),
        searchBox("Search", "q", "Names and values"),
        clusterSelect(about),
        field("Namespace", "namespace"),
        select("Count by", "by", [["", "Nothing"], ...ofCluster, ...fields]),
        apply(),
      ),
      h(
        "form.add-filter",
        { id: "add-filter", "data-key": "filter" },
        h("select", { name: "field", "aria-label": "Filter field" }, options(fields)),
        h("select", { name: "operator", "aria-label": "Filter operator" }, options(Object.entries(OPERATORS))),
        h("input", { name: "value", "aria-label": "Filter value", placeholder: "Value", autocapitalize: "off" }),
        apply("Add filter"),
      ),
      h(
        "div.chips",
        { "data-key": "filters" },
        filters.map((it) => chip(it, without(it))),
      ),
    ];
  },
  content(answers) {
    const [page, counts] = /** @type {[RowPage?, Counts?]} */ ([answers.main, answers.counts]);
    if (!page) return answers.about?.targets.length === 0 && empty("There is no target yet.");
    if (page.rows.length === 0 && page.offset === 0) return nothing(answers.about);
    /** @type {(Column<Item> | false)[]} */
    const columns = [
      {
        ...sortable("name", "Name"),
        cell: (it) => h("a", { href: address.here({ row: address.rowKey(it) }) }, text(it.name)),
      },
      clusterColumn(page.rows),
      { ...sortable("namespace", "Namespace"), kind: ".line", cell: (it) => text(it.namespace) },
      { ...sortable("kind", "Kind"), cell: (it) => text(it.kind) },
      ...page.columns.map(attributeColumn),
    ];
    const keyOf = (/** @type {Item} */ it) => `${it.cluster} ${it.targetNamespace} ${it.uid}`;
    return [chart(counts), table("Rows", page.rows, columns, keyOf, pager({ ...page, total: counts?.count }))];
  },
  detail,
};

/**
 * What rows can be filtered and counted by.
 * @param {Attribute[]} attributes
 * @returns {[string, string][]}
 */
function fieldsOf(attributes) {
  const ids = attributes
    .flatMap(({ name, fields }) => fields?.map((it) => `${name}.${it.name}`) ?? name)
    .map(attributeId);
  return [
    ["name", "Name"],
    ["namespace", "Namespace"],
    ["kind", "Kind"],
    ...ids.map((id) => /** @type {[string, string]} */ ([id, id])),
  ];
}

/**
 * A title that leads from ascending to descending, and from there back to the usual order.
 * @param {string} id
 * @param {string} label
 */
function sortable(id, label) {
  const sort = address.get("sort");
  const order = (sort === id && "ascending") || (sort === `-${id}` && "descending");
  const next = order === "ascending" ? `-${id}` : order ? "" : id;
  return { title: h("a", { href: address.refined({ sort: next }) }, text(label)), order };
}

/**
 * @param {Attribute} column
 * @returns {Column<Item>}
 */
function attributeColumn({ name, type, fields }) {
  // The parts of an image would only repeat it.
  const keys = fields?.map((it) => it.name);
  const shown = keys?.includes("image") ? keys.filter((it) => ["container", "image"].includes(it)) : keys;
  /** @param {Item} item */
  const cell = (item) => {
    const all = pieces(attribute(item, name), shown);
    const more = all.length > PIECES_IN_A_CELL && h("div.quiet", {}, `and ${all.length - PIECES_IN_A_CELL} more`);
    return all.length > 0 && [all.slice(0, PIECES_IN_A_CELL).map((it) => h("div", {}, piece(it))), more];
  };
  return {
    ...sortable(attributeId(name), attributeId(name)),
    kind: ["int", "float"].includes(type) ? ".numeric" : "",
    cell,
  };
}

/**
 * @param {Counts | undefined} counts
 */
function chart(counts) {
  const by = address.get("by");
  if (!by || !counts?.total) return;
  const rest = counts.tooLong > 0 ? `, and ${number(counts.tooLong)} too long to show` : "";
  const caption = [h("h2", {}, `Rows by ${text(by)}`), h("span.quiet", {}, counted(counts.total, "value") + rest)];
  const links = bars(counts.rows, counts.most, (value) => address.filtered(by, "=", value));
  return h(
    "figure.card.chart",
    {},
    h("figcaption", {}, caption),
    links,
    counts.total > counts.limit && pager(counts, "bars"),
  );
}

/**
 * @param {About | undefined} about
 */
function nothing(about) {
  if (!isNarrowed()) return empty("There are no rows here.");
  const clear = h(
    "a",
    { href: address.refined({ q: "", filter: "", cluster: "", namespace: "" }) },
    "Clear the search and filters",
  );
  const past = {
    find: address.get("q"),
    since: "30d",
    cluster: address.get("cluster"),
    namespace: address.get("namespace"),
  };
  const deleted = about?.hasPast &&
    past.find && [", or ", h("a", { href: address.to("timeline", past) }, "look for it in the history")];
  return empty("No row matches. ", clear, deleted, ".");
}
