"""Opening Chroma, limiting concurrent requests to it, and turning its failures into ours."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, Literal
from urllib.parse import urlsplit

from chromadb.api import ServerAPI
from chromadb.api.models.Collection import Collection
from chromadb.config import Settings, System

from langchain_memu.domain.config import StoreConfig
from langchain_memu.domain.errors import ConfigError, StoreError
from langchain_memu.models.embedder import Embedder
from langchain_memu.store.chroma import embedded
from langchain_memu.store.chroma.directory import FORMAT, Directory, check_format, holds_store
from langchain_memu.store.chroma.failures import translated
from langchain_memu.store.chroma.recovery.rebuild import recover
from langchain_memu.store.chroma.replacing import find_collection, replace_collection, settle

# Chroma Cloud's quotas. Any ready client may be a CloudClient, so all are held to them.
_CLOUD_BATCH = 300
_CONCURRENT_REQUESTS = 10
# A server takes 40 MiB a request, and a row with a vector of 4,096 numbers comes to 40 kB.
_SERVER_BATCH = 800
_SERVER_TIMEOUT_SECONDS = 120
_READS = ("read", "search")


def _nothing() -> None:
    pass


def _place(config: StoreConfig) -> str:
    """Return where a store is, for messages. A url is checked first, as it may hold a password."""
    if config.url is None:
        return str(config.path or ("memory" if config.client is None else "the server"))
    parts = urlsplit(config.url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
        raise ConfigError(
            'A Chroma url looks like "http://localhost:8000". '
            'For credentials, pass a ready "client".'
        )
    return f"{parts.scheme}://{parts.netloc}"


class SharedLock:
    """A lock that up to `width` threads may share, or one may hold alone. It is not reentrant."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._slots = threading.Semaphore(width)
        self._queue = threading.Lock()

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Take a slot, queueing behind a thread that waits for exclusive access."""
        with ExitStack() as held:
            with self._queue:
                held.enter_context(self._slots)
            yield

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Wait for every slot."""
        with self._queue, ExitStack() as held:
            for _ in range(self._width):
                held.enter_context(self._slots)
            yield


class Connection:
    """One Chroma collection: in memory, in a directory, or on a server.

    `embedder` is used only if a directory's vector index has to be rebuilt. With no
    `owner_field`, it opens only a store that exists, to `replace` it.
    """

    _collection: Collection

    def __init__(self, config: StoreConfig, owner_field: str | None, embedder: Embedder) -> None:
        self.is_remote = config.url is not None or config.client is not None
        self._name = config.collection
        self._metadata: dict[str, Any] = {
            "memu_format": FORMAT,
            "memu_rows_format": FORMAT,
            "memu_owner": owner_field or "",
        }
        self._embedder = embedder
        self._pid = os.getpid()
        self._requests = SharedLock(_CONCURRENT_REQUESTS)
        self._closed = False
        self._health: Literal["ok", "failed", "stopped"] = "ok"
        self._directory: Directory | None = None
        self._server: ServerAPI | None = None
        self._release_client: Callable[[], None] = _nothing
        with translated("open", "the server", is_remote=True):  # A url may not parse.
            self.place = _place(config)
        try:
            with self._translated("open"):
                self._open(config, creates=owner_field is not None)
            self._recover()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def request(self, action: str) -> Iterator[Collection]:
        """Provide the collection, turning any failure into a `StoreError` that names `action`."""
        self.check_usable()
        if self._health == "stopped" or (self._health == "failed" and action not in _READS):
            self._restart()
        try:
            with self._requests.shared(), self._translated(action):
                self.check_usable()
                yield self._collection
        except StoreError:
            if self._directory and self._health == "ok":
                self._health = "failed"
            raise

    def check_usable(self) -> None:
        """Raise if the store was closed, or belongs to the process this one was forked from."""
        if os.getpid() != self._pid:
            raise StoreError(embedded.FORKED)
        if self._closed:
            raise StoreError("The store is closed. Create a new MemoryService.")

    @property
    def rows_format(self) -> int:
        """The format of the rows, which is behind the store's until a migration has finished."""
        found: dict[str, Any] = self._collection.metadata
        return int(found.get("memu_rows_format", 1))

    def mark_format(self, *, rows_format: int) -> None:
        """Record that the store has `FORMAT`, and its rows `rows_format`, unless it says so."""
        with self.request("upgrade") as collection:
            if self._directory:
                self._directory.mark_format()
            if (collection.metadata["memu_format"], self.rows_format) != (FORMAT, rows_format):
                # Chroma replaces all of the metadata, and refuses this key even if unchanged.
                kept = {k: v for k, v in collection.metadata.items() if k != "hnsw:space"}
                formats = {"memu_format": FORMAT, "memu_rows_format": rows_format}
                collection.modify(metadata=kept | formats)

    def rewrite(self, copy: Callable[[Collection, Collection], None]) -> None:
        """Replace a directory's files with what `copy` writes. Other stores are left as is."""
        if (directory := self._directory) is None:
            return
        with self._requests.exclusive(), self._translated("rewrite"), ExitStack() as cleanup:
            self.check_usable()
            directory.remove_spares()
            cleanup.callback(directory.remove_spares)
            spare = directory.spare
            fresh, _, stop = embedded.start(spare, self._name, self._metadata)
            try:
                copy(self._collection, fresh)
                embedded.blank_unused_lengths(spare)
                directory.adopt_spare()
            finally:
                # Wherever an error or Ctrl-C fell, keep the copy that the marker names.
                if directory.data == spare:
                    self._collection = fresh
                    self._release_client, stop = stop, self._release_client
                stop()

    def replace(self, copy: Callable[[Collection, Collection], None]) -> None:
        """Like `rewrite`, but for a store at a url too. Afterwards it can only be closed."""
        self.rewrite(copy)
        if self._server:
            with self._translated("replace"):
                replace_collection(self._server, self._collection, self.batch_size, copy)

    def close(self) -> None:
        """Wait for running requests, then release everything but an injected client."""
        if os.getpid() != self._pid:
            return
        with self._requests.exclusive():
            if not self._closed:
                self._closed = True
                self._release_client()
                if self._directory:
                    self._directory.release()

    def _restart(self) -> None:
        """Reopen a directory's Chroma, which after a failed write may keep SQLite locked.

        Its next write would hang. Reads skip this: they still work, and opening needs disk space.
        """
        with self._requests.exclusive(), self._translated("reopen"):
            self.check_usable()
            if self._directory and self._health != "ok":
                stop, self._release_client, self._health = self._release_client, _nothing, "stopped"
                stop()
                self._collection, _, self._release_client = embedded.start(
                    self._directory.data, self._name, self._metadata
                )
                self._recover()
                self._health = "ok"

    def _recover(self) -> None:
        """Rebuild a directory's index if it is damaged. Chroma loads it at the first request."""
        if self._directory:
            with self._translated("recover the vector index of"):
                recover(self._directory.data, self._name, self._embedder)

    def _open(self, config: StoreConfig, *, creates: bool) -> None:
        if config.client is not None:
            self._collection = config.client.get_or_create_collection(
                self._name, metadata=self._metadata, embedding_function=None
            )
            self.batch_size: int = min(config.client.get_max_batch_size(), _CLOUD_BATCH)
        elif config.url is not None:
            api = self._server = self._connect(config.url)
            if not creates:
                settle(api, self._name)
                if find_collection(api, self._name) is None:
                    raise StoreError(f"{self.place} has no collection {self._name!r}. Check both.")
            model = api.get_or_create_collection(self._name, metadata=self._metadata)
            self._collection = Collection(api, model, embedding_function=None)
            self.batch_size = min(api.get_max_batch_size(), _SERVER_BATCH)
        else:
            embedded.check_not_forked()
            if not creates and not (config.path and holds_store(config.path)):
                raise StoreError(f"There is no store in {self.place}. Check the path.")
            self._directory = Directory(config.path) if config.path else None
            self._collection, self.batch_size, self._release_client = embedded.start(
                self._directory.data if self._directory else None, self._name, self._metadata
            )
        found = self._collection.metadata or {}
        check_format(found.get("memu_format"), f"Collection {self._name!r} in {self.place}")
        self.owner_field = self._metadata["memu_owner"] = str(found["memu_owner"])

    def _connect(self, url: str) -> ServerAPI:
        parts = urlsplit(url)
        secure = parts.scheme == "https"
        # Not `HttpClient`: it sends requests before a timeout can be set, and is never freed.
        settings = Settings(
            chroma_api_impl="chromadb.api.fastapi.FastAPI",
            chroma_server_host=url.rstrip("/"),
            chroma_server_http_port=parts.port or (443 if secure else 80),
            chroma_server_ssl_enabled=secure,
            anonymized_telemetry=False,
        )
        api = System(settings).instance(ServerAPI)  # type: ignore[type-abstract]
        # Chroma waits for ever on a silent server, and has no setting for that nor a way to close.
        if session := getattr(api, "_session", None):
            session.timeout = _SERVER_TIMEOUT_SECONDS
            self._release_client = session.close
        return api

    def _translated(self, action: str) -> AbstractContextManager[None]:
        return translated(action, self.place, is_remote=self.is_remote)
