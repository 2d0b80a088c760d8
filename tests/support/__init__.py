"""Small helpers that many tests share."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
ANA = {"user_id": "ana"}
BEN = {"user_id": "ben"}


def texts(result):
    """The text of each item in a result or a list of items."""
    return [item["summary"] for item in (result["items"] if isinstance(result, dict) else result)]


def stages(context):
    return [stage["name"] for stage in context["trace"]]


def tasks(llm):
    return [call.task for call in llm.calls]


def run_python(code, *arguments):
    """Runs code in a new process."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
