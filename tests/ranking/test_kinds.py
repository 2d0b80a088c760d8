from datetime import date

import pytest

from benchmarks.fit_ranking import LOWERING
from langchain_memu.ranking.cues import Query
from langchain_memu.ranking.kinds import KINDS, kind_shares
from langchain_memu.ranking.relevance import WEIGHTS
from tests.support import ANA, texts

CHATTY = "It rained all day and the bus was late, so I got home cold and cross. " * 3


def shares(text, speakers=(), *, people=0, unread=0):
    query = Query.read(text, list(speakers), date(2025, 6, 10))
    return {k: s for k, s in kind_shares(query, people=people, unread=unread).items() if s}


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("Book me a table for Friday", "task"),
        ("Can you suggest a film?", "task"),
        ("what should i cook", "task"),
        ("给猫挑点零食", "task"),
        ("Where do I live?", "question"),
        ("Could you tell me where I parked?", "question"),
        ("Can you remind me which film you suggested?", "question"),
        ("我的柜子密码是什么", "question"),
        ("rye bread", "question"),
        (CHATTY, "long"),
        ("今天下了一整天的雨，公交车又晚点，到家的时候又冷又饿。" * 3, "long"),
    ],
)
def test_the_wording_picks_the_kind_of_request(text, kind):
    assert shares(text) == {kind: 1}


def test_a_request_about_a_named_speaker_is_not_the_users_task():
    assert shares("Would Mia like jazz?", ["Mia"], people=1) == {"people": 1}
    assert shares("Suggest some jazz", ["Mia"], people=1) == {"task": 1}


def test_shares_add_up_to_one():
    blend = shares(f"{CHATTY[:100]} Where do I live?", people=0.3, unread=0.5)
    assert len(blend) == 4
    assert sum(blend.values()) == pytest.approx(1)


def test_no_kind_reverses_a_signal():
    for name, weights in WEIGHTS.items():
        assert tuple(weights) == KINDS
        assert all((weight < 0) == (name in LOWERING) for weight in weights.values())


@pytest.fixture
def mixed(make_service, local_model):
    service = make_service(embeddings=local_model)
    friends = [
        ("Mia", "Tom, which instrument are you learning?"),
        ("Tom", "The oboe, since March."),
        ("Mia", "I could never manage the reeds."),
    ]
    turns = [{"role": "user", "name": name, "content": text} for name, text in friends]
    service.memorize_sync(turns, user=ANA, conversation_id="friends")
    service.memorize_sync(
        [("user", "I can't eat shellfish."), ("assistant", "Noted: no shellfish.")], user=ANA
    )
    for city in ("Lisbon", "Oslo", "Rome", "Kyoto"):
        reply = f"{city} has many good restaurants. Book a table for dinner early."
        service.memorize_sync([("user", f"Describe {city}."), ("assistant", reply)], user=ANA)
    return service


def test_a_task_finds_the_users_statement_before_the_assistants_like_words(mixed):
    found = texts(mixed.retrieve_sync("Suggest a seafood restaurant for dinner", ANA))
    assert found[0] == "I can't eat shellfish."


def test_people_are_found_among_chats_with_an_assistant(mixed):
    found = texts(mixed.retrieve_sync("Which instrument is Tom learning?", ANA))
    assert found[0] == "The oboe, since March."
