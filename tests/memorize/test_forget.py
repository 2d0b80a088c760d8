import pytest

from langchain_memu import ALL_SCOPES, InputError, ScopeError
from tests.support import ANA, BEN, texts
from tests.support.facts import everything, extract, fact_model, facts, summarize


@pytest.fixture(params=[512, 0], ids=["indexed", "over budget"])
def service(make_service, request):
    return make_service(llm=fact_model(), database_config={"index_budget_mb": request.param})


def find(service, text, where=ANA):
    return next(item["id"] for item in service.list_items(where) if item["summary"] == text)


async def test_forgetting_one_user_keeps_the_others(service):
    for user in (ANA, BEN):
        service.memorize_sync(["[pet is cat]", "Hello"], user=user, conversation_id="c")
    before = everything(service, BEN)
    assert await service.forget(ANA) == 3
    assert everything(service, ANA) == everything(service, {"user_id": "nobody"})
    assert everything(service, BEN) == before


@pytest.mark.parametrize("named", ["My PIN is 4417. [pin is 4417]", "pin is 4417"])
@pytest.mark.parametrize("with_ids", [True, False])
def test_a_forgotten_message_or_fact_is_gone_from_everything(
    service, make_service, named, with_ids
):
    said = [
        ("user", "My PIN is 4417. [pin is 4417]"),
        ("assistant", "Got it: 4417."),
        ("user", "[pet is cat]"),
        ("assistant", "A cat, lovely."),
    ]
    thread = [
        {"role": role, "content": text, "id": n if with_ids else None}
        for n, (role, text) in enumerate(said)
    ]
    service.memorize_sync(thread, user=ANA, conversation_id="c")
    service.memorize_sync([("ai", "Your PIN is 4417")], user=ANA | {"session_id": "later"})
    without_model = make_service()
    without_model.store = service.store
    assert without_model.forget_sync(ANA, [find(service, named)]) == 4

    result = service.memorize_sync([*thread, "Bye"], user=ANA, conversation_id="c")
    assert "forgotten" in result["warnings"][0]
    assert "is 4417" not in everything(service, ANA)
    assert texts(service.list_items(ANA)) == ["[pet is cat]", "pet is cat", "A cat, lovely.", "Bye"]


def test_a_reply_that_rewords_the_message_goes_and_the_users_other_words_stay(service):
    thread = [
        ("assistant", "Is your sister seeing a therapist?"),
        "My sister is seeing a therapist",
        ("assistant", "It is good that your sister sees a therapist."),
        "A therapist is seeing my sister, yes",
        ("assistant", "Say hello to your sister."),
    ]
    service.memorize_sync(thread, user=ANA)
    service.forget_sync(ANA, [find(service, thread[1])])
    assert texts(service.list_items(ANA)) == [thread[0][1], thread[3], thread[4][1]]


def test_forgetting_a_fact_brings_back_the_one_it_superseded(service):
    for month, city in enumerate(["Porto", "Oslo", "Rome"], 1):
        service.memorize_sync(f"[home is {city}]", user=ANA, at=f"2024-0{month}-01")
    service.forget_sync(ANA, [find(service, "[home is Oslo]")])
    assert texts(facts(service.list_items(ANA))) == ["home is Rome"]
    service.forget_sync(ANA, [find(service, "home is Rome")])
    assert [(i["summary"], i["outdated"]) for i in service.list_items(ANA)] == [
        ("[home is Porto]", False),
        ("home is Porto", False),
    ]


def test_forgetting_a_session_clears_it_from_summaries_and_keeps_what_others_said(service):
    service.memorize_sync("[pet is cat] [car is purple]", user=ANA | {"session_id": "1"})
    service.memorize_sync("[pet is cat indeed]", user=ANA | {"session_id": "2"})
    service.forget_sync(ANA | {"session_id": "1"})
    assert "purple" not in everything(service, ANA)
    assert texts(facts(service.list_items(ANA))) == ["pet is cat indeed"]


def test_a_resource_is_forgotten_whole_and_can_be_stored_again_on_purpose(service):
    resource = service.memorize_sync(["[pet is cat]", "I row"], user=ANA)["resource"]
    assert service.forget_sync(ANA, [find(service, "I row")]) == 1
    assert service.memorize_sync(["[pet is cat]", "I row"], user=ANA)["items"] == []
    assert service.forget_sync(ANA, [resource["id"]]) == 2
    assert service.list_resources(ANA) == []
    assert len(service.memorize_sync(["[pet is cat]", "I row"], user=ANA)["items"]) == 3


def test_an_id_from_another_scope_does_not_exist(service):
    result = service.memorize_sync("I row", user=ANA | {"agent_id": "a"})
    ids = [result["items"][0]["id"], result["resource"]["id"], "", "\ud800", "embedder"]
    for where in (BEN, ANA | {"agent_id": "b"}):
        assert service.forget_sync(where, ids) == 0
        assert service.history(ids[0], where) == []
        with pytest.raises(InputError, match="no item"):
            service.update_item(ids[0], where, summary="x")
    assert service.forget_sync(ANA, []) == 0
    assert texts(service.history(ids[0], ANA)) == ["I row"]


@pytest.mark.parametrize(
    ("where", "ids", "error"),
    [
        (None, None, ScopeError),
        ({}, None, ScopeError),
        ({"user_id": None}, None, ScopeError),
        ({"agent_id": "a"}, None, ScopeError),
        (ANA | {"agnet_id": "a"}, None, ScopeError),
        (ALL_SCOPES, None, ScopeError),
        (ANA, "abc", InputError),
        (ANA, [None], InputError),
    ],
)
def test_a_bad_call_deletes_nothing(service, where, ids, error):
    service.memorize_sync("I row", user=ANA)
    with pytest.raises(error):
        service.forget_sync(where, ids)
    assert len(service.list_items(ANA)) == 1


@pytest.mark.parametrize(("task", "rule"), [("extract", extract), ("summarize", summarize)])
def test_text_forgotten_while_the_model_reads_it_does_not_return(make_service, task, rule):
    def forgets_meanwhile(call):
        service.forget_sync(ANA, [find(service, "[car is purple]")])
        return rule(call)

    service = make_service(llm=fact_model(**{task: forgets_meanwhile}))
    service.memorize_sync(["[car is purple]", "[pet is cat]"], user=ANA)
    assert "purple" not in everything(service, ANA)
    assert texts(facts(service.list_items(ANA))) == ["pet is cat"]


def test_an_edit_replaces_the_facts_of_the_old_text(service):
    for colour in ("purple", "green"):
        message = {"role": "user", "id": "1", "content": f"[car is {colour}]"}
        service.memorize_sync(message, user=ANA, conversation_id="c")
    assert "purple" not in everything(service, ANA)
    assert texts(facts(service.list_items(ANA))) == ["car is green"]


def test_an_updated_message_drops_its_facts_and_survives_a_resent_thread(service):
    service.memorize_sync("[car is purple]", user=ANA, conversation_id="c")
    item = service.update_item(find(service, "[car is purple]"), ANA, summary="I sold the van")
    service.memorize_sync("[car is purple]", user=ANA, conversation_id="c")
    assert service.list_items(ANA) == [item]
    assert "purple" not in everything(service, ANA)
    with pytest.raises(InputError, match="blank"):
        service.update_item(item["id"], ANA, summary=" ")


def test_an_updated_fact_keeps_its_place_and_its_count(service):
    for words in ("", " indeed"):
        service.memorize_sync(f"[pet is cat{words}]", user=ANA)
    fact = service.update_item(find(service, "pet is cat"), ANA, summary="pet is lynx")
    assert facts(service.list_items(ANA)) == [fact]
    assert (fact["summary"], fact["reinforcement_count"]) == ("pet is lynx", 2)
    assert "Written: pet is cat" not in everything(service, ANA)


@pytest.mark.parametrize(
    ("said", "reply"),
    [
        ("My password is swordfish and I use it for email and work", "Your password is swordfish."),
        ("I'm pregnant", "Congratulations on being pregnant!"),
        ("去年我在医院被诊断出了抑郁症", "很抱歉听到你有抑郁症。"),
    ],
)
def test_the_direct_reply_goes_if_it_gives_a_word_away(service, said, reply):
    service.memorize_sync([said, ("assistant", reply), "Bye", ("assistant", "Bye")], user=ANA)
    service.forget_sync(ANA, [find(service, said)])
    assert texts(service.list_items(ANA)) == ["Bye", "Bye"]


def test_replies_that_share_only_a_greeting_or_a_round_number_stay(service):
    said = "Good morning! My budget is 1000 euros."
    replies = ["Good morning! Your visa is ready.", "The hotel is 1000 metres away."]
    service.memorize_sync([said, *(("assistant", reply) for reply in replies[:1])], user=ANA)
    service.memorize_sync([("assistant", replies[1])], user=ANA)
    assert service.forget_sync(ANA, [find(service, said)]) == 1


@pytest.mark.parametrize(
    ("thread", "fact"),
    [
        (["My sister is Clara Voss", "She has bad diabetes"], "Clara has bad diabetes"),
        ([("assistant", "Is your sister Clara?"), "Yes"], "User's sister is Clara"),
    ],
)
def test_a_fact_goes_with_a_message_that_it_borrowed_from(make_service, thread, fact):
    cite_last = {"facts": [{"text": fact, "sources": [sum(isinstance(m, str) for m in thread)]}]}
    service = make_service(llm=fact_model(extract=cite_last))
    first, *_, stored = service.memorize_sync(thread, user=ANA)["items"]
    assert stored["summary"] == fact
    service.forget_sync(ANA, [first["id"]])
    assert "Clara" not in everything(service, ANA)


@pytest.mark.parametrize("with_ids", [False, True])
def test_an_old_thread_replayed_later_does_not_bring_a_message_back(service, with_ids):
    thread = ["Hello", "My PIN is 4417"]
    service.memorize_sync([*thread, "Bye"], user=ANA, conversation_id="c")
    service.forget_sync(ANA, [find(service, thread[1])])
    again = [{"role": "user", "content": text, "id": text if with_ids else None} for text in thread]
    service.memorize_sync(again, user=ANA, conversation_id="c")
    assert "PIN" not in everything(service, ANA)


def test_an_updated_message_is_read_for_facts_again(service):
    service.memorize_sync("[home is Porto]", user=ANA, at="2024-01-01")
    service.memorize_sync("I movd [home is Oslo]", user=ANA, at="2024-06-01")
    service.update_item(find(service, "I movd [home is Oslo]"), ANA, summary="Moved [home is Oslo]")
    assert texts(facts(service.list_items(ANA))) == ["home is Oslo"]


def test_a_corrected_fact_is_returned_in_place_of_its_message(service):
    service.memorize_sync("How time flies. My daughter's [age is seven]", user=ANA)
    service.update_item(find(service, "age is seven"), ANA, summary="She is nine")
    context = service.retrieve_sync("my daughter's age", ANA, route_intention=False)
    assert texts(context) == ["She is nine"]
    assert [item["outdated"] for item in service.list_items(ANA)] == [True, False]


def test_correcting_one_sessions_mention_leaves_both_texts_visible(service):
    for session in "12":
        service.memorize_sync("[pet is cat]", user=ANA | {"session_id": session})
    second = ANA | {"session_id": "2"}
    service.update_item(find(service, "pet is cat", second), second, summary="pet is lynx")
    assert sorted(texts(facts(service.list_items(ANA)))) == ["pet is cat", "pet is lynx"]


@pytest.mark.parametrize("part", [slice(2, 6), slice(4, 6), slice(3, 5), slice(2, None)])
@pytest.mark.parametrize("had_ids", [False, True])
def test_a_forgotten_message_stays_away_when_part_of_its_thread_is_sent_again(
    service, part, had_ids
):
    thread = [{"role": ("user", "assistant")[n % 2], "content": f"word{n}"} for n in range(10)]
    first = [message | {"id": n} for n, message in enumerate(thread)] if had_ids else thread
    items = service.memorize_sync(first, user=ANA, conversation_id="c")["items"]
    service.forget_sync(ANA, [items[4]["id"]])
    assert service.memorize_sync(thread[part], user=ANA, conversation_id="c")["warnings"]
    assert "word4" not in texts(service.list_items(ANA))
    service.memorize_sync(["word4", ("assistant", "Again?")], user=ANA, conversation_id="c")
    assert "word4" in texts(service.list_items(ANA))


@pytest.mark.parametrize("new", [{"id": "u4"}, {"created_at": "2025-06-01"}])
def test_forgotten_words_with_a_new_id_or_a_later_time_are_a_new_message(service, new):
    thread = ["Hello there", ("assistant", "Ready?"), "yes", ("assistant", "Done.")]
    items = service.memorize_sync(thread, user=ANA, conversation_id="c", at="2025-01-01")["items"]
    service.forget_sync(ANA, [items[2]["id"]])
    service.memorize_sync("More", user=ANA, conversation_id="c", at="2025-01-02")
    again = [{"role": "user", "content": "yes", **new}, ("assistant", "Done.")]
    assert texts(service.memorize_sync(again, user=ANA, conversation_id="c")) == ["yes", "Done."]
