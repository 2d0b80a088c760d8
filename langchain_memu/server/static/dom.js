// The one place where elements are made. A string only ever becomes a text node.

/** Builds an element. Attributes and children that are false, null or undefined are left out. */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (isGiven(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replaces an element's children. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isGiven));
  return element;
}

/** Returns the `data-key` of the focused control, by which it is found again in a new rendering. */
export function focusedKey() {
  return document.activeElement?.dataset.key;
}

/** Focuses the control with this key without scrolling, and tells whether there is one. */
export function focusKey(key) {
  const control = key && document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  control?.focus({ preventScroll: true });
  return Boolean(control) && control === document.activeElement;
}

function isGiven(value) {
  return value !== false && value !== null && value !== undefined;
}
