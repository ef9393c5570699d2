// What each cluster reports, now and over time, and what to do about it.

import * as address from "../address.js";
import { url } from "../api.js";
import { axis, strip } from "../charts.js";
import { h } from "../dom.js";
import { age, clusterName, counted, number, sentence, text } from "../format.js";
import { clusterSelect, lengthSelect, toolbar } from "../forms.js";
import { pager, stateBadge, table, toneOf } from "../parts.js";

/** @type {View} */
export const fleet = {
  title: "Fleet",
  isOffered: () => true,
  asks: () => ({
    main: url("fleet", address.pick(["cluster", "offset"], { since: address.get("since") || "24h", limit: "50" })),
  }),
  summary(answers) {
    const found = /** @type {Fleet | undefined} */ (answers.main);
    return found && `${number(found.whole)} of ${counted(found.total ?? 0, "cluster")} covered in full.`;
  },
  controls: ({ about }) => toolbar(about?.hasPast && lengthSelect("24h"), clusterSelect(about)),
  content(answers) {
    const found = /** @type {Fleet | undefined} */ (answers.main);
    if (!found) return;
    const troubled = found.rows.filter((it) => it.causes.length > 0);
    /** @type {(Column<Cluster> | false | undefined)[]} */
    const columns = [
      { title: "Cluster", cell: (it) => clusterName(it.cluster) },
      { title: "Coverage", cell: (it) => stateBadge(it.state) },
      { title: "Confirmed", kind: ".line", cell: (it) => age(it.confirmedAt) },
      { title: "Targets", cell: targets },
      answers.about?.hasPast && { title: axis(found), kind: ".past", cell: (it) => strip(it.spans, found) },
    ];
    const legend = Object.entries({
      ok: "Whole",
      warning: "Partial or stale",
      failing: "Failed",
      blank: "Not recorded",
    });
    return [
      troubled.length > 0 && h("ul.attention", {}, troubled.map(trouble)),
      table("Clusters", found.rows, columns, (it) => it.cluster, pager(found)),
      answers.about?.hasPast &&
        h(
          "p.notes",
          {},
          legend.map(([tone, label]) => h(`span.legend.${tone}`, {}, label)),
        ),
      found.coverage.notes.length > 0 && h("p.notes", {}, found.coverage.notes.map(sentence).join(" ")),
    ];
  },
};

/**
 * @param {Cluster} cluster
 */
function trouble({ cluster, state, confirmedAt, sources }) {
  const causes = Map.groupBy(
    sources.flatMap(({ target, causes }) => causes.map((cause) => ({ target, cause }))),
    (it) => it.cause,
  );
  return h(
    `li.notice.${toneOf(state)}`,
    { "data-key": cluster },
    h(
      "div.notice-title",
      {},
      h("strong", {}, clusterName(cluster)),
      h("code", {}, state),
      confirmedAt && h("span.quiet", {}, "confirmed ", age(confirmedAt)),
    ),
    [...causes].map(([cause, all]) => {
      const names = all.map((it) => it.target).filter(Boolean);
      return h("p", {}, names.length > 0 && h("span.quiet", {}, text(`${names.join(", ")}: `)), sentence(cause));
    }),
  );
}

/**
 * @param {Cluster} cluster
 */
function targets({ cluster, sources }) {
  const lines = sources.map(({ inventory, target, state }) => {
    const link = target && h("a", { href: address.to("rows", { cluster, target }) }, text(target));
    return h("li.line", {}, stateBadge(state), " ", link, h("span.tag", {}, text(inventory ?? "")));
  });
  return h("details", {}, h("summary.line", {}, counted(sources.length, "target")), h("ul", {}, lines));
}
