"""The last nodes: describing what was stored."""

from collections.abc import Callable

from langchain_memu.domain.results import MemorizeResult
from langchain_memu.domain.scope import Filter
from langchain_memu.graphs import Update
from langchain_memu.memorize.state import State
from langchain_memu.runtime import Runtime


def build_result(
    publish: Callable[[MemorizeResult], Update], runtime: Runtime, state: State
) -> Update:
    """Return the call's first resource, the items that it wrote, and their categories."""
    scope = Filter.exactly(state["scope"])
    with runtime.viewing(scope, runtime.store.index(scope, state["resource_ids"])) as view:
        # A repeated fact is reported as the fact that it reinforced.
        stands_for = view.timeline.stands_for
        written = dict.fromkeys(stands_for.get(item_id, item_id) for item_id in state["written"])
        items = [view.item(row) for row in view.rows_of(written)]
        names = sorted({name for item in items for name in item.categories})
        first = next(iter(view.rows_of(state["item_ids"])), None)
        result = MemorizeResult(
            resource=None if first is None else view.resource(first),
            items=items,
            categories=[view.category(name) for name in names],
        )
    return publish(result) | {"warnings": _given_up(state)}


def count_consolidated(runtime: Runtime, state: State) -> Update:
    """Return how many messages and passages were read and left, and how many facts written."""
    windows = state["windows"]
    left = [*(windows[number] for number in state["failed"]), *windows[state["done"] :]]
    planned, unread = ({p.item.id for w in some for p in w.pieces} for some in (windows, left))
    return {
        "read": len(planned - unread),
        "unread": len(unread),
        "facts": len(state["new_facts"]),
        "warnings": _given_up(state),
    }


def _given_up(state: State) -> list[str]:
    unread = len(state.get("windows", ())) - state.get("done", 0)
    return [f"The model kept failing, so {unread} more windows were not read."] * bool(unread)
