from datetime import UTC, datetime
from functools import partial

import pytest
from langchain_chroma import Chroma
from pydantic import BaseModel

from langchain_memu import ALL_SCOPES, ConfigError, UserConfig
from langchain_memu.evaluation import (
    BaseAgent,
    FullContextMemory,
    RetrieverMemory,
    Sample,
    ServiceMemory,
    Session,
    Turn,
    evaluate_retrieval,
    load_dataset,
    run_eval,
)
from langchain_memu.testing import HashingEmbeddings, ScriptedChatModel
from tests.evaluation.data import Model, locomo, longmemeval, sample, saved
from tests.support import ANA, texts


@pytest.fixture
def chroma():
    store = Chroma("evaluation", HashingEmbeddings())
    yield store
    store.delete_collection()


@pytest.fixture(params=["full", "chroma", "service"])
def memory(request):
    if request.param == "full":
        return FullContextMemory()
    kind = RetrieverMemory if request.param == "chroma" else ServiceMemory
    return kind(request.getfixturevalue(request.param))


@pytest.fixture
def friends(tmp_path):
    return load_dataset("locomo", saved(tmp_path, locomo()))[0]


def fed(memory, sample):
    BaseAgent(memory, Model()).ingest_sample(sample)
    return memory


def test_a_memory_recalls_with_dates_and_speakers_until_it_is_reset(memory, friends):
    assert memory.retrieve("Who keeps bees?") == ""
    assert "[2023-05-08] Inés: " in fed(memory, friends).retrieve("Who keeps bees?")
    memory.reset()
    assert memory.retrieve("Who keeps bees?") == ""


def test_a_message_can_be_recalled_as_soon_as_it_is_ingested(memory, friends):
    for turn, session in friends.turns():
        memory.ingest(turn, session)
        assert turn.content in memory.retrieve(turn.content)


def test_no_sample_sees_another_under_concurrency(memory):
    samples = [sample("a", ["The question is bees."], 4), sample("b", ["The question is figs."], 4)]
    results = run_eval(samples, BaseAgent(memory, Model(lambda asked: asked)), concurrency=4)
    seen = [("bees" in r["prediction"], "figs" in r["prediction"]) for r in results]
    assert seen == [(True, False)] * 4 + [(False, True)] * 4


def test_full_context_keeps_the_latest_messages_that_fit(friends):
    assert fed(FullContextMemory(max_tokens=25), friends).retrieve("?").splitlines() == [
        "[2024-01-02] Tao: I bought a cello in 2023.",
        "[2024-01-02] Inés: 我搬到了杭州。",
    ]


def test_a_vector_store_keeps_other_documents_through_a_reset(chroma, friends):
    chroma.add_texts(["mine"])
    memory = fed(RetrieverMemory(chroma), friends)
    assert memory.search("Who keeps bees?", 1) == [["D2:1"]]
    memory.reset()
    assert chroma.get()["documents"] == ["mine"]


def test_the_service_gets_speakers_dates_ids_and_a_conversation_for_each_session(service, friends):
    fed(ServiceMemory(service), friends)
    items = service.list_items(ALL_SCOPES)
    assert [(i["message_ids"], i["speaker"], i["said_at"]) for i in items[1:3]] == [
        (["D2:2"], "Tao", "2023-05-08T13:56:00+00:00"),
        (["D10:1"], "Tao", "2024-01-02T00:05:00+00:00"),
    ]
    assert len(service.list_resources(ALL_SCOPES)) == 2


def test_a_reset_forgets_its_own_scope_and_no_other(service, friends):
    service.memorize_sync("I keep bees in Oslo.", user=ANA)
    first = fed(ServiceMemory(service), friends)
    fed(ServiceMemory(service), sample(said=["I keep bees in Lima."]))
    assert not any(city in first.retrieve("Who keeps bees?") for city in ("Oslo", "Lima"))
    first.reset()
    assert texts(service.list_items(ALL_SCOPES)) == ["I keep bees in Lima.", "I keep bees in Oslo."]


def test_evidence_dated_after_the_question_is_not_hidden(service, tmp_path):
    samples = load_dataset("longmemeval", saved(tmp_path, longmemeval()))
    assert samples[0].asked_at < samples[0].sessions[-1].date
    metrics = evaluate_retrieval(samples, ServiceMemory(service), k=1)
    assert metrics["overall"]["recall@1"]["mean"] == 1
    assert "assistant" in {item["speaker"] for item in service.list_items(ALL_SCOPES)}


def test_last_week_is_read_from_the_date_of_asking(service):
    sessions = [
        Session(id_, datetime(2021, 1, day, tzinfo=UTC), [Turn(id_, "I baked bread.")])
        for id_, day in {"first": 6, "second": 13, "third": 20}.items()
    ]
    for day, expected in [(21, "second"), (28, "third")]:
        history = Sample("s", sessions, [], asked_at=datetime(2021, 1, day, 12, tzinfo=UTC))
        assert fed(ServiceMemory(service), history).search("bread last week", 1) == [[expected]]


def test_a_scope_with_other_required_fields_can_be_filled_in(make_service, friends):
    class Tenant(BaseModel):
        account: str
        region: str

    service = make_service(user_config=UserConfig(model=Tenant))
    assert "bees" in fed(ServiceMemory(service, user={"region": "eu"}), friends).retrieve("bees")
    with pytest.raises(ConfigError, match="Leave account out"):
        ServiceMemory(service, user={"account": "real", "region": "eu"})


def test_options_reach_the_service_and_its_warnings_are_logged(make_service, friends, caplog):
    service = make_service(llm=ScriptedChatModel({"rank": {"results": ["2"]}}))
    plain = ServiceMemory(service, k=1, route_intention=False)
    ranked = ServiceMemory(service, k=1, route_intention=False, method="llm")
    assert fed(plain, friends).search("Who keeps bees?", 1) == [["D2:1"]]
    assert fed(ranked, friends).search("Who keeps bees?", 1) not in ([["D2:1"]], [])
    assert plain.name != ranked.name
    assert "sufficiency" in caplog.text


def test_mistaken_settings_fail_before_anything_is_ingested(service):
    for options in ({"method": "llm"}, {"k": 0}, {"top": 3}, {"max_tokens": -1}):
        with pytest.raises(ConfigError):
            ServiceMemory(service, **options)
    with pytest.raises(ConfigError, match="VectorStore"):
        RetrieverMemory(service.as_retriever(ANA))


def test_samples_with_the_same_ids_add_up(memory):
    for text in ("I keep bees", "I keep goats"):
        session = Session("s1", datetime(2024, 3, 1, tzinfo=UTC), [Turn("t1", text)])
        fed(memory, Sample(text, [session], []))
    recalled = memory.retrieve("What do I keep?")
    assert ("bees" in recalled, "goats" in recalled) == (True, True)


def test_saved_answers_are_not_shared_between_rankers_or_judges(make_service):
    def first(query, found, count=1):
        return found[:count]

    def names():
        hooks = [
            {},
            {"ranker": first},
            {"judge": first},
            {"ranker": partial(first, count=2)},
            {"ranker": partial(first, count=3)},
            {"judge": lambda query, found: True},
            {"judge": lambda query, found: False},
        ]
        return [ServiceMemory(make_service(**given)).name for given in hooks]

    assert len(set(names())) == 7
    assert names() == names()


def test_a_memory_and_a_model_can_be_given_a_name(memory):
    model = Model()
    memory.name = model.name = "mine"
    assert (memory.name, model.name) == ("mine", "mine")


def test_an_evaluation_in_which_every_question_fails_warns(friends, caplog):
    class Broken(FullContextMemory):
        def retrieve(self, query, k=None):
            raise KeyError("content")

        search = retrieve

    run_eval([friends], BaseAgent(FullContextMemory(), Model()), progress=False)
    assert caplog.text == ""
    run_eval([friends], BaseAgent(Broken(), Model()), progress=False)
    evaluate_retrieval([friends], Broken(), progress=False)
    assert caplog.text.count("Every question failed") == 2
