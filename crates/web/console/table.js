// A page of rows.

import * as address from "./address.js";
import { h } from "./dom.js";
import { rowKey } from "./fields.js";
import { none, number, pieces, text } from "./format.js";

export const PAGE_ROWS = 100;
const PIECES_IN_A_CELL = 3;
const LONGEST_PIECE = 200;

/**
 * @param {Summary} page
 * @param {Field[]} fields
 * @param {Set<string>} fresh The keys of the rows that have just changed.
 */
export function table({ items, pagination }, fields, fresh) {
  if (!pagination) {
    const clear = h("a", { href: address.refined({ q: "", filter: "" }) }, "Clear the search and filters");
    return h("p.card.empty", {}, address.isNarrowed() ? ["No row matches. ", clear] : "There are no rows here.");
  }
  /** @param {Item} item */
  const row = (item) => {
    const key = rowKey(item);
    const name = h("a", { href: address.here({ row: key }) }, text(item.name));
    const cells = fields.slice(1).map((field) => cell(field, item));
    return h(fresh.has(key) ? "tr.fresh" : "tr", { "data-key": key }, h("th", { scope: "row" }, name), cells);
  };
  const head = h("thead", {}, h("tr", {}, fields.map(title)));
  const grid = h("table.grid", {}, head, h("tbody", {}, items.map(row)));
  // Another page starts at its top.
  const scroller = h("div.scroller", { "data-key": String(pagination.offset) }, grid);
  return h("div.card.sheet", {}, scroller, pager(pagination, items.length));
}

/**
 * Leads from ascending to descending, and from there back to the order of an export.
 * @param {Field} field
 */
function title({ id, title, isNumeric }) {
  const sort = address.get("sort");
  const order = (sort === id && "ascending") || (sort === `-${id}` && "descending");
  const next = order === "ascending" ? `-${id}` : order ? "" : id;
  const link = h("a", { href: address.refined({ sort: next }) }, text(title));
  return h(isNumeric ? "th.numeric" : "th", { scope: "col", "aria-sort": order }, link);
}

/**
 * @param {Field} field
 * @param {Item} item
 */
function cell(field, item) {
  const all = pieces(field.read(item), field.keys);
  const shown = all.slice(0, PIECES_IN_A_CELL).map((piece) => piece.slice(0, LONGEST_PIECE));
  const more = all.length - shown.length;
  return h(
    `td${field.isAttribute ? ".value" : ""}${field.isNumeric ? ".numeric" : ""}${field.keys ? ".elements" : ""}`,
    {},
    all.length === 0 && none(),
    shown.map((piece) => h("div.piece", { title: piece }, piece)),
    more > 0 && h("div.quiet", {}, `and ${more} more`),
  );
}

/**
 * @param {NonNullable<Summary["pagination"]>} pagination
 * @param {number} shown
 */
function pager({ limit, offset, total, hasMore }, shown) {
  /**
   * @param {string} label
   * @param {number} to
   * @param {boolean} leadsOn
   */
  const step = (label, to, leadsOn) => {
    const href = leadsOn && address.here({ offset: to > 0 ? String(to) : "" });
    return h("a.button", { href, role: "link", "aria-disabled": !leadsOn && "true" }, label);
  };
  const range = shown > 0 ? `${number(offset + 1)}–${number(offset + shown)}` : "Past the last";
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span.quiet", {}, `${range} of ${number(total)}`),
    step("First", 0, offset > 0),
    step("Previous", offset - limit, offset > 0),
    step("Next", offset + shown, hasMore),
    step("Last", Math.floor((total - 1) / limit) * limit, hasMore),
  );
}

/**
 * The arrow keys move the focus from row to row.
 * @param {KeyboardEvent} event
 */
export function moveBetweenRows(event) {
  const row = event.target instanceof Element ? event.target.closest("tbody tr") : null;
  const neighbour =
    (event.key === "ArrowDown" && row?.nextElementSibling) || (event.key === "ArrowUp" && row?.previousElementSibling);
  if (!neighbour) return;
  event.preventDefault();
  neighbour.querySelector("a")?.focus();
}
