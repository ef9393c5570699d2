// Shows the view that the URL names, and keeps it connected.

import * as address from "./address.js";
import { hasToken, Refusal, setToken, takeTokenFromAddress } from "./api.js";
import { showDetail } from "./detail.js";
import { h, part, render } from "./dom.js";
import { text } from "./format.js";
import { followOverview } from "./overview.js";
import { followRows } from "./rows.js";
import { moveBetweenRows } from "./table.js";
import { wireToolbar } from "./toolbar.js";

const RETRY_MILLISECONDS = 2000;
const LINK_LABELS = { ok: "Live", warning: "Not whole", failing: "Offline" };
const trouble = part("trouble", HTMLElement);
const token = part("token", HTMLInputElement);

let connection = new AbortController();
/** The URL that `connection` serves, but for the open row. */
let followed = "";

/**
 * @param {string} chosen
 */
function showPanel(chosen) {
  for (const id of ["sign-in", "narrow", "overview", "rows"]) part(id, HTMLElement).hidden = id !== chosen;
  part("sign-out", HTMLElement).hidden = !hasToken() || chosen === "sign-in";
}

/**
 * @param {keyof typeof LINK_LABELS | ""} state
 */
function showLink(state) {
  render(part("link-state", HTMLElement), state && h(`span.badge.${state}`, {}, LINK_LABELS[state]));
}

/**
 * @param {unknown} error
 */
function showTrouble(error) {
  const lost = "The server does not answer, so what you see may be stale. Trying again…";
  render(trouble, error instanceof Refusal ? text(error.message) : lost);
  trouble.hidden = false;
}

/**
 * @param {string} view
 */
function showTabs(view) {
  /** @type {(label: string, to: string) => Child} */
  const tab = (label, to) =>
    h("a", { href: address.elsewhere({ view: to }), "aria-current": (to || "overview") === view && "page" }, label);
  const namespace = address.get("namespace");
  const widen = { href: address.here({ namespace: "" }), "aria-label": `Leave the namespace ${namespace}` };
  const chip = namespace && h("a.chip", widen, h("span.piece", {}, text(namespace)));
  render(part("tabs", HTMLElement), tab("Overview", ""), tab("Rows", "rows"), chip);
  document.title = `${view === "rows" ? "Rows" : "Overview"} · Kollect`;
}

function connect() {
  connection.abort();
  connection = new AbortController();
  const own = connection;
  const view = address.get("view") === "rows" ? "rows" : "overview";
  followed = address.here({ row: "" });
  showTabs(view);
  // Browsers allow a server six connections, which tabs in the background must not use up.
  if (document.hidden) return;
  let isFirst = true;
  /** @param {boolean} isWhole */
  const onShown = (isWhole) => {
    showLink(isWhole ? "ok" : "warning");
    if (!isFirst) return;
    isFirst = false;
    trouble.hidden = true;
    showPanel(view);
    showDetail(view === "rows" ? address.get("row") : "");
  };
  (view === "rows" ? followRows : followOverview)(own.signal, onShown).catch((error) => {
    if (own.signal.aborted) return;
    own.abort();
    recover(error, view, () => own === connection && connect());
  });
}

/**
 * @param {unknown} error
 * @param {string} view
 * @param {() => void} retry
 */
function recover(error, view, retry) {
  const status = error instanceof Refusal ? error.status : 0;
  if (status === 401 || status === 403) {
    trouble.hidden = true;
    showDetail("");
    showLink("");
    showPanel(status === 401 ? "sign-in" : "narrow");
    const isFromServe = error instanceof Refusal && error.isFromServe;
    part("token-of-serve", HTMLElement).hidden = !isFromServe;
    for (const id of ["token-of-cluster", "token-command"]) part(id, HTMLElement).hidden = isFromServe;
    part("token-refused", HTMLElement).hidden = !hasToken();
    part(status === 401 ? "token" : "narrow-namespace", HTMLElement).focus();
    return;
  }
  showTrouble(error);
  showLink("failing");
  if (status >= 400 && status < 500) {
    // The rows on the page answer another question. The controls stay, to mend this one.
    for (const id of ["total", "incomplete", "chart", "table"]) render(part(id, HTMLElement));
    showPanel(view);
  }
  setTimeout(retry, RETRY_MILLISECONDS);
}

/**
 * @param {string} id
 * @param {() => void} act
 */
function onSubmit(id, act) {
  part(id, HTMLFormElement).addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}

onSubmit("sign-in", () => {
  setToken(token.value.trim());
  token.value = "";
  connect();
});
onSubmit("narrow", () => {
  const namespace = part("narrow-namespace", HTMLInputElement).value.trim();
  const name = part("narrow-inventory", HTMLInputElement).value.trim();
  const inventory = { view: "rows", inventory: address.keyOf({ namespace, name }) };
  address.go(address.elsewhere({ namespace, ...(name ? inventory : {}) }));
});
part("sign-out", HTMLElement).addEventListener("click", () => {
  setToken("");
  location.reload();
});
part("table", HTMLElement).addEventListener("keydown", moveBetweenRows);
wireToolbar(showTrouble);

addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a[href^='?']") : null;
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  address.go(link.getAttribute("href") ?? "");
  if (link.closest(".pager")) part("table", HTMLElement).scrollIntoView();
});
addEventListener("popstate", () => {
  const isSameView = address.here({ row: "" }) === followed && !connection.signal.aborted;
  showDetail(isSameView ? address.get("row") : "");
  if (!isSameView) connect();
});
// Opening the address of a restarted `kollect serve` in this tab does not load the page again.
addEventListener("hashchange", () => {
  takeTokenFromAddress();
  connect();
});
document.addEventListener("visibilitychange", connect);
takeTokenFromAddress();
connect();
