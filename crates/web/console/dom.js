// Builds elements, and brings the page up to date with them. Text only ever becomes text nodes.

const SVG_NAMES = ["svg", "g", "rect", "title"];

/**
 * @param {string} tag A name, and classes after dots.
 * @param {Record<string, string | false | undefined>} attributes Those that are no text are left out.
 * @param {Child[]} children
 * @returns {Element}
 */
export function h(tag, attributes = {}, ...children) {
  const [name = "div", ...classes] = tag.split(".");
  const element = SVG_NAMES.includes(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  if (classes.length > 0) element.setAttribute("class", classes.join(" "));
  for (const [attribute, value] of Object.entries(attributes)) {
    if (typeof value === "string") element.setAttribute(attribute, value);
  }
  element.append(...flatten(children));
  return element;
}

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  return child ? [child] : [];
}

/**
 * An element of index.html.
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function part(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`index.html lacks #${id}`);
  return element;
}

/**
 * Gives `parent` these children. What is unchanged stays in place, and with it the focus, the
 * selected text and the scroll position.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function render(parent, ...children) {
  patchChildren(parent, h("div", {}, children));
}

/**
 * @param {Element} parent
 * @param {Element} model
 */
function patchChildren(parent, model) {
  const [present, wanted] = [byKey(parent), byKey(model)];
  for (const [key, node] of present) if (!wanted.has(key)) node.remove();
  let next = parent.firstChild;
  for (const [key, fresh] of wanted) {
    const node = present.get(key) ?? fresh;
    if (node !== fresh) patch(node, fresh);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Children are known by their `data-key`, or else by their position among those of their sort.
 * @param {Element} parent
 */
function byKey(parent) {
  /** @type {Map<string, ChildNode>} */
  const nodes = new Map();
  /** @type {Map<string, number>} */
  const seen = new Map();
  for (const node of parent.childNodes) {
    const sort = `${node.nodeName} ${node instanceof Element && node.getAttribute("data-key")}`;
    const position = seen.get(sort) ?? 0;
    seen.set(sort, position + 1);
    nodes.set(`${sort} ${position}`, node);
  }
  return nodes;
}

/**
 * @param {Node} node
 * @param {Node} model
 */
function patch(node, model) {
  if (node.isEqualNode(model)) return;
  if (!(node instanceof Element && model instanceof Element)) {
    node.nodeValue = model.nodeValue;
    return;
  }
  const changes = ["value", "checked", "selected"].filter(
    (name) => node.getAttribute(name) !== model.getAttribute(name),
  );
  for (const name of node.getAttributeNames()) {
    // The user has opened it.
    if (!model.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  // Once a control has been used, its attributes no longer say what it shows.
  if (node instanceof HTMLInputElement && changes.includes("value")) node.value = node.defaultValue;
  if (node instanceof HTMLInputElement && changes.includes("checked")) node.checked = node.defaultChecked;
  if (node instanceof HTMLOptionElement && changes.includes("selected")) node.selected = node.defaultSelected;
  patchChildren(node, model);
}
