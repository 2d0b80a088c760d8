"""The standard streams and the end of a process that an MCP client has started."""

import json
import os
import sys
import threading
from contextlib import suppress
from typing import NoReturn, TextIO

_FIRST_REQUEST_SECONDS = 2


def claim_stdout() -> TextIO:
    """Return standard output, and send all else that is written to it to standard error."""
    output = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return output


def refuse_handshake(output: TextIO, reason: str) -> None:
    """Tell a client why the server cannot start. It would only report a closed connection.

    This does not use the SDK, whose absence is one of the reasons.
    """

    def refuse() -> None:
        # Unbuffered, since Python cannot exit while a thread waits in a buffered read.
        with suppress(OSError, ValueError), open(0, "rb", buffering=0, closefd=False) as lines:
            for request in map(json.loads, lines):
                if isinstance(request, dict) and "id" in request:
                    error = {"code": -32603, "message": reason}
                    reply = {"jsonrpc": "2.0", "id": request["id"], "error": error}
                    print(json.dumps(reply), file=output, flush=True)

    if not os.isatty(0):
        thread = threading.Thread(target=refuse, daemon=True)
        thread.start()
        thread.join(_FIRST_REQUEST_SECONDS)


def exit_now() -> NoReturn:
    """End the process without waiting for threads that read input or download a model."""
    with suppress(OSError):
        sys.stderr.flush()
    os._exit(0)
