import json
from itertools import count

import pytest


@pytest.fixture
def load(service, tmp_path):
    """Saves text, bytes or JSON as a file, stores it for a new user, and returns their items."""
    users = count()

    def run(name, content, **arguments):
        if not isinstance(content, str | bytes):
            content = json.dumps(content, indent=1, ensure_ascii=False)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        user = {"user_id": f"reader-{next(users)}"}
        service.memorize_sync(resource_url=tmp_path / name, user=user, **arguments)
        return service.list_items(user)

    return run


@pytest.fixture
def said(load):
    """`load`, returning each item's speaker and text."""
    return lambda *a, **k: [(item["speaker"], item["summary"]) for item in load(*a, **k)]
