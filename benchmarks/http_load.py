"""Load a real server with clients that mix reads and writes, then look for lost writes.

python -m benchmarks.http_load [--clients 32] [--seconds 30]
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np

from langchain_memu import ALL_SCOPES, MemoryService, SmartMemoryManager
from tests.support.servers import free_port, listening

USERS = [f"u{number}" for number in range(8)]
MESSAGES_EACH, PAIRS_EACH = 100, 25
MIX = {"smart_filter": 35, "retrieve": 35, "memorize": 15, "add_and_review": 15}
THINGS = "parcel invoice laptop subscription refund password voucher bicycle".split()
TROUBLES = ["is late", "stopped working", "was charged twice", "went missing", "needs changing"]


def sentence(rng):
    return f"My {rng.choice(THINGS)} {rng.choice(TROUBLES)}, order {rng.getrandbits(48)}."


class Client:
    """Sends one request after another, and keeps every write that was acknowledged."""

    def __init__(self, url, seed):
        self.http = httpx.Client(base_url=f"{url}/memory/v1", timeout=120, trust_env=False)
        self.rng = random.Random(seed)
        self.milliseconds, self.errors, self.written = defaultdict(list), [], set()

    def run(self, until):
        with self.http:
            while time.monotonic() < until:
                [action] = self.rng.choices(list(MIX), list(MIX.values()))
                try:
                    getattr(self, action)(self.rng.choice(USERS), sentence(self.rng))
                except (httpx.HTTPError, LookupError) as error:
                    self.errors.append(f"{action}: {error!r}")

    def post(self, name, route, **body):
        start = time.perf_counter()
        response = self.http.post(route, json=body)
        self.milliseconds[name].append(1000 * (time.perf_counter() - start))
        return response.raise_for_status().json()

    def smart_filter(self, user, text):
        asking = {"query": text, "user_id": user, "agent_name": "support"}
        if not self.post("smart-filter", "/conversations/smart-filter", **asking)["memories"]:
            raise LookupError("no pair was found")

    def retrieve(self, user, text):
        if not self.post("retrieve", "/retrieve", queries=text, where={"user_id": user})["items"]:
            raise LookupError("no item was found")

    def memorize(self, user, text):
        thread = {"user": {"user_id": user}, "conversation_id": "chat"}
        self.post("memorize", "/memorize", messages=text, **thread)
        self.written.add((user, text))

    def add_and_review(self, user, text):
        pair = {"query": text, "response": "Sorry.", "user_id": user, "agent_name": "support"}
        memory_id = self.post("add a pair", "/conversations", **pair)["memory_id"]
        self.written.add((user, memory_id))
        quality, share = self.rng.uniform(0.5, 1), self.rng.random() < 0.2
        verdict = {"user_id": user, "quality_score": quality, "share": share}
        self.post("review", f"/conversations/{memory_id}/review", **verdict)
        self.written.add((user, memory_id, quality, share))


def fill(path):
    rng = random.Random("fill")
    with MemoryService(path) as service:
        manager = SmartMemoryManager(service)
        for user in USERS:
            said = [sentence(rng) for _ in range(MESSAGES_EACH)]
            service.memorize_sync(said, user={"user_id": user})
            for _ in range(PAIRS_EACH):
                memory_id = manager.add_conversation_sync(sentence(rng), "Sorry.", user, "support")
                manager.review_sync(memory_id, user, rng.uniform(0.5, 1))


def stored(path):
    """Read the directory afresh, in the form of `Client.written`."""
    with MemoryService(path) as service:
        found = {(i["scope"]["user_id"], i["summary"]) for i in service.list_items(ALL_SCOPES)}
        for pair in SmartMemoryManager(service).list_conversations(ALL_SCOPES):
            key = pair["user_id"], pair["memory_id"]
            found |= {key, (*key, pair["quality_score"], pair["shared"])}
    return found


def report(clients, seconds):
    timings = defaultdict(list)
    for client in clients:
        for name, values in client.milliseconds.items():
            timings[name] += values
    print("| Request | Count | Per second | p50 ms | p95 ms |\n|---|---|---|---|---|")
    for name, values in [*sorted(timings.items()), ("all", np.concatenate([*timings.values()]))]:
        p50, p95 = np.percentile(values, [50, 95])
        print(
            f"| {name} | {len(values):,} | {len(values) / seconds:.1f} | {p50:,.0f} | {p95:,.0f} |"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=30)
    arguments = parser.parse_args()
    os.environ.pop("MEMU_URL", None)
    os.environ.pop("MEMU_TOKEN", None)
    with tempfile.TemporaryDirectory() as path:
        fill(path)
        port = free_port()
        command = [sys.executable, "-m", "langchain_memu", "serve", "--path", path, "--port", port]
        # Leaving this block kills the server, so it has no chance to flush anything.
        with listening(command, port) as url, ThreadPoolExecutor(arguments.clients) as pool:
            clients = [Client(url, seed) for seed in range(arguments.clients)]
            load, start = os.getloadavg()[0], time.monotonic()
            list(pool.map(lambda client: client.run(start + arguments.seconds), clients))
            seconds = time.monotonic() - start
        written = set().union(*(client.written for client in clients))
        lost = written - stored(path)
    errors = [error for client in clients for error in client.errors]
    report(clients, seconds)
    print(f"\n{len(clients)} clients, {os.cpu_count()} cores, load average {load:.1f} at the start")
    print(f"{len(errors)} errors; {len(lost)} of {len(written):,} acknowledged writes lost")
    sys.exit("\n".join(map(str, [*errors, *lost][:10])) or 0)


if __name__ == "__main__":
    main()
