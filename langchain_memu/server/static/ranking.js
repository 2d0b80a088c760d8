// How the smart filter ranks answers to a query, under weights of the reader's choosing.

import { post } from "./api.js";
import { fill, h } from "./dom.js";
import { field, input } from "./forms.js";
import { t } from "./i18n.js";
import { exchange, pairNotes } from "./records.js";
import { empty, region } from "./regions.js";
import { asker } from "./review.js";
import schema from "./schema.js";
import { narrowingFields, whereOf } from "./scope.js";
import * as ui from "./widgets.js";

const SLIDERS = {
  similarity_weight: t("Similarity weight"),
  time_weight: t("Recency weight"),
  quality_weight: t("Quality weight"),
  min_quality_score: t("Lowest quality"),
};

export function ranking(given) {
  const params = { ...schema.criteria, ...given };
  const days = { type: "number", min: 0, step: "any", required: true };
  const form = ui.queryForm(
    {},
    field(t("Question"), input("query", params, { type: "search", required: true })),
    ui.submitButton(t("Rank")),
    h(
      "div",
      { class: "fields" },
      field(schema.ownerField, input("user", params, { required: true })),
      narrowingFields(params),
      field(t("Decay, in days"), input("time_decay_days", params, days)),
    ),
    h(
      "div",
      { class: "fields" },
      Object.keys(SLIDERS).map((name) => slider(name, params)),
    ),
    field(
      t("Include unreviewed answers"),
      input("include_unverified", params, { type: "checkbox" }),
    ),
  );
  const advice = t("You will see the answers that this user would get, and why.");
  const isAsked = params.query && params.user;
  return [
    form,
    isAsked ? region(() => rank(params)) : empty(t("Type a question and a user."), advice),
  ];
}

function slider(name, params) {
  const shown = h("b", { "aria-hidden": "true" });
  const oninput = () => fill(shown, control.valueAsNumber.toFixed(2));
  const control = h("input", { name, type: "range", min: 0, max: 1, step: 0.05, oninput });
  control.value = params[name];
  oninput();
  return field([SLIDERS[name], " ", shown], control);
}

async function rank(params) {
  const where = whereOf(params);
  const numbers = [...Object.keys(SLIDERS), "time_decay_days"].map((name) => [name, +params[name]]);
  const { memories, figures } = await post("conversations/smart-filter", {
    ...asker(where),
    ...Object.fromEntries(numbers),
    agent_name: where[schema.agentField],
    query: params.query,
    include_unverified: Boolean(params.include_unverified),
    figures: true,
  });
  if (!memories.length) {
    const advice = t("A shared answer is offered only when its agent is named.");
    return empty(t("No answer qualifies."), advice);
  }
  const show = (pair) => {
    const score = t("Score {score}", { score: pair.composite_score.toFixed(3) });
    return ui.row(exchange(pair), [ui.badge(score, "accent"), pairNotes(pair)]);
  };
  return h(
    "div",
    { class: "columns" },
    ui.section(t("Best answers"), h("ul", { class: "rows" }, memories.map(show))),
    ui.section(t("Scores"), ui.figure(figures.scores, t("What each score is made of"))),
  );
}
