"""Going round again on a follow-up query, and bringing the rounds together."""

import re

from langchain_memu.ranking.terms import normalise
from langchain_memu.retrieve.stage import Outcome, Run
from langchain_memu.store.index.view import Result


def should_go_on(run: Run, *, found_new: bool) -> bool:
    """Tell whether there is a new follow-up, a round left, and reason to hope for more."""
    state = run.state
    follow_up = state["next_step_query"]
    if follow_up is None or not found_new or state["round"] >= run.request.config.max_rounds:
        return False
    return _words(follow_up) not in map(_words, state["searched"])


def next_step(run: Run) -> Outcome:
    """Start a round on the follow-up query."""
    state = run.state
    return f"search for: {state['next_step_query']}", {
        "round": state["round"] + 1,
        "searched": [*state["searched"], state["next_step_query"]],
        "next_step_query": None,
        "found": None,
        "found_new": False,
    }


def build_response(run: Run) -> Outcome:
    """Close the trace with what is returned."""
    state = run.state
    counts = (len(state["categories"]), len(state["items"]), len(state["resources"]))
    return "categories: {}, items: {}, resources: {}".format(*counts), {}


def merged(earlier: list[Result], later: list[Result]) -> list[Result]:
    """Join two rounds, best first. A record found in both keeps its higher score."""
    unique: dict[str, Result] = {}
    for result in sorted([*earlier, *later], key=lambda result: -result["score"]):
        unique.setdefault(result["id"], result)
    return list(unique.values())


def _words(query: str) -> list[str]:
    return re.findall(r"\w+", normalise(query))
