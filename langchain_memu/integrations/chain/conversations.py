"""Which conversation a memory object is in for each user and thread, and its last messages."""

import uuid
from dataclasses import replace

from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import RunScope, Scope
from langchain_memu.domain.text import digest
from langchain_memu.engine import Engine


class Conversations:
    """A thread is a series of conversations: one under its own name, and one after each restart.

    The current one is the last that the store has, so other processes find it too.
    """

    def __init__(self, engine: Engine, default_thread: str | None) -> None:
        self._engine = engine
        self._default_thread = default_thread or uuid.uuid4().hex
        self._restarted: dict[str, int] = {}

    def key(self, scope: RunScope) -> str:
        """Return what tells one user's thread from all others."""
        return digest(self._write_scope(scope), scope.thread_id or self._default_thread)

    def current(self, scope: RunScope) -> RunScope:
        """Return the scope with its current conversation in place of its thread."""
        return replace(scope, thread_id=self._name(scope, self._number(scope)))

    def restart(self, scope: RunScope) -> None:
        """Begin the next conversation, unless the current one is still empty."""
        number = self._number(scope)
        if self._tail(scope, number, 1):
            self._restarted[self.key(scope)] = number + 1

    def last_messages(self, scope: RunScope, count: int) -> list[Item]:
        """Return the end of the current conversation, less what was forgotten."""
        tail = self._tail(scope, self._number(scope), count) if count else []
        return [item for item in tail if item is not None]

    def _number(self, scope: RunScope) -> int:
        number = self._restarted.get(self.key(scope), 0)
        while self._tail(scope, number + 1, 1):
            number += 1
        return number

    def _name(self, scope: RunScope, number: int) -> str:
        thread = scope.thread_id or self._default_thread
        # The digest keeps it apart from a thread that happens to be named "ticket#1".
        return f"{thread[:40]}#{number}-{digest(thread.strip())[:16]}" if number else thread

    def _tail(self, scope: RunScope, number: int, count: int) -> list[Item | None]:
        name = self._name(scope, number).strip()
        return self._engine.last_messages(self._write_scope(scope), name, count)

    def _write_scope(self, scope: RunScope) -> Scope:
        return self._engine.scopes.for_writing(scope.write)
