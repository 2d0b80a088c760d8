"""Servers that the tests start on loopback."""

import json
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from langchain_memu.testing import HashingEmbeddings


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def listening(command, port, **options):
    """Runs a command until the block ends, and waits for it to accept connections."""
    options = {"stdout": subprocess.DEVNULL} | options
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            deadline = time.monotonic() + 90
            while True:
                assert process.poll() is None, f"{command[0]} exited"
                assert time.monotonic() < deadline, f"{command[0]} did not start"
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@contextmanager
def app_server(app):
    """Serves an ASGI app from a thread of this process, so that a test can also call its parts."""
    import uvicorn  # The deployment tests have no server extra.

    server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def chroma_server(path, port=None):
    port = port or free_port()
    chroma = Path(sys.executable).with_name("chroma")
    return listening([chroma, "run", "--path", path, "--host", "127.0.0.1", "--port", port], port)


class _OpenAIHandler(BaseHTTPRequestHandler):
    """Replies come from `server.script`.

    Each is text, a status, raw bytes, a status with a JSON body, None to hang, or a function from
    the request to one of those.
    """

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        keys = (self.headers[name] for name in ("Authorization", "X-Api-Key", "Api-Key"))
        key = " ".join(filter(None, keys)) or None
        server.requests.append({"path": self.path, "key": key, **body})
        reply = server.script.pop(0) if len(server.script) > 1 else server.script[0]
        if callable(reply):
            reply = reply(server.requests[-1])
        if reply is None:
            server.stopping.wait(10)
            self.close_connection = True
        elif isinstance(reply, int):
            self._send(reply, {"error": {"message": f"refused {key}"}})
        elif isinstance(reply, tuple):
            self._send(*reply)
        elif isinstance(reply, bytes):
            self._send(200, reply)
        elif self.path.endswith("/embeddings"):
            vectors = HashingEmbeddings(64).embed_documents(body["input"])
            self._send(200, {"data": [{"index": n, "embedding": v} for n, v in enumerate(vectors)]})
        else:
            message = {"role": "assistant", "content": reply}
            usage = {"prompt_tokens": 40, "completion_tokens": 2, "total_tokens": 42}
            choice = {"index": 0, "finish_reason": "stop", "message": message}
            self._send(
                200, {"id": "1", "model": body["model"], "choices": [choice], "usage": usage}
            )

    def _send(self, status, content):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def openai_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), _OpenAIHandler) as server:
        server.script, server.requests, server.stopping = ["{}"], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.stopping.set()
        server.shutdown()
