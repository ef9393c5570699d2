// Shows the view that the URL names, and keeps it current.

import * as address from "./address.js";
import { download, Refusal, takeTokenFromAddress, url } from "./api.js";
import { h, part, render } from "./dom.js";
import { all, follow, forget, listen } from "./follow.js";
import { refreshAges, sentence } from "./format.js";
import { wireForms } from "./forms.js";
import { outage, showFrame, showState } from "./frame.js";
import { gate, wireGate } from "./gate.js";
import { caveats, downloadButton, scopeChips } from "./parts.js";
import { fleet } from "./views/fleet.js";
import { overview } from "./views/overview.js";
import { rows } from "./views/rows.js";
import { search } from "./views/search.js";
import { timeline } from "./views/timeline.js";
import { versions } from "./views/versions.js";
import { workload } from "./views/workload.js";

/** @type {Record<string, View>} */
const VIEWS = { search, versions, timeline, workload, rows, fleet, overview };
/** How often an answer is asked for again: from memory, from a database, and its signs of life. */
const PERIODS = { live: 2000, stored: 15_000, about: 4000 };
const FAILURE_SHOWN_MILLISECONDS = 15_000;
const main = part("view", HTMLElement);
const dialog = part("detail", HTMLDialogElement);

/** @type {Refusal | undefined} Why nothing may be shown. */
let refusal;
/** The name of the view that was drawn last. */
let drawn = "";
let downloadFailure = "";

function about() {
  return /** @type {About | undefined} */ (all().get("about")?.data);
}

/** The view in the URL, or else the first that has something to show. */
function chosen() {
  const [name, known] = [address.get("view"), about()];
  if (Object.hasOwn(VIEWS, name) && (name !== "overview" || !known || overview.isOffered(known))) return name;
  return (known && ["search", "overview", "rows"].find((it) => VIEWS[it]?.isOffered(known))) ?? "";
}

function update() {
  const errors = [...all().values()].map((it) => it.error).filter((it) => it instanceof Refusal);
  const [refused, isNew] = [errors.find((it) => it.status === 401 || it.status === 403), !refusal];
  // The next person must find nothing of this one's.
  if (refused && isNew) forget();
  refusal = refused ?? (about() ? undefined : refusal);
  if (refusal) {
    // An API server that is starting may refuse a good token, so it goes on asking.
    ask({});
    showFrame({}, "", undefined, refusal.status === 403);
    render(main, gate(refusal));
    main.ariaBusy = "false";
    if (isNew) main.querySelector("input")?.focus();
  } else {
    draw(chosen());
  }
  const detail = !refusal && VIEWS[drawn]?.detail?.(answers());
  render(dialog, detail);
  if (!detail) dialog.close();
  else if (!dialog.open) dialog.showModal();
  showState();
}

/**
 * Follows a view's answers, and the one that says what there is.
 * @param {Asks} asks
 */
function ask(asks) {
  follow({ about: url("about", address.pick([], { at: "" })), ...asks }, (name) =>
    about()?.isLive ? PERIODS.live : PERIODS[name === "about" ? "about" : "stored"],
  );
}

function answers() {
  return /** @type {Answers} */ (Object.fromEntries([...all()].map(([name, it]) => [name, it.data])));
}

/**
 * @param {string} name
 */
function draw(name) {
  const view = VIEWS[name];
  if (name !== drawn) ask({});
  ask(view?.asks(about()) ?? {});
  showFrame(VIEWS, name, about(), false);

  const [shown, own] = [answers(), all().get("main")];
  const asked = ["about", "main", "counts"].flatMap((it) => all().get(it)?.error ?? []);
  const fault = outage() ? undefined : asked[0];
  const problem = downloadFailure || fault?.message;
  const coverage = shown.main?.coverage ?? (own?.error ? undefined : shown.about?.coverage);
  render(
    main,
    h(
      "div",
      { "data-key": name },
      h(
        "div.heading",
        {},
        h("h1", {}, view?.name?.() || view?.title || "Kollect"),
        h("span.quiet", { id: "summary", role: "status" }, view?.summary(shown)),
        own?.data && downloadButton(own.url),
      ),
      scopeChips(),
      view?.controls(shown),
      problem && h("p.notice.failing", { id: "problem", role: "alert" }, sentence(problem)),
      name !== "fleet" && coverage && caveats(coverage),
      h("div.content", {}, view?.content(shown), own?.isLoading && !own.data && h("p.loading", {}, "Loading…")),
    ),
  );
  main.ariaBusy = String((own ?? all().get("about"))?.isLoading);
  if (name !== drawn) main.querySelector("input[data-first]")?.closest("input")?.focus();
  drawn = name;
}

/** Starts afresh, as for another person. */
function reconnect() {
  refusal = undefined;
  forget();
  update();
}

addEventListener("click", (event) => {
  const target = event.target instanceof Element ? event.target : null;
  const file = target?.closest("[data-download]")?.getAttribute("data-download");
  if (file) save(file);
  const link = target?.closest("a[href^='?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const [before, list] = [drawn, link.closest(".pager")?.parentElement];
  address.go(link.getAttribute("href") ?? "");
  if (drawn !== before) scrollTo(0, 0);
  else list?.scrollIntoView({ block: "nearest" });
});

/**
 * @param {string} file
 */
async function save(file) {
  downloadFailure = "";
  update();
  await download(file).catch((error) => {
    downloadFailure = `the download failed: ${error.message}`;
    update();
    setTimeout(() => {
      downloadFailure = "";
      update();
    }, FAILURE_SHOWN_MILLISECONDS);
  });
}

addEventListener("popstate", () => {
  downloadFailure = "";
  if (refusal) reconnect();
  else update();
});
// Opening the address of a restarted `kollect serve` in this tab does not load the page again.
addEventListener("hashchange", () => {
  takeTokenFromAddress();
  reconnect();
});
dialog.addEventListener("close", () => {
  if (!refusal && address.get("row") && drawn === "rows" && !dialog.open)
    address.go(address.here({ row: "", older: "" }));
});
setInterval(() => {
  refreshAges();
  showState();
}, 1000);
listen((isNews) => (isNews ? update() : showState()));
wireForms();
wireGate(reconnect);
takeTokenFromAddress();
update();
