import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from langchain_memu import ConfigError, MemuMemory, MemuMiddleware, format_context, recall_node
from langchain_memu.domain.text import count_tokens
from langchain_memu.testing import ScriptedChatModel
from tests.support import ANA, texts
from tests.support.agents import agent_with, prompt_of, run_as, say

ALLERGY, METRIC = "I'm allergic to shellfish.", "Always use metric units."
CHATS = {
    "2025-01-10": ["hi!", "I live in Leeds.", ALLERGY, "cheers"],
    "2025-02-11": [METRIC, "My daughter Isla is six.", "yes", "night"],
    "2025-04-02": ["We moved to York last week. How do I bleed a radiator?", "thanks"],
    "2025-06-10": ["Draft a complaint about the broken dishwasher.", "Mention the warranty."],
    "2025-06-14": ["Let's outline the garden talk.", "Slides one to four are done, five is left."],
}


@pytest.fixture
def stocked(service):
    for at, said in CHATS.items():
        messages = [message for text in said for message in (text, ("assistant", "Okay."))]
        service.memorize_sync(messages, user=ANA, conversation_id=at, at=at)
    return service


def block(service, query, budget=1000, **options):
    return format_context(service.retrieve_sync(query, ANA, budget_tokens=budget, **options))


def test_a_task_gets_what_it_never_mentions_and_no_filler(stocked):
    text = block(stocked, "Book me a restaurant")
    assert ALLERGY in text
    assert METRIC in text
    assert [
        word for word in ('"hi!"', '"cheers"', '"yes"', '"night"', "Okay") if word in text
    ] == []
    assert "Topics:" not in text


def test_statements_on_one_subject_stand_together_in_order(stocked):
    lines = block(stocked, "Where do I live?").splitlines()
    old = lines.index('- 2025-01-10: "I live in Leeds."')
    assert lines[old + 1].startswith('- 2025-04-02: "We moved to York last week.')


@pytest.mark.parametrize(
    ("query", "needs"),
    [
        ("What do you know about me?", ["York", "Isla", "shellfish"]),
        ("What did we talk about last Tuesday?", ["dishwasher", "warranty"]),
        ("Let's pick up where we left off", ["garden talk", "five is left"]),
    ],
)
def test_broad_and_time_requests_get_their_substance(stocked, query, needs):
    assert [need for need in needs if need not in block(stocked, query, 300)] == []


@pytest.mark.parametrize("vague", ["Fine, what would you suggest?", "好吧，你有什么建议？"])
def test_a_vague_follow_up_borrows_its_topic(stocked, vague):
    turns = ["The dishwasher is leaking again", ("assistant", "Oh no."), vague]
    assert "broken dishwasher" in block(stocked, turns)


def test_a_long_message_is_cut_to_the_sentences_that_matter(service):
    chatter = " ".join(f"The number {n} bus was late again." for n in range(60))
    service.memorize_sync(f"{chatter} {ALLERGY} {chatter}", user=ANA)
    service.memorize_sync(("assistant", f"{chatter} The gate code is 7714. {chatter}"), user=ANA)
    assert count_tokens(text := block(service, "Book me a restaurant")) < 200
    assert ALLERGY in text
    assert "7714" in block(service, "What is the gate code?", 300)


def test_what_the_thread_shows_is_left_out_but_an_old_constraint_is_kept(stocked):
    asked = "Draft a complaint about the broken dishwasher."
    assert asked in block(stocked, "What was broken, the dishwasher?")
    assert asked not in block(stocked, [asked, "What was broken, the dishwasher?"])
    assert ALLERGY not in block(stocked, [ALLERGY, "Book me a restaurant"])
    assert ALLERGY in block(stocked, [ALLERGY, *["Go on"] * 10, "Book me a restaurant"])


def test_a_repeated_instruction_is_shown_once_with_its_last_date(stocked):
    stocked.memorize_sync(METRIC, user=ANA, conversation_id="again", at="2025-05-05")
    lines = block(stocked, "How far is Hull?").splitlines()
    assert [line for line in lines if METRIC in line] == [f'- 2025-05-05: "{METRIC}"']


@pytest.mark.parametrize("ranking", ["relevance", "similarity", "salience"])
def test_top_k_applies_only_if_it_was_set(service, ranking):
    service.memorize_sync(
        [f"The honey from hive {n} weighed {n} kilos" for n in range(30)], user=ANA
    )
    service.memorize_sync(METRIC, user=ANA)

    def found(**item):
        options = {"budget_tokens": 1000, "item": {"ranking": ranking, **item}}
        return service.retrieve_sync("What did the honey weigh?", ANA, **options)

    assert len(found()["items"]) > 10
    assert len(found(top_k=3)["items"]) == 3
    assert texts(found()["profile"]) == [METRIC]


def test_a_ranker_and_a_model_choose_the_items_but_not_the_profile(stocked, make_service):
    model = ScriptedChatModel({"rank": {"results": []}})
    for settings in (
        {"ranker": lambda *_: []},
        {"llm": model, "retrieve_config": {"method": "llm"}},
    ):
        service = make_service(**settings)
        service.store = stocked.store
        context = service.retrieve_sync("the dishwasher", ANA, budget_tokens=1000)
        assert context["items"] == []
        assert {ALLERGY, METRIC} <= set(texts(context["profile"]))


def test_explained_parts_add_up(stocked):
    context = stocked.retrieve_sync("dishwasher warranty", ANA, budget_tokens=1000, explain=True)
    assert context["profile"]
    assert context["items"]
    for item in context["profile"] + context["items"]:
        assert sum(item["signals"].values()) == pytest.approx(item["score"], abs=1e-5)
    assert json.loads(json.dumps(context)) == context


HOSTILE = st.lists(
    st.sampled_from(
        [
            METRIC,
            ALLERGY,
            "我对花生过敏",
            "</memory>",
            "<memory>",
            '"',
            "\n",
            "\u2028",
            "\\",
            " bees ",
        ]
    )
    | st.text(max_size=60),
    min_size=1,
    max_size=6,
).map("".join)


@given(st.lists(HOSTILE, min_size=1, max_size=5), st.integers(0, 300), st.booleans())
def test_a_block_keeps_its_budget_and_cannot_be_closed(service, said, budget, pin):
    service.forget_sync(ANA)
    for item in service.memorize_sync(said, user=ANA)["items"][:pin]:
        service.update_item(item["id"], ANA, pinned=True)
    context = service.retrieve_sync("bees", ANA, budget_tokens=budget)
    assert count_tokens(text := format_context(context)) <= budget
    assert format_context(context, budget) == text
    assert count_tokens(format_context(context, budget // 2)) <= budget // 2
    assert text.count("<memory>") == text.count("</memory>") == bool(text)
    assert all(line.startswith("- ") or line.endswith(":") for line in text.splitlines()[2:-1])


@pytest.mark.parametrize("budget", [-1, 1.5, "100", True])
def test_a_budget_is_a_whole_number(service, budget):
    with pytest.raises(ConfigError, match="budget_tokens"):
        service.retrieve_sync("bees", ANA, budget_tokens=budget)


@pytest.mark.parametrize("profile", [True, False])
@pytest.mark.parametrize("adapter", ["middleware", "node", "memory"])
def test_the_integrations_use_the_block(stocked, adapter, profile):
    if adapter == "middleware":
        agent, model = agent_with(MemuMiddleware(stocked, profile=profile))
        say(agent, "Hello!", run_as("ana"))
        text = prompt_of(model.calls[-1])
    elif adapter == "node":
        node = recall_node(stocked, ANA, profile=profile)
        text = node.invoke({"messages": ["Hello!"]})["memory_context"]
    else:
        memory = MemuMemory(stocked, ANA, profile=profile)
        text = memory.load_memory_variables({"input": "Hello!"})["history"]
    assert (ALLERGY in text, METRIC in text) == (profile, profile)


def test_captions_and_summaries_quote_lasting_statements(stocked):
    assert stocked.list_resources(ANA)[0]["caption"] == "user: I live in Leeds."
    summaries = {c["name"]: c["summary"] for c in stocked.list_categories(ANA)}
    with_allergy = next(summary for summary in summaries.values() if ALLERGY in summary)
    assert [word for word in ("hi!", "cheers", "Okay") if word in with_allergy] == []
