"""The command that scores memories side by side."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from langchain_memu import __version__
from langchain_memu.cli.common import json_option, say, say_json, warn
from langchain_memu.domain.text import printable

_COUNT = click.IntRange(min=1)
_FILE = click.Path(dir_okay=False, path_type=Path)


@dataclass(frozen=True)
class _Options:
    dataset: str
    data: Path | None
    retrieval_only: bool
    memory: tuple[str, ...]
    top_k: int
    samples: int | None
    questions: int | None
    embeddings: str | None
    method: str
    llm: str | None
    judge: str | None
    memory_llm: str | None
    max_tokens: int | None
    structured_output: bool


@click.command("eval")
@click.argument("dataset", type=click.Choice(["locomo", "longmemeval"], case_sensitive=False))
@click.option("--data", type=_FILE, help="The data set's file. Without it, it is downloaded.")
@click.option("--retrieval-only", is_flag=True, help="Measure evidence recall. Needs no model.")
@click.option(
    "--memory",
    multiple=True,
    default=["memu", "chroma"],
    show_default=True,
    metavar="NAME",
    help="memu, chroma, full, none, or module:Class of your own. Repeat it to compare.",
)
@click.option("-k", "--top-k", type=_COUNT, default=10, show_default=True, help="Items to recall.")
@click.option("--samples", type=_COUNT, metavar="N", help="Use only the first N samples.")
@click.option("--questions", type=_COUNT, metavar="N", help="Use only the first N of each sample.")
@click.option("--embeddings", metavar="MODEL", help="An ONNX embedder's name or folder.")
@click.option("--method", default="rag", show_default=True, help="memu's retrieval method.")
@click.option("--llm", metavar="MODEL", help="The model that answers. Its key is OPENAI_API_KEY.")
@click.option("--judge", metavar="MODEL", help="The model that judges, if not --llm.")
@click.option("--memory-llm", metavar="MODEL", help="A model for memu to extract and rank with.")
@click.option("--llm-url", help="An OpenAI-compatible server. Its key is MEMU_LLM_KEY.")
@click.option("--max-tokens", type=_COUNT, help="The longest reply of any model.")
@click.option("--structured-output", is_flag=True, help="Have the server enforce JSON replies.")
@click.option("--concurrency", type=_COUNT, default=4, show_default=True, help="Calls at once.")
@click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    default="eval-cache",
    show_default=True,
    help="Where answers and verdicts are kept, so that a stopped run resumes.",
)
@click.option("--output", type=_FILE, help="Write the scores, and each question's, as JSON.")
@json_option
def evaluate(
    llm_url: str | None,
    concurrency: int,
    cache: Path,
    output: Path | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Score memories side by side on LoCoMo or LongMemEval."""
    options = _Options(**given)
    if not (options.retrieval_only or options.llm):
        raise click.UsageError("Name a model to answer with --llm, or pass --retrieval-only.")
    if options.method == "llm" and not options.memory_llm:
        raise click.UsageError("--method llm needs a model to rank with. Pass --memory-llm.")
    if output and not os.access(output if output.exists() else output.parent, os.W_OK):
        raise click.UsageError(f"Cannot write {output}. Check that its folder exists.")
    if output and options.data and output.resolve() == options.data.resolve():
        raise click.UsageError(f"{output} is the data set. Give --output another name.")
    from langchain_memu.cli.score_table import table

    endpoint: dict[str, Any] = {
        "max_tokens": options.max_tokens,
        "structured_output": options.structured_output,
    }
    if llm_url:
        endpoint |= {"base_url": llm_url, "api_key": os.environ.get("MEMU_LLM_KEY")}
    scores = _score(options, endpoint, cache, concurrency)
    settings = vars(options) | {"data": options.data and options.data.name, "version": __version__}
    report = {"settings": settings, "memories": scores}
    say_json(report) if as_json else say(table(scores))
    if output:
        try:
            text = printable(json.dumps(report, ensure_ascii=False, indent=2))
            output.write_text(text + "\n", encoding="utf-8")
        except OSError as error:
            raise click.ClickException(f"Could not write {output}: {error}.") from error
    if any(s["overall"]["failed"] == s["overall"]["count"] for s in scores.values()):
        raise click.ClickException("Every question failed for a memory. See the warnings above.")


def _score(
    options: _Options, endpoint: dict[str, Any], cache: Path, concurrency: int
) -> dict[str, Any]:
    from langchain_memu import evaluation as ev
    from langchain_memu.evaluation.memories.factory import MemoryFactory

    samples = [
        replace(sample, qa_pairs=sample.qa_pairs[: options.questions])
        for sample in ev.load_dataset(options.dataset, options.data)[: options.samples]
    ]
    scores = {}
    with ExitStack() as stack:
        factory = MemoryFactory(
            stack, options.embeddings, options.top_k, options.method, options.memory_llm, endpoint
        )
        memories = {name: factory.build(name) for name in options.memory}
        for name, memory in memories.items():
            if options.retrieval_only and type(memory).search is ev.BaseMemory.search:
                raise click.UsageError(f"{name} does not rank messages. Drop --retrieval-only.")
        for name, memory in memories.items():
            click.echo(printable(f"Memory: {name}"), err=True)
            if options.retrieval_only:
                scores[name] = ev.evaluate_retrieval(samples, memory, k=options.top_k)
            else:
                agent = ev.BaseAgent(memory, ev.get_client(options.llm, **endpoint))
                judge = ev.get_client(options.judge or options.llm, **endpoint)
                answers, verdicts = cache / "answers.jsonl", cache / "verdicts.jsonl"
                results = ev.run_eval(samples, agent, output=answers, concurrency=concurrency)
                graded = ev.batch_judge(results, judge, cache=verdicts, concurrency=concurrency)
                rows = [
                    {**result, "correct": verdict["correct"], "judge_error": verdict["error"]}
                    for result, verdict in zip(results, graded, strict=True)
                ]
                scores[name] = ev.compute_metrics(results, graded) | {"questions": rows}
            _warn_of_failures(name, scores[name]["questions"])
            memory.reset()
    if not options.retrieval_only:
        click.echo(printable(f"Answers are kept in {cache}. Delete it to ask afresh."), err=True)
    return scores


def _warn_of_failures(name: str, rows: Iterable[Mapping[str, Any]]) -> None:
    problems = Counter(
        problem for row in rows if (problem := row["error"] or row.get("judge_error"))
    )
    warn(
        f"{name}: {count} counted as wrong. {problem}" for problem, count in problems.most_common(3)
    )
