from datetime import UTC, datetime

import pytest

from langchain_memu import ConfigError, ModelError
from langchain_memu.evaluation import (
    BaseAgent,
    BaseMemory,
    FullContextMemory,
    NullMemory,
    batch_judge,
    compute_metrics,
    get_client,
    load_dataset,
    run_eval,
)
from langchain_memu.testing import ScriptedChatModel
from tests.evaluation.data import Model, locomo, result, sample, saved

HELLO = [{"role": "user", "content": "Hello"}]


class Notebook(BaseMemory):
    def __init__(self):
        self.lines, self.resets = [], 0

    def ingest(self, message, session):
        self.lines.append(f"{session.id} {message.content}")

    def retrieve(self, query):
        return "\n".join(self.lines)

    def reset(self):
        self.lines, self.resets = [], self.resets + 1


def test_the_null_baseline_runs_end_to_end_from_the_environment(openai, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    monkeypatch.setenv("OPENAI_BASE_URL", openai.url)
    openai.script = ["I don't know."] * 5 + ['{"correct": false}']

    agent = BaseAgent(memory=NullMemory(), llm=get_client())
    samples = load_dataset("locomo", path=saved(tmp_path, locomo()))
    results = run_eval(samples, agent=agent)
    metrics = compute_metrics(results, batch_judge(results, llm=get_client()))

    assert (metrics["overall"]["judge_score"], metrics["overall"]["f1"]) == (0.2, 0.2)
    assert metrics["by_type"]["adversarial"]["judge_score"] == 1
    assert metrics["answerable"]["judge_score"] == 0
    assert {(r["model"], r["key"]) for r in openai.requests} == {("gpt-4o-mini", "Bearer sk-test")}


def test_a_users_own_memory_is_fed_in_order_and_ingesting_never_resets(tmp_path):
    agent = BaseAgent(Notebook(), Model())
    agent.ingest_sample(sample())
    agent.ingest_sample(load_dataset("locomo", saved(tmp_path, locomo()))[0])
    assert agent.memory.resets == 0
    sessions = [line.split()[0] for line in agent.memory.lines]
    assert sessions == ["one", "session_2", "session_2", "session_10", "session_10"]


def test_a_run_resets_a_users_own_memory_for_each_sample():
    agent = BaseAgent(Notebook(), Model(lambda asked: asked))
    results = run_eval([sample("a", ["bees"]), sample("b", ["goats"])], agent)
    assert [r["prediction"] for r in results] == [
        "Context:\none bees\n\nQuestion: a question 0?",
        "Context:\none goats\n\nQuestion: b question 0?",
    ]


def test_with_no_context_the_question_goes_bare():
    agent = BaseAgent(NullMemory(), Model())
    assert agent.answer("What {is} this?") == "bees"
    [[system, user]] = agent.llm.calls
    assert system["role"] == "system" and "past conversation" in system["content"]
    assert user == {"role": "user", "content": "What {is} this?"}


def test_the_model_is_told_the_date_of_asking_only_if_the_sample_has_one():
    agent = BaseAgent(NullMemory(), Model())
    run_eval([sample("a", asked_at=datetime(2024, 3, 9, tzinfo=UTC)), sample("b")], agent)
    dated, undated = (call[0]["content"] for call in agent.llm.calls)
    assert dated == undated + " Today is Saturday, 2024-03-09."


def test_a_subclass_chooses_the_prompt_and_is_still_measured():
    class Terse(BaseAgent):
        def _build_messages(self, question, context):
            return [{"role": "user", "content": f"{question}|{context}"}]

    llm = ScriptedChatModel(["bees"])
    [answered] = run_eval([sample()], Terse(memory=FullContextMemory(), llm=llm))
    assert llm.calls[0].messages[0].text == "s question 0?|[2024-03-01] user: I keep bees."
    assert (answered["prediction"], answered["context_tokens"]) == ("bees", 8)


def test_mistaken_parts_are_named():
    with pytest.raises(ConfigError, match="instance of BaseMemory"):
        BaseAgent(NullMemory, Model())
    with pytest.raises(ConfigError, match="get_client"):
        BaseAgent(NullMemory(), "gpt-4o-mini")
    with pytest.raises(ConfigError, match="OPENAI_API_KEY"):
        get_client()
    with pytest.raises(ConfigError, match="unknown key 'heat'"):
        get_client(api_key="sk-test", heat=1)
    silent = type("Silent", (Notebook,), {"retrieve": lambda self, query: None})
    with pytest.raises(ConfigError, match="retrieve returned NoneType"):
        run_eval([sample()], BaseAgent(silent(), Model()))


def test_the_openai_key_is_not_sent_to_a_server_named_in_code(openai, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    assert get_client("tiny", base_url=openai.url).chat(HELLO) == "{}"
    assert "sk-secret" not in openai.requests[0]["key"]


def test_a_failing_server_does_not_give_away_the_key(openai):
    openai.script = [500]
    with pytest.raises(ModelError, match="failed") as caught:
        get_client(base_url=openai.url, api_key="sk-secret", max_retries=0).chat(HELLO)
    assert "sk-secret" not in str(caught.value)


def test_structured_output_binds_verdicts_and_not_answers(openai):
    llm = get_client(base_url=openai.url, structured_output=True)
    llm.chat(HELLO)
    batch_judge([result("bees")], llm)
    assert ["response_format" in request for request in openai.requests] == [False, True]
