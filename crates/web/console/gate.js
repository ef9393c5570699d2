// What is shown to someone who may see nothing yet: the way in, or what they lack.

import * as address from "./address.js";
import { hasToken, request, setToken } from "./api.js";
import { h } from "./dom.js";
import { text } from "./format.js";

/**
 * @param {import("./api.js").Refusal} refusal
 */
export function gate({ status, message, challenge }) {
  if (challenge === "OpenID") return provider(status, message);
  return status === 401 ? token(challenge.includes("kollect serve")) : narrower();
}

/**
 * @param {number} status
 * @param {string} message
 */
function provider(status, message) {
  return h(
    "div.card.gate",
    {},
    h("h1", {}, status === 401 ? "Sign in" : "Nothing is shared with you"),
    status === 401 &&
      h("p", {}, "See what runs where, in which version and since when. You need no access to any cluster."),
    message && h("p.notice.warning", { role: "alert" }, text(message)),
    h("a.button.primary", { href: `auth/sign-in${location.search}` }, status === 401 ? "Sign in" : "Sign in again"),
  );
}

/**
 * @param {boolean} isFromServe
 */
function token(isFromServe) {
  const code = (/** @type {string} */ words) => h("code", {}, words);
  const ofServe = [
    ["Open the whole address that ", code("kollect serve"), " printed, or paste the part after ", code("#token=")],
    [" here. Each start makes a new token, unless ", code("KOLLECT_SERVE_TOKEN"), " sets one: then paste that."],
  ];
  const input = h("input", {
    name: "token",
    type: "password",
    autocomplete: "off",
    required: "",
    pattern: "\\s*[!-~]+\\s*",
  });
  return h(
    "form.card.gate",
    { id: "sign-in", "data-key": "token" },
    h("h1", {}, "Sign in"),
    h(
      "p",
      {},
      isFromServe
        ? ofServe
        : "Paste a token that the cluster accepts. It stays in this tab, and your own rights apply.",
    ),
    !isFromServe && h("pre", {}, "kubectl -n NAMESPACE create token ACCOUNT"),
    h("label", {}, "Bearer token", input),
    hasToken() && h("p.failing-text", { role: "alert" }, "The server did not accept that token."),
    h("button.primary", { type: "submit" }, "Sign in"),
  );
}

function narrower() {
  const [scope, inventory] = [address.get("scope"), address.get("inventory")];
  const [name = "", home = scope] = inventory.split("/").reverse();
  const kind = inventory.includes("/") ? "KollectInventory" : "KollectClusterInventory";
  const list = `list KollectInventories in ${scope ? `namespace ${scope}` : "all namespaces"}`;
  /** @type {(name: string, value: string) => Child} */
  const input = (name, value) => h("input", { name, value, autocapitalize: "off" });
  return h(
    "form.card.gate",
    { id: "narrow", "data-key": "narrow" },
    h("h1", {}, "Your rights do not reach this far"),
    h("p.notice.warning", { role: "alert" }, text(`You may not ${inventory ? `get the ${kind} ${inventory}` : list}.`)),
    h(
      "p",
      {},
      "Ask for that right, or name a namespace where you may list inventories, or the one that you may get. A cluster inventory has no namespace.",
    ),
    h("label", {}, "Namespace", input("scope", home)),
    h("label", {}, "Inventory (optional)", input("inventory", name)),
    h("button.primary", { type: "submit" }, "Continue"),
  );
}

/**
 * @param {() => void} reconnect
 */
export function wireGate(reconnect) {
  addEventListener("submit", ({ target: form }) => {
    if (!(form instanceof HTMLFormElement)) return;
    const value = (/** @type {string} */ name) => String(new FormData(form).get(name)).trim();
    if (form.id === "sign-in") {
      setToken(value("token"));
      form.reset();
      reconnect();
    } else if (form.id === "narrow") {
      const [scope, name] = [value("scope"), value("inventory")];
      address.go(
        address.here(
          name ? { scope: "", inventory: address.keyOf({ namespace: scope, name }) } : { scope, inventory: "" },
        ),
      );
    }
  });
  addEventListener("click", async ({ target }) => {
    if (!(target instanceof HTMLElement) || target.id !== "sign-out") return;
    try {
      if (!hasToken()) await request("auth/sign-out", { method: "POST", signal: AbortSignal.timeout(10_000) });
      setToken("");
      location.assign(location.pathname);
    } catch {
      target.textContent = "Signing out failed; try again";
    }
  });
}
