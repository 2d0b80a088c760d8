"""Having a model say which answers are right."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from langchain_core.language_models import BaseChatModel
from pydantic import BaseModel
from tqdm.auto import tqdm

from langchain_memu.domain.limits import check_count
from langchain_memu.domain.text import digest
from langchain_memu.evaluation.clients import BaseLLMClient, ask_for_json, check_client
from langchain_memu.evaluation.jobs import MOST_THREADS, ResultCache, describe_failure, run_each
from langchain_memu.evaluation.scoring import check_results, only_declines, tokens, without_thoughts
from langchain_memu.models.chat import ModelCall
from langchain_memu.models.parsing import parse_reply

_ANSWERABLE = """\
You grade an answer to a question about a past conversation, against a reference answer.
It is correct if it gives the reference's facts, in any wording, language or date format. Extra \
detail does no harm unless it contradicts the reference. If the reference describes what a good \
answer would do, it is correct if it does that.
It is not correct if it declines, gives only part of what was asked, or lists alternatives."""

_UNANSWERABLE = """\
You grade an answer to a question that the past conversation does not answer, or whose premise is \
false. The reference says so.
It is correct if it declines, says that the information was not given, or rejects the premise.
It is not correct if it gives or guesses an answer as though the premise held."""

_ONE_WORD = {
    **dict.fromkeys(["correct", "yes", "true", "正确"], True),
    **dict.fromkeys(["incorrect", "notcorrect", "wrong", "no", "false", "错误", "不正确"], False),
}


class _JudgeReply(BaseModel):
    correct: bool


class AnswerGrade(TypedDict):
    """One answer's grade. If the judge gave none, `error` says why and `correct` is false."""

    sample_id: str
    question_id: str
    correct: bool
    error: str | None


def batch_judge(
    results: Iterable[Mapping[str, Any]],
    llm: BaseLLMClient | BaseChatModel,
    *,
    cache: str | os.PathLike[str] | None = None,
    concurrency: int = 1,
    progress: bool = True,
) -> list[AnswerGrade]:
    """Grade each result of `run_eval`. An unanswerable question is right if the agent declined.

    A failed or empty answer is wrong without a call, and identical answers are judged once.

    Args:
        results: From `run_eval`.
        llm: The judge.
        cache: A JSON Lines file that keeps verdicts for later runs with a judge of this `name`.
        concurrency: How many calls are made at once.
        progress: Whether to show a progress bar.

    Returns:
        For each result, in order, a dict of `sample_id`, `question_id`, `correct` and `error`.

    Example:
        verdicts = batch_judge(results, llm=get_client(), cache="verdicts.jsonl")
    """
    results, judge = check_results(results), check_client(llm)
    check_count("concurrency", concurrency, 1, MOST_THREADS)
    saved, problems = ResultCache(cache), {}
    calls = [_grading_call(result) for result in results]
    keys = [
        digest(judge.name, c.instructions, c.data) if isinstance(c, ModelCall) else ""
        for c in calls
    ]
    todo = {
        key: call
        for key, call in zip(keys, calls, strict=True)
        if isinstance(call, ModelCall) and saved.get(key) is None
    }

    def grade(key: str) -> None:
        try:
            reply = ask_for_json(judge, todo[key])
            correct = _parse_grade(reply)
        except Exception as error:  # noqa: BLE001
            problems[key] = describe_failure(error, judge)
            return
        if correct is None:
            problems[key] = f"The judge's reply is not a verdict: {reply!r:.200}"
        else:
            saved.add(key, {"correct": correct})

    with tqdm(total=len(todo), desc="Judging", unit="answer", disable=not progress) as bar:
        run_each(grade, list(todo), concurrency, bar.update)
    return [
        AnswerGrade(
            sample_id=result["sample_id"],
            question_id=result["question_id"],
            correct=call if isinstance(call, bool) else saved.get(key) == {"correct": True},
            error=problems.get(key),
        )
        for result, call, key in zip(results, calls, keys, strict=True)
    ]


def _grading_call(result: Mapping[str, Any]) -> ModelCall[_JudgeReply] | bool:
    """Return the request for a result, or its grade if that needs no model."""
    answer, unanswerable = result["prediction"], result.get("unanswerable")
    if result.get("error") or not answer.strip():
        return False
    if unanswerable and only_declines(answer):
        return True
    data = {"question": result["question"], "reference": result["ground_truth"], "answer": answer}
    return ModelCall("judge", _UNANSWERABLE if unanswerable else _ANSWERABLE, data, _JudgeReply)


def _parse_grade(reply: str) -> bool | None:
    if grade := parse_reply(reply, _JudgeReply):
        return grade.correct
    return _ONE_WORD.get("".join(tokens(without_thoughts(reply))))
