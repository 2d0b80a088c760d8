import json
import threading

import pytest

from langchain_memu import ConfigError, InputError, ModelError
from langchain_memu.evaluation import (
    BaseAgent,
    FullContextMemory,
    NullMemory,
    batch_judge,
    compute_metrics,
    get_client,
    run_eval,
)
from tests.evaluation.data import Model, sample


def failing_at(words, error):
    def reply(asked):
        if words in asked:
            raise error
        return "bees"

    return Model(reply)


def paid_for(samples, output, memory=None, **options):
    agent = BaseAgent(memory or NullMemory(), Model())
    results = run_eval(samples, agent, output=output, **options)
    assert [r["prediction"] for r in results] == ["bees"] * sum(len(s.qa_pairs) for s in samples)
    return [call[-1]["content"].rpartition("Question: ")[2] for call in agent.llm.calls]


def test_a_result_holds_the_question_its_answer_and_its_cost(capsys):
    agent = BaseAgent(FullContextMemory(), Model("<think>hives?</think>\nbees"))
    [result] = run_eval([sample()], agent)
    assert 0 <= result.pop("retrieval_ms") <= result.pop("latency_ms")
    assert result == {
        "sample_id": "s",
        "question_id": "q0",
        "question_type": "general",
        "question": "s question 0?",
        "ground_truth": "bees",
        "unanswerable": False,
        "prediction": "bees",
        "error": None,
        "context_tokens": 8,
    }
    assert "1/1" in capsys.readouterr().err


def test_a_failed_question_is_recorded_counted_as_wrong_and_retried_later(tmp_path):
    samples, output = [sample(questions=4)], tmp_path / "answers.jsonl"
    agent = BaseAgent(NullMemory(), failing_at("question 1", TimeoutError("slow")))
    results = run_eval(samples, agent, output=output)
    assert [r["error"] for r in results] == [None, "TimeoutError: slow", None, None]
    overall = compute_metrics(results, batch_judge(results, Model("yes")))["overall"]
    assert [overall[key] for key in ("count", "failed", "judge_score", "f1")] == [4, 1, 0.75, 0.75]
    assert paid_for(samples, output) == ["s question 1?"]


def test_a_sample_that_cannot_be_ingested_fails_only_its_own_questions():
    class Choosy(NullMemory):
        def ingest(self, message, session):
            if message.content == "bad":
                raise ValueError("too bad")

    agent = BaseAgent(Choosy(), Model())
    results = run_eval([sample("a", ["bad"], 2), sample("b")], agent)
    failure = "The sample could not be ingested: ValueError: too bad"
    assert [r["error"] for r in results] == [failure, failure, None]
    assert len(agent.llm.calls) == 1


def test_a_stopped_run_resumes_without_ingesting_or_asking_again(tmp_path):
    class Counting(NullMemory):
        def __init__(self):
            self.seen = []

        def ingest(self, message, session):
            self.seen.append(message.content)

    samples, output = [sample("a", ["A"], 2), sample("b", ["B"], 3)], tmp_path / "new/a.jsonl"
    with pytest.raises(KeyboardInterrupt):
        stopping = failing_at("b question 1", KeyboardInterrupt())
        run_eval(samples, BaseAgent(Counting(), stopping), output=output)
    memory = Counting()
    assert paid_for(samples, output, memory) == ["b question 1?", "b question 2?"]
    assert memory.seen == ["B"]


def test_a_file_cut_off_at_any_byte_resumes(tmp_path):
    samples, output = [sample("蜂", questions=2)], tmp_path / "answers.jsonl"
    paid_for(samples, output)
    whole = output.read_bytes()
    for size in range(len(whole)):
        output.write_bytes(whole[:size])
        assert len(paid_for(samples, output, progress=False)) == 2 - whole[:size].count(b"}")
        assert len([json.loads(line) for line in output.read_bytes().splitlines()]) == 2


def test_saved_answers_are_not_reused_for_another_memory_model_or_history(tmp_path, openai):
    output = tmp_path / "answers.jsonl"
    for memory in (NullMemory(), FullContextMemory(), FullContextMemory(max_tokens=5)):
        assert len(paid_for([sample()], output, memory)) == 1
    assert len(paid_for([sample(said=["I keep goats."])], output)) == 1
    assert paid_for([sample()], output) == []
    for model, tokens in [("a", 9), ("b", 9), ("b", 99), ("a", 9)]:
        llm = get_client(model, base_url=openai.url, max_tokens=tokens)
        run_eval([sample()], BaseAgent(NullMemory(), llm), output=output)
    assert [request["model"] for request in openai.requests] == ["a", "b", "b"]


@pytest.mark.parametrize("text", ["my notes", "my notes\n", '[{"qa": []}]', '{"a": 1}\n'])
def test_another_kind_of_file_is_refused_and_left_alone(tmp_path, text):
    (output := tmp_path / "notes").write_text(text)
    with pytest.raises(InputError, match="line 1"):
        paid_for([sample()], output)
    assert output.read_text() == text


def test_questions_run_together_up_to_the_bound_and_come_back_in_order():
    together, threads = threading.Barrier(3, timeout=20), set()

    def reply(asked):
        threads.add(threading.get_ident())
        together.wait()
        return asked

    class Sized(NullMemory):
        def retrieve(self, query):
            return "four" * int(query[-2])

    results = run_eval([sample(questions=9)], BaseAgent(Sized(), Model(reply)), concurrency=3)
    assert len(threads) == 3
    assert all(r["prediction"].endswith(r["question"]) for r in results)
    assert [r["context_tokens"] for r in results] == list(range(9))


@pytest.mark.parametrize("concurrency", [1, 3])
def test_refused_credentials_stop_the_run(openai, concurrency):
    openai.script = [401]
    agent = BaseAgent(NullMemory(), get_client(base_url=openai.url))
    with pytest.raises(ModelError, match="Check the API key"):
        run_eval([sample(questions=30)], agent, concurrency=concurrency)
    assert len(openai.requests) <= concurrency


def test_mistaken_arguments_are_named():
    agent = BaseAgent(NullMemory(), Model())
    with pytest.raises(ConfigError, match="concurrency"):
        run_eval([sample()], agent, concurrency=0)
    with pytest.raises(InputError, match="list of Sample"):
        run_eval("locomo", agent)
    with pytest.raises(InputError, match="'s' occurs 2 times"):
        run_eval([sample(), sample()], agent)
