"""Going round again on a follow-up query, and bringing the rounds together."""

from dataclasses import replace

from langchain_memu.graphs import UsageTracker
from langchain_memu.ranking.terms import plain_words
from langchain_memu.retrieve.budget import fit_to_budget
from langchain_memu.retrieve.state import Outcome, Retrieval, Round
from langchain_memu.runtime import Runtime


def needs_another_round(run: Retrieval) -> bool:
    """Tell whether a round is left, the last found something new, and the follow-up is new too."""
    if run.next_step_query is None or len(run.rounds) >= run.config.max_rounds:
        return False
    *earlier, last = map(_ids, run.rounds)
    is_repeat = plain_words(run.next_step_query) in (
        plain_words(one.search.query) for one in run.rounds
    )
    return bool(last.difference(*earlier)) and not is_repeat


def next_step(runtime: Runtime, run: Retrieval, usage: UsageTracker) -> Outcome:
    """Start a round on the follow-up query."""
    assert run.next_step_query is not None
    return f"search for: {run.next_step_query}", run.with_round(runtime, run.next_step_query)


def build_response(runtime: Runtime, run: Retrieval, usage: UsageTracker) -> Outcome:
    """Merge the rounds into the result, and fit that to the token budget if there is one."""
    result = run.merge_rounds()
    if (budget := run.config.budget_tokens) is not None:
        result = fit_to_budget(run, result, budget)
    counts = (len(result.categories), len(result.items), len(result.resources))
    profile = f"profile: {len(result.profile)}, " * run.has_profile
    return profile + "categories: {}, items: {}, resources: {}".format(*counts), replace(
        run, response=result
    )


def _ids(found: Round) -> set[str]:
    return {result.id for result in (*found.categories, *found.items, *found.resources)}
