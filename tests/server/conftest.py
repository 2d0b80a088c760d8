import os
import sys
import uuid
from contextlib import contextmanager

import httpx
import pytest
from fastapi.testclient import TestClient

from langchain_memu.server import create_app
from tests.support.servers import free_port, listening


@pytest.fixture(scope="session")
def serving(local_model):
    """Runs `langchain-memu serve` in a process of its own, which is killed at the end."""

    @contextmanager
    def serve(path, **environment):
        port = free_port()
        command = [sys.executable, "-m", "langchain_memu", "serve", "--path", path, "--port", port]
        kept = {k: v for k, v in os.environ.items() if not k.startswith(("MEMU_", "LANG"))}
        with (
            listening(command, port, env=kept | {"HF_HUB_OFFLINE": "1"} | environment) as url,
            httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
        ):
            yield client

    return serve


@pytest.fixture(scope="package")
def server(serving, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("served")) as client:
        yield client


@pytest.fixture
def user():
    """A scope that no other test of the shared server uses."""
    return {"user_id": uuid.uuid4().hex}


@pytest.fixture
def client_of():
    """Builds a client that calls an app in this process, with no socket."""

    def build(service, token=None, **options):
        app = create_app(service, token)
        return TestClient(app, "http://localhost", raise_server_exceptions=False, **options)

    return build
