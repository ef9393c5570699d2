// Where an image runs.

import * as address from "../address.js";
import { url } from "../api.js";
import { h } from "../dom.js";
import { age, counted, number, text } from "../format.js";
import { apply, clusterSelect, field, searchBox, toolbar } from "../forms.js";
import { clusterColumn, empty, pager, piece, table, workloadLink } from "../parts.js";

const EXAMPLES = {
  nginx: "every version, in any registry",
  "nginx<1.27": "versions below one",
  "ghcr.io/acme/*": "all of a registry's path",
  "sha256:5be1ecc7": "one build, by its digest",
};
const MOST_TAGS = 12;

/** @type {View} */
export const search = {
  title: "Search",
  isOffered: (about) => about.targets.includes("containers"),
  asks() {
    const tag = address.get("tag");
    const more = { limit: "50", find: tag && `tag=${tag};` };
    return {
      main:
        address.get("image") && url("search", address.pick(["image", "cluster", "namespace", "team", "offset"], more)),
    };
  },
  summary: ({ main }) => main?.summary && text(main.summary),
  name: () => !address.get("image") && "Where does it run?",
  controls({ about }) {
    const isStart = !address.get("image");
    const box = searchBox("Image", "image", "A name, a version or a digest", isStart);
    const narrowing = !isStart && [clusterSelect(about), field("Namespace", "namespace"), field("Team", "team")];
    const form = toolbar(box, narrowing, h("input", { type: "hidden", name: "tag" }), apply("Search"));
    form.classList.toggle("hero", isStart);
    return form;
  },
  content(answers) {
    const found = /** @type {Found | undefined} */ (answers.main);
    if (!address.get("image")) return start(answers.about);
    if (!found) return;
    const tag = address.get("tag");
    if (found.total === 0 && tag)
      return empty(`None has the tag ${text(tag)}. `, h("a", { href: address.refined({ tag: "" }) }, "Show every tag"));
    if (found.total === 0) {
      const name = address.get("image");
      return empty(
        "Nothing was found. ",
        h("a", { href: address.to("workload", { name }) }, `Look for a workload called ${text(name)}`),
      );
    }
    /** @type {(Column<ImageUse> | false)[]} */
    const columns = [
      { title: "Workload", cell: workloadLink },
      clusterColumn(found.rows),
      { title: "Namespace", kind: ".line", cell: (it) => text(it.namespace) },
      { title: "Team", kind: ".line", cell: (it) => text(it.team ?? "") },
      ...imageColumns(),
    ];
    return [tags(found.tags), table("Workloads", found.rows, columns, keyOf, pager(found))];
  },
};

/**
 * @param {ImageUse} use
 */
export function keyOf(use) {
  return `${address.rowKey(use)} ${use.container} ${use.image}`;
}

/**
 * @returns {Column<ImageUse>[]}
 */
export function imageColumns() {
  const doubt = () => h("span.badge.warning", { title: "The tag does not tell which version it is" }, "may match");
  return [
    { title: "Container", kind: ".line", cell: (it) => text(it.container ?? "") },
    { title: "Image", kind: ".line", cell: (it) => [piece(text(it.image)), it.match === "unknown" && [" ", doubt()]] },
    { title: "Pods", kind: ".numeric", cell: (it) => it.pods !== null && number(it.pods) },
    { title: "Since", kind: ".line", cell: (it) => age(it.since) },
  ];
}

/**
 * @param {Record<string, number>} counts
 */
function tags(counts) {
  const all = Object.entries(counts).filter(([tag]) => tag);
  const links = all
    .sort((a, b) => b[1] - a[1])
    .slice(0, MOST_TAGS)
    .sort((a, b) => a[0].localeCompare(b[0], "en", { numeric: true }))
    .map(([tag, count]) => {
      const isChosen = tag === address.get("tag");
      const link = { href: address.refined({ tag: isChosen ? "" : tag }), "aria-current": isChosen && "true" };
      return h("a.facet", link, h("span.value", {}, text(tag)), " ", h("span.quiet", {}, `× ${number(count)}`));
    });
  const rest = all.length > MOST_TAGS && h("span.quiet", {}, `and ${counted(all.length - MOST_TAGS, "rarer tag")}`);
  return (all.length > 1 || address.get("tag") !== "") && h("nav.chips", { "aria-label": "Tags" }, links, rest);
}

/**
 * @param {About | undefined} about
 */
function start(about) {
  const examples = Object.entries(EXAMPLES).map(([image, meaning]) =>
    h(
      "li",
      {},
      h("a.card", { href: address.to("search", { image }) }, h("code", {}, image), h("span.quiet", {}, meaning)),
    ),
  );
  const extent = about && h("a", { href: address.to("fleet") }, counted(about.clusters.length, "cluster"));
  return [h("ul.examples", {}, examples), extent && h("p.empty", {}, "Searches the containers of ", extent, ".")];
}
