from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    """Only the classic adapter, and LangMem's own code, may cause a deprecation warning."""
    for item in items:
        if item.path.parent == Path(__file__).parent:
            is_exempt = item.path.stem in ("test_classic", "test_langmem")
            for kind in ("DeprecationWarning", "PendingDeprecationWarning"):
                action = "ignore" if is_exempt else "error"
                item.add_marker(pytest.mark.filterwarnings(f"{action}::{kind}"))
