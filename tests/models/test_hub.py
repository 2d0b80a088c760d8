"""Downloading, with the real client and a hub on this machine."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import ROOT
from tests.support.onnx_models import embedder, sentence_transformer, tokens

pytestmark = pytest.mark.slow

COMMIT = "ab" * 20
EMBED = """
import sys, langchain_memu
print(langchain_memu.LocalEmbeddings(sys.argv[1]).embed_query("bees"))
"""
AS_THE_RELEASE_DID = """
import sys, huggingface_hub
for name in ("tokenizer.json", "onnx/model.onnx"):
    huggingface_hub.hf_hub_download(sys.argv[1], name)
"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        folder = self.server.folder
        self.server.paths.append(self.path)
        if self.path.startswith("/api/models/"):
            names = [p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()]
            listing = {"id": "a/b", "sha": COMMIT, "siblings": [{"rfilename": n} for n in names]}
            body = json.dumps(listing).encode()
        else:
            file = folder / self.path.partition("/resolve/")[2].partition("/")[2]
            body = file.read_bytes() if file.is_file() else None
        self.send_response(403 if body is None or self.server.is_down else 200)
        self.send_header("X-Repo-Commit", self.server.commit)
        self.send_header("ETag", hashlib.sha1(body or b"").hexdigest())
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body or b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.paths, server.is_down = tmp_path / "repository", [], False
        server.commit = COMMIT
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        environment = {k: v for k, v in os.environ.items() if not k.startswith("HF_")} | {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "cache"),
        }

        def run(code=EMBED, model="acme/tiny"):
            server.paths.clear()
            command = [sys.executable, "-c", code, model]
            return subprocess.run(
                command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=120
            )

        server.run = run
        yield server
        server.shutdown()


def seen(done):
    assert done.returncode == 0, done.stderr
    return set(tokens(json.loads(done.stdout)))


def test_settings_and_weights_are_downloaded_and_then_no_request_is_made(hub):
    embedder(hub.folder, sentence_transformer({"pooling_mode": "cls"}), external=True)
    assert seen(hub.run()) == {"[CLS]"}
    assert seen(hub.run()) == {"[CLS]"}
    assert hub.paths == []


def test_an_older_cache_works_with_no_hub_and_is_completed_with_one(hub):
    embedder(hub.folder, sentence_transformer({"pooling_mode": "cls"}))
    hub.run(AS_THE_RELEASE_DID)
    hub.is_down = True
    assert "bees" in seen(done := hub.run())
    assert "Could not check" in done.stderr
    hub.is_down = False
    assert seen(hub.run()) == {"[CLS]"}


def test_the_default_is_fetched_at_its_pinned_revision(hub):
    embedder(hub.folder)
    hub.commit = "751bff37182d3f1213fa05d7196b954e230abad9"
    assert "bees" in seen(hub.run(model="Xenova/all-MiniLM-L6-v2"))
    assert all(hub.commit in path for path in hub.paths if "Xenova" in path)


def test_an_older_cache_of_the_default_needs_no_request(hub):
    embedder(hub.folder)
    hub.run(AS_THE_RELEASE_DID, "Xenova/all-MiniLM-L6-v2")
    assert "bees" in seen(hub.run(model="Xenova/all-MiniLM-L6-v2"))
    assert hub.paths == []


def test_a_repository_with_no_graph_says_what_to_do(hub):
    (embedder(hub.folder) / "onnx/model.onnx").unlink()
    assert "Name an ONNX copy" in hub.run().stderr
