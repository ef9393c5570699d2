// The parts that several views share.

import * as address from "./address.js";
import { h } from "./dom.js";
import { clusterName, none, number, sentence, shortened, text } from "./format.js";

const TONES = {
  current: "ok",
  sampled: "ok",
  unrecorded: "pending",
  partial: "warning",
  stale: "warning",
  failed: "failing",
};

/**
 * @param {CoverageState} state
 */
export function toneOf(state) {
  return TONES[state];
}

/**
 * @param {CoverageState} state
 */
export function stateBadge(state) {
  return h(`span.badge.${TONES[state]}`, {}, state);
}

/**
 * @param {string} url
 * @param {string} [label]
 */
export function downloadButton(url, label = "Download CSV") {
  return url.startsWith("console/") && h("button", { type: "button", "data-download": url }, label);
}

/**
 * A link that takes something out of the URL.
 * @param {string} label
 * @param {string} href
 */
export function chip(label, href) {
  return h("a.chip", { href, "aria-label": `Remove ${label}` }, h("span.piece", {}, text(label)));
}

/** What every view is confined to. */
export function scopeChips() {
  const chips = Object.entries({ scope: "the namespace", inventory: "the inventory" })
    .filter(([name]) => address.get(name))
    .map(([name, label]) => chip(`${label} ${address.get(name)}`, address.refined({ [name]: "" })));
  return h("div.chips", { "data-key": "scope" }, chips);
}

/**
 * What an answer does not cover.
 * @param {Covered} coverage
 */
export function caveats({ missing, sources, notes }) {
  const why = h("a", { href: address.to("fleet", { cluster: address.get("cluster") }) }, "See why");
  // The Fleet view knows neither of these.
  const own = sources
    .flatMap((it) => it.causes)
    .filter((it) => /\((GapInHistory|NoPods|SourceUnreadable|TargetMissing)\)$/.test(it));
  const words = missing?.replace(", which `kollect status` lists", "");
  return [
    words &&
      h(
        "div.notice.warning",
        { id: "incomplete", "data-key": "incomplete" },
        h("p", {}, h("strong", {}, "Not whole: "), text(words), ". ", why),
        own[0] && h("p.quiet", {}, sentence(own[0])),
      ),
    notes.length > 0 && h("p.notes", {}, notes.map(sentence).join(" ")),
  ];
}

/**
 * @param {Child[]} words
 */
export function empty(...words) {
  return h("p.card.empty", {}, words);
}

/**
 * @template T
 * @param {string} label
 * @param {T[]} rows
 * @param {(Column<T> | false | undefined)[]} wanted The first is the rows' heading.
 * @param {(row: T) => string} keyOf
 * @param {Child} [footer]
 */
export function table(label, rows, wanted, keyOf, footer) {
  const columns = wanted.flatMap((it) => it || []);
  const titles = columns.map(({ title, kind = "", order }) =>
    h(`th${kind}`, { scope: "col", "aria-sort": order }, title),
  );
  /** @param {T} row */
  const line = (row) =>
    h(
      "tr",
      { "data-key": keyOf(row) },
      columns.map(({ cell, kind = "" }, place) =>
        h(place ? `td${kind}` : "th", { scope: !place && "row" }, cell(row) || none()),
      ),
    );
  const grid = h("table.grid", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, rows.map(line)));
  return h(
    "div.card.sheet",
    {},
    h("div.scroller", { tabindex: "0", role: "region", "aria-label": label }, grid),
    footer,
  );
}

/**
 * @param {{offset: number, limit: number, total?: number | null, rows: unknown[], hasMore?: boolean}} page
 * @param {string} [parameter] The one that has the offset.
 */
export function pager({ offset, limit, total, rows, hasMore }, parameter = "offset") {
  const end = offset + rows.length;
  const leadsOn = hasMore ?? end < (total ?? 0);
  /** @type {(label: string, to: number, isOpen: boolean) => Child} */
  const step = (label, to, isOpen) => {
    const href = isOpen && address.here({ [parameter]: to > 0 ? String(to) : "" });
    return h("a.button", { href, role: "link", "aria-disabled": !isOpen && "true" }, label);
  };
  const range = rows.length > 0 ? `${number(offset + 1)}–${number(end)}` : "Past the last";
  const steps = [
    step("First", 0, offset > 0),
    step("Previous", offset - limit, offset > 0),
    step("Next", end, leadsOn),
  ];
  return h(
    "div.pager",
    {},
    h("span.quiet", {}, range, typeof total === "number" && ` of ${number(total)}`),
    (offset > 0 || leadsOn) && steps,
  );
}

/**
 * A value on one line. A long one loses its middle, since an image's name and tag are at its end.
 * @param {string} value
 */
export function piece(value) {
  return h("span.value.line", { title: value.slice(0, 1000) }, shortened(value));
}

/**
 * @param {Named} workload
 */
export function workloadLink({ namespace, kind, name }) {
  return [
    h("a", { href: address.to("workload", { namespace, kind, name }) }, text(name)),
    h("span.tag", {}, text(kind)),
  ];
}

/**
 * The column of clusters, unless the rows have none.
 * @param {{cluster: string}[]} rows
 * @returns {Column<{cluster: string}> | false}
 */
export function clusterColumn(rows) {
  return rows.some((it) => it.cluster) && { title: "Cluster", kind: ".line", cell: (it) => clusterName(it.cluster) };
}
