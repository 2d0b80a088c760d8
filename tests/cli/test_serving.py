"""What `serve` and `demo --serve` print and serve. A mock stands in for uvicorn."""

import pytest
from fastapi.testclient import TestClient

from tests.server.support import post
from tests.support import texts


@pytest.fixture
def while_serving(monkeypatch):
    """Sets what is done with a client of the app, in place of listening."""
    monkeypatch.delenv("MEMU_TOKEN", raising=False)

    def set_(use):
        monkeypatch.setattr(
            "uvicorn.run", lambda app, **_: use(TestClient(app, "http://localhost"))
        )

    return set_


@pytest.mark.parametrize(
    ("host", "shown"),
    [("localhost", "localhost"), ("::1", "[::1]"), ("0.0.0.0", "127.0.0.1"), ("::", "[::1]")],
)
def test_serve_prints_the_inspectors_address(cli, while_serving, host, shown):
    while_serving(lambda client: client.get("/inspect").raise_for_status())
    printed = cli("serve", "--host", host, "--port", 81, "--token", "secret").stdout
    assert printed == f"Inspector: http://{shown}:81/inspect\n"


def test_the_demo_serves_its_sample_and_adds_it_once(cli, while_serving):
    seen = []

    def look(client):
        profile = texts(post(client, "/profile", where={"user_id": "小雨"})["results"])
        assert "住在苏州。" in profile and "住在杭州。" not in profile
        assert (
            post(client, "/retrieve", where={"user_id": "demo"}, queries="Dog?")["warnings"] == []
        )
        seen.append(
            (post(client, "/owners")["total"], post(client, "/conversations/queue")["total"])
        )

    while_serving(look)
    assert cli("demo", "--serve", "--path", "kept").stderr == ""
    assert "no sample was added" in cli("demo", "--serve", "--path", "kept").stdout
    assert seen == [(2, 3), (2, 3)]


def test_the_demo_takes_the_token(cli, while_serving, monkeypatch):
    refusals = []
    while_serving(lambda client: refusals.append(post(client, "/owners", 401)))
    monkeypatch.setenv("MEMU_TOKEN", "secret")
    cli("demo", "--serve")
    assert len(refusals) == 1
