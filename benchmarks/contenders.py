"""Each memory behind the same two calls. A class imports its library only when it is used."""

import os
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any

from langchain_core.embeddings import Embeddings

from benchmarks import corpora
from langchain_memu.evaluation import Session, Turn

K = 10


class Contender:
    """A memory kept in `folder`."""

    writers = 1
    """How many threads build a large store, which is not timed."""

    def __init__(self, folder: Path, embeddings: Embeddings, **options: Any) -> None:
        self.embeddings = embeddings
        self.open(folder, **options)

    def open(self, folder: Path) -> None:
        raise NotImplementedError

    def add(self, user: str, session: Session) -> None:
        """Store a session's messages, in one call if the library has one."""
        raise NotImplementedError

    def search(self, user: str, query: str, now: datetime | None) -> list[str]:
        """Return the ids of the user's best `K` messages."""
        raise NotImplementedError

    def close(self) -> None:
        """Leave the folder ready for another process."""


def labelled(turn: Turn) -> str:
    """A message for a store that has no notion of a speaker."""
    return f"{turn.speaker}: {turn.content}" if turn.speaker else turn.content


class Memu(Contender):
    """This library. The options are `MemoryService`'s."""

    writers = 4

    def open(self, folder: Path, **options: Any) -> None:
        from langchain_memu import MemoryService

        self.service = MemoryService(folder, embeddings=self.embeddings, **options)

    def add(self, user, session):
        corpora.memorize_session(self.service, user, session)

    def search(self, user, query, now):
        context = self.service.retrieve_sync(query, {"user_id": user}, as_of=now)
        if context["warnings"]:
            raise RuntimeError(context["warnings"])
        return [item["message_ids"][0] for item in context["items"]]

    def close(self):
        self.service.close()


class MemuInChain(Memu):
    """This library as the retriever of an LCEL chain, scoped by the run's config."""

    def search(self, user, query, now):
        retriever = self.service.as_retriever(k=K, options={"as_of": now})
        chain = retriever | (lambda found: [d.metadata["message_ids"][0] for d in found])
        return chain.invoke(query, {"configurable": {"user_id": user}})


class MemuReranked(Memu):
    """This library with `LocalReranker` as it comes."""

    def open(self, folder):
        from langchain_memu import LocalReranker

        super().open(folder, reranker=LocalReranker())


class LangchainChroma(Contender):
    writers = 4

    def open(self, folder: Path, *, filtered: bool = True) -> None:
        from chromadb.config import Settings
        from langchain_chroma import Chroma

        self.filtered = filtered
        self.store = Chroma(
            embedding_function=self.embeddings,
            persist_directory=str(folder),
            client_settings=Settings(anonymized_telemetry=False, is_persistent=True),
        )

    def add(self, user, session):
        self.store.add_texts(
            [labelled(turn) for turn in session.messages],
            [{"user_id": user, "turn": turn.id} for turn in session.messages],
            ids=[f"{user}/{turn.id}" for turn in session.messages],
        )

    def search(self, user, query, now):
        where = {"user_id": user} if self.filtered else None
        return [d.metadata["turn"] for d in self.store.similarity_search(query, K, filter=where)]


class LangGraphStore(Contender):
    """LangGraph's `InMemoryStore`, which keeps nothing in the folder."""

    def open(self, folder):
        from langgraph.store.memory import InMemoryStore

        size = len(self.embeddings.embed_query("size"))
        self.store = InMemoryStore(
            index={"embed": self.embeddings, "dims": size, "fields": ["text"]}
        )

    def add(self, user, session):
        from langgraph.store.base import PutOp

        # One batch cannot hold the same text twice.
        waiting = list(session.messages)
        while waiting:
            batch = {labelled(turn): turn for turn in waiting}
            self.store.batch([PutOp((user,), t.id, {"text": text}) for text, t in batch.items()])
            waiting = [turn for turn in waiting if batch[labelled(turn)] is not turn]

    def search(self, user, query, now):
        return [item.key for item in self.store.search((user,), query=query, limit=K)]


class Mem0(Contender):
    """mem0 as `pip install mem0ai` gives it, on its default store, with no chat model."""

    def open(self, folder):
        os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder)}
        from langchain_core.language_models import FakeListChatModel
        from mem0 import Memory

        size = len(self.embeddings.embed_query("size"))
        store = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": size}
        unused = FakeListChatModel(responses=[])
        self.memory = Memory.from_config(
            {
                "vector_store": {"provider": "qdrant", "config": store},
                "embedder": {"provider": "langchain", "config": {"model": self.embeddings}},
                "llm": {"provider": "langchain", "config": {"model": unused}},
            }
        )

    def add(self, user, session):
        for turn in session.messages:
            message = {"role": turn.role, "content": labelled(turn)}
            self.memory.add([message], user_id=user, metadata={"turn": turn.id}, infer=False)

    def search(self, user, query, now):
        found = self.memory.search(query, filters={"user_id": user}, top_k=K, threshold=0)
        return [memory["metadata"]["turn"] for memory in found["results"]]

    def close(self):
        self.memory.vector_store.client.close()


class Keywords(Contender):
    """BM25 alone, over this library's terms: stems, and CJK characters with their pairs."""

    def open(self, folder):
        self.turns = defaultdict(list)
        self.indexes = {}

    def add(self, user, session):
        self.turns[user] += session.messages
        self.indexes.pop(user, None)

    def search(self, user, query, now):
        from rank_bm25 import BM25Okapi

        from langchain_memu.ranking.terms import terms

        turns = self.turns[user]
        if user not in self.indexes:
            self.indexes[user] = BM25Okapi([terms(labelled(turn)) for turn in turns])
        return [turn.id for turn in self.indexes[user].get_top_n(terms(query), turns, K)]
