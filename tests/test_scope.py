import json
from typing import Annotated
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, field_validator

from langchain_memu import ALL_SCOPES, ConfigError, ScopeError, UserConfig, deep_retrieve
from tests.support import ANA, BEN, texts

BAD_SCOPES = [
    None,
    {},
    "ana",
    "ALL_SCOPES",
    {"user_id": None},
    {"user_id": ""},
    {"user_id": "  "},
    {"user_id": True},
    {"user_id": ["ana"]},
    {"user_id": {"$ne": ""}},
    {"user_id": "a\0"},
    {"user_id__in": []},
    {"user_id__in": "ana"},
    {"user_id__in": ["ana", None]},
    {"agent_id": "helper"},
    {"userid": "ana"},
    {"user_id": "ana", "agnet_id": "helper"},
    {"user_id": "ana", "agent_id": None},
    {"user_id": "ana", "user_id__in": ["ben"]},
]


def everything(service, where):
    context = service.retrieve_sync("secret word", where, sufficiency_check=False)
    lists = [
        service.list_items(where),
        service.list_categories(where),
        service.list_resources(where),
    ]
    return json.dumps([context, lists])


async def test_users_with_look_alike_ids_read_only_their_own(service):
    secrets = {"a_b": "walrus", "a-b": "pelican", "a_b2": "gecko", "%": "heron", "A_B": "marmot"}
    for user, secret in secrets.items():
        service.memorize_sync(f"My secret word is {secret}", user={"user_id": user})
    for user, secret in secrets.items():
        where = {"user_id": user}
        reads = [
            everything(service, where),
            str(await deep_retrieve(service, "secret word", where)),
            str(service.as_retriever().invoke("secret word", {"configurable": where})),
            str(service.graph.invoke({"queries": "secret word", "where": where})),
        ]
        for seen in reads:
            assert [word for word in secrets.values() if word in seen] == [secret]


@pytest.mark.parametrize("scope", BAD_SCOPES, ids=repr)
def test_a_bad_scope_reads_and_writes_nothing(service, scope):
    service.memorize_sync("My secret word is walrus", user=ANA)
    for call in (
        lambda: service.retrieve_sync("secret", scope),
        lambda: service.retrieve_sync("hello", scope),
        lambda: service.list_items(scope),
        lambda: service.list_categories(scope),
        lambda: service.list_resources(scope),
        lambda: service.memorize_sync("more", user=scope),
    ):
        with pytest.raises(ScopeError):
            call()
    assert texts(service.list_items(ALL_SCOPES)) == ["My secret word is walrus"]


@pytest.mark.parametrize("scope", [ALL_SCOPES, {"user_id__in": ["ana"]}])
def test_writes_take_exact_values_only(service, scope):
    with pytest.raises(ScopeError):
        service.memorize_sync("text", user=scope)


SCOPES = [
    {"user_id": user} | agent | session
    for user in ("u1", "u2")
    for agent in ({}, {"agent_id": "a1"}, {"agent_id": "a2"})
    for session in ({}, {"session_id": "s1"})
]


@pytest.mark.slow
@pytest.mark.parametrize("budget", [512, 0], ids=["indexed", "over budget"])
def test_every_layer_holds_exactly_the_matching_records(make_service, budget):
    service = make_service(database_config={"index_budget_mb": budget})
    for number, scope in enumerate(SCOPES):
        service.memorize_sync(f"My secret word is x{number}x", user=scope, conversation_id="same")

    def some(*values):
        return st.lists(st.sampled_from(values), min_size=1, unique=True)

    @given(
        st.fixed_dictionaries(
            {"user_id": some("u1", "u2", "u3")},
            optional={"agent_id": some("a1", "a2"), "session_id": some("s1", "s2")},
        )
    )
    def check(allowed):
        where = {k if len(v) == 1 else f"{k}__in": v if v[1:] else v[0] for k, v in allowed.items()}
        inside = [all(scope.get(k) in v for k, v in allowed.items()) for scope in SCOPES]
        seen = everything(service, where)
        assert [f"x{number}x" in seen for number in range(len(SCOPES))] == inside
        context = service.retrieve_sync(
            "secret word",
            where,
            sufficiency_check=False,
            item={"top_k": 20},
            resource={"top_k": 20},
        )
        assert len(context["items"]) == len(context["resources"]) == sum(inside)
        names = [category["name"] for category in context["categories"]]
        assert len(names) == len(set(names))
        assert bool(names) == any(inside)

    check()


def test_all_scopes_reads_every_user(service):
    service.memorize_sync("I keep bees", user=ANA)
    service.memorize_sync("I keep goats", user=BEN)
    context = service.retrieve_sync("goats", ALL_SCOPES)
    assert [item["scope"] for item in context["items"]] == [BEN, ANA]


def test_reading_several_users_sees_later_writes(service):
    both = {"user_id__in": ["ana", "ben"]}
    service.memorize_sync("I keep bees", user=ANA)
    assert len(service.list_items(both)) == 1
    service.memorize_sync("I keep goats", user=BEN)
    assert texts(service.retrieve_sync("goats", both)) == ["I keep goats", "I keep bees"]


def test_numbers_and_uuids_name_the_same_user_as_their_text(service):
    for user in (7, UUID(int=7)):
        service.memorize_sync("I keep bees", user={"user_id": user})
        assert texts(service.list_items({"user_id": str(user)})) == ["I keep bees"]


class Tenant(BaseModel):
    org: int
    team: str | None = None


def test_declared_fields_replace_the_default_ones(make_service, tmp_path):
    service = make_service(path=tmp_path, user_config=UserConfig(model=Tenant))
    service.memorize_sync("We ship on Fridays", user=Tenant(org=1, team="web"))
    assert texts(service.list_items({"org": 1})) == ["We ship on Fridays"]
    for where in ({"team": "web"}, ANA, {"org": "one"}):
        with pytest.raises(ScopeError):
            service.list_items(where)
    service.close()
    with pytest.raises(ConfigError, match="owned by org"):
        make_service(path=tmp_path)


def test_a_fields_default_and_annotated_validator_apply(make_service):
    class Scope(BaseModel):
        email: Annotated[str, AfterValidator(str.lower)]
        tenant: int = 0

    service = make_service(user_config={"model": Scope})
    service.memorize_sync("I row", user={"email": "Ana@example.org"})
    assert service.forget_sync({"email": "ANA@example.org", "tenant": 0}) == 1


def test_validator_methods_are_refused_because_they_would_not_run(make_service):
    class Scope(BaseModel):
        email: str

        @field_validator("email")
        @classmethod
        def lower(cls, value):
            return value.lower()

    with pytest.raises(ConfigError, match="Annotated"):
        make_service(user_config={"model": Scope})
