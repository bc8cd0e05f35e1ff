// Builds elements and brings the document up to date with them. Text from the system only ever
// becomes a text node or an attribute's value, never markup.
"use strict";

/** @typedef {Node | string | false | 0 | null | undefined} Child  Falsy ones are left out. */

/** @param {(Child | Child[])[]} children */
const present = children => /** @type {(Node | string)[]} */ (children.flat().filter(Boolean));

/**
 * Makes an element. Give it a `data-key` if its position among its siblings can change.
 * @param {string} tag
 * @param {Record<string, string | number | boolean>} attributes
 * @param {...(Child | Child[])} children
 */
function h(tag, attributes, ...children) {
  const element = tag === "svg" || tag === "path"
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  element.append(...present(children));
  return element;
}

/** @param {string} id */
const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {EventTarget | null} The element on which the mouse may be starting a selection. */
let pressed = null;
addEventListener("mousedown", event => { pressed = event.target; });
for (const type of ["mouseup", "dragend", "blur"]) addEventListener(type, event => {
  if (type !== "blur" || event.target === window) pressed = null;
}, true);

/** @param {Node} node */
function isSelected(node) {
  const selection = getSelection();
  return Boolean(selection && !selection.isCollapsed && selection.containsNode(node, true));
}

/** @param {Node} node */
const keyOf = node => node instanceof Element ? node.getAttribute("data-key") : null;

/**
 * Makes `old` equal to `fresh`, which has the same name. Text that is being selected is left alone.
 * @param {Node} old
 * @param {Node} fresh
 */
function updateNode(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old instanceof Element && fresh instanceof Element) {
    for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
    updateChildren(old, [...fresh.childNodes]);
  } else if (old.parentNode !== pressed && !isSelected(old)) {
    old.nodeValue = fresh.nodeValue;
  }
}

/**
 * Changes the children of `parent` in place, so that focus, selection and scrolling survive. An old
 * child stands for the fresh one with the same key, and those without a key are matched in order.
 * @param {Element} parent
 * @param {Node[]} children
 */
function updateChildren(parent, children) {
  const olds = [...parent.childNodes];
  const keyed = new Map(olds.map(old => [keyOf(old), old]));
  const unkeyed = olds.filter(old => keyOf(old) === null);
  const nodes = new Set(children.map(fresh => {
    const old = keyOf(fresh) === null ? unkeyed.shift() : keyed.get(keyOf(fresh));
    if (old?.nodeName !== fresh.nodeName) return fresh;
    updateNode(old, fresh);
    return old;
  }));
  for (const old of olds) if (!nodes.has(old)) old.remove();

  // Moving a node takes the focus and the selection from it, so the others move around such a node.
  let next = parent.firstChild;
  for (const node of nodes) {
    const stays = node === next ||
      (node.parentNode === parent && (node.contains(document.activeElement) || isSelected(node)));
    if (stays) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * Gives the element with this id these children.
 * @param {string} id
 * @param {...(Child | Child[])} children
 */
const show = (id, ...children) => updateChildren(byId(id), [...h("div", {}, ...children).childNodes]);

/** @type {(tone: string, text: string) => Element} */
const pill = (tone, text) => h("span", { class: `pill ${tone}` }, text);

/** @type {(name: string, value: string, title?: string) => Element} */
const fact = (name, value, title = "") => h("div", { title }, h("dt", {}, name), h("dd", {}, value));
