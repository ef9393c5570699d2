// The view of rows: follows the page that the URL selects, and all that depends on it.

import * as address from "./address.js";
import { pause, read, watch } from "./api.js";
import { BARS, chart } from "./chart.js";
import { h, part, render } from "./dom.js";
import { fieldsOf, rowKey } from "./fields.js";
import { number } from "./format.js";
import { loadOverview } from "./overview.js";
import { PAGE_ROWS, table } from "./table.js";
import { showFields, showSelection, showSources } from "./toolbar.js";

/** Counting reads every row, so steady churn must not repeat it for each frame. */
const RECOUNT_MILLISECONDS = 1000;
const TARGETS_NAMED = 5;

/**
 * Keeps the view current until the signal.
 * @param {AbortSignal} signal
 * @param {(isWhole: boolean) => void} onShown
 */
export async function followRows(signal, onShown) {
  showSelection();
  // Someone who may read a single inventory gets no overview.
  loadOverview(signal).then(showSources, () => signal.aborted || showSources(undefined));
  const pending = { count: true };
  await Promise.all([followPage(signal, pending, onShown), followCounts(signal, pending)]);
}

/**
 * @param {AbortSignal} signal
 * @param {{count: boolean}} pending
 * @param {(isWhole: boolean) => void} onShown
 */
async function followPage(signal, pending, onShown) {
  const paging = { limit: String(PAGE_ROWS), offset: address.get("offset") };
  /** @type {Map<string, string> | undefined} */
  let earlier;
  for await (const page of watch(address.changed(address.selection(), paging), signal)) {
    // An edit of the profile changes the columns along with the rows.
    const fields = fieldsOf(await read("inventory/columns", address.scope(), signal));
    const now = new Map(page.items.map((item) => [rowKey(item), JSON.stringify(item)]));
    const fresh = [...now.keys()].filter((key) => earlier && earlier.get(key) !== now.get(key));
    showFields(fields);
    render(
      part("total", HTMLElement),
      `${number(page.pagination?.total ?? 0)} ${address.isNarrowed() ? "matching" : "in all"}`,
    );
    render(part("incomplete", HTMLElement), caveat(page.incomplete ?? []));
    render(part("table", HTMLElement), table(page, fields, new Set(fresh)));
    onShown(!page.incomplete);
    if (earlier) pending.count = true;
    earlier = now;
  }
}

/**
 * @param {AbortSignal} signal
 * @param {{count: boolean}} pending
 */
async function followCounts(signal, pending) {
  const [by, place] = [address.get("by"), part("chart", HTMLElement)];
  if (!by) return render(place);
  const parameters = address.changed(address.selection(), { by, limit: String(BARS) });
  for (;;) {
    if (pending.count) {
      pending.count = false;
      render(place, chart(await read("inventory/counts", parameters, signal)));
    }
    await pause(RECOUNT_MILLISECONDS, signal);
  }
}

/**
 * @param {string[]} targets
 */
function caveat(targets) {
  const unnamed = targets.length - TARGETS_NAMED;
  const names = targets.slice(0, TARGETS_NAMED).join(", ") + (unnamed > 0 ? ` and ${unnamed} more` : "");
  const why = h("a", { href: address.elsewhere({}) }, "See why");
  return targets.length > 0 && h("p.notice.warning", {}, `Rows of ${names} may be missing or stale. `, why);
}
