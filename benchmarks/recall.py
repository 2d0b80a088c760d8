"""Evidence recall@10 through each contender's public calls."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import mean, median

from benchmarks import contenders, corpora
from benchmarks.bench import Bench, print_table
from benchmarks.contenders import Contender, K
from langchain_memu.evaluation import Sample

NO_INDEX = {"database_config": {"index_budget_mb": 0}}
# A row has its contender, its options, and how it is filled: "reopened" is by another process.
ROWS = {
    "langchain-memu": (contenders.Memu, {}, "by session"),
    "saved a turn at a time": (contenders.Memu, {}, "by turn"),
    "reopened, in an LCEL chain": (contenders.MemuInChain, {}, "reopened"),
    "fallback with no index": (contenders.Memu, NO_INDEX, "reopened"),
    "keywords alone": (contenders.Keywords, {}, "by session"),
    "langchain-chroma": (contenders.LangchainChroma, {}, "by session"),
    "InMemoryStore": (contenders.LangGraphStore, {}, "by session"),
    "mem0": (contenders.Mem0, {}, "by session"),
}


def recall(bench: Bench) -> None:
    """Recall@10 on LoCoMo by question type, PrefEval, LongMemEval and the assistant chats."""
    _report(bench, {name: row for name, row in ROWS.items() if bench.wants(name)})


def reranker(bench: Bench) -> None:
    """The same with `LocalReranker`, which takes about a second a question."""
    reranked = (contenders.MemuReranked, {}, "reopened")
    _report(bench, {"without": (contenders.Memu, {}, "reopened"), "cross-encoder": reranked})


def _report(bench: Bench, rows: dict) -> None:
    data = bench.data_sets
    samples = list({s.id: s for samples in data.values() for s in samples}.values())
    kinds = Counter(q.question_type for s in data["LoCoMo"] for q in s.qa_pairs)
    counts = {name: sum(len(s.qa_pairs) for s in data[name]) for name in data} | kinds
    columns = list(dict.fromkeys(["LoCoMo", *sorted(kinds), *data]))

    def measured() -> Iterator[list[str]]:
        saved = None
        for name, (kind, options, filled) in rows.items():
            if filled == "reopened" and saved is None:
                with bench.start(contenders.Memu, saved := bench.folder(), "recorded") as worker:
                    worker.run(_fill, samples, False)
            folder = saved if filled == "reopened" else bench.folder()
            with bench.start(kind, folder, "recorded", **options) as worker:
                if filled != "reopened":
                    worker.run(_fill, samples, filled == "by turn")
                answers = worker.run(_ask, data)
            shares = defaultdict(list)
            for data_set, question_type, share, _ in answers:
                shares[data_set].append(share)
                if data_set == "LoCoMo":
                    shares[question_type].append(share)
            took = median(answer[-1] for answer in answers) * 1000
            yield [name, *(f"{mean(shares[column]):.3f}" for column in columns), f"{took:.1f}"]

    header = ["", *(f"{column} ({counts[column]:,})" for column in columns), "Median ms"]
    print_table(f"Evidence recall@{K}", header, measured())


def _fill(contender: Contender, samples: list[Sample], by_turn: bool) -> None:
    for sample in samples:
        for session in corpora.pieces(sample, by_turn=by_turn):
            contender.add(sample.id, session)


def _ask(
    contender: Contender, data: dict[str, list[Sample]]
) -> list[tuple[str, str, float, float]]:
    answers = []
    for name, samples in data.items():
        for sample, question in ((s, q) for s in samples for q in s.qa_pairs):
            started = time.perf_counter()
            found = contender.search(sample.id, question.question, corpora.asked_at(sample))
            took, wanted = time.perf_counter() - started, set(question.evidence)
            share = len(wanted.intersection(found[:K])) / len(wanted)
            answers.append((name, question.question_type, share, took))
    return answers
