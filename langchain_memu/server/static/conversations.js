// A user's conversations and documents, and one of them in full.

import { post } from "./api.js";
import { h } from "./dom.js";
import { forget } from "./forget.js";
import { t } from "./i18n.js";
import { itemRow } from "./item-row.js";
import { empty, pagedList } from "./regions.js";
import { address } from "./route.js";
import schema from "./schema.js";
import { paramsOf, without } from "./scope.js";
import * as ui from "./widgets.js";

// A fact that was added on its own has a resource too, which is no conversation.
const SAID = { memory_type: { $in: ["message", "passage"] } };

export function conversations(where, params) {
  const request = { where, layer: "resources", filter: SAID, search: params.search };
  const show = (resource) => {
    const href = address("conversation", { ...paramsOf(where), id: resource.id });
    const name = resource.conversation_id ?? resource.url;
    const notes = [
      ui.badge(t(resource.modality)),
      name && ui.stored(name),
      ui.time(resource.said_at),
      ui.tags(without(resource.scope, schema.ownerField)),
    ];
    const caption = h("p", { class: "clamped" }, ui.link(href, ui.stored(resource.caption)));
    return ui.row(caption, notes, forgetButton(t("Forget"), resource.id, where));
  };
  const search = ui.searchField(t("Search the text"), params);
  return [
    ui.queryForm(paramsOf(where), search, ui.submitButton(t("Search"))),
    pagedList(
      (part) => post("list", { ...request, newest_first: true, ...part }),
      show,
      params.search
        ? empty(t("No conversation matches."))
        : empty(t("No conversations yet."), t("They appear here once something is memorized.")),
    ),
  ];
}

export function conversation(where, { id }) {
  if (!id) return conversations(where, {});
  const list = address("conversations", paramsOf(where));
  const forgetAll = forgetButton(t("Forget this conversation"), id, where, list);
  return [
    h(
      "div",
      { class: "heading" },
      h("h2", {}, t("Messages, and the facts taken from them")),
      forgetAll,
    ),
    h(
      "div",
      { class: "unclamped" },
      pagedList(
        (part) => post("list", { where, resource_id: id, with_pins: true, ...part }),
        (item) => itemRow(item, where),
        empty(
          t("This conversation is not here."),
          t("It may have been forgotten, or have expired."),
        ),
      ),
    ),
  ];
}

function forgetButton(label, id, where, leaveFor) {
  const ask = () => forget(t("Forget this conversation?"), { where, ids: [id] }, leaveFor);
  return ui.button(label, `forget ${id}`, ask, "risky");
}
