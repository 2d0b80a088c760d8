// Parts of a screen that load from the server, with their loading, empty and error states.

import { fill, focusedKey, focusKey, h } from "./dom.js";
import { t } from "./i18n.js";
import { here, route } from "./route.js";

const PAGE_SIZE = 25;
const NOTICE_MILLISECONDS = 5000;
const regions = new WeakMap();
let noticeTimer;

/** Returns an element that shows what `load` resolves to. Only the latest load is shown. */
export function region(load) {
  const element = h("div", { class: "region" }, h("p", { class: "loading" }, t("Loading…")));
  const state = { reload };

  function reload() {
    element.ariaBusy = "true";
    const loading = load().catch((error) => failure(error, reload));
    state.loading = loading;
    return (state.shown = loading.then((content) => {
      if (state.loading !== loading) return;
      element.ariaBusy = null;
      refill(element, content);
    }));
  }

  regions.set(element, state);
  reload();
  return element;
}

/** Resolves when the regions within an element have loaded. */
export function loaded(within) {
  return Promise.all(statesIn(within).map((state) => state.shown));
}

/** Loads the regions within an element again, keeping their content until the new has come. */
export function reload(within = document.querySelector("main")) {
  return Promise.all(statesIn(within).map((state) => state.reload()));
}

/** Says what was done, and shows its effect. */
export function done(message) {
  notify(message);
  return reload();
}

/** Shows a message for a moment, or an error until it is dismissed. */
export function notify(message, isError = false) {
  const notice = document.getElementById("notice");
  const dismiss = () => fill(notice);
  const button = isError && h("button", { onclick: dismiss }, t("Dismiss"));
  fill(notice, h("p", isError ? { class: "error", role: "alert" } : {}, message, button));
  clearTimeout(noticeTimer);
  if (!isError) noticeTimer = setTimeout(dismiss, NOTICE_MILLISECONDS);
}

/** Says that there is nothing, and what to do about it. */
export function empty(message, advice) {
  return h("div", { class: "empty" }, h("strong", {}, message), advice && h("p", {}, advice));
}

/** Fetches a page of a list, or its last page if it has become too short for that one. */
export async function fetchPage(fetch, wanted) {
  const number = Math.min(Math.max(parseInt(wanted, 10) || 1, 1), 1e9);
  const reply = await fetch({ offset: (number - 1) * PAGE_SIZE, limit: PAGE_SIZE });
  const last = Math.max(Math.ceil(reply.total / PAGE_SIZE), 1);
  return number > last ? fetchPage(fetch, last) : { ...reply, number, last };
}

/** Shows a fetched page as rows. `turn` is given the number of another page. */
export function listing({ results, total, number, last }, row, turn, name = "list") {
  const first = (number - 1) * PAGE_SIZE + 1;
  const range = t("{first}–{last} of {total}", { first, last: first + results.length - 1, total });
  const button = (label, to) => {
    function onclick() {
      top.scrollIntoView({ block: "nearest" });
      turn(to);
    }
    const disabled = to < 1 || to > last || to === number;
    return h(
      "button",
      { type: "button", disabled, "data-key": `${name} ${label}`, onclick },
      label,
    );
  };
  const pager = () =>
    h(
      "nav",
      { class: "pager", "aria-label": t("Pages") },
      h("span", {}, range),
      last > 1 && [
        button(t("First"), 1),
        button(t("Previous"), number - 1),
        button(t("Next"), number + 1),
        button(t("Last"), last),
      ],
    );
  const top = pager();
  return [top, h("ul", { class: "rows" }, results.map(row)), last > 1 && pager()];
}

/** Returns a region with the page of a list that the address names. */
export function pagedList(fetch, row, ifEmpty) {
  const wanted = route().params.page;
  const turn = (to) => location.assign(here({ page: to > 1 && to }));
  return region(async () => {
    const page = await fetchPage(fetch, wanted);
    return page.total ? listing(page, row, turn) : ifEmpty;
  });
}

/** Replaces the content. If the focused row goes, the one that takes its place gets the focus. */
function refill(element, content) {
  const rows = () => [...element.querySelectorAll("li")];
  const hasFocus = (part) => part.contains(document.activeElement);
  const [hadFocus, key, place] = [hasFocus(element), focusedKey(), rows().findIndex(hasFocus)];
  fill(element, content);
  if (!hadFocus || focusKey(key)) return;
  const next = rows()[Math.min(place, rows().length - 1)]?.querySelector("a, button");
  element.tabIndex = -1;
  (next ?? element).focus({ preventScroll: true });
}

function statesIn(within) {
  return [within, ...within.querySelectorAll(".region")].flatMap((one) => regions.get(one) ?? []);
}

function failure(error, retry) {
  const button = h(
    "button",
    { type: "button", "data-key": "retry", onclick: retry },
    t("Try again"),
  );
  return h("p", { class: "error", role: "alert" }, h("span", {}, error.message), button);
}
