"""Reading several turns at once, and writing summaries only now and then."""

import pytest

from langchain_memu import ConfigError
from tests.support import ANA, BEN, run_python, tasks, texts
from tests.support.facts import current, everything, fact_model, facts, read_by


def turn(service, text, thread="c", user=ANA):
    return service.memorize_sync([text, ("assistant", "Noted.")], user=user, conversation_id=thread)


def test_a_batch_gathers_the_turns_of_one_user_and_agent_from_any_conversation(with_model):
    service, llm = with_model({"batch_turns": 3})
    turn(service, "[pet is cat]", "a", ANA | {"session_id": "1"})
    turn(service, "[pet is dog]", user=BEN)
    turn(service, "[pet is rat]", user=ANA | {"agent_id": "other"})
    turn(service, "thanks")
    turn(service, "[car is red]")
    assert llm.calls == []
    turn(service, "[home is Oslo]")
    assert read_by(llm) == [["[pet is cat]", "[car is red]", "[home is Oslo]"]]
    assert [m["conversation"] for m in llm.calls[0].data["messages"] if "id" in m] == [1, 2, 2]
    assert current(service, ANA | {"session_id": "1"}) == ["pet is cat"]
    turn(service, "[tea is green]")
    assert len(read_by(llm)) == 1


def test_a_waiting_turn_is_recalled_and_in_the_profile(with_model):
    service, llm = with_model({"batch_turns": 8})
    turn(service, "I am allergic to peanuts.")
    assert (llm.calls, texts(service.profile(ANA))) == ([], ["I am allergic to peanuts."])


def test_a_document_does_not_wait_for_a_batch(with_model):
    service, _ = with_model({"batch_turns": 8})
    turn(service, "[pet is cat]")
    service.memorize_sync("[office is Oslo]", user=ANA, modality="document")
    assert current(service) == ["office is Oslo"]


def test_a_backlog_is_not_read_in_one_turn(with_model, make_service):
    service, llm = with_model({"batch_turns": 2})
    plain = make_service()
    plain.store = service.store
    plain.memorize_sync([f"[thing{n} is mine]" for n in range(30)], user=ANA)
    turn(service, "[pet is cat]")
    assert [len(read) for read in read_by(llm)] == [4]


@pytest.mark.slow
def test_turns_that_were_waiting_in_a_crash_are_read_by_the_next_process(make_service, tmp_path):
    crash = """if True:
        import os, sys
        from langchain_memu import MemoryService
        from langchain_memu.testing import HashingEmbeddings, ScriptedChatModel
        service = MemoryService(sys.argv[1], embeddings=HashingEmbeddings(),
                                llm=ScriptedChatModel(), memorize_config={"batch_turns": 3})
        for text in ("[pet is cat]", "[car is red]"):
            service.memorize_sync(text, user={"user_id": "ana"}, conversation_id="old")
        os._exit(9)
    """
    assert run_python(crash, tmp_path).returncode == 9
    service = make_service(path=tmp_path, llm=fact_model(), memorize_config={"batch_turns": 3})
    turn(service, "[home is Oslo]", "new")
    assert sorted(current(service)) == ["car is red", "home is Oslo", "pet is cat"]


@pytest.mark.parametrize("turns", [0, -1, 1.5, "8", True, 10**6])
def test_a_bad_batch_size_is_refused(make_service, turns):
    with pytest.raises(ConfigError, match="batch_turns"):
        make_service(memorize_config={"batch_turns": turns})


def test_summaries_are_rewritten_now_and_then_and_never_lack_a_fact(with_model):
    service, llm = with_model()
    for number in range(18):
        turn(service, f"[thing{number} is mine]")
        (goals,) = (c for c in service.list_categories(ANA) if c["name"] == "goals")
        assert [goals["summary"].count(f"thing{n} ") for n in range(number + 1)] == [1] * (
            number + 1
        )
    assert tasks(llm).count("summarize") == 5

    service.forget_sync(ANA, [facts(service.list_items(ANA))[-1]["id"]])
    assert "thing17" not in everything(service, ANA)
