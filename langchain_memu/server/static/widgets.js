// Small pieces that several screens share.

import { h } from "./dom.js";
import { field, input, valuesOf } from "./forms.js";
import { t } from "./i18n.js";
import { reload } from "./regions.js";
import { address, route } from "./route.js";

/** Shows stored text. Its direction marks reach nothing around it. */
export function stored(text, tag = "bdi") {
  return h(tag, { class: "stored", dir: "auto" }, text);
}

/** Shows a time as the server gave it. Each has the offset that it was stored with. */
export function time(iso) {
  const zone = ` UTC${iso.match(/[+-][\d:]+$/) ?? ""}`.replace("+00:00", "");
  return h("time", { datetime: iso, title: iso }, iso.slice(0, 16).replace("T", " "), zone);
}

export function badge(label, tone = "") {
  return h("span", { class: `badge ${tone}` }, label);
}

/** Shows each key and value of metadata or of a scope. */
export function tags(values) {
  const tag = ([key, value]) => h("span", { class: "tag" }, stored(key), ": ", stored(`${value}`));
  return Object.entries(values).map(tag);
}

/** Returns one row of a list: its content, a line of notes, and buttons. */
export function row(content, notes, actions) {
  return h(
    "li",
    {},
    h("div", { class: "body" }, content, notes && h("div", { class: "notes" }, notes)),
    actions && h("div", { class: "actions" }, actions),
  );
}

export function button(label, key, onclick, tone) {
  return h("button", { type: "button", "data-key": key, class: tone, onclick }, label);
}

export function link(href, ...content) {
  return h("a", { href, "data-key": href }, content);
}

export function heading(title, ...actions) {
  const h1 = h("h1", { tabindex: -1, "data-key": "heading" }, title);
  return h("div", { class: "heading" }, h1, h("div", { class: "actions" }, actions));
}

export function section(title, ...content) {
  return h("section", { "aria-label": title }, h("h2", {}, title), content);
}

/** Returns links to `[screen, label]` pairs, of which `current` is marked. */
export function tabs(label, screens, current, params) {
  const tab = ([screen, name]) => {
    const state = {
      "aria-current": screen === current && "page",
      "data-key": `${label} ${screen}`,
    };
    return h("a", { href: address(screen, params), ...state }, name);
  };
  return h("nav", { class: "tabs", "aria-label": label }, screens.map(tab));
}

/** Shows a figure that the server drew. As an image it can run nothing and load nothing. */
export function figure({ svg, text }, alt) {
  const image = h("img", { src: `data:image/svg+xml,${encodeURIComponent(svg)}`, alt });
  return h(
    "figure",
    {},
    h("div", { class: "picture", tabindex: 0, role: "group", "aria-label": alt }, image),
    h("details", {}, h("summary", {}, t("As text")), h("pre", {}, text)),
  );
}

/** Returns a form that opens this screen with its values and `kept` as the parameters. */
export function queryForm(kept, ...content) {
  function onsubmit(event) {
    event.preventDefault();
    const target = address(route().screen, { ...kept, ...valuesOf(form) });
    if (target === location.hash) reload();
    // A slider's every step would be one more press of Back.
    else if (document.activeElement.type === "range") location.replace(target);
    else location.assign(target);
  }
  function onchange({ target }) {
    const isChoice = target.matches("select, [type=range], [type=checkbox]");
    if (isChoice && form.checkValidity()) form.requestSubmit();
  }
  const form = h("form", { class: "query", onsubmit, onchange }, content);
  return form;
}

export function submitButton(label) {
  return h("button", { class: "primary", "data-key": `submit ${label}` }, label);
}

export function searchField(label, params) {
  return field(label, input("search", params, { type: "search", maxlength: 500 }));
}

/** Folds rarely used fields away, unless one of them has a value. */
export function more(label, ...fields) {
  const box = h("div", { class: "fields" }, fields);
  const isSet = (control) => (control.type === "checkbox" ? control.checked : control.value);
  const open = [...box.querySelectorAll("input, select")].some(isSet);
  return h("details", { open }, h("summary", {}, label), box);
}
