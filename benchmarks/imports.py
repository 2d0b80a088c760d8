"""Importing assistant-heavy history with the default embedder, beside another checkout's code."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import corpora
from benchmarks.bench import print_table

# It runs with each checkout's own package, so it uses only released calls.
_IMPORT = """
import json, sys, time
from langchain_memu import MemoryService
with MemoryService(sys.argv[2]) as service:
    service.memorize_sync("Warming up.", user={"user_id": "other"})
    clock, processor = time.perf_counter(), time.process_time()
    service.memorize_sync(resource_url=sys.argv[1], user={"user_id": "u1"})
    print(json.dumps([time.perf_counter() - clock, time.process_time() - processor]))
"""


def _seconds(checkout: Path, file: Path) -> list[float]:
    with TemporaryDirectory() as store:
        command, env = [sys.executable, "-c", _IMPORT, file, store], os.environ.copy()
        env["PYTHONPATH"] = str(checkout.resolve())
        return json.loads(subprocess.check_output(command, cwd=checkout, env=env))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.imports", description=__doc__)
    corpora.add_options(parser)
    parser.add_argument("--against", type=Path, required=True, help="the other checkout")
    arguments = parser.parse_args()
    if arguments.longmemeval is None:
        parser.error("this needs --longmemeval")
    sessions = corpora.pooled("LongMemEval", arguments.longmemeval)[0].sessions
    chats = [
        {"conversation_id": s.id, "messages": [[turn.role, turn.content] for turn in s.messages]}
        for s in sessions
    ]
    with TemporaryDirectory() as scratch:
        (file := Path(scratch, "history.json")).write_text(json.dumps(chats))
        ours, theirs = (_seconds(c, file) for c in (Path(__file__).parents[1], arguments.against))
    print_table(
        f"Importing {sum(len(session.messages) for session in sessions):,} messages, in seconds",
        ["", "This checkout", "The other", "Ratio"],
        (
            [name, f"{a:.1f}", f"{b:.1f}", f"{a / b:.2f}"]
            for name, a, b in zip(("Clock", "Processor"), ours, theirs, strict=True)
        ),
    )


if __name__ == "__main__":
    main()
