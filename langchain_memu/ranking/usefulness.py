"""How likely a request is to need each item: a logistic model, fitted for each type of request.

Relevance alone misses most of it. "Book me a restaurant" needs an allergy that it never mentions.
"""

import json
import re
from collections.abc import Container
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib.resources import files

import numpy as np

from langchain_memu.ranking import signals
from langchain_memu.ranking.classifier import features, shipped
from langchain_memu.ranking.columns import Mask, Rows, Scores
from langchain_memu.ranking.cues import Query
from langchain_memu.ranking.statements import KINDS
from langchain_memu.ranking.subjects import subject_names, subjects_of

REQUEST_TYPES = ("task", "lookup", "about", "survey", "upcoming", "period", "resume")

_CORE_SUBJECTS = ("name", "home", "work", "family", "children")
_ASKS_FOR = {
    "instruction": r"\b(rules?|instructions?|(told|asked) you|you (to )?(answer|reply|write))\b"
    r"|[规規][矩则則]|要求",
    "preference": r"\b(likes?|love|enjoy\w*|hate|dislikes?|hobb\w+|tastes?|fun|interests?|into"
    r"|favou?rites?|prefer\w*|recommend|suggest)\b"
    r"|喜[好欢歡]|[爱愛]好|口味|偏好|[讨討][厌厭]|[兴興]趣|推[荐薦]",
    "event": r"\b(wins?|happened|milestones?|year|trips?|been|achiev\w+|highlights?|coming up)\b"
    r"|大事|[经經][历歷]|今年|[这這]一年|去[了过過]|成就|[节節][点點]",
}
_ASKS_FOR_CHANGE = re.compile(r"\b(chang\w+|different|new|now|current\w*)\b|[变變]化|[现現]在|目前")
_RECENT_DAYS = 30
_AGE_DAYS = 180


@dataclass(frozen=True)
class Candidates:
    """What is known of the sentences that might enter the prompt, as a value for each."""

    kinds: Scores
    """The probability of each of `KINDS`."""
    filler: Scores
    subjects: Rows
    tells_of_change: Mask
    is_replaced: Mask
    """Whether a later statement of the same kind and subject tells of a change."""
    is_main: Mask
    """Whether it is its message's most lasting sentence."""
    tokens: Scores
    message_tokens: Scores
    message_lasting: Scores
    message_subjects: Rows
    by_assistant: Scores
    relevance: Scores
    """As a share of the best item's."""
    previous_match: Scores
    meaning: Scores
    keywords: Scores
    day: Rows
    mentioned: Rows
    nearness_to_end: Scores
    """In the latest conversation, from near 0 at its start to 1 at its end. Elsewhere 0."""


def request_types(text: str) -> Scores:
    """Return the probability of each of `REQUEST_TYPES`."""
    return shipped("requests").predict(features(text, subjects_of(text).about))


def usefulness_signals(
    found: Candidates, text: str, query: Query, confidence: float, today: date
) -> dict[str, Scores]:
    """Return the model's inputs for one request, by name."""
    kind, lasting = dict(zip(KINDS, found.kinds.T, strict=True)), found.kinds.sum(axis=1)
    asked = subjects_of(text)
    age = np.maximum(today.toordinal() - found.day, 0)
    none = np.zeros_like(lasting)

    def on_subject(names: Container[str], subjects: Rows = found.subjects) -> Scores:
        bits = sum([1 << n for n, name in enumerate(subject_names()) if name in names])
        return np.asarray(subjects & bits > 0, np.float32)

    same, implied = on_subject(asked.about), on_subject(asked.needs)
    share = same / np.maximum(np.bitwise_count(found.subjects), 1)
    within = signals.said_within(found.day, query.said_in) if query.said_in else none
    is_short_period = any((last - first).days < 100 for first, last in query.said_in)
    wanted = sum((kind[k] for k, cue in _ASKS_FOR.items() if re.search(cue, query.plain)), none)
    values = {
        "bias": none + 1,
        **kind,
        "lasting": np.log(lasting + 0.02) / 4 + 1,
        "lasting_message": found.message_lasting,
        "main_sentence": found.is_main,
        "fragment": found.tokens < 8,
        "long_message": np.log1p(found.message_tokens / 50),
        "filler": found.filler,
        "by_assistant": found.by_assistant,
        "relevance": found.relevance,
        "confident_relevance": confidence * np.maximum(found.relevance, 0) ** 3,
        "reply_to_match": found.by_assistant * np.maximum(found.previous_match, 0),
        "assistant_as_asked": found.by_assistant * query.asks_assistant,
        "meaning": found.meaning,
        "keywords": found.keywords,
        "lasting_meaning": lasting * found.meaning,
        "same_subject": same,
        "message_on_subject": on_subject(asked.about, found.message_subjects),
        "same_subject_share": lasting * share,
        "implied_subject": np.sqrt(lasting) * implied,
        "core_identity": kind["identity"] * on_subject(_CORE_SUBJECTS),
        "has_subject": (found.subjects > 0) * np.sqrt(lasting),
        "kind_asked_for": wanted,
        "change": lasting * found.tells_of_change,
        "change_asked_for": lasting
        * found.tells_of_change
        * bool(_ASKS_FOR_CHANGE.search(query.plain)),
        "replaced": lasting * found.is_replaced,
        "recency": np.exp(-age / _AGE_DAYS),
        "recent_event": kind["event"] * np.exp(-age / _RECENT_DAYS),
        "still_ahead": found.mentioned[:, 1] >= today.toordinal(),
        "said_in_period": within * is_short_period,
        "latest_conversation": found.nearness_to_end > 0,
        "end_of_latest_conversation": found.nearness_to_end,
    }
    return {name: np.asarray(value, np.float32) for name, value in values.items()}


def contributions(inputs: dict[str, Scores], types: Scores) -> Scores:
    """Return a row for each signal with what it adds to each item's log-odds."""
    table = weights()
    mixed = np.array([table[name] for name in inputs], np.float32) @ types
    added: Scores = np.array(list(inputs.values())) * mixed[:, None]
    return added


@cache
def weights() -> dict[str, list[float]]:
    """Each signal's weight for each request type, from `benchmarks/fit_usefulness.py`."""
    fitted: dict[str, list[float]] = json.loads(
        files(__package__).joinpath("usefulness.json").read_bytes()
    )
    return fitted
