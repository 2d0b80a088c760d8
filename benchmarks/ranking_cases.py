"""Every signal for every benchmark query, computed by the code that retrieval uses."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks import corpora
from benchmarks.embedders import Recorded
from langchain_memu.domain.records import Item
from langchain_memu.evaluation import Sample
from langchain_memu.models.embedder import Embedder
from langchain_memu.ranking.corpus import Corpus
from langchain_memu.ranking.cues import Query
from langchain_memu.ranking.evidence import Evidence, gather
from langchain_memu.ranking.kinds import KINDS
from langchain_memu.ranking.signals import best, cosines

# The pooled histories hold chats on every subject, so no query is surely unrelated to them.
WITH_UNRELATED = ("LoCoMo", "English chats", "Chinese chats")


@dataclass
class Case:
    """One query against one history."""

    data_set: str
    history: int
    """A number for the history, which the data sets over one chat share."""
    evidence: Evidence
    similarity: np.ndarray
    wanted: np.ndarray
    """For each message, its share of the query's evidence. All zero if it is unrelated."""

    @cached_property
    def shares(self) -> np.ndarray:
        return np.array([self.evidence.kinds[kind] for kind in KINDS])

    def matrix(self, names: list[str]) -> np.ndarray:
        """A row for each message, and a column for each signal."""
        absent = np.zeros(len(self.wanted), np.float32)
        return np.array([self.evidence.signals.get(name, absent) for name in names], "f").T

    def top(self, scores: np.ndarray, count: int) -> np.ndarray:
        return best(scores, np.ones(len(scores), bool), count)

    def recall(self, scores: np.ndarray) -> float:
        return float(self.wanted[self.top(scores, 10)].sum())


def collect(data_sets: dict[str, list[Sample]], vectors: Path) -> list[Case]:
    """Return the cases of every data set. Nothing is stored, which would take far longer."""
    embedder = Embedder(Recorded(vectors, "recorded"))
    numbers: dict[str, int] = {}
    return [
        case
        for name, samples in data_sets.items()
        for sample in samples
        for case in _cases(name, numbers.setdefault(sample.id, len(numbers)), sample, embedder)
    ]


def _cases(data_set: str, history: int, sample: Sample, embedder: Embedder) -> Iterator[Case]:
    corpus, calibration = _corpus(sample, embedder), embedder.calibration
    visible, ids = corpus.alive.values, [turn.id for turn, _ in sample.turns()]
    queries = [(q.question, set(q.evidence)) for q in sample.qa_pairs]
    if data_set in WITH_UNRELATED:
        queries += [(text, set()) for text in corpora.unrelated_queries()]
    for text, wanted in queries:
        query = Query.read(text, corpus.speakers_among(visible), corpora.asked_at(sample).date())
        similarity = calibration.similarity(cosines(corpus, embedder.query(text)))
        evidence = gather(corpus, visible, query, similarity, reads_cjk=calibration.reads_cjk)
        shares = np.isin(ids, list(wanted)) / max(len(wanted), 1)
        yield Case(data_set, history, evidence, similarity, shares.astype("f"))


def _corpus(sample: Sample, embedder: Embedder) -> Corpus:
    items = [
        Item(
            id=turn.id,
            scope={},
            memory_type="message",
            text=turn.content,
            said_at=session.date,
            resource_id=session.id,
            position=position,
            categories={},
            role=turn.role,
            name=turn.speaker,
        )
        for position, (turn, session) in enumerate(sample.turns())
    ]
    corpus = Corpus()
    corpus.extend(items, embedder.documents([item.searchable_texts()[0] for item in items]))
    return corpus
