"""Load a real server with clients that mix reads and writes, then look for lost writes.

python -m benchmarks.http_load [--clients 32] [--seconds 30] [--processes 4]

With --processes, one `serve` process and then that many share a Chroma server. Clients also forget,
and read each change back at once through another process, to look for stale reads.
"""

import argparse
import itertools
import os
import random
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import numpy as np

from langchain_memu import ALL_SCOPES, MemoryService, SmartMemoryManager
from tests.support.servers import chroma_server, free_port, listening

USERS = [f"u{number}" for number in range(8)]
MESSAGES_EACH, PAIRS_EACH = 100, 25
MIX = {"smart_filter": 35, "retrieve": 35, "memorize": 15, "add_and_review": 15}
SHARED_MIX = MIX | {"forget": 5}
THINGS = "parcel invoice laptop subscription refund password voucher bicycle".split()
TROUBLES = ["is late", "stopped working", "was charged twice", "went missing", "needs changing"]


def sentence(rng):
    return f"My {rng.choice(THINGS)} {rng.choice(TROUBLES)}, order {rng.getrandbits(48)}."


class Client:
    """Sends each request to the next server, and keeps every write that was acknowledged."""

    mix = MIX

    def __init__(self, urls, seed):
        self.http = httpx.Client(timeout=120, trust_env=False)
        self.rng, self.urls = random.Random(seed), itertools.cycle(urls)
        for _ in range(seed):
            next(self.urls)
        self.milliseconds, self.errors = defaultdict(list), []
        self.written, self.forgotten, self.read_back, self.stale = set(), set(), 0, []

    def run(self, until):
        with self.http:
            while time.monotonic() < until:
                [action] = self.rng.choices(list(self.mix), list(self.mix.values()))
                try:
                    getattr(self, action)(self.rng.choice(USERS), sentence(self.rng))
                except (httpx.HTTPError, LookupError) as error:
                    self.errors.append(f"{action}: {error!r}")

    def warm_up(self):
        """Have the server load its models and indexes, which each process does once."""
        with self.http:
            self.memorize("warm-up", sentence(self.rng))
            for user in USERS:
                self.retrieve(user, sentence(self.rng))
                self.smart_filter(user, sentence(self.rng))

    def post(self, name, route, **body):
        start = time.perf_counter()
        response = self.http.post(f"{next(self.urls)}/memory/v1{route}", json=body)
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
        [item] = self.post("memorize", "/memorize", messages=text, **thread)["items"]
        self.written.add((user, text))
        return item["id"]

    def add_and_review(self, user, text):
        pair = {"query": text, "response": "Sorry.", "user_id": user, "agent_name": "support"}
        memory_id = self.post("add a pair", "/conversations", **pair)["memory_id"]
        self.written.add((user, memory_id))
        quality, share = self.rng.uniform(0.5, 1), self.rng.random() < 0.2
        verdict = {"user_id": user, "quality_score": quality, "share": share}
        self.post("review", f"/conversations/{memory_id}/review", **verdict)
        self.written.add((user, memory_id, quality, share))
        return memory_id, quality


class CheckingClient(Client):
    """Reads each change back with its next request."""

    mix = SHARED_MIX

    def check(self, is_fresh, change):
        self.read_back += 1
        if not is_fresh:
            self.stale.append(f"stale after {change}")

    def recalls(self, user, text):
        found = self.post("retrieve", "/retrieve", queries=text, where={"user_id": user})
        return any(item["summary"] == text for item in found["items"])

    def memorize(self, user, text):
        item_id = super().memorize(user, text)
        self.check(self.recalls(user, text), f"memorize: {text}")
        return item_id

    def forget(self, user, text):
        item_id = self.memorize(user, text)
        self.written.remove((user, text))
        reply = self.post("forget", "/forget", where={"user_id": user}, ids=[item_id])
        self.forgotten.add((user, text))
        self.check(reply["removed"] == 1 and not self.recalls(user, text), f"forget: {text}")

    def add_and_review(self, user, text):
        reviewed = super().add_and_review(user, text)
        asking = {"query": text, "user_id": user, "agent_name": "support"}
        by_similarity = {"time_weight": 0, "quality_weight": 0, "min_quality_score": 0}
        found = self.post("smart-filter", "/conversations/smart-filter", **asking, **by_similarity)
        pairs = [(pair["memory_id"], pair["quality_score"]) for pair in found["memories"]]
        self.check(reviewed in pairs, f"review: {text}")


def open_service(option, place):
    return MemoryService(database_config={"metadata_store": {"provider": "chroma", option: place}})


def fill(store):
    rng = random.Random("fill")
    with open_service(*store) as service:
        manager = SmartMemoryManager(service)
        for user in USERS:
            said = [sentence(rng) for _ in range(MESSAGES_EACH)]
            service.memorize_sync(said, user={"user_id": user})
            for _ in range(PAIRS_EACH):
                memory_id = manager.add_conversation_sync(sentence(rng), "Sorry.", user, "support")
                manager.review_sync(memory_id, user, rng.uniform(0.5, 1))


def stored(store):
    """Read the store afresh, in the form of `Client.written`."""
    with open_service(*store) as service:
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


def serving(option, place):
    port = free_port()
    command = [sys.executable, "-m", "langchain_memu", "serve", f"--{option}", place]
    return listening([*command, "--port", port], port)


def measure(store, processes, kind, arguments):
    """Load the servers of one store. Print a report, and return the throughput and the faults."""
    fill(store)
    # Leaving this block kills the servers, so they have no chance to flush anything.
    with ExitStack() as servers, ThreadPoolExecutor(arguments.clients) as pool:
        urls = [servers.enter_context(serving(*store)) for _ in range(processes)]
        for number, url in enumerate(urls):
            Client([url], arguments.clients + number).warm_up()
        clients = [kind(urls, seed) for seed in range(arguments.clients)]
        load, start = os.getloadavg()[0], time.monotonic()
        list(pool.map(lambda client: client.run(start + arguments.seconds), clients))
        seconds = time.monotonic() - start
    found = stored(store)
    written = set().union(*(client.written for client in clients))
    forgotten = set().union(*(client.forgotten for client in clients))
    lost = (written - found) | (forgotten & found)
    writes = len(written | forgotten)
    errors = [error for client in clients for error in client.errors]
    stale = [read for client in clients for read in client.stale]
    report(clients, seconds)
    print(f"\nServers: {processes}. Clients: {len(clients)}. Cores: {os.cpu_count()}.")
    print(f"Load average {load:.1f} at the start")
    print(f"{len(errors)} errors; {len(lost)} of {writes:,} acknowledged writes lost")
    if read_back := sum(client.read_back for client in clients):
        print(f"{len(stale)} of {read_back:,} reads after a change were stale\n")
    requests = sum(len(values) for client in clients for values in client.milliseconds.values())
    return requests / seconds, [*errors, *lost, *stale]


def compare_processes(arguments):
    """Measure one process and then several, each on a new Chroma server. Return the faults."""
    rates, faults = [], []
    for processes in (1, arguments.processes):
        with tempfile.TemporaryDirectory() as path, chroma_server(path) as url:
            rate, found = measure(("url", url), processes, CheckingClient, arguments)
        rates.append(rate)
        faults += found
    one, several = rates
    print(
        f"Requests a second: {several:.1f} with {arguments.processes} processes, "
        f"{one:.1f} with one ({several / one:.2f} times)"
    )
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    os.environ.pop("MEMU_URL", None)
    os.environ.pop("MEMU_TOKEN", None)
    if arguments.processes:
        faults = compare_processes(arguments)
    else:
        with tempfile.TemporaryDirectory() as path:
            _, faults = measure(("path", path), 1, Client, arguments)
    sys.exit("\n".join(map(str, faults[:10])) or 0)


if __name__ == "__main__":
    main()
