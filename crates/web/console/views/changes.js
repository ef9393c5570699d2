// Changes, as the timeline and the history of an object show them.

import * as address from "../address.js";
import { h } from "../dom.js";
import { age, clock, clusterName, pieces, sentence, shortened, text } from "../format.js";
import { downloadButton, pager } from "../parts.js";

const LABELS = { added: "Added", changed: "Changed", removed: "Removed" };

/**
 * What was lost and gained in each field.
 * @param {ObjectChange} change
 */
export function differences({ changes }) {
  // Another target's list of images would only repeat those of the containers.
  const images = changes.filter((it) => it.path.endsWith("].image")).flatMap((it) => [it.before, it.after]);
  const lines = changes.map(({ path, before, after }) => {
    const [was, is] = [pieces(before), pieces(after)];
    const differing = [...was, ...is].filter((it) => was.includes(it) !== is.includes(it));
    if (path === "images" && differing.length > 0 && differing.every((it) => images.includes(it))) return false;
    /** @type {(tag: string, own: string[], other: string[]) => Child[]} */
    const only = (tag, own, other) =>
      own.filter((it) => !other.includes(it)).map((it) => h(tag, { title: it }, shortened(it)));
    const values = [...only("del.value", was, is), ...only("ins.value", is, was)];
    return h(
      "div.difference",
      {},
      h("span.quiet.small", {}, text(path)),
      values.length > 0 ? values : "The order or number of values",
    );
  });
  return lines.length > 0 && lines;
}

/**
 * @param {ObjectChange} change
 */
export function verb({ change }) {
  return h(`span.verb.${change}`, {}, LABELS[change]);
}

/**
 * When it was stored, and since when it may have been so.
 * @param {ObjectChange} change
 */
export function when({ time, after }) {
  return [
    h("time", { datetime: time, title: time }, clock(time)),
    after && h("div.quiet.small", {}, `or since ${clock(after)}`),
  ];
}

/**
 * One object's changes, newest first, with the way to the older ones.
 * @param {Followed | undefined} followed
 * @param {About | undefined} about
 */
export function history(followed, about) {
  const past = /** @type {Answer<ObjectChange> | undefined} */ (followed?.data);
  if (about && !about.hasPast) {
    const how = [h("code", {}, "history.enabled"), " on a Postgres or SQLite sink, or ", h("code", {}, "--sqlite")];
    return h("p.quiet", {}, "None is kept. It takes ", how, " on the command line.");
  }
  const failure = followed?.error && h("p.notice.failing", {}, sentence(followed.error.message));
  if (!past || !followed) return failure ?? h("p.quiet", {}, "Loading…");
  const events = past.rows.map((it) => {
    const who = [it.cluster && clusterName(it.cluster), it.by && `by ${text(it.by)}`].filter(Boolean).join(" · ");
    const heading = h("div.when", {}, verb(it), who && h("span", {}, who), age(it.time), h("span.quiet", {}, when(it)));
    return h("li", { "data-key": `${it.time} ${it.cluster}` }, heading, differences(it));
  });
  const { missing, sources, notes } = past.coverage;
  const doubts = [missing && `not whole: ${missing}`, sources[0]?.causes[0], ...notes].flatMap((it) => it || []);
  return h(
    "div.history",
    {},
    failure,
    past.total === 0 ? h("p", {}, "No change is recorded.") : [h("ol.timeline", {}, events), pager(past, "older")],
    doubts.length > 0 && h("p.notes", {}, doubts.map(sentence).join(" ")),
    past.total !== 0 && downloadButton(followed.url, "Download the history"),
  );
}

/**
 * The parameters of one object's history.
 * @param {Changes} object
 */
export function historyOf(object) {
  return address.pick([], { ...object, offset: address.get("older"), limit: "20" });
}
