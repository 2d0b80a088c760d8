"""A ready client that passes requests on to real Chroma, and lets a test watch or break them."""

import threading
import uuid
from functools import partial

WRITES = ("upsert", "update", "delete")


class Watched:
    """Refuses what exceeds Chroma Cloud's quotas, and calls `before` and `after` each request."""

    def __init__(self, client, batch=5461):
        self._client, self._batch = client, batch
        self._running = threading.Semaphore(10)
        self.before = self.after = lambda method, request: None

    def get_max_batch_size(self):
        return self._batch

    def get_or_create_collection(self, name, **options):
        self.collection = self._client.get_or_create_collection(name, **options)
        return _Collection(self)

    def send(self, method, **request):
        self.before(method, request)
        assert self._running.acquire(blocking=False), "over 10 concurrent requests"
        try:
            _check_request(method, request)
            reply = getattr(self.collection, method)(**request)
        finally:
            self._running.release()
        if method == "get":
            _check_metadata(reply["metadatas"] or ())
        self.after(method, request)
        return reply

    def break_down(self, after_writes, *, loses_reply):
        """Lets some writes through, and then fails every request until `mend`."""
        self.writes, self.is_broken = 0, False

        def before(method, _):
            self.writes += method in WRITES
            if self.is_broken or (self.writes > after_writes and not loses_reply):
                self.is_broken = True
                raise ConnectionError("the request was lost")

        def after(*_):
            if self.writes > after_writes:
                self.is_broken = True
                raise ConnectionError("the reply was lost")

        self.before, self.after = before, after

    def mend(self):
        self.before = self.after = lambda method, request: None

    def pause(self, at, action):
        """Runs `action` once, before the first request that `at(method, request)` picks."""

        def before(method, request):
            if at(method, request):
                self.mend()
                action()

        self.before = before


class _Collection:
    def __init__(self, client):
        self.metadata = client.collection.metadata
        for method in (*WRITES, "get", "query"):
            setattr(self, method, partial(client.send, method))


def _check_request(method, request):
    ids = request.get("ids") or ()
    assert ids or request.get("limit") or request.get("n_results"), f"an unbounded {method}"
    assert max(len(ids), request.get("limit") or 0, request.get("n_results") or 0) <= 300
    assert all(len(row_id.encode()) <= 128 for row_id in ids)
    assert all(len(text.encode()) <= 16_384 for text in request.get("documents", ()))
    assert len((request.get("where") or {}).get("$and", ())) <= 8
    _check_metadata(request.get("metadatas", ()))


def _check_metadata(rows):
    for metadata in rows:
        assert len(metadata) <= 32
        assert all(
            len(k.encode()) <= 36 and len(str(v).encode()) <= 4096 for k, v in metadata.items()
        )


def on_server(**store):
    """The `database_config` of a url or a client, with a collection of its own unless named."""
    return {"metadata_store": {"provider": "chroma", "collection": uuid.uuid4().hex, **store}}


def finishes(method, request):
    """Picks the request that makes a large change take effect."""
    return any(metadata.get("finished") for metadata in request.get("metadatas", ()))
