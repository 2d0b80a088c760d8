"""A clock that a test moves, and an embedder that shows what it was given."""

from datetime import UTC, datetime

from langchain_memu.testing import HashingEmbeddings


class Clock:
    now = datetime(2025, 6, 1, tzinfo=UTC)

    def __call__(self):
        return self.now


class WatchedEmbeddings(HashingEmbeddings):
    def __init__(self):
        super().__init__()
        self.seen = []

    def embed_query(self, text):
        self.seen.append(text)
        return super().embed_query(text)
