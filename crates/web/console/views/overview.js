// The health and freshness of inventories, targets and sinks.

import * as address from "../address.js";
import { h } from "../dom.js";
import { age, counted, none, number, text } from "../format.js";
import { stateBadge } from "../parts.js";

const LABELS = {
  failing: "Failing",
  warning: "Warning",
  paused: "Paused",
  pending: "Starting",
  ok: "Healthy",
};
const WORST_FIRST = Object.keys(LABELS);

/** @type {View} */
export const overview = {
  title: "Overview",
  // It takes the right to list inventories.
  isOffered: (about) => about.hasOverview && !address.get("inventory"),
  asks: (about) => ({
    main: about?.hasOverview && `v1alpha1/overview?${new URLSearchParams({ namespace: address.get("scope") })}`,
  }),
  summary: () => address.get("at") && "Health is only known for the present.",
  controls: () => undefined,
  content: ({ main }) =>
    main && h("div", { id: "overview" }, page(/** @type {Overview} */ (/** @type {unknown} */ (main)))),
};

/**
 * @param {Overview} overview
 */
function page({ rows, inventories, targets, sinks, hidden }) {
  const seesTargets = targets.length > 0 || !hidden.some((kind) => kind.endsWith("Target"));
  const seesSinks = sinks.length > 0 || !hidden.some((kind) => kind.endsWith("Sink"));
  /** @param {Resource} sink */
  const exportsTo = (sink) => inventories.flatMap((it) => it.exports ?? []).filter((it) => idOf(it) === idOf(sink));
  // A sink that passed its connection test can still fail its exports.
  const sinksInUse = sinks.map((sink) => {
    const [worst = sink] = worstFirst([sink, ...exportsTo(sink)]);
    return { ...sink, health: worst.health };
  });
  return [
    h(
      "div.tiles",
      {},
      tile("Rows", rows, h("a", { href: address.to("rows") }, "Browse them")),
      tile("Inventories", inventories.length, verdict(inventories)),
      seesTargets && tile("Targets", targets.length, verdict(targets)),
      seesSinks && tile("Sinks", sinks.length, verdict(sinksInUse)),
    ),
    attention([...targets, ...sinks, ...inventories]),
    section("Inventories", inventories, {
      Rows: rowCount,
      Targets: (it) => number(it.targets?.length ?? 0),
      Sinks: (it) => it.exports?.map((sink) => badge(sink.health, sink.name)) ?? none(),
      "Last export": (it) => age(it.lastExportTime),
    }),
    seesTargets &&
      section("Targets", targets, {
        Coverage: (it) => (it.coverage ? stateBadge(it.coverage.state) : none()),
        Rows: rowCount,
        Profile: (it) => it.profile ?? none(),
        Confirmed: (it) => age(it.coverage?.confirmedAt),
      }),
    seesSinks &&
      section("Sinks", sinksInUse, {
        Type: (it) => it.type ?? none(),
        "Last export": (it) => age(latest(exportsTo(it).map((one) => one.lastExportTime))),
        "Last confirmed": (it) => age(latest(exportsTo(it).map((one) => one.lastSuccessTime))),
      }),
    hidden.length > 0 && h("p.quiet", {}, `You may not list, and so do not see: ${hidden.join(", ")}.`),
  ];
}

/**
 * @param {Resource} resource
 */
function idOf(resource) {
  return `${resource.kind} ${address.keyOf(resource)}`;
}

/**
 * @param {Resource} resource
 */
function rowCount(resource) {
  return resource.rows === undefined ? none() : number(resource.rows);
}

/**
 * @param {(string | undefined)[]} times
 */
function latest(times) {
  return times.filter(Boolean).sort().at(-1);
}

/**
 * @param {Resource[]} resources
 */
function worstFirst(resources) {
  /** @param {Resource} resource */
  const rank = (resource) => WORST_FIRST.indexOf(resource.health.state);
  return resources.toSorted((a, b) => rank(a) - rank(b));
}

/**
 * @param {Health} health
 * @param {string} [name] Shown in place of the state, which screen readers still get.
 */
function badge({ state, message }, name) {
  const label = name ? [name, h("span.unseen", {}, `: ${LABELS[state]}`)] : LABELS[state];
  return h(`span.badge.${state}`, { title: message }, label);
}

/**
 * @param {string} title
 * @param {number} count
 * @param {Child} remark
 */
function tile(title, count, remark) {
  return h("div.card.tile", {}, h("h2", {}, title), h("strong", {}, number(count)), remark);
}

/**
 * @param {Resource[]} resources
 */
function verdict(resources) {
  const state = worstFirst(resources)[0]?.health.state;
  if (!state) return h("span.quiet", {}, "None");
  const count = resources.filter((it) => it.health.state === state).length;
  const share = state === "warning" ? counted(count, "warning") : `${count} ${LABELS[state].toLowerCase()}`;
  return h(`span.badge.${state}`, {}, state === "ok" ? "All healthy" : share);
}

/**
 * @param {Health} health
 */
function isBehind({ reason }) {
  return reason === "SinkBehind" || reason === "ExportFailed";
}

/**
 * @param {Resource[]} resources
 */
function attention(resources) {
  const troubled = resources.filter(({ health }) => ["failing", "warning"].includes(health.state));
  /** @param {Resource} resource */
  const entry = (resource) => {
    const { state, reason, message, since } = resource.health;
    const title = [h("strong", {}, idOf(resource)), h("code", {}, reason)];
    return h(
      `li.notice.${state}`,
      { "data-key": idOf(resource) },
      h(
        "div.notice-title",
        {},
        title,
        since && h("span.quiet", {}, isBehind(resource.health) && "Behind since ", age(since)),
      ),
      h("p", {}, text(message ?? "")),
    );
  };
  const list = h("ul.attention", {}, worstFirst(troubled).map(entry));
  return troubled.length > 0 && h("section", { "data-key": "attention" }, h("h2", {}, "Needs attention"), list);
}

/**
 * @param {Resource} resource
 */
function nameOf(resource) {
  const key = address.keyOf(resource);
  const href = address.to("rows", resource.kind.endsWith("Inventory") ? { inventory: key } : { target: resource.name });
  const name = resource.rows === undefined ? key : h("a", { href }, key);
  return [name, !resource.namespace && h("span.tag", {}, "cluster")];
}

/**
 * @param {string} title
 * @param {Resource[]} resources
 * @param {Record<string, (resource: Resource) => Child>} details
 */
function section(title, resources, details) {
  /** @type {typeof details} */
  const columns = { Health: (it) => badge(it.health), ...details };
  /** @param {Resource} resource */
  const row = (resource) =>
    h(
      "tr",
      { "data-key": idOf(resource) },
      h("th", { scope: "row" }, nameOf(resource)),
      Object.entries(columns).map(([label, cell]) => h("td", { "data-label": label }, h("div", {}, cell(resource)))),
    );
  const titles = ["Name", ...Object.keys(columns)].map((it) => h("th", { scope: "col" }, it));
  const table = h("table.resources", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, resources.map(row)));
  const content = resources.length > 0 ? table : h("p.empty", {}, `No ${title.toLowerCase()}.`);
  return h("section", { "data-key": title }, h("h2", {}, title), h("div.card", {}, content));
}
