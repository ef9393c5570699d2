// The view is in the URL, and nowhere else.

/** What carries over from view to view: the time, and what the user's rights confine them to. */
const LASTING = ["scope", "inventory", "at"];

export function current() {
  return new URLSearchParams(location.search);
}

/**
 * @param {string} name
 */
export function get(name) {
  return current().get(name) ?? "";
}

/**
 * @param {URLSearchParams} parameters
 * @param {Changes} changes An empty value removes its parameter.
 */
function changed(parameters, changes) {
  const result = new URLSearchParams(parameters);
  for (const [name, values] of Object.entries(changes)) {
    result.delete(name);
    for (const value of [values ?? []].flat()) if (value) result.append(name, value);
  }
  return result;
}

/**
 * The lasting parameters and those with these names, as the URL has them, and then some changes.
 * @param {string[]} names
 * @param {Changes} changes
 */
export function pick(names, changes = {}) {
  const kept = [...current()].filter(([name]) => LASTING.includes(name) || names.includes(name));
  return changed(new URLSearchParams(kept), changes);
}

/**
 * The link to this view with some changes.
 * @param {Changes} changes
 */
export function here(changes) {
  return `?${changed(current(), changes)}`;
}

/**
 * The link to other rows in this view, which starts at their first page.
 * @param {Changes} changes
 */
export function refined(changes) {
  return here({ offset: "", bars: "", older: "", row: "", ...changes });
}

/**
 * The link to this view with one more filter.
 * @param {string} field
 * @param {string} operator
 * @param {string} value
 */
export function filtered(field, operator, value) {
  if (field === "cluster" && operator === "=") return refined({ cluster: value });
  // The API trims values, so a space keeps a leading `=` from joining the operator.
  const filter = field + operator + value.replace(/^=/, " =");
  return refined({ filter: [...new Set([...current().getAll("filter"), filter])] });
}

/**
 * The link to another view.
 * @param {string} view
 * @param {Changes} changes
 */
export function to(view, changes = {}) {
  return `?${pick([], { view, ...changes })}`;
}

/**
 * @param {string} link
 * @param {{replace?: boolean}} how
 */
export function go(link, { replace = false } = {}) {
  history[replace || link === location.search ? "replaceState" : "pushState"](null, "", link);
  dispatchEvent(new PopStateEvent("popstate"));
}

/**
 * How the URL names a resource: `namespace/name`, or `name` for the cluster kinds.
 * @param {{namespace?: string, name: string}} resource
 */
export function keyOf({ namespace, name }) {
  return namespace ? `${namespace}/${name}` : name;
}

/**
 * How the URL names a row. By its name, so that the link outlasts the object.
 * @param {Named & {cluster: string}} object
 */
export function rowKey({ cluster, namespace, kind, name }) {
  return [cluster, namespace, kind, name].join("/");
}
