// The columns of the table.

const MEMBERS = ["targetNamespace", "targetName", "namespace", "name", "group", "version", "kind", "uid"];

/**
 * @param {keyof Item} id
 * @param {string} title
 * @returns {Field}
 */
function member(id, title) {
  return { id, title, isAttribute: false, isNumeric: false, read: (item) => item[id] };
}

/**
 * The API's name for an attribute, which must not pass for a member of the item.
 * @param {string} name
 */
export function attributeId(name) {
  return MEMBERS.includes(name) || /^(-|attributes\.)/.test(name) ? `attributes.${name}` : name;
}

/**
 * @param {Item} item
 * @param {string} name
 */
export function attribute({ attributes }, name) {
  return Object.hasOwn(attributes, name) ? attributes[name] : undefined;
}

/**
 * @param {Columns} columns
 * @returns {Field[]}
 */
export function fieldsOf({ columns, targets }) {
  return [
    member("name", "Name"),
    member("namespace", "Namespace"),
    member("kind", "Kind"),
    ...(targets.length > 1 ? [member("targetName", "Target")] : []),
    ...columns.map(({ name, type, fields }) => ({
      id: attributeId(name),
      title: attributeId(name),
      isAttribute: true,
      isNumeric: ["int", "float"].includes(type),
      keys: fields?.map((field) => field.name),
      read: (/** @type {Item} */ item) => attribute(item, name),
    })),
  ];
}

/**
 * How the URL names a row.
 * @param {Item} item
 */
export function rowKey(item) {
  return `${item.targetNamespace}/${item.targetName}/${item.uid}`;
}
