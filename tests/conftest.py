import os
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, settings

from langchain_memu import LocalEmbeddings, LocalReranker, MemoryService
from langchain_memu.testing import HashingEmbeddings
from tests.support.servers import chroma_server, openai_server

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_hosted_services(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "LANGSMITH_", "LANGCHAIN_")):
            monkeypatch.delenv(name)


@pytest.fixture
def make_service():
    """Builds services on the hashing embedder, at a fixed time, and closes them."""
    made = []

    def make(**arguments):
        if "embedding" not in arguments.get("llm_profiles", {}):
            arguments.setdefault("embeddings", HashingEmbeddings())
        arguments.setdefault("clock", lambda: datetime(2025, 6, 15, 12, tzinfo=UTC))
        made.append(MemoryService(**arguments))
        return made[-1]

    yield make
    for service in made:
        service.close()


@pytest.fixture
def service(make_service):
    return make_service()


@pytest.fixture(scope="session")
def local_model():
    """The default embedder."""
    return LocalEmbeddings()


def _folder_in(variable):
    if not (folder := os.environ.get(variable)):
        pytest.skip(f"set {variable} to the model's folder; benchmarks/export_onnx.py makes one")
    return folder


@pytest.fixture(scope="session")
def multilingual():
    """The weights that `embeddings="multilingual"` names."""
    return LocalEmbeddings(_folder_in("MULTILINGUAL_FOLDER"))


@pytest.fixture(scope="session")
def cross_encoder():
    """The weights of `LocalReranker()`."""
    return LocalReranker(_folder_in("RERANKER_FOLDER"))


@pytest.fixture(scope="session")
def chroma_url(tmp_path_factory):
    with chroma_server(tmp_path_factory.mktemp("chroma")) as url:
        yield url


@pytest.fixture
def openai():
    with openai_server() as server:
        yield server


def pytest_collection_finish(session):
    # Sockets are limited to loopback once a test starts, so the model is fetched here.
    if any("local_model" in item.fixturenames for item in session.items):
        LocalEmbeddings().embed_query("load")
