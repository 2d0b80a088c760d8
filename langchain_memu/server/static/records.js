// How an item and a smart-filter pair read, wherever they are listed.

import { h } from "./dom.js";
import { t } from "./i18n.js";
import schema from "./schema.js";
import { without } from "./scope.js";
import { badge, stored, tags, time } from "./widgets.js";

export function isFact(item) {
  return schema.factTypes.includes(item.memory_type);
}

/** Tells whether a recalled item is an entry of the LangGraph store, which is its own resource. */
export function isEntry(item) {
  return item.id === item.resource_id;
}

/** Returns the line under an item's text. */
export function itemNotes(item) {
  const count = item.reinforcement_count;
  const kind = isEntry(item) ? t("store entry") : t(item.kind ?? item.memory_type);
  return [
    item.pinned && badge(t("pinned"), "accent"),
    item.outdated && badge(t("outdated"), "warning"),
    item.shared && badge(t("shared"), "accent"),
    badge(kind, isFact(item) ? "fact" : ""),
    item.speaker && stored(item.speaker),
    time(item.said_at),
    count > 1 && h("span", {}, t("said {count} times", { count })),
    item.expires_at && h("span", {}, t("expires"), " ", time(item.expires_at)),
    tags(item.shared ? item.scope : without(item.scope, schema.ownerField)),
    tags(item.metadata),
  ];
}

/** Returns a pair's question and answer. */
export function exchange(pair) {
  return [h("strong", {}, stored(pair.query, "p")), stored(pair.response, "p")];
}

/** Returns the line under them. */
export function pairNotes(pair) {
  const score = pair.quality_score.toFixed(2);
  return [
    pair.expert_verified
      ? badge(t("quality {score}", { score }), "fact")
      : badge(t("unreviewed"), "warning"),
    pair.expert_corrected && badge(t("corrected")),
    pair.shared && badge(t("shared"), "accent"),
    time(pair.created_at),
    tags(pair.scope ?? {}),
  ];
}
