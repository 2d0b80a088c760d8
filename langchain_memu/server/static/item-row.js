// An item in a list, with what can be done to it.

import { h } from "./dom.js";
import { editItem, togglePin } from "./edit.js";
import { forget } from "./forget.js";
import { t } from "./i18n.js";
import { isEntry, itemNotes } from "./records.js";
import { address } from "./route.js";
import { ownerOf, paramsOf } from "./scope.js";
import { button, link, row, stored } from "./widgets.js";

/** Returns an item's row. One from a shared scope is changed only on its owner's screen. */
export function itemRow(item, where, ...extra) {
  if (isEntry(item)) {
    return row([stored(item.summary, "p"), extra], itemNotes(item), forgetButton(item, where));
  }
  const scope = item.shared ? ownerOf(item.scope) : where;
  const opened = link(address("item", { ...paramsOf(scope), id: item.id }), stored(item.summary));
  const actions = !item.shared && itemActions(item, where);
  return row([h("p", { class: "clamped", dir: "auto" }, opened), extra], itemNotes(item), actions);
}

/** Returns the buttons to pin, edit and forget an item. `leaveFor` is as for `forget`. */
export function itemActions(item, where, leaveFor) {
  return [
    button(item.pinned ? t("Unpin") : t("Pin"), `pin ${item.id}`, () => togglePin(item, where)),
    button(t("Edit"), `edit ${item.id}`, () => editItem(item, where)),
    forgetButton(item, where, leaveFor),
  ];
}

export function forgetButton(item, where, leaveFor) {
  const ask = () => forget(t("Forget this item?"), { where, ids: [item.id] }, leaveFor);
  return button(t("Forget"), `forget ${item.id}`, ask, "risky");
}
