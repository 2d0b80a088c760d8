import time
import uuid

import chromadb
import pytest

from langchain_memu.testing import HashingEmbeddings
from tests.store.clients import Watched, on_server


@pytest.fixture(scope="session")
def chroma():
    with chromadb.EphemeralClient() as client:
        yield client


@pytest.fixture
def join(make_service, chroma):
    """Makes services that share only a collection, as processes do. Each has a watched `client`.

    Batches are small, so that a few messages take several.
    """
    default = uuid.uuid4().hex

    def make(collection=default, batch=10, budget=512, **arguments):
        client = Watched(chroma, batch)
        database = on_server(client=client, collection=collection) | {"index_budget_mb": budget}
        arguments.setdefault("embeddings", HashingEmbeddings(16))
        service = make_service(database_config=database, **arguments)
        service.client = client
        return service

    return make


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on."""

    def advance(hours=2):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + 3600 * hours)

    return advance
