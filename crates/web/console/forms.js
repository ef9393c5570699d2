// The controls of views. They only ever change the URL, and follow it.

import * as address from "./address.js";
import { h } from "./dom.js";
import { text } from "./format.js";

/** A time is typed in several fields, and each of them changes it. */
const TYPING_MILLISECONDS = 700;

/**
 * A form whose named controls are parameters of the URL.
 * @param {Child[]} controls
 */
export function toolbar(...controls) {
  return h("form.toolbar", { "data-sets": "url" }, controls);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {string} [placeholder]
 */
export function field(label, name, placeholder = "All") {
  return h("label", {}, label, h("input", { name, value: address.get(name), placeholder, autocapitalize: "off" }));
}

/**
 * The box that `/` leads to.
 * @param {string} label
 * @param {string} name
 * @param {string} placeholder
 * @param {boolean} [isFirst] Whether it has the focus at first.
 */
export function searchBox(label, name, placeholder, isFirst) {
  const habits = { autocapitalize: "off", spellcheck: "false", "aria-keyshortcuts": "/", "data-first": isFirst && "" };
  return h(
    "label.search",
    {},
    label,
    h("input", { name, type: "search", value: address.get(name), placeholder, ...habits }),
  );
}

/**
 * @param {[value: string, label: string][]} choices
 * @param {string} [chosen] Gets an option of its own if it has none.
 */
export function options(choices, chosen) {
  const all =
    chosen === undefined || choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen, chosen]];
  return all.map(([value, label]) =>
    h("option", { value, "data-key": value, selected: value === chosen && "" }, text(label)),
  );
}

/**
 * @param {string} label
 * @param {string} name
 * @param {[value: string, label: string][]} choices
 * @param {string} [usual] What counts while the URL has none.
 */
export function select(label, name, choices, usual = "") {
  return h("label", {}, label, h("select", { name }, options(choices, address.get(name) || usual)));
}

/**
 * @param {string} label
 * @param {string} name
 */
export function checkbox(label, name) {
  return h(
    "label.check",
    {},
    h("input", { name, type: "checkbox", checked: address.get(name) === "true" && "" }),
    label,
  );
}

/**
 * @param {About | undefined} about
 */
export function clusterSelect(about) {
  const clusters = about?.clusters.filter(Boolean) ?? [];
  const choices = clusters.map((it) => /** @type {[string, string]} */ ([it, it]));
  return (
    (clusters.length > 1 || address.get("cluster") !== "") && select("Cluster", "cluster", [["", "All"], ...choices])
  );
}

/**
 * The length of time that a view shows.
 * @param {string} usual
 */
export function lengthSelect(usual) {
  const lengths = {
    "15m": "15 minutes",
    "1h": "1 hour",
    "6h": "6 hours",
    "24h": "24 hours",
    "7d": "7 days",
    "30d": "30 days",
  };
  return select("Looking back", "since", Object.entries(lengths), usual);
}

export function apply(label = "Apply") {
  return h("button", { type: "submit" }, label);
}

/**
 * @param {HTMLFormElement} form
 * @param {Changes} [more]
 */
function submit(form, more) {
  /** @type {Changes} */
  const changes = {};
  for (const control of form.elements) {
    if (!(control instanceof HTMLInputElement || control instanceof HTMLSelectElement)) continue;
    const isBox = control instanceof HTMLInputElement && control.type === "checkbox";
    changes[control.name] = isBox ? (control.checked ? "true" : "") : control.value.trim();
  }
  if (form.id === "add-filter") {
    const { field, operator, value } = changes;
    address.go(address.filtered(String(field), String(operator), String(value)));
    for (const input of form.querySelectorAll("input")) input.value = "";
  } else if (form.dataset.sets) {
    address.go(address.refined({ ...changes, ...more }));
  }
}

export function wireForms() {
  let typing = 0;
  addEventListener("submit", (event) => {
    event.preventDefault();
    if (event.target instanceof HTMLFormElement) submit(event.target);
  });
  addEventListener("change", ({ target }) => {
    if (target instanceof HTMLInputElement && target.id === "at") {
      clearTimeout(typing);
      const at = target.value && new Date(target.value).toISOString().replace(/\.\d+/, "");
      typing = setTimeout(() => target.validity.badInput || address.go(address.refined({ at })), TYPING_MILLISECONDS);
    } else if (
      target instanceof HTMLSelectElement ||
      (target instanceof HTMLInputElement && target.type === "checkbox")
    ) {
      // Another target has other columns.
      const more = target.name === "target" ? { by: "", sort: "", filter: "" } : {};
      if (target.form?.dataset.sets) submit(target.form, more);
    }
  });
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    const row = target instanceof HTMLAnchorElement ? target.closest("tbody tr") : null;
    const neighbour =
      (key === "ArrowDown" && row?.nextElementSibling) || (key === "ArrowUp" && row?.previousElementSibling);
    const box = key === "/" && !(target instanceof HTMLInputElement) && document.querySelector("input[type=search]");
    const next = neighbour ? neighbour.querySelector("a") : box;
    if (!(next instanceof HTMLElement)) return;
    event.preventDefault();
    next.focus();
  });
}
