"""Who is served. Other machines are only pretended: no test here opens a socket."""

import pytest
from click.testing import CliRunner
from fastapi import FastAPI
from fastapi.testclient import TestClient

from langchain_memu import ConfigError
from langchain_memu.cli import main
from langchain_memu.server import create_app
from tests.server.support import PREFIX, post
from tests.support import ANA, run_python

ELSEWHERE = ("192.0.2.1", 50000)


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ("localhost", "LOCALHOST:8100", "127.0.0.1:1", "[::1]:8100")),
        *((host, 400) for host in ("", "shop.test", "localhost.shop.test", "127.0.0.1.shop.test")),
        *((host, 400) for host in ("localhost:80@shop.test", "0.0.0.0", "[::1")),
    ],
)
def test_without_a_token_the_host_must_be_loopback(service, client_of, host, status):
    assert client_of(service).get("/health", headers={"Host": host}).status_code == status


def test_without_a_token_another_machine_is_refused_whatever_its_host_header(service, client_of):
    assert "token" in post(client_of(service, client=ELSEWHERE), "/list", 403, where=ANA)["detail"]
    post(client_of(service, client=("::ffff:127.0.0.1", 1)), "/list", where=ANA)


def test_every_route_needs_the_token(service, client_of):
    client = client_of(service, "secret")
    routes = [path for path in client.get("/openapi.json").json()["paths"] if path != "/health"]
    assert len(routes) == 16
    for route in routes:
        for given in (b"", b"secret", b"Bearer ", b"Bearer secre", b"Basic secret", b"Bearer \xe9"):
            response = client.post(route, json={}, headers={"Authorization": given})
            assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer")


def test_the_token_admits_any_machine_and_host(service, client_of):
    headers = {"Authorization": "bearer secret", "Host": "memory.test"}
    post(client_of(service, "secret", client=ELSEWHERE, headers=headers), "/list", where=ANA)


def test_a_mounted_app_keeps_its_guard(service):
    host = FastAPI()
    host.mount("/memu", create_app(service, "secret"))
    client, route = TestClient(host), f"/memu{PREFIX}/list"

    assert "/memu/openapi.json" in client.get("/memu/docs").text
    assert client.post(route, json={"where": ANA}).status_code == 401
    client.headers["Authorization"] = "Bearer secret"
    assert client.post(route, json={"where": ANA}).json() == {"results": [], "total": 0}


@pytest.mark.parametrize("token", ["", " ", "two words", "密码", b"secret"])
def test_an_unusable_token_is_refused(service, token):
    with pytest.raises(ConfigError, match="token"):
        create_app(service, token)


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Runs the command with a mock for uvicorn, and returns the addresses that it asked for."""

    def run(*arguments, token=None):
        hosts = []
        monkeypatch.setattr("uvicorn.run", lambda app, host, **_: hosts.append(host))
        command = ["serve", "--path", str(tmp_path / "memory"), *arguments]
        return CliRunner().invoke(main, command, env={"MEMU_TOKEN": token}), hosts

    return run


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "memory.test"])
@pytest.mark.parametrize("token", [None, ""])
def test_the_command_will_not_leave_loopback_without_a_token(serve, tmp_path, host, token):
    result, hosts = serve("--host", host, token=token)
    assert (result.exit_code, hosts) == (2, [])
    assert "MEMU_TOKEN" in result.output
    assert not (tmp_path / "memory").exists()


def test_the_command_binds_to_loopback_unless_told_otherwise(serve, local_model):
    assert serve()[1] == ["127.0.0.1"]
    assert serve("--host", "0.0.0.0", token="secret")[1] == ["0.0.0.0"]


def test_without_the_extra_the_error_names_the_install_command(tmp_path):
    code = "import sys; sys.modules['fastapi'] = None; from langchain_memu.cli import main; main()"
    run = run_python(code, "serve", "--path", tmp_path)
    assert "pip install 'langchain-memu[server]'" in run.stderr
    assert "Traceback" not in run.stderr


def test_the_test_clients_host_is_served_only_in_process(service):
    app = create_app(service)
    assert TestClient(app).get("/health").status_code == 200
    assert TestClient(app, client=("127.0.0.1", 1)).get("/health").status_code == 400
