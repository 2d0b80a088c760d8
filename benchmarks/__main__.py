"""Run this library beside langchain-chroma, LangGraph's InMemoryStore and mem0."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import corpora, recall, speed
from benchmarks.bench import Bench

USUAL = {
    "recall": recall.recall,
    "many-users": speed.many_users,
    "one-user": speed.one_user,
    "bulk": speed.bulk,
}
PARTS = USUAL | {"stores": speed.stores, "reranker": recall.reranker}


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"{name:12}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", help=f"default: {' '.join(USUAL)}")
    corpora.add_options(parser)
    parser.add_argument(
        "--histories", type=int, metavar="N", help="for recall, only the first N of each data set"
    )
    parser.add_argument(
        "--keep", type=Path, default=".bench", help="where vectors and large stores are kept"
    )
    parser.add_argument(
        "--only", action="append", default=[], metavar="TEXT", help="only rows named with this"
    )
    parser.add_argument("--users", type=int, default=200, help="users in the larger shared store")
    parser.add_argument("--items", type=int, default=50_000, help="items of the one large user")
    arguments = parser.parse_args()
    if unknown := [part for part in arguments.parts if part not in PARTS]:
        parser.error(f"unknown part {unknown[0]!r}; use {', '.join(PARTS)}")

    arguments.keep.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=arguments.keep) as scratch:
        locomo = corpora.locomo(arguments.locomo)
        data_sets = corpora.data_sets(locomo, arguments.prefeval, arguments.longmemeval)
        bench = Bench(
            locomo,
            {name: samples[: arguments.histories] for name, samples in data_sets.items()},
            arguments.keep,
            Path(scratch),
            arguments.only,
            arguments.users,
            arguments.items,
        )
        for part in arguments.parts or USUAL:
            PARTS[part](bench)


if __name__ == "__main__":
    main()
