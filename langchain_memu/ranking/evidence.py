"""Every signal for one query, by name. `weights.json` says what each is worth."""

from dataclasses import dataclass

import numpy as np

from langchain_memu.ranking import keywords, kinds, signals
from langchain_memu.ranking.columns import Mask, Scores
from langchain_memu.ranking.corpus import Corpus
from langchain_memu.ranking.cues import Query, Traits

# An embedder that cannot read the query's language is kept only to break ties.
_LEAST_TRUST = 0.05
_FULL_LENGTH_TERMS = 20
_SAME_QUESTION = 0.9
_ECHO_SHARE = 0.3
_OTHER_DATE_SHARE = 0.1
_MATCH_SIGNALS = (
    "meaning keywords coverage keywords_nearby first_mention sitting_meaning sitting_keywords"
).split()
_SECOND_NAMED = 0.4
_EITHER_SHARE = 0.3


@dataclass(frozen=True)
class Evidence:
    """A value for every row. Signals that the query gives no occasion for are left out."""

    signals: dict[str, Scores]
    similarity: Scores
    """From 0 for unrelated text to 1, whatever else is stored."""
    coverage: Scores
    """The share of the query's terms that the row has."""
    has_all_terms: Mask
    kinds: dict[str, float]
    """The share that each set of weights has in this query's."""


def gather(
    corpus: Corpus, visible: Mask, query: Query, similarity: Scores, *, reads_cjk: bool
) -> Evidence:
    """Compute the signals, given each row's `similarity` to the query by vector."""
    size, group = len(corpus), corpus.conversation_day.values
    before, after = corpus.before.values, corpus.after.values
    trait = dict(zip(Traits._fields, corpus.traits.values.T, strict=True))
    found = keywords.matches(corpus, visible, query.terms)
    own = signals.share_of_best(keywords.bm25(found, size), visible)
    coverage = keywords.coverage(found, size)
    trust = 1.0 if reads_cjk else max(1 - query.cjk_share, _LEAST_TRUST)

    # An earlier asking of the same question matches best and tells nothing. It keeps a little of
    # its match, and does not set the scale for the rest.
    is_echo = query.is_question & (trait["asks"] > 0.7) & (trait["by_assistant"] == 0)
    is_echo &= (trust * similarity > _SAME_QUESTION) | (
        (coverage > _SAME_QUESTION) & (corpus.length.values <= 1.5 * len(query.terms))
    )
    others = visible & ~is_echo if (visible & ~is_echo).any() else visible
    meaning = trust * signals.lead(similarity, others) + (1 - trust) * own
    meaning[is_echo & visible] = 1
    kept = np.where(is_echo, np.float32(_ECHO_SHARE), np.float32(1))
    nearby = signals.share_of_best(keywords.bm25_nearby(found, before, after), visible)
    previous = signals.of_neighbour(meaning, before)
    asked = keywords.asked_coverage(found, size)
    length = np.log1p(np.minimum(corpus.length.values, _FULL_LENGTH_TERMS))
    speaker = _speaker(corpus, query, trait["by_assistant"])
    # Length and "I" mark a message that tells something, but not in an assistant's unasked-for one.
    tells = 1 - trait["by_assistant"] * speaker.get("other_speaker", not query.asks_assistant)

    values = {
        "meaning": kept * meaning,
        "keywords": kept * own,
        "coverage": kept * coverage,
        "keywords_nearby": kept * nearby,
        "first_mention": kept * keywords.first_mentions(found, group, corpus.position.values),
        "answers_by_meaning": previous * (signals.of_neighbour(trait["asks"], before) > 0),
        "answers_by_keywords": signals.of_neighbour(asked, before),
        "continues_topic": signals.of_neighbour(previous, before),
        "reply_matches": signals.of_neighbour(meaning * others, after),
        "sitting_meaning": signals.best_in_group(meaning * others, group),
        "sitting_keywords": signals.share_of_best(
            keywords.bm25_of_groups(found, group, visible), visible
        ),
        "only_asks": trait["asks"],
        "about_self": tells * trait["about_self"],
        "substance": tells * length / np.log1p(np.float32(_FULL_LENGTH_TERMS)),
        "new_in_sitting": corpus.novelty.values,
        # The best of many windows is often close to a query by chance.
        "very_long": trust - trust / corpus.windows.values,
        **speaker,
    }
    if query.said_in:
        values["said_within"] = signals.said_within(corpus.day.values, query.said_in)
        values["said_near"] = signals.said_near(corpus.day.values, query.said_in)
    if query.about or query.asks_ahead:
        values["speaks_of_date"], share = _by_date(corpus, visible, query)
        values |= {name: np.minimum(values[name], share * values[name]) for name in _MATCH_SIGNALS}
    wanted = {"time": query.asks_when, "name": query.asks_name, "number": query.asks_number}
    for detail, is_wanted in wanted.items():
        # "Where should I eat?" does not ask for a name that was said.
        if is_wanted and not kinds.is_own_task(query):
            values[f"gives_{detail}"] = corpus.details[detail].values
    has_all_terms = visible & ~is_echo & ((coverage > 0.999) | (not query.terms))
    closeness = trust * similarity + (1 - trust) * coverage
    people = kinds.share_between_people(
        corpus, visible, query, meaning + own, trait["by_assistant"]
    )
    shares = kinds.kind_shares(query, people=people, unread=0 if reads_cjk else query.cjk_share)
    return Evidence(values, closeness, coverage, has_all_terms, shares)


def _by_date(corpus: Corpus, visible: Mask, query: Query) -> tuple[Scores, Scores]:
    """Return how well each row's date fits the query, and the share of its match that it keeps.

    Last Friday's check-up has the very words of "What do I have on Friday?". So when something
    does lie ahead, other dates count against a row. Rows with no date are left alone.
    """
    latest, is_anniversary = corpus.latest.values, corpus.is_anniversary.values
    coming = signals.next_occurrences(latest, is_anniversary, query.today)
    if query.about:
        spoken_of = (corpus.mentioned.values, latest, coming)
        fit: Scores = np.max([signals.speaks_of(days, query.about) for days in spoken_of], axis=0)
    else:
        fit = signals.lies_ahead(coming, is_anniversary, query.today)
    if not (query.is_agenda and fit[visible].any()):
        return fit, np.ones_like(fit)
    is_dated = latest[:, 1] > 0
    kept = np.where(is_dated, np.maximum(fit, np.float32(_OTHER_DATE_SHARE)), np.float32(1))
    return np.asarray(fit - is_dated * (1 - fit), np.float32), kept


def _speaker(corpus: Corpus, query: Query, by_assistant: Scores) -> dict[str, Scores]:
    """Mark what was said by someone other than whom the query is about."""
    if query.speakers:
        speaker = corpus.speaker.values
        other = np.where(speaker < 0, by_assistant, np.float32(1))
        for place, name in enumerate(query.speakers):
            # The first name is usually the subject: "What did Ana tell Ben?"
            other[speaker == corpus.speakers[name]] = _SECOND_NAMED if place else 0
        return {"other_speaker": other}
    if query.asks_assistant:
        return {"by_assistant_as_asked": by_assistant}
    return {"by_assistant": by_assistant * np.float32(_EITHER_SHARE if query.either_speaker else 1)}
