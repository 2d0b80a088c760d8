"""Choosing the items that are worth their room in a token budget, and the words to show of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

import numpy as np

from langchain_memu.domain.text import clip, count_tokens, sentences
from langchain_memu.ranking.columns import Mask, Rows, Scores
from langchain_memu.ranking.cues import Query
from langchain_memu.ranking.signals import best, of_neighbour, said_within
from langchain_memu.ranking.statements import KINDS, LABELS, LASTING
from langchain_memu.ranking.terms import terms
from langchain_memu.ranking.usefulness import (
    REQUEST_TYPES,
    Candidates,
    contributions,
    request_types,
    usefulness_signals,
)
from langchain_memu.retrieve.scoring import Scored
from langchain_memu.store import View

LEAST_WORTH = 0.004
"""What scores less is left out, even if there is room."""

_MOST_RELEVANT = 40
_MAYBE_LASTING = 0.05
_USUAL_TOKENS = 25
_LABEL_TOKENS = 5
_LENGTH_PENALTY = 0.7
_EXCERPT_TOKENS = 60
# The least and the most of a budget that one item's quote may take.
_LEAST_SHARE, _MOST_SHARE = 0.06, 0.25
_TOP_MATCHES = 10
_TOP_MATCH_WORTH = 0.25
_PERIOD_WORTH = 0.02
_CHAT_DISCOUNT = 0.85
_CHANGE_SHARE = 0.8
_CLOSE_MATCH = 0.8
_WHOLE_MATCHES = 3
_CONVERSATION_END = 40


@dataclass(frozen=True)
class Choice:
    """An item, the words to show of it, and its score."""

    row: int
    quote: str
    is_own_words: bool
    """`False` if the quote may hold text that the user pasted."""
    score: float
    signals: dict[str, float] | None


@dataclass(frozen=True)
class Selection:
    """The sentences that one request might need, each with its chance of being needed."""

    view: View
    scored: Scored
    parts: Rows
    scores: Scores
    names: list[str]
    log_odds: Scores

    def within(self, budget_tokens: int, skipped: Mask, *, explain: bool) -> Iterator[Choice]:
        """Take the best sentences until they exceed a budget, and yield their items, best first."""
        statements, chosen = self.view.statements, dict[int, list[int]]()
        rows = statements.parts.row.values[self.parts]
        order = best(self.scores, (self.scores >= LEAST_WORTH) & ~skipped[rows], len(rows))
        tokens = np.minimum(statements.parts.tokens.values[self.parts[order]], _EXCERPT_TOKENS)
        count = np.searchsorted(np.cumsum(tokens + _LABEL_TOKENS - 1), budget_tokens) + 1
        for place, row in zip(order[:count].tolist(), rows[order[:count]].tolist(), strict=True):
            chosen.setdefault(row, []).append(place)
        scores, confidence = self.scored.scores, self.scored.confidence
        is_close = self.view.visible & (scores >= _CLOSE_MATCH * confidence) & (confidence >= 0.5)
        closest = best(scores, is_close, _WHOLE_MATCHES).tolist()
        for row, places in chosen.items():
            statement, score = statements.of(row), float(self.scores[places[0]])
            if row in closest or (len(statement.parts) == 1 and statement.is_all_parts):
                text = statement.text
            else:
                parts = {int(self.parts[place]) for place in places}
                parts.add(int(statements.main_part.values[row]))
                text = statement.quote(statements.parts.all[part] for part in parts)
            share = min(max(score, _LEAST_SHARE), _MOST_SHARE)
            most = max(int(share * budget_tokens), _EXCERPT_TOKENS)
            yield Choice(
                row,
                quote=excerpt(text, self.scored.query, most, statement.lasting_quote),
                is_own_words=row not in closest or statement.is_all_parts,
                score=score,
                signals=self._explain(places[0]) if explain else None,
            )

    def _explain(self, place: int) -> dict[str, float]:
        """Share a score out among the signals, in proportion to what each adds to its log-odds."""
        score, added = float(self.scores[place]), self.log_odds[1:, place].tolist()
        scale = score / max(sum(part for part in added if part > 0), 1)
        shares = {n: part * scale for n, part in zip(self.names[1:], added, strict=True) if part}
        return shares | {"baseline": score - sum(shares.values())}


def select(view: View, scored: Scored, eligible: Mask, text: str, today: date) -> Selection:
    """Score the candidates by their chance of being needed, less a penalty for length."""
    parts, found = find_candidates(view, scored, eligible)
    inputs = usefulness_signals(found, text, scored.query, scored.confidence, today)
    types = request_types(text)
    log_odds = contributions(inputs, types)
    tokens = np.minimum(view.statements.parts.tokens.values[parts], _EXCERPT_TOKENS)
    brevity = np.minimum(_USUAL_TOKENS / (tokens + _LABEL_TOKENS), 1.5) ** _LENGTH_PENALTY
    scores = brevity / (1 + np.exp(-log_odds.sum(axis=0)))
    # The model was fitted on chats with an assistant. A confident match is kept in any memory.
    top = best(found.relevance, found.is_main & (found.filler < 0.5), _TOP_MATCHES)
    floors = _TOP_MATCH_WORTH * scored.confidence**2 / np.arange(1, len(top) + 1)
    floors *= np.maximum(found.relevance[top], 0) ** 2
    # An earlier request that resembles a task is no help with it, as a document may be.
    rows = view.statements.parts.row.values[parts[top]]
    is_chat = view.is_users_own[rows] | (found.by_assistant[top] > 0)
    floors *= 1 - _CHAT_DISCOUNT * types[REQUEST_TYPES.index("task")] * is_chat
    scores[top] = np.maximum(scores[top], floors)
    # Whatever the user said at the time asked about is worth showing if there is room.
    is_substance = inputs["said_in_period"] * (1 - found.by_assistant) * (found.filler < 0.5)
    scores = np.maximum(scores, _PERIOD_WORTH * types[REQUEST_TYPES.index("period")] * is_substance)
    scores = _with_later_changes(view, parts, found, scores)
    return Selection(view, scored, parts, np.minimum(scores, 1), list(inputs), log_odds)


def _with_later_changes(view: View, parts: Rows, found: Candidates, scores: Scores) -> Scores:
    """Raise a change to near the score of an earlier statement on its subject, to be shown too."""
    table = view.statements.parts
    lasting = np.flatnonzero((found.kinds[:, :-1].sum(axis=1) >= LASTING) & (found.subjects > 0))
    leading = lasting[np.argsort(-scores[lasting])[:_TOP_MATCHES]]
    changes = lasting[found.tells_of_change[lasting]]
    if len(changes):
        subject = table.main_subject.values[parts]
        replaces = subject[changes, None] == subject[leading]
        replaces &= found.day[changes, None] > found.day[leading]
        raised = _CHANGE_SHARE * (replaces * scores[leading]).max(axis=1)
        scores[changes] = np.maximum(scores[changes], raised)
    return scores


def find_candidates(view: View, scored: Scored, eligible: Mask) -> tuple[Rows, Candidates]:
    """Return the parts of the items that match well, may last, or are from the time asked about."""
    corpus, statements, query = view.corpus, view.statements, scored.query
    table, latest, lasting = statements.parts, _latest_conversation(view), view.kinds.sum(axis=1)
    chosen = (lasting >= _MAYBE_LASTING) | (latest > 0)
    matches = best(scored.scores, eligible, _MOST_RELEVANT)
    replies = corpus.after.values[matches[:_TOP_MATCHES]]
    chosen[matches] = chosen[replies[replies >= 0]] = True
    if query.said_in:
        chosen |= said_within(corpus.day.values, query.said_in) > 0
    parts = np.flatnonzero((chosen & eligible)[table.row.values])
    rows, probabilities = table.row.values[parts], table.probabilities.values[parts]
    kinds = probabilities[:, : len(KINDS)] * (lasting[rows] > 0)[:, None]
    changes, said_at = table.tells_of_change.values[parts], corpus.said_at.values[rows]
    groups = table.main_subject.values[parts] * len(KINDS) + kinds.argmax(axis=1)
    last_change = np.full(groups.max(initial=0) + 1, -np.inf)
    is_change = changes & (kinds.sum(axis=1) >= LASTING)
    np.maximum.at(last_change, groups[is_change], said_at[is_change])
    relevance = np.maximum(scored.scores / np.float32(scored.confidence), -1) * view.visible
    signals, main = scored.evidence.signals, statements.main_part.values
    message_subjects = np.bitwise_or.reduceat(table.subjects.values, main)
    return parts, Candidates(
        kinds=kinds,
        filler=probabilities[:, LABELS.index("filler")],
        subjects=table.subjects.values[parts],
        tells_of_change=changes,
        is_replaced=last_change[groups] > said_at,
        is_main=main[rows] == parts,
        tokens=table.tokens.values[parts],
        message_tokens=statements.tokens.values[rows],
        message_lasting=lasting[rows],
        message_subjects=message_subjects[rows],
        by_assistant=statements.by_assistant.values[rows],
        relevance=relevance[rows],
        previous_match=of_neighbour(signals["meaning"] + signals["keywords"], corpus.before.values)[
            rows
        ],
        meaning=signals["meaning"][rows],
        keywords=signals["keywords"][rows],
        day=corpus.day.values[rows],
        mentioned=corpus.mentioned.at(rows),
        nearness_to_end=latest[rows],
    )


def excerpt(text: str, query: Query, most_tokens: int, lasting: str) -> str:
    """Shorten a text to the sentences that best match a query, or that are in `lasting`."""
    if count_tokens(text) <= most_tokens:
        return text
    parts, wanted = sentences(text), set(query.terms)
    matches = [len(wanted.intersection(terms(part))) for part in parts]
    # An answer often follows the sentence that names its subject.
    worth = [
        own + 0.4 * before + (lasting != text and part in lasting)
        for part, own, before in zip(parts, matches, [0, *matches], strict=False)
    ]
    kept, room = set[int](), most_tokens
    for number in sorted(range(len(parts)), key=lambda n: -worth[n]):
        if (room := room - count_tokens(parts[number]) - 1) < 0 and kept:
            break
        kept.add(number)
    pieces = ((" " if n - 1 in kept else " … ") + parts[n] for n in sorted(kept))
    return clip("".join(pieces).lstrip(" …"), most_tokens)


def _latest_conversation(view: View) -> Scores:
    """For the messages of the last day of the last conversation, how near each is to its end."""
    corpus, nearness = view.corpus, np.zeros(len(view.corpus), np.float32)
    spoken = view.visible & ~view.index.is_fact.values
    for last in best(corpus.said_at.values, spoken, 1):
        days = corpus.conversation_day.values
        rows = np.flatnonzero(spoken & (days == days[last]))
        behind = corpus.position.values[rows].max() - corpus.position.values[rows]
        nearness[rows] = np.where(behind < _CONVERSATION_END, 0.9**behind, 0)
    return nearness
