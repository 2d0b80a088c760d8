// What an agent would be told for a request, and why.

import { post } from "./api.js";
import { h } from "./dom.js";
import { field, filterField, input, parseFilter, timeField } from "./forms.js";
import { t } from "./i18n.js";
import { itemRow } from "./item-row.js";
import { empty, region } from "./regions.js";
import schema from "./schema.js";
import { paramsOf, recallScope } from "./scope.js";
import * as ui from "./widgets.js";

export function request(where, given) {
  const params = { budget: schema.budget, ...given };
  const form = ui.queryForm(
    paramsOf(where),
    field(t("What the user says"), input("query", params, { type: "search", required: true })),
    field(t("Token budget"), input("budget", params, { type: "number", min: 1, required: true })),
    ui.submitButton(t("Recall")),
    ui.more(
      t("More options"),
      timeField(t("As of"), input("as_of", params, { type: "datetime-local" })),
      field(t("Also search this user"), input("shared", params)),
      filterField(params),
      field(t("Also search store entries"), input("entries", params, { type: "checkbox" })),
    ),
  );
  const advice = t("You will see the block that an agent would get, and why. Nothing is stored.");
  return [
    form,
    params.query ? region(() => recall(where, params)) : empty(t("Type a request."), advice),
  ];
}

async function recall(where, { query, budget, as_of, shared, filter, entries }) {
  const context = await post("retrieve", {
    where,
    queries: query,
    budget_tokens: Number(budget),
    as_of,
    shared: shared && [{ [schema.ownerField]: shared }],
    filter: parseFilter(filter),
    store_entries: entries && true,
    as_middleware: true,
    figures: true,
  });
  const { block, figures, warnings } = context;
  const found = [...(context.profile ?? []), ...context.items];
  const rows = found.map((item) => itemRow(item, recallScope(where), signals(item)));
  return [
    warnings.map((warning) => h("p", { class: "warning" }, warning)),
    Object.hasOwn(where, schema.sessionField) &&
      h("p", { class: "lead" }, t("An agent recalls from every session, not only this one.")),
    ui.section(
      t("The block that the agent gets"),
      block ? h("pre", { class: "block" }, block) : empty(t("Nothing is added to the prompt.")),
    ),
    h(
      "div",
      { class: "columns" },
      ui.section(
        t("Path through the graph"),
        ui.figure(figures.graph, t("Path through the graph")),
      ),
      ui.section(t("Scores"), ui.figure(figures.scores, t("What each score is made of"))),
    ),
    found.length > 0 && ui.section(t("Recalled items"), h("ul", { class: "rows" }, rows)),
  ];
}

/** Lists each signal, where the figure adds them up by family. */
function signals({ score, signals }) {
  const parts = Object.entries(signals).filter(([, part]) => Math.abs(part) >= 0.0005);
  parts.sort(([, a], [, b]) => b - a);
  const line = ([name, part]) => [h("dt", {}, name), h("dd", {}, part.toFixed(3))];
  const summary = h("summary", {}, t("Score {score}", { score: score.toFixed(3) }));
  return h("details", {}, summary, h("dl", { class: "code" }, parts.map(line)));
}
