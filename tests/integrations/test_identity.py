"""The signed-in user decides the scope, whatever a client puts in a run."""

import re
import sys
from dataclasses import dataclass
from itertools import product
from types import SimpleNamespace
from typing import TypedDict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.runnables import RunnableLambda
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph_sdk.auth.types import StudioUser
from pydantic import BaseModel

from langchain_memu import (
    ALL_SCOPES,
    AgentMemoryMixin,
    ConfigError,
    MemuMemory,
    MemuMiddleware,
    MemuStore,
    ScopeError,
    SmartMemoryManager,
    create_memory_tools,
    memorize_node,
    recall_node,
)
from langchain_memu.classic import MemuClassicMemory
from langchain_memu.engine import engine_of
from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, BEN, texts
from tests.support.agents import PROMPT, agent_with, prompt_of, say

QUESTION = "What do I keep?"
ACME = {"org_id": "acme"}


class Tenant(BaseModel):
    org_id: str
    user_id: str


def signed_in(name, **configurable):
    """Returns the config that a LangGraph server makes, which always has a `user_id`."""
    user = SimpleNamespace(identity=name, is_authenticated=True)
    server = {"langgraph_auth_user": user, "langgraph_auth_user_id": name}
    return {"configurable": {"user_id": name} | server | configurable}


def inside(config, function):
    return RunnableLambda(lambda _: function()).invoke(None, config)


def animals(found):
    return set(re.findall("bees|goats", str(found)))


def stock(service, scope=None):
    manager = SmartMemoryManager(service)
    for user, text in (("ana", "I keep bees"), ("ben", "I keep goats")):
        service.memorize_sync(text, user={"user_id": user, **(scope or {})})
        pair = manager.add_conversation_sync(QUESTION, text, user, scope=scope)
        manager.review_sync(pair, user, 1, scope=scope)
    return service


@pytest.fixture
def service(make_service):
    return stock(make_service())


@pytest.fixture
def tenants(make_service):
    return lambda **more: stock(make_service(user_config={"model": Tenant}, **more), ACME)


def through_middleware(service, where, config):
    agent, model = agent_with(MemuMiddleware(service, where, save=False))
    say(agent, QUESTION, config)
    return prompt_of(model.calls[0])


def through_chain(service, where, config):
    model = ScriptedChatModel(["Noted."])
    MemuMemory(service, where).wrap(PROMPT | model).invoke({"input": QUESTION}, config)
    return prompt_of(model.calls[0])


READERS = {
    "middleware": through_middleware,
    "chain": through_chain,
    "tool": lambda s, where, config: create_memory_tools(s, where)[0].invoke("keep", config),
    "node": lambda s, where, config: recall_node(s, where).invoke({"messages": QUESTION}, config),
    "retriever": lambda s, where, config: s.as_retriever(where).invoke("keep", config),
    "pairs": lambda s, where, config: (
        SmartMemoryManager(s).as_retriever(where=where).invoke(QUESTION, config)
    ),
}
readers = pytest.mark.parametrize("read", READERS.values(), ids=READERS)
retrieve = READERS["retriever"]


@readers
def test_the_signed_in_user_is_the_owner(service, read):
    for where in (None, BEN, ALL_SCOPES, {"user_id__in": ["ana", "ben"]}):
        assert animals(read(service, where, signed_in("ben"))) == {"goats"}
    for where, named in (
        (None, ANA),
        (None, ANA | {"langgraph_auth_user_id": "ana"}),
        (None, {"user_id__in": ["ana", "ben"]}),
        (ALL_SCOPES, ANA),
        (ANA, {}),
    ):
        with pytest.raises(ScopeError, match=r"'ana' conflicts with .* signed-in"):
            read(service, where, signed_in("ben", **named))


def test_the_context_can_name_no_other_owner_nor_sign_anyone_in(service):
    @dataclass
    class Context:
        user_id: str

    agent, _ = agent_with(MemuMiddleware(service))
    for context in (ANA, Context("ana"), ANA | signed_in("ana")["configurable"]):
        with pytest.raises(ScopeError, match="signed-in"):
            say(agent, QUESTION, signed_in("ben"), context=context)


def test_writes_and_removals_stay_with_the_signed_in_user(service):
    _, save, forget = create_memory_tools(service, ALL_SCOPES)
    ids = {"ids": [item["id"] for item in service.list_items(ANA)]}
    for call, given_input in (
        (save, "Rows"),
        (forget, ids),
        (memorize_node(service), {"messages": "I swim"}),
        (agent_with(MemuMiddleware(service))[0], {"messages": "I run"}),
    ):
        with pytest.raises(ScopeError):
            call.invoke(given_input, signed_in("ben", **ANA))
        call.invoke(given_input, signed_in("ben"))
    assert texts(service.list_items(ANA)) == ["I keep bees"]
    assert {"Rows", "I swim", "I run"} < set(texts(service.list_items(BEN)))


@pytest.mark.parametrize("user", ["ben", {"identity": "ben"}, SimpleNamespace(identity="ben")])
def test_your_own_server_may_sign_a_user_in(service, user):
    config = {"configurable": {"langgraph_auth_user": user}}
    assert animals(retrieve(service, None, config)) == {"goats"}


@pytest.mark.parametrize(
    "user", [{"identity": "guest", "is_authenticated": False}, {"identity": ""}, {}, object()]
)
def test_a_user_with_no_identity_is_refused(service, user):
    with pytest.raises(ScopeError, match="not authenticated or has no identity"):
        retrieve(service, None, {"configurable": ANA | {"langgraph_auth_user": user}})


@pytest.mark.parametrize(
    "user", [None, StudioUser("developer"), {"identity": "developer", "kind": "StudioUser"}]
)
def test_studio_and_a_server_with_no_authentication_name_anyone(make_service, user):
    service = stock(make_service(identity=lambda _: BEN))
    config = signed_in("developer", langgraph_auth_user=user, **ANA)
    assert animals(retrieve(service, None, config)) == {"bees"}


def test_the_servers_default_user_id_gives_way_to_a_fixed_one(service):
    for name, user in (("", None), ("developer", {"identity": "developer", "kind": "StudioUser"})):
        assert animals(retrieve(service, ANA, signed_in(name, langgraph_auth_user=user))) == {
            "bees"
        }
        with pytest.raises(ScopeError, match="conflicts"):
            retrieve(service, ANA, signed_in(name, langgraph_auth_user=user, **BEN))


def test_a_nested_config_does_not_shed_the_signed_in_user(service):
    for own in ({"configurable": ANA}, signed_in("ana")):
        with pytest.raises(ScopeError, match="signed-in"):
            inside(signed_in("ben"), lambda own=own: retrieve(service, None, own))


@pytest.fixture
def serving(monkeypatch):
    """Stands in for a LangGraph server. The tests of deployment use the real one."""

    def serve(name, *, has_handler=True):
        context = SimpleNamespace(user=SimpleNamespace(identity=name))
        utils = SimpleNamespace(get_auth_ctx=lambda: context)
        monkeypatch.setitem(sys.modules, "langgraph_api.utils", utils)
        config = SimpleNamespace(LANGGRAPH_AUTH={"path": "auth:auth"} if has_handler else None)
        monkeypatch.setitem(sys.modules, "langgraph_api.config", config)

    return serve


@readers
def test_on_a_server_no_config_at_any_depth_sheds_the_signed_in_user(service, serving, read):
    serving("ben")
    assert animals(read(service, None, {"configurable": {"thread_id": "own"}})) == {"goats"}
    with pytest.raises(ScopeError, match="signed-in"):
        read(service, None, {"configurable": ANA | {"thread_id": "own"}})


def test_a_blank_user_is_nobody_only_on_a_server_with_no_auth_handler(service, serving):
    serving("", has_handler=False)
    assert animals(retrieve(service, None, signed_in("", **ANA))) == {"bees"}
    serving("")
    with pytest.raises(ScopeError, match="no identity"):
        retrieve(service, None, signed_in("", **ANA))


def test_the_classic_memory_takes_the_signed_in_user(service):
    def load(**inputs):
        memory = MemuClassicMemory(service)
        return memory.load_memory_variables({"input": QUESTION, **inputs})

    assert animals(inside(signed_in("ben"), load)) == {"goats"}
    for named in (ANA, {"user_id__in": ["ana"]}):
        with pytest.raises(ScopeError, match="signed-in"):
            inside(signed_in("ben"), lambda named=named: load(**named))


async def test_the_mixin_reads_only_for_the_signed_in_user(service):
    class Agent(AgentMemoryMixin):
        memory_manager = SmartMemoryManager(service)

    async def ask(user):
        return await Agent.retrieve_smart_filtered_memories(user, QUESTION)

    for user in ("ben", ALL_SCOPES):
        assert animals(await RunnableLambda(ask).ainvoke(user, signed_in("ben"))) == {"goats"}
    with pytest.raises(ScopeError, match="signed-in"):
        await RunnableLambda(ask).ainvoke("ana", signed_in("ben"))


def test_the_retrieve_graphs_input_is_a_clients(service):
    class Search(TypedDict, total=False):
        queries: str
        where: dict
        items: list

    host = StateGraph(Search).add_node("memory", service.graph).add_edge(START, "memory").compile()
    for graph in (service.graph, host):
        for where in ({}, {"where": ALL_SCOPES}, {"where": {"user_id__in": ["ana", "ben"]}}):
            assert animals(graph.invoke({"queries": "keep", **where}, signed_in("ben"))) == {
                "goats"
            }
        with pytest.raises(ScopeError, match="signed-in"):
            graph.invoke({"queries": "keep", "where": ANA}, signed_in("ben"))


def test_direct_calls_name_anyone(service):
    ben = signed_in("ben")

    def use():
        service.memorize_sync("I row", user=ANA, config=ben)
        return service.retrieve_sync("keep", ANA, config=ben)

    assert animals(inside(ben, use)) == {"bees"}
    assert texts(service.list_items(ANA))[-1] == "I row"


@pytest.mark.parametrize("owner", [1, lambda namespace: (*namespace, None)[1]])
def test_a_store_with_an_owner_keeps_signed_in_users_apart(service, owner):
    store, ben = MemuStore(service, owner=owner), signed_in("ben")
    store.put(("notes", "ana"), "k", {"text": "bees"})
    MemuStore(service).put(("older", "ana"), "k", {"text": "bees"})
    store.put(("news",), "k", {"text": "For everyone"})
    inside(ben, lambda: store.put(("notes", "ben"), "k", {"text": "goats"}))
    for attempt in (
        lambda: store.get(("notes", "ana"), "k"),
        lambda: store.put(("notes", "ana"), "k", {"text": "wasps"}),
        lambda: store.delete(("notes", "ana"), "k"),
    ):
        with pytest.raises(ScopeError, match="not the signed-in user's"):
            inside(ben, attempt)
    assert animals(inside(ben, lambda: store.search((), query="bees"))) == {"goats"}
    assert inside(ben, store.list_namespaces) == [("news",), ("notes", "ben")]
    assert animals(store.get(("notes", "ana"), "k")) == {"bees"}
    assert animals(inside(ben, lambda: MemuStore(service).search(("notes", "ana")))) == {"bees"}


def test_a_namespace_must_name_every_field_of_the_signed_in_user(tenants):
    service, ben = (
        tenants(identity=lambda user: ACME | {"user_id": user.identity}),
        signed_in("ben"),
    )
    with pytest.raises(ScopeError, match="their org_id and user_id"):
        inside(ben, lambda: MemuStore(service, owner=0).search(("acme", "ana")))
    store = MemuStore(service, owner=lambda labels: {"org_id": labels[0], "user_id": labels[1]})
    store.put(("acme", "ana"), "k", {"text": "bees"})
    inside(ben, lambda: store.put(("acme", "ben"), "k", {"text": "goats"}))
    assert animals(inside(ben, lambda: store.search(("acme",)))) == {"goats"}
    service.forget_sync(ACME | BEN)
    assert animals(store.search(("acme",))) == {"bees"}


def test_identity_may_give_several_fields_and_other_ids(tenants):
    service = tenants(identity=lambda user: ACME | {"user_id": user.identity.removeprefix("sso|")})
    assert animals(retrieve(service, None, signed_in("sso|ben"))) == {"goats"}
    for named in (ANA, {"org_id": "rival"}):
        with pytest.raises(ScopeError, match="signed-in"):
            retrieve(service, None, signed_in("sso|ben", **named))


def test_identity_may_give_a_choice_of_owners(make_service):
    service = stock(make_service(identity=lambda _: {"user_id__in": ["ana", "ben"]}))
    assert animals(retrieve(service, None, signed_in("coach"))) == {"bees", "goats"}
    assert animals(retrieve(service, None, signed_in("ben"))) == {"goats"}
    save = create_memory_tools(service)[1]
    assert save.invoke("Rows", signed_in("coach", **ANA)) == "Saved."
    for named in ({}, {"user_id": "cy"}):
        with pytest.raises(ScopeError):
            save.invoke("Rows", signed_in("coach", **named))


def test_a_trusted_backend_names_anyone(make_service):
    service = stock(make_service(identity=lambda _: None))
    assert animals(retrieve(service, None, signed_in("backend", **ANA))) == {"bees"}


@pytest.mark.parametrize(
    "scope", ["ben", False, {}, ALL_SCOPES, {"agent_id": "a"}, {"user_id": None}, {"user": "ben"}]
)
def test_an_invalid_scope_from_identity_is_refused(make_service, scope):
    with pytest.raises(ScopeError, match=r"identity=\.\.\.\) must return"):
        retrieve(make_service(identity=lambda _: scope), None, signed_in("ben"))


def test_identity_must_be_a_plain_function(make_service):
    async def later(user):
        return BEN

    for identity in (BEN, later):
        with pytest.raises(ConfigError, match="identity must be a plain function"):
            make_service(identity=identity)


@readers
def test_a_run_must_give_every_required_field(tenants, read):
    service = tenants()
    for where, named in ((None, ACME), (ACME, {}), (ALL_SCOPES, ACME)):
        with pytest.raises(ScopeError, match="has no user_id"):
            read(service, where, {"configurable": named | {"userid": "ben"}})


def test_a_run_time_list_is_honoured_by_reads_and_refused_by_writes(tenants):
    service, config = tenants(), {"configurable": ACME | {"user_id__in": ["ben"]}}
    assert animals(retrieve(service, None, config)) == {"goats"}
    with pytest.raises(ScopeError, match="exact values"):
        create_memory_tools(service)[1].invoke("Rows", config)
    with pytest.raises(ScopeError, match="conflicts"):
        retrieve(service, ANA, config)


@pytest.mark.parametrize(
    "named", [{"agent_id__in": []}, {"agent_id__in": "a"}, {"agent_id__ne": "a"}], ids=str
)
def test_a_run_time_key_that_cannot_be_honoured_is_refused(service, named):
    agent, _ = agent_with(MemuMiddleware(service, BEN, save=False))
    for arguments in ({"config": {"configurable": named}}, {"context": SimpleNamespace(**named)}):
        with pytest.raises(ScopeError, match="agent_id__"):
            say(agent, QUESTION, **arguments)


FIELDS = ("user_id", "agent_id", "session_id")
EVERY_SCOPE = [dict(zip(FIELDS, values, strict=True)) for values in product("abc", repeat=3)]


def scopes(*required):
    def entry(field):
        name = st.sampled_from("aabc")
        several = st.lists(name, min_size=1, max_size=3)
        named = st.tuples(st.just(field), name) | st.tuples(st.just(f"{field}__in"), several)
        return named if field in required else st.one_of(st.none(), st.just(()), named)

    return st.tuples(*map(entry, FIELDS)).map(lambda entries: dict(filter(None, entries)))


def admits(where, scope):
    return all(scope[f] in where.get(f"{f}__in", [where.get(f, scope[f])]) for f in FIELDS)


def test_no_run_time_input_widens_an_authenticated_scope_or_is_ignored(make_service):
    engine, accepted = engine_of(make_service(identity=lambda user: user["scope"])), []
    forged = {"langgraph_auth_user": {"kind": "StudioUser"}, "langgraph_auth_user_id": "b"}

    @settings(max_examples=500)
    @given(scopes("user_id"), st.sampled_from([None, ALL_SCOPES]) | scopes(), scopes(), scopes())
    def check(granted, fixed, configurable, context):
        server = {
            "langgraph_auth_user": {"identity": "someone", "scope": granted},
            "__pregel_runtime": Runtime(context=context | forged),
        }
        try:
            run = engine.run_scope(fixed, {"configurable": configurable | server})
        except ScopeError:
            return
        accepted.append(run)
        limits = [granted, fixed if isinstance(fixed, dict) else {}]
        for scope in EVERY_SCOPE:
            is_allowed = all(admits(one, scope) for one in (*limits, configurable, context))
            assert admits(run.write, scope) == is_allowed
            if run.read.admits(scope):
                in_any_session = [
                    one | {"session_id": scope["session_id"]} for one in (configurable, context)
                ]
                assert all(admits(one, scope) for one in limits + in_any_session)

    check()
    assert len(accepted) > 50
