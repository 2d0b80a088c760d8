"""The share of the evidence that a 1,000-token block holds, beside a plain vector store's.

python -m benchmarks.budget_recall [--histories 30]
"""

import argparse
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks import corpora
from benchmarks.bench import print_table
from benchmarks.contenders import labelled
from benchmarks.embedders import VECTORS, Recorded
from langchain_memu import MemoryService, format_context
from langchain_memu.domain.text import count_tokens, windows
from langchain_memu.evaluation import Sample

BUDGET = 1000
Found = tuple[set[str], int]
"""The ids of the messages in a prompt, and its tokens."""


def by_service(embeddings: Recorded, sample: Sample) -> list[Found]:
    with MemoryService(embeddings=embeddings) as service:
        corpora.memorize(service, sample)
        options = {"budget_tokens": BUDGET, "as_of": corpora.asked_at(sample)}
        found = []
        for question in sample.qa_pairs:
            context = service.retrieve_sync(question.question, {"user_id": sample.id}, **options)
            ids = {item["message_ids"][0] for item in context["profile"] + context["items"]}
            found.append((ids, count_tokens(format_context(context))))
    return found


def by_cosine(embeddings: Recorded, sample: Sample) -> list[Found]:
    """The nearest whole messages, dated, that fit. One that does not fit is skipped."""
    turns = [turn for turn, _ in sample.turns() if turn.content.strip()]
    texts = [labelled(turn) for turn in turns]
    vectors = np.array(embeddings.embed_documents([windows(text, 128)[0] for text in texts]))
    found = []
    for question in sample.qa_pairs:
        ids, used = set(), 0
        for row in np.argsort(-vectors @ embeddings.embed_query(question.question))[:100]:
            if used + (cost := count_tokens(f"[2025-01-01] {texts[row]}")) <= BUDGET:
                ids.add(turns[row].id)
                used += cost
        found.append((ids, used))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    corpora.add_options(parser)
    parser.add_argument("--keep", type=Path, default=".bench", help="where vectors are kept")
    parser.add_argument("--histories", type=int, help="only the first N users of each set")
    arguments = parser.parse_args()
    embeddings = Recorded(arguments.keep / VECTORS, "recorded")
    locomo = corpora.locomo(arguments.locomo)
    sets = corpora.data_sets(locomo, arguments.prefeval, arguments.longmemeval)

    def row(name: str, samples: list[Sample]) -> list[object]:
        wanted = [set(question.evidence) for sample in samples for question in sample.qa_pairs]
        cells: list[object] = [name, len(wanted)]
        for read in (by_service, by_cosine):
            found = [one for sample in samples for one in read(embeddings, sample)]
            shares = [len(w & ids) / len(w) for w, (ids, _) in zip(wanted, found, strict=True)]
            cells += [f"{mean(shares):.2f}", f"{mean(tokens for _, tokens in found):.0f}"]
        return cells

    header = ["", "Queries", "langchain-memu", "Tokens", "Plain vector store", "Tokens"]
    rows = (row(name, samples[: arguments.histories]) for name, samples in sets.items())
    print_table("Evidence within the budget", header, rows)


if __name__ == "__main__":
    main()
