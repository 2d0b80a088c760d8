// Choosing a user, and the frame around each of that user's screens.

import { post } from "./api.js";
import { h } from "./dom.js";
import { addFact } from "./edit.js";
import { forget } from "./forget.js";
import { t } from "./i18n.js";
import { empty, pagedList } from "./regions.js";
import { address } from "./route.js";
import schema from "./schema.js";
import { missingFields, narrowingFields, paramsOf, whereOf } from "./scope.js";
import * as ui from "./widgets.js";

const TABS = [
  ["profile", t("Profile")],
  ["conversations", t("Conversations")],
  ["items", t("Items")],
  ["categories", t("Categories")],
  ["request", t("Try a request")],
];

const OWNER_IS_USER = schema.ownerField === schema.userField;

export function users(params) {
  const search = params.search ?? "";
  const open = (user, label) => ui.link(address("profile", { user }), label);
  const ifEmpty = search.trim()
    ? empty(t("No user matches."), open(search.trim(), t("Open this id anyway, to add a fact")))
    : empty(t("Nothing is stored yet."), t("Users appear here once something is memorized."));
  return [
    ui.heading(t("Users")),
    !OWNER_IS_USER &&
      h("p", { class: "lead" }, t("Memory is listed by {field}.", { field: schema.ownerField })),
    ui.queryForm({}, ui.searchField(t("Find a user"), params), ui.submitButton(t("Search"))),
    pagedList(
      (part) => post("owners", { search, ...part }),
      (user) => h("li", { class: "choice" }, open(user, ui.stored(user))),
      ifEmpty,
    ),
  ];
}

/** Turns `content(where, params)` into a screen under a user's heading, with `tab` marked. */
export function userScreen(tab, content) {
  return (params) => {
    if (!params.user) return users(params);
    const where = whereOf(params);
    const isNarrowed = Object.keys(where).length > 1;
    const [label, question] =
      isNarrowed || !OWNER_IS_USER
        ? [t("Forget this scope"), t("Forget everything in this scope?")]
        : [t("Forget this user"), t("Forget this user?")];
    const forgetAll = () => forget(question, { where }, !isNarrowed && address("users"));
    const fields = narrowingFields(params);
    const narrowing = ui.more(t("Narrow the scope"), fields, ui.submitButton(t("Narrow")));
    narrowing.open ||= missingFields(where).length > 0;
    return [
      ui.heading(
        ui.stored(params.user),
        ui.button(t("Add a fact"), "add", () => addFact(where)),
        ui.button(label, "forget", forgetAll, "risky"),
      ),
      fields.length > 0 && ui.queryForm({ ...params, page: "" }, narrowing),
      ui.tabs(t("This user"), TABS, tab, paramsOf(where)),
      content(where, params),
    ];
  };
}

/** Shows `content` only for a scope that an agent could run in, so as not to mix several. */
export function forOneAgent(content) {
  return (where, params) => {
    const fields = missingFields(where).join(", ");
    if (!fields) return content(where, params);
    return empty(
      t("Narrow the scope to one {fields}.", { fields }),
      t("No agent reads more than that. The Items tab shows the values in use."),
    );
  };
}
