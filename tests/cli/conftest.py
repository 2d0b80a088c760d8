import pytest
from click.testing import CliRunner

from langchain_memu.cli import main


@pytest.fixture
def cli(tmp_path, monkeypatch, local_model):
    """Runs the command in an empty directory and checks its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
