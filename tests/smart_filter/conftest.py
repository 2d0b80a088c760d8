import pytest

from langchain_memu import SmartMemoryManager


@pytest.fixture
def manager(service):
    return SmartMemoryManager(service)
