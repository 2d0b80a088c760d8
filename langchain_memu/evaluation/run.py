"""Asking an agent every question of a data set."""

import os
import time
from collections.abc import Iterable
from functools import partial
from typing import TypedDict

from tqdm.auto import tqdm

from langchain_memu.domain.errors import ConfigError
from langchain_memu.domain.limits import check_count
from langchain_memu.domain.text import digest, well_formed
from langchain_memu.evaluation.agent import RETRIEVAL_COST, BaseAgent, RetrievalCost
from langchain_memu.evaluation.datasets.samples import QAPair, Sample, check_samples
from langchain_memu.evaluation.jobs import (
    MOST_THREADS,
    ResultCache,
    describe_failure,
    run_each,
    warn_if_all_failed,
)
from langchain_memu.evaluation.scoring import without_thoughts


class QuestionResult(TypedDict):
    """One question's outcome. If it failed, `error` says why and `prediction` is empty."""

    sample_id: str
    question_id: str
    question_type: str
    question: str
    ground_truth: str
    unanswerable: bool
    prediction: str
    error: str | None
    context_tokens: int | None
    retrieval_ms: float | None
    latency_ms: float | None


def run_eval(
    samples: Iterable[Sample],
    agent: BaseAgent,
    *,
    output: str | os.PathLike[str] | None = None,
    concurrency: int = 1,
    progress: bool = True,
) -> list[QuestionResult]:
    """For each sample, reset the memory, ingest the sample and answer its questions.

    A question that fails is returned with its `error`, and counts as wrong. Only a `ConfigError`
    or refused credentials stop the run.

    Args:
        samples: From `load_dataset`.
        agent: The agent under test.
        output: A JSON Lines file that gets each result as it comes. A later run with the same
            agent class, memory `name` and model `name` asks only what is missing or failed.
        concurrency: How many of a sample's questions are answered at once.
        progress: Whether to show a progress bar.

    Returns:
        A dict for each question, in the data set's order.

    Example:
        results = run_eval(samples, agent=agent, output="answers.jsonl", concurrency=8)
    """
    samples = check_samples(samples)
    check_count("concurrency", concurrency, 1, MOST_THREADS)
    if not isinstance(agent, BaseAgent):
        raise ConfigError("agent must be a BaseAgent, as in BaseAgent(memory=..., llm=...).")
    run, results = _Run(agent, ResultCache(output)), []
    total = sum(len(sample.qa_pairs) for sample in samples)
    with tqdm(total=total, desc="Answering", unit="question", disable=not progress) as bar:
        for sample in samples:
            keys = run.keys(sample)
            todo = [qa for qa in sample.qa_pairs if not run.is_answered(keys[qa.id])]
            bar.update(len(keys) - len(todo))
            if todo:
                ask = partial(run.ask, sample, keys, run.ingest(sample))
                run_each(ask, todo, concurrency, bar.update)
            results += [run.cache.get(key) for key in keys.values()]
    warn_if_all_failed([result["error"] for result in results])
    return results


class _Run:
    def __init__(self, agent: BaseAgent, cache: ResultCache) -> None:
        self.agent, self.cache = agent, cache

    def keys(self, sample: Sample) -> dict[str, str]:
        """Key each question by all that its answer depends on."""
        agent = self.agent
        history = [(s.date.isoformat(), t.role, t.speaker, t.content) for t, s in sample.turns()]
        setting = (type(agent).__qualname__, agent.memory.name, agent.llm.name)
        shared = digest(setting, sample.id, str(sample.asked_at), history)
        return {
            qa.id: digest(shared, qa.id, qa.question, qa.answer, qa.question_type, qa.unanswerable)
            for qa in sample.qa_pairs
        }

    def is_answered(self, key: str) -> bool:
        saved = self.cache.get(key)
        return saved is not None and saved["error"] is None

    def ingest(self, sample: Sample) -> str | None:
        """Return why the sample could not be ingested, if it could not."""
        try:
            self.agent.memory.reset()
            self.agent.ingest_sample(sample)
        except Exception as error:  # noqa: BLE001
            return f"The sample could not be ingested: {describe_failure(error, self.agent.llm)}"
        return None

    def ask(self, sample: Sample, keys: dict[str, str], problem: str | None, qa: QAPair) -> None:
        cost, prediction, started = RetrievalCost(), "", time.perf_counter()
        token = RETRIEVAL_COST.set(cost)
        try:
            if problem is None:
                prediction = _answer_text(self.agent.answer(qa.question))
        except Exception as error:  # noqa: BLE001
            problem = describe_failure(error, self.agent.llm)
        finally:
            RETRIEVAL_COST.reset(token)
        result = QuestionResult(
            sample_id=sample.id,
            question_id=qa.id,
            question_type=qa.question_type,
            question=qa.question,
            ground_truth=qa.answer,
            unanswerable=qa.unanswerable,
            prediction=prediction,
            error=problem,
            context_tokens=cost.context_tokens,
            retrieval_ms=cost.retrieval_ms,
            latency_ms=None if problem else (time.perf_counter() - started) * 1000,
        )
        self.cache.add(keys[qa.id], result)


def _answer_text(answer: object) -> str:
    if not isinstance(answer, str):
        raise TypeError(f"the answer is {type(answer).__name__}, not text")
    return well_formed(without_thoughts(answer))
