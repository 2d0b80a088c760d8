"""The last node: describing what was stored."""

from collections.abc import Callable

from langchain_memu.domain.results import MemorizeResult
from langchain_memu.domain.scope import Filter
from langchain_memu.graphs import Update
from langchain_memu.memorize.state import State
from langchain_memu.runtime import Runtime
from langchain_memu.store import viewing


def build_result(
    publish: Callable[[MemorizeResult], Update], runtime: Runtime, state: State
) -> Update:
    """Return the call's first resource, the items that it wrote, and their categories."""
    scope = Filter.exactly(state["scope"])
    unread = len(state.get("windows", ())) - state.get("done", 0)
    warnings = [f"The model kept failing, so {unread} more windows were not read."] * bool(unread)
    with viewing(runtime.store.index(scope, state["resource_ids"]), scope) as view:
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
    return publish(result) | {"warnings": warnings}
