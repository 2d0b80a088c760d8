"""Values that Python itself cannot print get our errors wherever they are passed."""

import functools
import io

import pytest
from langchain_core.documents import Document
from langgraph.store.base import GetOp

from langchain_memu import (
    ConfigError,
    InputError,
    MemuStore,
    ScopeError,
    SmartMemoryManager,
    format_context,
)
from langchain_memu.domain import limits
from tests.support import ANA, ROOT, texts

HUGE = 10**5000
DEEP = functools.reduce(lambda inner, _: (inner,), range(5000), "x")


def said(service, **fields):
    return service.memorize_sync([{"role": "user", "content": "Hi"} | fields], user=ANA)


def with_factor(service, value):
    manager = SmartMemoryManager(service)
    manager.review_sync(manager.add_conversation_sync("Q", "A", "ben"), "ben", 1)
    manager.get_smart_filtered_memories_sync("Q", "ben", factors={"f": (lambda _: value, 1)})


PLACES = {
    **{
        f"a message's {key}": lambda s, v, key=key: said(s, **{key: v})
        for key in ("role", "content", "name", "id", "created_at")
    },
    "a message's date": lambda s, v: said(s, date=v, time="10:00"),
    "a message's key": lambda s, v: s.memorize_sync([{v: "Hi"}], user=ANA),
    "a block's type": lambda s, v: said(s, content=[{"type": v}]),
    "a source": lambda s, v: s.memorize_sync(Document("Hi", metadata={"source": v}), user=ANA),
    **{
        key: lambda s, v, key=key: s.memorize_sync("Hi", user=ANA, **{key: v})
        for key in ("at", "conversation_id", "modality")
    },
    **{
        key: lambda s, v, key=key: s.remember_sync("Hi", user=ANA, **{key: v})
        for key in ("memory_type", "pinned")
    },
    **{
        key: lambda s, v, key=key: s.retrieve_sync("Hi", ANA, **{key: v})
        for key in ("as_of", "method", "min_score", "budget_tokens", "llm_budget_tokens")
    },
    "an option's key": lambda s, v: s.retrieve_sync("Hi", ANA, item={v: 1}),
    "a scope's value": lambda s, v: s.list_items({"user_id": v}),
    "a scope's key": lambda s, v: s.memorize_sync("Hi", user={v: "ana"}),
    "an item to update": lambda s, v: s.update_item(v, ANA, pinned=True),
    "an item's history": lambda s, v: s.history(v, ANA),
    "a thread": lambda s, v: s.as_retriever(ANA).invoke("Hi", {"configurable": {"thread_id": v}}),
    "max_tokens": lambda s, v: format_context({}, -v if v is HUGE else v),
    "a pair's id": lambda s, v: SmartMemoryManager(s).review_sync(v, "ana", 1),
    "a factor": with_factor,
    "an entry's key": lambda s, v: MemuStore(s).batch([GetOp(("n",), v)]),
    "an entry's value": lambda s, v: MemuStore(s).put(("n",), "k", {"v": v}),
    "a store's query": lambda s, v: MemuStore(s).search(("n",), query=v),
    "a filter's operator": lambda s, v: MemuStore(s).search((), filter={"v": {"$gt": 1, v: 1}}),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_huge_integer_or_deep_nesting_is_refused_in_a_short_message(service, place):
    for value in (HUGE, DEEP):
        with pytest.raises((InputError, ConfigError, ScopeError)) as refusal:
            PLACES[place](service, value)
        assert len(str(refusal.value)) < 400
    assert service.export(io.StringIO(), ANA) == 0


def test_a_refusal_names_the_documented_limit(service):
    many = {"user_id__in": list(range(40_000))}
    for limit, call in [
        (limits.INTEGER_DIGITS, lambda: said(service, id=HUGE)),
        (limits.NAME_CHARS, lambda: service.list_items({"user_id": HUGE})),
        (limits.JSON_DEPTH, lambda: said(service, role=DEEP)),
        (limits.JSON_DEPTH, lambda: MemuStore(service).search((), filter={"v": DEEP})),
        (limits.SCOPE_VALUES, lambda: service.retrieve_sync("Hi", many)),
        (limits.SCOPE_VALUES, lambda: service.forget_sync(many)),
    ]:
        with pytest.raises((InputError, ScopeError), match=f" {limit:,}"):
            call()
        assert f"| {limit:,} " in (ROOT / "docs/operations.md").read_text()


def test_the_widest_scope_can_be_read(service):
    service.memorize_sync("I keep bees", user=ANA)
    widest = {"user_id__in": ["ana", *range(limits.SCOPE_VALUES - 1)]}
    assert texts(service.retrieve_sync("bees", widest)) == ["I keep bees"]
