import pytest

from tests.support import run_python


@pytest.mark.slow
def test_a_missing_extra_names_its_install_command_and_breaks_nothing_else():
    code = """
import inspect, sys
sys.modules["langchain"] = sys.modules["langchain_classic"] = None
import langchain_memu
from langchain_memu import *
assert "MemuMemory" in dict(inspect.getmembers(langchain_memu))
for line in ("from langchain_memu import MemuMiddleware", "import langchain_memu.classic"):
    try:
        exec(line)
    except ImportError as error:
        print(str(error).partition("Run: ")[2])
"""
    result = run_python(code)
    assert result.stdout.splitlines() == [
        'pip install "langchain-memu[agents]"',
        'pip install "langchain-memu[classic]"',
    ], result.stderr
