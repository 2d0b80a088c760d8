"""Finding the stored messages that a regenerated reply or an edited message replaces."""

from itertools import dropwhile, takewhile

from langchain_memu.domain.records import Item
from langchain_memu.domain.requests import Branch
from langchain_memu.store import Index


def rejected(index: Index, resource_id: str, turn: list[str], branch: Branch) -> list[Item]:
    """Return what a conversation holds in the place of a turn, whose items have the ids `turn`.

    A message that is merely missing from the thread may have been summarised or trimmed. So it
    must also answer this turn's own message, or lie beyond the checkpoint that the run began at.
    """
    is_resent = any(item_id in index.rows for item_id in turn)
    if not (is_resent or branch.is_fork):
        return []
    stored = [index.corpus.item(row) for _, _, row in index.corpus.thread(resource_id)]
    if is_resent:
        later = list(dropwhile(lambda item: item.id not in turn, stored))
        if not branch.is_fork:
            later = list(takewhile(lambda item: item.id in turn or item.role != "user", later))
    elif branch.follows:
        since = list(dropwhile(lambda item: branch.follows not in item.message_ids, stored))
        later = list(dropwhile(lambda item: item.role != "user", since[1:]))
    else:
        later = stored if branch.is_first else []
    return [
        item
        for item in later
        if item.id not in turn and branch.message_ids.isdisjoint(item.message_ids)
    ]
