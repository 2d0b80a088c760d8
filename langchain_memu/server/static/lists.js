// A user's profile, items and categories.

import { post } from "./api.js";
import { h } from "./dom.js";
import { field, filterField, input, parseFilter, select, timeField } from "./forms.js";
import { t } from "./i18n.js";
import { itemRow } from "./item-row.js";
import { empty, pagedList } from "./regions.js";
import { address } from "./route.js";
import schema from "./schema.js";
import { paramsOf, recallScope } from "./scope.js";
import * as ui from "./widgets.js";

const NARROWING = ["search", "type", "pinned", "category", "from", "until", "filter"];

export function profile(narrowed) {
  const where = recallScope(narrowed);
  return [
    h(
      "p",
      { class: "lead" },
      t("What an agent is told about this user on every turn, as far as the token budget allows."),
      " ",
      t("It also gets pinned items that are not the user's own words."),
      " ",
      ui.link(address("items", { ...paramsOf(where), pinned: "yes" }), t("Show all pinned items")),
    ),
    pagedList(
      (part) => post("profile", { where, ...part }),
      (item) => itemRow(item, where),
      empty(t("No profile yet."), t("Add a fact, or pin something that the user said.")),
    ),
  ];
}

export function items(where, params) {
  const types = ["message", "passage", ...schema.factTypes].map((type) => [type, t(type)]);
  const choice = (label, name, ...choices) => field(label, select(name, params, choices));
  const form = ui.queryForm(
    paramsOf(where),
    ui.searchField(t("Search the text"), params),
    choice(t("Type"), "type", ["", t("Any")], ["facts", t("Any fact")], ...types),
    choice(t("Pins"), "pinned", ["", t("Any")], ["yes", t("pinned")], ["no", t("not pinned")]),
    choice(t("Order"), "order", ["", t("Newest first")], ["oldest", t("Oldest first")]),
    ui.submitButton(t("Search")),
    ui.more(
      t("More filters"),
      field(t("Category"), input("category", params)),
      timeField(t("Said from"), input("from", params, { type: "date" })),
      timeField(t("Said until"), input("until", params, { type: "date" })),
      filterField(params),
    ),
  );
  const fetch = (part) =>
    post("list", {
      where,
      search: params.search,
      filter: filterOf(params),
      pinned: params.pinned ? params.pinned === "yes" : null,
      with_pins: true,
      newest_first: params.order !== "oldest",
      ...part,
    });
  const ifEmpty = NARROWING.some((name) => params[name])
    ? empty(t("No item matches."), ui.link(address("items", paramsOf(where)), t("Show all items")))
    : empty(t("No items yet."), t("Messages, passages and facts appear here once stored."));
  return [form, pagedList(fetch, (item) => itemRow(item, where), ifEmpty)];
}

export function categories(where) {
  const show = ({ name, summary, item_count }) => {
    const opened = ui.link(
      address("items", { ...paramsOf(where), category: name }),
      ui.stored(name),
    );
    const content = [h("strong", {}, opened), ui.stored(summary, "p")];
    return ui.row(content, t("Items: {count}", { count: item_count }));
  };
  return pagedList(
    (part) => post("list", { where, layer: "categories", ...part }),
    show,
    empty(t("No categories yet."), t("Items are sorted into them as they are stored.")),
  );
}

function filterOf({ type, category, from, until, filter }) {
  const conditions = [
    type && { memory_type: { $in: type === "facts" ? schema.factTypes : [type] } },
    category && { category },
    from && { said_at: { $gte: from } },
    until && { said_at: { $lte: until } },
  ].filter(Boolean);
  const typed = parseFilter(filter);
  if (typed !== undefined) conditions.push(typed);
  return conditions.length > 1 ? { $and: conditions } : conditions[0];
}
