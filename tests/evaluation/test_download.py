import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from langchain_memu import InputError
from langchain_memu.evaluation import load_dataset
from langchain_memu.evaluation.datasets.loading import DATASETS
from tests.evaluation.data import locomo
from tests.support.servers import free_port

BODY = json.dumps([locomo()]).encode()


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body, length = self.server.replies.pop(0)
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def publish_at(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "*")

    def publish(port):
        url = f"http://127.0.0.1:{port}/locomo10.json"
        monkeypatch.setitem(DATASETS, "locomo", replace(DATASETS["locomo"], url=url))
        return url

    return publish


@pytest.fixture
def publisher(publish_at):
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        publish_at(server.server_port)
        yield server
        server.shutdown()


def files(folder):
    return [path.name for path in folder.rglob("*") if path.is_file()]


def test_a_data_set_is_downloaded_once_and_its_licence_is_shown(publisher, tmp_path, capsys):
    publisher.replies = [(200, BODY, len(BODY))]
    first = load_dataset("locomo")
    assert "CC BY-NC 4.0" in capsys.readouterr().err
    assert first[0].id == "conv-1"
    assert load_dataset("locomo") == first
    assert files(tmp_path) == ["locomo10.json"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((404, b"", 0), "404"),
        ((200, BODY[:50], len(BODY)), "closed after 50"),
        ((200, b"<html>Sign in", 13), "not valid JSON"),
    ],
    ids=["missing", "cut off", "login page"],
)
def test_a_bad_download_is_not_cached(publisher, tmp_path, reply, cause):
    publisher.replies = [reply, (200, BODY, len(BODY))]
    with pytest.raises(InputError, match=cause):
        load_dataset("locomo")
    assert files(tmp_path) == []
    assert load_dataset("locomo")[0].id == "conv-1"


def test_with_no_network_the_error_says_where_to_get_the_file_and_how_to_pass_it(publish_at):
    url = publish_at(free_port())
    with pytest.raises(InputError) as caught:
        load_dataset("locomo")
    assert all(part in str(caught.value) for part in (url, "path=FILE", "--data FILE"))
