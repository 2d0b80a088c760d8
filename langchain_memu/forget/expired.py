"""Removing what has expired. Reads hide it at once; a user's next write, or `purge`, deletes it."""

from collections.abc import Iterator

from langchain_memu.domain.expiry import Expiry
from langchain_memu.domain.records import EXPIRES, Entry, Item, Record
from langchain_memu.domain.scope import Filter
from langchain_memu.forget.derived import remove_late_arrivals
from langchain_memu.forget.removal import Removal, removal_of
from langchain_memu.runtime import Runtime
from langchain_memu.store import Store


def remove_expired(runtime: Runtime, scope: Filter) -> None:
    """Delete the expired items of a scope's owners, so that nothing new is derived from them."""
    store, expiry = runtime.store, runtime.expiry()
    for owner in scope.values(store.owner_field) or ():
        own = Filter.exactly({store.owner_field: owner})
        if (index := store.cached_index(own)) is None:
            # Applying a retention period takes a scan. It waits for purge, unless a model reads.
            due_by = expiry if runtime.chat else Expiry(expiry.now)
            is_due = any(_expired_records(store, own, due_by, "item"))
        else:
            with index.lock:
                is_due = bool(index.expired(expiry))
        if is_due:
            _remove(store, owner, expiry)


def remove_all_expired(runtime: Runtime) -> None:
    """Delete every expired item and store entry."""
    store, expiry = runtime.store, runtime.expiry()
    for owner in _owners(store, Filter(), expiry):
        _remove(store, owner, expiry)
    for found in list(_expired_records(store, Filter(), Expiry(expiry.now), "entry")):
        with store.writing_records([found]):
            current = (record for record, _ in store.get([found.id], Filter()))
            store.commit(delete=[record for record in current if has_expired(record, expiry)])


def pending_removals(store: Store, scope: Filter, expiry: Expiry) -> Iterator[Removal]:
    """Yield what deleting the expired items would change, for each owner in a scope with any."""
    return (_plan(store, owner, expiry) for owner in _owners(store, scope, expiry))


def has_expired(record: Record, expiry: Expiry) -> bool:
    """Tell whether a record's own time is up. Retention does not apply to store entries."""
    if isinstance(record, Entry):
        return expiry.has_passed(record.expires_at)
    return isinstance(record, Item) and expiry.has_expired(record)


def _owners(store: Store, scope: Filter, expiry: Expiry) -> list[str]:
    owners = Filter(scope.allowed[:1])  # A summary outside a narrower scope may hold its facts.
    expired = _expired_records(store, owners, expiry, "item")
    return sorted({record.scope[store.owner_field] for record in expired})


def _expired_records(store: Store, scope: Filter, expiry: Expiry, kind: str) -> Iterator[Record]:
    due = {} if expiry.retention else {EXPIRES: {"$lte": expiry.now.timestamp() + 1}}
    found = (record for record, _ in store.scan(scope, vectors=False, kind=kind, **due))
    return (record for record in found if has_expired(record, expiry))


def _remove(store: Store, owner: str, expiry: Expiry) -> None:
    scope = {store.owner_field: owner}
    with store.writing(scope):
        removal = _plan(store, owner, expiry)
        store.commit(removal.put, removal.delete)
        remove_late_arrivals(store, scope, removal.items)


def _plan(store: Store, owner: str, expiry: Expiry) -> Removal:
    index = store.index(Filter.exactly({store.owner_field: owner}))
    with index.lock:
        expired = [item for item in map(index.item, sorted(index.expired(expiry))) if item]
        return removal_of(store, index, expired, expired=True)
