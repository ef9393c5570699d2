// One workload in every cluster, with its history. It goes by name, and so outlasts a deletion.

import * as address from "../address.js";
import { url } from "../api.js";
import { h } from "../dom.js";
import { all } from "../follow.js";
import { clusterName, counted, text } from "../format.js";
import { apply, clusterSelect, searchBox, toolbar } from "../forms.js";
import { empty, pager, piece, table, workloadLink } from "../parts.js";
import { history, historyOf } from "./changes.js";
import { imageColumns, keyOf } from "./search.js";

/** Whether the URL names one workload, and not just a name. */
function isChosen() {
  return Boolean(address.get("kind") && address.get("name"));
}

/** @type {View} */
export const workload = {
  title: "Workload",
  isOffered: (about) => about.targets.includes("containers"),
  asks(about) {
    if (!isChosen()) return { main: address.get("name") && url("names", address.pick(["name", "offset"])) };
    const names = ["cluster", "namespace", "kind", "name"];
    const object = Object.fromEntries(names.map((name) => [name, address.get(name)]));
    // Most of a Pod's history is that it came and went.
    const pods = String(object.kind === "Pod");
    // It is further down, and would hold up the containers.
    const isHistoryDue = all().has("history") || all().get("main")?.isLoading === false;
    return {
      main: url("workload", address.pick([...names, "offset"], { limit: "25" })),
      history: about?.hasPast && isHistoryDue && url("history", historyOf({ ...object, pods, target: "containers" })),
    };
  },
  name: () =>
    isChosen() && [
      text(address.get("name")),
      h("span.tag", {}, text(`${address.get("kind")} in ${address.get("namespace")}`)),
    ],
  summary: ({ main }) => main?.summary && main.total !== 0 && text(main.summary),
  controls: ({ about }) =>
    isChosen()
      ? toolbar(clusterSelect(about))
      : toolbar(searchBox("Name", "name", "A workload's whole name, even if it is deleted", true), apply("Find")),
  content(answers) {
    if (!isChosen()) return candidates(/** @type {Answer<Named> | undefined} */ (answers.main));
    const found = /** @type {Found | undefined} */ (answers.main);
    /** @type {Column<ImageUse>[]} */
    const columns = [
      { title: "Cluster", cell: (it) => clusterName(it.cluster) },
      ...imageColumns().map((column) => (column.title === "Pods" ? { title: "Pods", cell: pods } : column)),
      {
        title: "Digest",
        cell: (it) => it.digests.length > 0 && it.digests.map((digest) => h("div", {}, piece(text(digest)))),
      },
      { title: "Team", kind: ".line", cell: (it) => text(it.team ?? "") },
    ];
    return [
      found &&
        (found.total === 0
          ? empty("No cluster has it at this time.")
          : table("Containers", found.rows, columns, keyOf, pager(found))),
      h("section.card.padded", {}, h("h2", {}, "History"), history(all().get("history"), answers.about)),
    ];
  },
};

/**
 * @param {ImageUse} use
 */
function pods({ pods, podNames = [] }) {
  if (podNames.length === 0) return pods !== null && counted(pods, "Pod");
  const names = podNames.map((name) => h("li.value.line", {}, text(name)));
  return h("details", {}, h("summary.line", {}, counted(podNames.length, "Pod")), h("ul", {}, names));
}

/**
 * @param {Answer<Named> | undefined} found
 */
function candidates(found) {
  if (!found)
    return !address.get("name") && empty("See a workload's containers and Pods in every cluster, and its history.");
  if (found.total === 0) return empty("No workload has or had that name.");
  /** @type {Column<Named>[]} */
  const columns = [
    { title: "Workload", cell: workloadLink },
    { title: "Namespace", cell: (it) => text(it.namespace) },
  ];
  return table("Workloads", found.rows, columns, (it) => `${it.namespace}/${it.kind}`, pager(found));
}
