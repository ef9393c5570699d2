// What surrounds every view: the tabs, the time, who is signed in, and whether all is current.

import * as address from "./address.js";
import { hasToken, Refusal } from "./api.js";
import { h, part, render } from "./dom.js";
import { all } from "./follow.js";
import { age, sentence, text } from "./format.js";

/** How long a quick answer may be awaited before the page says so. */
const PATIENCE_MILLISECONDS = 6000;
/** From this age on, the page says how old an answer is. */
const OLD_MILLISECONDS = 20_000;
const HOUR_MILLISECONDS = 3_600_000;

/**
 * @param {Record<string, View>} views
 * @param {string} chosen
 * @param {About | undefined} about
 * @param {boolean} isRefused Whether someone is known, but may see nothing here.
 */
export function showFrame(views, chosen, about, isRefused) {
  const offered = Object.entries(views).filter(([name, view]) => name === chosen || (about && view.isOffered(about)));
  const tabs = offered.map(([name, view]) =>
    h("a", { href: address.to(name), "data-key": name, "aria-current": name === chosen && "page" }, view.title),
  );
  render(part("tabs", HTMLElement), tabs);
  render(part("time", HTMLElement), (about?.hasPast || (chosen && address.get("at"))) && timeControl());
  render(
    part("person", HTMLElement),
    about?.user && h("span.quiet", {}, text(about.user)),
    (isRefused || (about && (about.user || hasToken()))) && h("button", { id: "sign-out", type: "button" }, "Sign out"),
  );
  document.title = [views[chosen]?.title, "Kollect"].filter(Boolean).join(" · ");
}

/** The URL has the time in UTC, so that a link means the same to everyone. */
function timeControl() {
  const at = Date.parse(address.get("at"));
  const local = at ? new Date(at - new Date(at).getTimezoneOffset() * 60_000).toISOString().slice(0, 16) : "";
  const earlier = new Date((at || Date.now()) - HOUR_MILLISECONDS).toISOString().replace(/\.\d+/, "");
  const isNow = !address.get("at");
  return [
    h("a.button", { href: address.refined({ at: earlier }), title: "An hour earlier" }, "−1 h"),
    h("input", { id: "at", type: "datetime-local", value: local, "aria-label": "Time" }),
    h("a.button", { href: address.refined({ at: "" }), "aria-current": isNow && "time" }, "Now"),
  ];
}

/** The failure that keeps what is shown from being confirmed, or the server from answering at all. */
export function outage() {
  const isAway = (/** @type {Error} */ error) => !(error instanceof Refusal) || error.status >= 500;
  return [...all()].find(([name, { data, error }]) => error && (data || (name === "about" && isAway(error))))?.[1]
    .error;
}

/** Says whether what is shown is current and whole. It goes by the clock, and so notices a silence. */
export function showState() {
  const [about, main] = [all().get("about"), all().get("main")];
  const shown = main?.data ? main : about;
  const confirmedAt = Math.min(...[...all().values()].map((it) => (it.data ? it.confirmedAt : Infinity)));
  const failure = outage();
  const isSilent = Date.now() - (about?.awaitedSince ?? Date.now()) > PATIENCE_MILLISECONDS;
  const cause = failure instanceof Refusal ? sentence(failure.message) : "The server or its database does not answer.";
  const since = shown?.data && age(new Date(confirmedAt).toISOString());
  const isLost = Boolean(failure) || isSilent;
  const old = since && ["What you see is old: it is from ", since, ". "];
  render(part("trouble", HTMLElement), isLost && h("p.notice.failing", {}, old, cause, " Trying again…"));
  document.body.classList.toggle("old", isLost);

  const coverage = shown?.data?.coverage ?? about?.data?.coverage;
  const isAged = !address.get("at") && Date.now() - confirmedAt > OLD_MILLISECONDS;
  const present = /** @type {About | undefined} */ (about?.data)?.isLive ? "Live" : "Current";
  let badge = coverage && h("span.badge.ok", {}, address.get("at") || isAged ? "Whole" : present);
  if (coverage?.whole === false) badge = h("span.badge.warning", {}, "Not whole");
  if (isLost) badge = h("span.badge.failing", {}, "Offline");
  render(
    part("state", HTMLElement),
    badge,
    isAged && !isLost && since && h("span.quiet", { "aria-live": "off" }, " as of ", since),
  );
}
