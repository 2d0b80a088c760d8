// Adding, editing and pinning items.

import { post } from "./api.js";
import { formDialog } from "./dialog.js";
import { h } from "./dom.js";
import { changedText, field, input, select, textarea } from "./forms.js";
import { t } from "./i18n.js";
import { isFact } from "./records.js";
import { done, notify } from "./regions.js";
import schema from "./schema.js";

export async function addFact(where) {
  const types = schema.factTypes.map((type) => [type, t(type)]);
  const pin = input("pinned", {}, { type: "checkbox" });
  const wasAdded = await formDialog({
    title: t("Add a fact"),
    content: [
      field(t("Text"), textarea("text")),
      field(t("Type"), select("memory_type", {}, types)),
      field(t("Pin it"), pin, t("What is pinned comes first in every prompt.")),
    ],
    confirm: t("Add"),
    async submit({ text, memory_type }) {
      const fact = await post("remember", { user: where, text, memory_type, pinned: pin.checked });
      if (!fact) throw new Error(t("The redact hook left nothing of this text to store."));
    },
  });
  if (wasAdded) await done(t("Added."));
}

export async function editItem(item, where) {
  const box = textarea("summary", item.summary);
  const effect = isFact(item)
    ? t("The old text stays in the item's history.")
    : t("The old text stays in the item's history. Facts that came from it are removed.");
  const wasSaved = await formDialog({
    title: t("Edit the item"),
    content: field(t("Text"), box, effect),
    confirm: t("Save"),
    async submit() {
      const summary = changedText(box);
      if (summary !== undefined) await post("update", { where, id: item.id, summary });
    },
  });
  if (wasSaved) await done(t("Saved."));
}

export async function togglePin(item, where) {
  try {
    await post("update", { where, id: item.id, pinned: !item.pinned });
    await done(item.pinned ? t("Unpinned.") : t("Pinned."));
  } catch (error) {
    notify(error.message, true);
  }
}
