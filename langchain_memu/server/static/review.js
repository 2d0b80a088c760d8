// The smart filter's answers: those that await review, and those that have had one.

import { post } from "./api.js";
import { formDialog } from "./dialog.js";
import { h } from "./dom.js";
import { forget } from "./forget.js";
import { changedText, field, input, textarea } from "./forms.js";
import { t } from "./i18n.js";
import { exchange, pairNotes } from "./records.js";
import { done, empty, pagedList } from "./regions.js";
import { address } from "./route.js";
import schema from "./schema.js";
import { paramsOf, without } from "./scope.js";
import * as ui from "./widgets.js";

const TABS = [
  ["unreviewed", t("To review")],
  ["reviewed", t("Reviewed")],
  ["ranking", t("Try a query")],
];

/** Turns `content(params)` into a screen under the smart filter's heading. */
export function smartFilterScreen(tab, content) {
  return (params) => [
    ui.heading(t("Smart filter")),
    ui.tabs(t("Answers"), TABS, tab),
    content(params),
  ];
}

/** Returns the fields that name a pair's asker in a request. */
export function asker(where) {
  const { userField, agentField } = schema;
  return { user_id: where[userField], scope: without(where, userField, agentField) };
}

export function unreviewed(params) {
  const advice = t("New answers wait here. They are not reused until they have a score.");
  return queue(false, params, empty(t("Nothing awaits review."), advice));
}

export function reviewed(params) {
  return queue(true, params, empty(t("Nothing has been reviewed yet.")));
}

function queue(reviewed, params, ifEmpty) {
  const { search } = params;
  return [
    ui.queryForm(
      {},
      ui.searchField(t("Search the text or the user"), params),
      ui.submitButton(t("Search")),
    ),
    pagedList(
      (part) => post("conversations/queue", { reviewed, search, ...part }),
      pairRow,
      search ? empty(t("No answer matches.")) : ifEmpty,
    ),
  ];
}

// Its buttons are keyed by place, so that the focus is on the next pair once this one has left.
function pairRow(pair, place) {
  const selection = { where: pair.scope, ids: [pair.memory_id] };
  const tried = address("ranking", { ...paramsOf(pair.scope), query: pair.query });
  const ask = () => forget(t("Forget this answer?"), selection);
  return ui.row(
    exchange(pair),
    [pairNotes(pair), ui.link(tried, t("Try this question"))],
    [
      ui.button(t("Review"), `review ${place}`, () => review(pair)),
      ui.button(t("Forget"), `forget ${place}`, ask, "risky"),
    ],
  );
}

async function review(pair) {
  const before = { score: pair.expert_verified ? pair.quality_score : null, share: pair.shared };
  const range = { type: "number", min: 0, max: 1, step: "any", required: true, autofocus: true };
  const answer = textarea("answer", pair.response);
  const least = schema.criteria.min_quality_score;
  const wasSaved = await formDialog({
    title: t("Review the answer"),
    content: [
      h("strong", {}, ui.stored(pair.query, "p")),
      field(t("Answer"), answer, t("Change it to correct it.")),
      field(
        t("Quality, from 0 to 1"),
        input("score", before, range),
        t("By default an answer is reused from {least} up.", { least }),
      ),
      field(
        t("Share with every user of this agent"),
        input("share", before, { type: "checkbox" }),
        t("They see the question and the answer as written. Share nothing personal."),
      ),
    ],
    confirm: t("Save"),
    submit: ({ score, share }) =>
      post(`conversations/${encodeURIComponent(pair.memory_id)}/review`, {
        ...asker(pair.scope),
        quality_score: Number(score),
        corrected_response: changedText(answer),
        share: Boolean(share),
      }),
  });
  if (wasSaved) await done(t("Saved."));
}
