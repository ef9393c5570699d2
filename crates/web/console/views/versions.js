// The version of each workload in each cluster.

import * as address from "../address.js";
import { url } from "../api.js";
import { h } from "../dom.js";
import { clusterName, none, shortened, text } from "../format.js";
import { apply, checkbox, field, searchBox, select, toolbar } from "../forms.js";
import { empty, pager, table, workloadLink } from "../parts.js";

/** A page has about so many cells, however many clusters there are. */
const CELLS = 1500;

/** @type {View} */
export const versions = {
  title: "Versions",
  isOffered: (about) => about.targets.includes("containers"),
  asks(about) {
    const limit = String(Math.max(15, Math.min(50, Math.round(CELLS / (about?.clusters.length || 1)))));
    const names = ["by", "cluster", "namespace", "team", "find", "offset"];
    return { main: about && url("versions", address.pick(names, { marked: address.get("skew"), limit })) };
  },
  summary: ({ main }) => main?.summary && text(main.summary),
  controls: () =>
    toolbar(
      searchBox("Find", "find", "Workload or repository"),
      field("Namespace", "namespace"),
      field("Team", "team"),
      select("Columns", "by", [
        ["", "Clusters"],
        ["namespace", "Namespaces"],
      ]),
      checkbox("Only those that differ", "skew"),
      apply(),
    ),
  content(answers) {
    const matrix = /** @type {Matrix | undefined} */ (answers.main);
    if (!matrix) return;
    if (matrix.total === 0) return empty("No line matches.");
    const usual = new Map(matrix.rows.map((line) => [line, commonest(line)]));
    /** @type {Column<MatrixLine>[]} */
    const columns = [
      { title: "Workload", cell: heading },
      ...matrix.columns.map(({ name, whole }) => ({
        title: [
          address.get("by") ? text(name || "(none)") : clusterName(name),
          !whole && [" ", h("span.badge.warning", {}, "not whole")],
        ],
        cell: (/** @type {MatrixLine} */ line) => cell(line, name, usual.get(line)),
      })),
    ];
    const keyOf = (/** @type {MatrixLine} */ it) => [it.namespace, it.kind, it.name, it.repository].join(" ");
    return h("div.matrix", {}, table("Versions", matrix.rows, columns, keyOf, pager(matrix)));
  },
};

/**
 * @param {MatrixLine} line
 */
function heading({ namespace = "", kind, name, repository, skew }) {
  // Without a namespace, the name leads to all workloads that have it.
  const link = namespace
    ? workloadLink({ namespace, kind, name })
    : h("a", { href: address.to("workload", { name }) }, text(name));
  const place = [namespace, shortened(repository)].filter(Boolean).join(" · ");
  return [link, skew && [" ", h("span.badge.warning", {}, "differs")], h("div.quiet.small", {}, text(place))];
}

/**
 * The tags that most columns have.
 * @param {MatrixLine} line
 */
function commonest(line) {
  const known = Object.values(line.versions).flatMap((tags) => tags?.join() ?? []);
  const groups = Map.groupBy(known, (tags) => tags);
  return [...groups].sort((a, b) => b[1].length - a[1].length)[0]?.[0];
}

/**
 * @param {MatrixLine} line
 * @param {string} column
 * @param {string | undefined} usual
 */
function cell({ versions, skew }, column, usual) {
  const tags = Object.hasOwn(versions, column) ? versions[column] : undefined;
  if (tags === undefined) return none();
  if (tags === null)
    return h("span.quiet", { title: "This column is not whole, or leaves the namespace out" }, "unknown");
  return h(
    skew && tags.join() !== usual ? "mark.value" : "span.value",
    {},
    tags.map((tag) => shortened(text(tag))).join(", "),
  );
}
