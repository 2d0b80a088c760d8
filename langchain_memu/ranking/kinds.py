"""Which set of weights suits a query, by the kind of request and of conversation."""

import numpy as np

from langchain_memu.ranking.columns import Mask, Scores
from langchain_memu.ranking.corpus import Corpus
from langchain_memu.ranking.cues import Query
from langchain_memu.ranking.signals import best

KINDS = ("people", "question", "task", "long", "keywords_only")

_SHORT_WORDS = 20
_LONG_WORDS = 40
_LEADING_ROWS = 10


def kind_shares(query: Query, *, people: float, unread: float) -> dict[str, float]:
    """Return each kind's share of the weights. They add up to 1.

    `people` is from `share_between_people`, and `unread` is the share of the query that the
    embedder cannot read. Shares, unlike a switch, keep one more word from reordering everything.
    """
    long = min(max((query.words - _SHORT_WORDS) / (_LONG_WORDS - _SHORT_WORDS), 0), 1)
    is_task = is_own_task(query)
    between_people = 0 if is_task else (1 - long) * people
    rest = 1 - long - between_people
    return {
        "people": between_people,
        "question": 0 if is_task else rest * (1 - unread),
        "task": rest * (1 - unread) if is_task else 0,
        "long": long,
        "keywords_only": rest * unread,
    }


def is_own_task(query: Query) -> bool:
    """Whether the query is a task for the user. "Would Ana like jazz?" is a question about Ana."""
    return query.is_task and not query.speakers


def share_between_people(
    corpus: Corpus, visible: Mask, query: Query, match: Scores, by_assistant: Scores
) -> float:
    """The share of the best matches that are from conversations between named people.

    All rows are then scored with the same weights, so that those of a mixed store compare.
    """
    if not corpus.speakers:
        return 0
    is_named, is_assistant = corpus.speaker.values >= 0, by_assistant > 0
    if query.speakers:
        # A transcript of two people is often stored with one of them in the assistant's role.
        is_assistant &= ~is_named
    group = corpus.conversation_day.values
    is_between_people = np.zeros(group.max() + 1, bool)
    is_between_people[group[visible & is_named]] = True
    is_between_people[group[visible & is_assistant]] = False
    if (of_row := is_between_people[group])[visible].all():
        return 1
    rows = best(match, visible, _LEADING_ROWS)
    return float(np.average(of_row[rows], weights=1 / np.arange(1, len(rows) + 1)))
