"""The ranking signals other than keywords, and top-k selection: pure functions over arrays."""

from datetime import date

import numpy as np

from langchain_memu.ranking.columns import Mask, Rows, Scores
from langchain_memu.ranking.corpus import Corpus
from langchain_memu.ranking.dates import Period, shifted

# Among a handful of items a small lead is noise, and must not be stretched to a full one.
_NOISE_AMONG_FEW = 0.3
_FADE_DAYS = 7
# People tell of an event after it more often than before.
_EARLY_PENALTY = 3
_VAGUEST_DAYS = 31
_SOON_DAYS = 90
# Every birthday lies ahead, so only a near one is news.
_SOON_ANNIVERSARY_DAYS = 30
_LEAST_RELEVANCE = 1e-3


def best(scores: Scores, among: Mask, count: int) -> Rows:
    """The `count` highest-scoring rows of `among`, best first. Later rows win ties."""
    rows = np.flatnonzero(among)
    if len(rows) > count:
        values = scores[rows]
        rows = rows[values >= np.partition(values, -count)[-count]]
    return rows[np.argsort(scores[rows], kind="stable")[::-1][:count]]


def cosines(corpus: Corpus, vector: Scores) -> Scores:
    """The cosine between the query and each row's closest window."""
    assert corpus.vectors is not None
    by_window: Scores = corpus.vectors.values @ vector
    if len(by_window) == len(corpus):
        return by_window
    return np.maximum.reduceat(by_window, corpus.first_vector.values)


def lead(scores: Scores, visible: Mask) -> Scores:
    """How far each visible row stands above the mean, with the best at 1 and none below -1."""
    seen = scores[visible]
    mean = seen.mean()
    spread = max(seen.max() - mean, _NOISE_AMONG_FEW / len(seen) ** 0.5)
    return np.asarray(np.maximum((scores - mean) / spread, -1) * visible, np.float32)


def share_of_best(scores: Scores, visible: Mask) -> Scores:
    """Scores that start at 0, scaled so that the best visible one is 1."""
    scores = scores * visible
    return np.asarray(scores / (scores.max() or 1), np.float32)


def of_neighbour(scores: Scores, link: Rows) -> Scores:
    """The score of the row that `link` names for each row, or 0 where it names none."""
    return scores[link] * (link >= 0)


def best_in_group(scores: Scores, group: Rows) -> Scores:
    """The best score in each row's group, from 0."""
    tops = np.zeros(group.max() + 1, np.float32)
    np.maximum.at(tops, group, scores)
    return tops[group]


def said_within(day: Rows, periods: list[Period]) -> Scores:
    """1 for rows said inside one of the periods."""
    return np.asarray(said_near(day, periods) == 1, np.float32)


def said_near(day: Rows, periods: list[Period]) -> Scores:
    """1 for rows said inside one of the periods, fading with the days outside it."""
    scores = np.zeros(len(day), np.float32)
    for first, last in periods:
        gap = np.maximum(day - last.toordinal(), _EARLY_PENALTY * (first.toordinal() - day))
        scores = np.maximum(scores, np.exp(np.maximum(gap, 0).astype(np.float32) / -_FADE_DAYS))
    return scores


def speaks_of(mentioned: Rows, periods: list[Period]) -> Scores:
    """1 for rows whose own date, such as "last Friday", falls in one of the periods."""
    starts, ends = mentioned.T
    found = np.zeros(len(starts), bool)
    for first, last in periods:
        is_precise = ends - starts <= max(_VAGUEST_DAYS, (last - first).days)
        found |= (starts <= last.toordinal()) & (ends >= first.toordinal()) & is_precise
    return found.astype(np.float32)


def next_occurrences(latest: Rows, is_anniversary: Mask, today: date) -> Rows:
    """Each row's period, with a birthday that has passed moved on to the next one."""
    moved = latest.copy()
    for row in np.flatnonzero(is_anniversary & (latest[:, 1] < today.toordinal())):
        day = date.fromordinal(latest[row, 1])
        years = today.year - day.year
        moved[row] = shifted(day, "year", years + (shifted(day, "year", years) < today)).toordinal()
    return moved


def lies_ahead(latest: Rows, is_anniversary: Mask, today: date) -> Scores:
    """1 for rows whose date is soon, fading for later and vaguer ones, and 0 once it is over."""
    starts, ends = latest.T - today.toordinal()
    soon = np.where(is_anniversary, _SOON_ANNIVERSARY_DAYS, _SOON_DAYS)
    distance = np.maximum((np.maximum(starts, 0) + ends) / 2, soon)
    return np.asarray((ends >= 0) * soon / distance, np.float32)


def salience(relevance: Scores, repeats: Scores, age_days: Scores, half_life: float) -> Scores:
    """Relevance, raised by repetition and halved for every `half_life` days of age."""
    recency = np.exp2(-np.maximum(age_days, 0).astype(np.float64) / half_life)
    return np.asarray(np.maximum(relevance, _LEAST_RELEVANCE) * np.log2(1 + repeats) * recency)
