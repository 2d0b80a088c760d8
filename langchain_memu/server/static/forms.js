// Form controls.

import { h } from "./dom.js";
import { t } from "./i18n.js";
import schema from "./schema.js";

let hints = 0;

/** Labels a control. */
export function field(label, control, hint) {
  const id = hint && `hint-${++hints}`;
  if (id) control.setAttribute("aria-describedby", id);
  control.dataset.key = `field-${control.name}`;
  const isCheckbox = control.type === "checkbox";
  const parts = [h("span", {}, label), control];
  return h(
    "div",
    { class: `field ${control.type}` },
    h("label", {}, isCheckbox ? parts.reverse() : parts),
    hint && h("small", { id }, hint),
  );
}

/** Labels a box for a date or a time with the zone in which the server reads it. */
export function timeField(label, control) {
  return field(`${label} (${schema.timezone})`, control);
}

/** Returns an input that starts with its value in `values`. */
export function input(name, values, attributes = {}) {
  const value = values[name];
  const state = attributes.type === "checkbox" ? { checked: Boolean(value) } : { value };
  return h("input", { name, autocomplete: "off", ...state, ...attributes });
}

/** Returns a list of `[value, label]` choices, which starts at its value in `values`. */
export function select(name, values, choices) {
  const option = ([value, label]) =>
    h("option", { value, selected: value === values[name] }, label);
  return h("select", { name }, choices.map(option));
}

/** Returns a box for text of any length. */
export function textarea(name, text = "") {
  return h("textarea", { name, required: true, rows: 5, dir: "auto" }, text);
}

/** Returns a box's text if it was changed. A box alters line endings, which is no change. */
export function changedText(box) {
  return box.value === box.defaultValue.replace(/\r\n?/g, "\n") ? undefined : box.value;
}

/** Returns a form's values by name. A one-line box drops line breaks, which is no change. */
export function valuesOf(form) {
  const unchanged = [...form.querySelectorAll("input[value]")]
    .filter((box) => box.value === box.defaultValue.replace(/[\r\n]/g, ""))
    .map((box) => [box.name, box.defaultValue]);
  return Object.fromEntries([...new FormData(form), ...unchanged]);
}

/** Returns the box for a filter in the API's own syntax. */
export function filterField(params) {
  const placeholder = '{"metadata.project": "apollo"}';
  return field(t("Filter, as JSON"), input("filter", params, { placeholder, class: "code" }));
}

/** Reads that box. */
export function parseFilter(text) {
  try {
    return text?.trim() ? JSON.parse(text) : undefined;
  } catch (cause) {
    throw new Error(t("The filter is not JSON: {cause}", { cause: cause.message }), { cause });
  }
}
