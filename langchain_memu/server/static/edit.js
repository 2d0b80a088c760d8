// Adding, editing and pinning items.

import { LONGEST_LIST, post } from "./api.js";
import { formDialog } from "./dialog.js";
import { h } from "./dom.js";
import { changedText, field, input, select, textarea } from "./forms.js";
import { t } from "./i18n.js";
import { isFact } from "./records.js";
import { done, notify, region } from "./regions.js";
import schema from "./schema.js";
import { missingFields } from "./scope.js";
import { row, section, stored } from "./widgets.js";

export async function addFact(where) {
  const types = schema.factTypes.map((type) => [type, t(type)]);
  const pin = input("pinned", {}, { type: "checkbox" });
  const missing = missingFields(where).map((name) => [
    name,
    input(`scope.${name}`, {}, { required: true }),
  ]);
  const wasAdded = await formDialog({
    title: t("Add a fact"),
    content: [
      missing.map(([name, box]) => field(name, box)),
      field(t("Text"), textarea("text")),
      field(t("Type"), select("memory_type", {}, types)),
      field(t("Pin it"), pin, t("What is pinned comes first in every prompt.")),
    ],
    confirm: t("Add"),
    async submit({ text, memory_type }) {
      const user = {
        ...where,
        ...Object.fromEntries(missing.map(([name, box]) => [name, box.value])),
      };
      const fact = await post("remember", { user, text, memory_type, pinned: pin.checked });
      if (!fact) throw new Error(t("The redact hook left nothing of this text to store."));
    },
  });
  if (wasAdded) await done(t("Added."));
}

export async function editItem(item, where) {
  const box = textarea("summary", item.summary);
  const wasSaved = await formDialog({
    title: t("Edit the item"),
    content: [
      field(t("Text"), box, t("The old text stays in the item's history.")),
      !isFact(item) && region(() => factsFrom(item, where)),
    ],
    confirm: t("Save"),
    async submit() {
      const summary = changedText(box);
      if (summary !== undefined) await post("update", { where, id: item.id, summary });
    },
  });
  if (wasSaved) await done(t("Saved."));
}

async function factsFrom({ id, memory_type }, where) {
  // With a filter, the preview leaves out the replies that repeat the message, as an edit does.
  const selection = { where, ids: [id], filter: { memory_type } };
  const { results } = await post("forget/preview", { ...selection, limit: LONGEST_LIST });
  const rows = results.filter(isFact).map((fact) => row(stored(fact.summary, "p")));
  const title = t("Facts that a change will remove");
  return rows.length > 0 && section(title, h("ul", { class: "rows" }, rows));
}

export async function togglePin(item, where) {
  try {
    await post("update", { where, id: item.id, pinned: !item.pinned });
    await done(item.pinned ? t("Unpinned.") : t("Pinned."));
  } catch (error) {
    notify(error.message, true);
  }
}
