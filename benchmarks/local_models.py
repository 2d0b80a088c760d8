"""What a local embedder and a reranker gain in recall, and cost in processor time and memory.

Run it once for each model, as the memory is the process's:

    python -m benchmarks.local_models --embeddings multilingual --reranker FOLDER
"""

import argparse
import resource
import time
import warnings
from dataclasses import replace
from statistics import mean

from langchain_core.documents import BaseDocumentCompressor

from benchmarks import corpora
from benchmarks.bench import print_table
from benchmarks.contenders import K
from langchain_memu import LocalEmbeddings, LocalReranker, MemoryService
from langchain_memu.models.local_reranker import ITEM_DEFAULTS
from langchain_memu.models.model_files import DEFAULT_MODEL

WEIGHTS = (0.3, 0.5, 1)
DEPTHS = (3, K)


def remembering(reranker: LocalReranker) -> BaseDocumentCompressor:
    """Run the model once for a query, however many weights are tried."""
    orders = {}

    class Remembering(BaseDocumentCompressor):
        def compress_documents(self, documents, query, callbacks=None):
            if (key := (query, *(d.id for d in documents))) not in orders:
                orders[key] = reranker.compress_documents(documents, query)
            return orders[key]

    return Remembering()


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.local_models", description=__doc__)
    corpora.add_options(parser)
    parser.add_argument("--embeddings", default=DEFAULT_MODEL)
    parser.add_argument("--reranker")
    parser.add_argument("--histories", type=int, default=2, help="how many of LoCoMo's")
    parser.add_argument("--rerank-every", type=int, default=3, help="rerank every Nth question")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "This text is mostly not English")
    sets = {"LoCoMo": corpora.locomo(arguments.locomo)[: arguments.histories]}
    for code, language in (("en", "English"), ("zh", "Chinese")):
        sets[f"{language} chats"] = corpora.chats(code)
        sets[f"{language} tasks"] = corpora.requests(code, "task")
    samples = {sample.id: sample for samples in sets.values() for sample in samples}.values()

    embeddings = LocalEmbeddings(arguments.embeddings)
    embeddings.embed_query("load")
    service = MemoryService(embeddings=embeddings)
    started = time.process_time()
    for sample in samples:
        corpora.memorize(service, sample)
    count = sum(len(session.messages) for sample in samples for session in sample.sessions)
    print(f"Stored {count} messages, {(time.process_time() - started) * 1000 / count:.0f} ms each.")
    report("The embedder", sets, [("alone", service, {})])

    if arguments.reranker:
        reranker = remembering(LocalReranker(arguments.reranker))
        reranking = MemoryService(embeddings=embeddings, reranker=reranker)
        reranking.store = service.store
        reranking.retrieve_sync("What loads the model?", {"user_id": sample.id})
        step = arguments.rerank_every
        fewer = {n: [replace(s, qa_pairs=s.qa_pairs[::step]) for s in sets[n]] for n in sets}
        rows = [(f"weight {w}", reranking, ITEM_DEFAULTS | {"rerank_weight": w}) for w in WEIGHTS]
        report("The reranker, timed in its first row", fewer, [("without", service, {}), *rows])


def report(title: str, sets: dict, rows: list) -> None:
    counts = {name: sum(len(s.qa_pairs) for s in samples) for name, samples in sets.items()}

    def measured():
        for name, service, item in rows:
            started = time.process_time()
            shares = [recall(service, samples, item) for samples in sets.values()]
            took = (time.process_time() - started) * 1000 / sum(counts.values())
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            yield [name, *shares, f"{took:.0f}", peak]

    columns = [f"{name} ({count})" for name, count in counts.items()]
    print_table(f"{title}: recall at {DEPTHS}", ["", *columns, "ms a query", "Peak MB"], measured())


def recall(service: MemoryService, samples: list, item: dict) -> str:
    shares = {depth: [] for depth in DEPTHS}
    for sample, question in ((s, q) for s in samples for q in s.qa_pairs):
        context = service.retrieve_sync(
            question.question, {"user_id": sample.id}, as_of=corpora.asked_at(sample), item=item
        )
        if context["warnings"]:
            raise RuntimeError(context["warnings"])
        found, wanted = [i["message_ids"][0] for i in context["items"]], set(question.evidence)
        for depth in DEPTHS:
            shares[depth].append(len(wanted.intersection(found[:depth])) / len(wanted))
    return " / ".join(f"{mean(shares[depth]):.2f}" for depth in DEPTHS)


if __name__ == "__main__":
    main()
