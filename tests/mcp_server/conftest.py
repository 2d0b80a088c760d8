import pytest


@pytest.fixture
def store(tmp_path, local_model):
    """Where the server keeps its memory. Its embedder is in the cache."""
    return tmp_path / "记忆"
