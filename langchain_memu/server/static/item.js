// One item, with its sources and its history.

import { LONGEST_LIST, post } from "./api.js";
import { h } from "./dom.js";
import { t } from "./i18n.js";
import { forgetButton, itemActions, itemRow } from "./item-row.js";
import { isFact, itemNotes } from "./records.js";
import { empty, region } from "./regions.js";
import { address } from "./route.js";
import { paramsOf } from "./scope.js";
import * as ui from "./widgets.js";

export function item(where, { id }) {
  const request = { where, id, limit: LONGEST_LIST };
  return region(async () => {
    const [history, sources] = await Promise.all([
      post("history", { ...request, figures: true }),
      post("sources", request),
    ]);
    const versions = history.results;
    const shown = versions.find((version) => version.id === id) ?? versions.at(-1);
    if (!shown) {
      return empty(t("This item is not here."), t("It may have been forgotten, or have expired."));
    }
    const others = versions.filter((version) => version !== shown);
    return [
      details(shown, where),
      isFact(shown) && ui.section(t("Sources"), sourceList(sources.results, where)),
      ui.section(
        t("History"),
        ui.figure(history.figures.history, t("The item's versions, oldest first")),
        others.length > 0 && otherVersions(others, where),
      ),
    ];
  });
}

function details(shown, where) {
  const scope = paramsOf(where);
  const category = (name) =>
    ui.link(address("items", { ...scope, category: name }), ui.stored(name));
  const facts = [
    [t("Categories"), shown.categories.length > 0 && shown.categories.map(category)],
    [t("Happened"), shown.happened_at],
    [t("Said in"), !isFact(shown) && conversationLink(shown, where)],
    [t("Id"), h("code", {}, shown.id)],
  ].filter(([, value]) => value);
  const content = [
    h("div", { class: "large" }, ui.stored(shown.summary, "p")),
    h(
      "dl",
      {},
      facts.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
    ),
  ];
  const actions = itemActions(shown, where, address("items", scope));
  return ui.section(
    t("Item"),
    h("ul", { class: "rows" }, ui.row(content, itemNotes(shown), actions)),
  );
}

function sourceList(sources, where) {
  if (!sources.length) return empty(t("No sources."), t("This fact was added directly."));
  const show = (source) => itemRow(source, where, h("small", {}, conversationLink(source, where)));
  return h("ul", { class: "rows unclamped" }, sources.map(show));
}

function conversationLink({ resource_id: id }, where) {
  return ui.link(address("conversation", { ...paramsOf(where), id }), t("Open the conversation"));
}

function otherVersions(versions, where) {
  const show = (one) =>
    ui.row(ui.stored(one.summary, "p"), itemNotes(one), forgetButton(one, where));
  const summary = h("summary", {}, t("The other versions in full"));
  return h("details", {}, summary, h("ul", { class: "rows" }, versions.map(show)));
}
