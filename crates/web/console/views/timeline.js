// What changed in a stretch of time.

import * as address from "../address.js";
import { url } from "../api.js";
import { describe, histogram } from "../charts.js";
import { h } from "../dom.js";
import { counted, text } from "../format.js";
import { apply, checkbox, clusterSelect, field, lengthSelect, searchBox, toolbar } from "../forms.js";
import { clusterColumn, empty, pager, table, workloadLink } from "../parts.js";
import { differences, verb, when } from "./changes.js";

const NAMES = ["since", "cluster", "namespace", "team", "pods", "find", "offset"];

/** @type {View} */
export const timeline = {
  title: "Timeline",
  isOffered: (about) => about.hasPast,
  asks: () => ({ main: url("timeline", address.pick(NAMES, { limit: "50" })) }),
  summary: ({ main }) => main?.summary && text(main.summary),
  controls: ({ about }) =>
    toolbar(
      searchBox("Find", "find", "A name or a kind"),
      lengthSelect("1h"),
      clusterSelect(about),
      field("Namespace", "namespace"),
      field("Team", "team"),
      checkbox("Pods too", "pods"),
      apply(),
    ),
  content(answers) {
    const found = /** @type {Timeline | undefined} */ (answers.main);
    if (!found) return;
    const { gaps } = found.chart;
    const legend = [
      h("h2", {}, "Changes over time"),
      gaps.length > 0 && h("span.legend.warning", {}, "A gap: changes may be missing"),
    ];
    const causes = h(
      "details",
      {},
      h("summary", {}, counted(gaps.length, "gap")),
      h(
        "ul",
        {},
        gaps.map((it) => h("li", {}, describe(it))),
      ),
    );
    /** @type {(Column<ObjectChange> | false)[]} */
    const columns = [
      { title: "Object", cell: (it) => [link(it), h("div.quiet.small", {}, text(it.namespace))] },
      { title: "Time", kind: ".line", cell: when },
      clusterColumn(found.rows),
      { title: "Change", cell: verb },
      { title: "What", kind: ".wide", cell: differences },
      { title: "By", kind: ".line", cell: (it) => text(it.by ?? "") },
    ];
    const further = h(
      "a",
      { href: address.refined({ since: address.get("since") === "24h" ? "30d" : "24h" }) },
      "Look further back",
    );
    return [
      h("figure.card.chart", {}, h("figcaption", {}, legend), histogram(found.chart), gaps.length > 0 && causes),
      found.total === 0
        ? empty("No change was found in this time. ", !address.get("since").endsWith("d") && further)
        : table("Changes", found.rows, columns, (it) => `${it.time} ${address.rowKey(it)}`, pager(found)),
    ];
  },
};

/**
 * Leads to the object's history, also if it is gone.
 * @param {ObjectChange} change
 */
function link(change) {
  if (change.targets.includes("containers") && change.kind !== "Pod") return workloadLink(change);
  const href = address.to("rows", { target: change.targets[0], row: address.rowKey(change) });
  return [h("a", { href }, text(change.name)), h("span.tag", {}, text(change.kind))];
}
