"""`MemoryService`, the public facade: it parses arguments, calls the engine and returns dicts."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, tzinfo
from typing import TYPE_CHECKING, Any, Self

from langchain_memu import dicts, hooks
from langchain_memu.backup import transfer
from langchain_memu.calls import PreparedCall, in_thread
from langchain_memu.domain.config import (
    Given,
    MemorizeConfig,
    Profiles,
    RetrieveConfig,
    UserConfig,
    parse_database,
    parse_settings,
    parse_zone,
)
from langchain_memu.domain.errors import ConfigError
from langchain_memu.domain.filters import parse_filter
from langchain_memu.domain.limits import as_text, parse_page
from langchain_memu.domain.redaction import Redact
from langchain_memu.domain.scope import ScopeRules
from langchain_memu.engine import Engine, EngineOwner, direct_input
from langchain_memu.identity import Identity, ScopeOfUser
from langchain_memu.models.profiles import build_chat, build_embedder, suited_to_reranker
from langchain_memu.models.prompts import Prompts
from langchain_memu.retrieve import listing
from langchain_memu.retrieve.profile import list_profile
from langchain_memu.runtime import Runtime, log_warnings
from langchain_memu.store import Store

if TYPE_CHECKING:
    from langchain_core.documents import BaseDocumentCompressor, Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.language_models import BaseChatModel
    from langchain_core.runnables import RunnableConfig

    from langchain_memu.backup.files import File
    from langchain_memu.domain.messages import Messages
    from langchain_memu.domain.records import FactType, Modality
    from langchain_memu.domain.scope import Where
    from langchain_memu.domain.times import Moment
    from langchain_memu.graphs import Graph
    from langchain_memu.retriever import MemuRetriever

ItemFilter = Mapping[str, Any] | None


class MemoryService(EngineOwner):
    """Long-term memory for many users. It is safe to share between threads and tasks.

    Args:
        path: A directory for the store. With no path and no `database_config`, memory is kept
            in this process and is private to this service.
        llm: A chat model or its name. Without one, nothing needs a key.
        embeddings: A LangChain `Embeddings`, `"multilingual"`, or an ONNX model's name or folder.
        llm_profiles: OpenAI-compatible endpoints, under `"default"` and `"embedding"`.
        database_config: The store, if it is not simply `path`.
        retrieve_config: The defaults of `retrieve`.
        memorize_config: The categories, and what is extracted.
        user_config: The scope fields, if not `user_id`, `agent_id` and `session_id`.
        identity: `identity(user)` returns the scope that a run's authenticated user may use, or
            `None` for a trusted backend. By default the user's id is the owner. It binds the
            integrations, and not direct calls of the methods below.
        prompts: Replacements for the chat model's instructions, by task.
        reranker: Reorders the best items: `LocalReranker()`, or any LangChain document compressor.
        ranker: `ranker(query, items)` returns the items to keep, or their ids, best first.
        judge: `judge(query, context)` returns whether the context is enough, a follow-up query
            if it is not, or `None` to leave that to the usual check.
        redact: `redact(text)` returns the text to keep, or `None` to store nothing of it. It runs
            before anything is embedded, stored or sent to a model, queries included.
        clock: Returns the current time.
        timezone: The zone of times that are given without an offset.

    Example:
        service = MemoryService(path="./memory")
        service.memorize_sync("I am allergic to peanuts.", user={"user_id": "u1"})
        context = service.retrieve_sync("What can't I eat?", where={"user_id": "u1"})
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        llm: BaseChatModel | str | None = None,
        embeddings: Embeddings | str | os.PathLike[str] | None = None,
        llm_profiles: Given = None,
        database_config: Given = None,
        retrieve_config: Given = None,
        memorize_config: Given = None,
        user_config: Given = None,
        identity: ScopeOfUser | None = None,
        prompts: Mapping[str, str] | None = None,
        reranker: BaseDocumentCompressor | None = None,
        ranker: hooks.Ranker | None = None,
        judge: hooks.Judge | None = None,
        redact: Redact | None = None,
        clock: Callable[[], datetime] | None = None,
        timezone: tzinfo | str = UTC,
    ) -> None:
        profiles = parse_settings(Profiles, llm_profiles, "llm_profiles")
        zone = parse_zone(timezone)
        if clock is not None and not callable(clock):
            raise ConfigError("clock must be a function that returns the current datetime.")
        scopes = ScopeRules(parse_settings(UserConfig, user_config, "user_config").model)
        self._runtime = runtime = Runtime(
            scopes=scopes,
            identity=Identity(scopes, identity),
            chat=build_chat(llm, profiles),
            reranker=None if reranker is None else hooks.reranker_hook(reranker),
            ranker=None if ranker is None else hooks.ranker_hook(ranker),
            judge=None if judge is None else hooks.judge_hook(judge),
            redactor=hooks.redactor(redact),
            prompts=parse_settings(Prompts, prompts, "prompts"),
            retrieve_config=suited_to_reranker(
                parse_settings(RetrieveConfig, retrieve_config, "retrieve_config"), reranker
            ),
            memorize_config=parse_settings(MemorizeConfig, memorize_config, "memorize_config"),
            clock=clock or (lambda: datetime.now(zone)),
            zone=zone,
        )
        self._engine = Engine(runtime, dicts.context_dict, dicts.memorized_dict)
        database = parse_database(database_config, path)
        runtime.set_store(
            Store.open(database, build_embedder(embeddings, profiles), runtime.scopes.owner)
        )

    @property
    def graph(self) -> Graph:
        """The compiled retrieve graph. It takes `queries`, `where` and `retrieve_options`."""
        return self._engine.retrieve_graph

    @property
    def store(self) -> object:
        """An opaque handle. After `b.store = a.store`, two services share one memory."""
        return self._runtime.store

    @store.setter
    def store(self, store: object) -> None:
        if not isinstance(store, Store):
            raise ConfigError("A service's store can only be set to another service's store.")
        self._runtime.set_store(store.join(self._runtime.scopes.owner))

    async def memorize(
        self,
        messages: Messages | Iterable[Document] | None = None,
        *,
        user: Mapping[str, Any] | None = None,
        conversation_id: str | None = None,
        at: Moment | None = None,
        resource_url: str | os.PathLike[str] | None = None,
        modality: Modality | None = None,
        metadata: Mapping[str, Any] | None = None,
        expires_at: Moment | None = None,
        progress: bool = False,
        config: RunnableConfig | None = None,
    ) -> dict[str, Any]:
        """Store messages, documents or a file. Repeating a call never stores anything twice.

        Args:
            messages: Text, messages, LangChain documents or chat sessions, or mem0 memories.
            user: The scope to write under.
            conversation_id: Calls that share one append to one conversation.
            at: When it was said, for messages with no `created_at`. The default is now.
            resource_url: A local file, in place of `messages`.
            modality: What the file is, where its name and content leave a doubt.
            metadata: Flat JSON to keep with each item, under the message's or document's own.
            expires_at: When the items stop being read. It overrides `retention_days`.
            progress: Show a progress bar on long work.
            config: A LangChain config, for callbacks and tracing. It never sets the scope.

        Returns:
            `resource`, the `items` that this call wrote, their `categories`, and `warnings`.
        """
        source = (
            messages,
            conversation_id,
            at,
            resource_url,
            modality,
            progress,
            metadata,
            expires_at,
        )
        return await self._memorize(user, source, config).arun()

    def memorize_sync(
        self,
        messages: Messages | Iterable[Document] | None = None,
        *,
        user: Mapping[str, Any] | None = None,
        conversation_id: str | None = None,
        at: Moment | None = None,
        resource_url: str | os.PathLike[str] | None = None,
        modality: Modality | None = None,
        metadata: Mapping[str, Any] | None = None,
        expires_at: Moment | None = None,
        progress: bool = False,
        config: RunnableConfig | None = None,
    ) -> dict[str, Any]:
        """`memorize`, blocking. It also works inside a running event loop."""
        source = (
            messages,
            conversation_id,
            at,
            resource_url,
            modality,
            progress,
            metadata,
            expires_at,
        )
        return self._memorize(user, source, config).run()

    def _memorize(
        self, user: object, source: tuple[Any, ...], config: RunnableConfig | None
    ) -> PreparedCall[dict[str, Any]]:
        engine, scope = self._engine, self._runtime.scopes.for_writing(user)
        return PreparedCall.deferred(
            lambda: engine.memorize(engine.parse_memorize(scope, *source), config)
        ).then(dicts.DisplayableDict)

    async def consolidate(
        self,
        where: Where | None = None,
        again: bool = False,
        *,
        progress: bool = False,
        config: RunnableConfig | None = None,
    ) -> dict[str, Any]:
        """Have the chat model read what is unread, and bring summaries and captions up to date.

        It can be interrupted and repeated. Where the model fails, the facts stay as they were.

        Args:
            where: Whose messages to read.
            again: Read everything anew, and replace the facts that it gave before. Edited, pinned
                and remembered facts are kept.
            progress: Show a progress bar.
            config: A LangChain config, for callbacks and tracing. It never sets the scope.

        Returns:
            How many messages and passages were `read` and are still `unread`, how many `facts`
            were written, and `warnings`.
        """
        request = self._engine.parse_consolidate(where, again, progress)
        return await self._engine.consolidate(request, config).arun()

    def consolidate_sync(
        self,
        where: Where | None = None,
        again: bool = False,
        *,
        progress: bool = False,
        config: RunnableConfig | None = None,
    ) -> dict[str, Any]:
        """`consolidate`, blocking."""
        request = self._engine.parse_consolidate(where, again, progress)
        return self._engine.consolidate(request, config).run()

    async def remember(
        self,
        text: str,
        *,
        user: Mapping[str, Any] | None = None,
        memory_type: FactType = "profile",
        pinned: bool = False,
        at: Moment | None = None,
        metadata: Mapping[str, Any] | None = None,
        expires_at: Moment | None = None,
    ) -> dict[str, Any] | None:
        """Store one fact as it is given, with no chat model. Repeating it stores nothing twice.

        Args:
            text: The fact. It counts as the user's own words.
            user: The scope to write under.
            memory_type: Its type. An `"instruction"` is a standing wish about how to answer.
            pinned: Keep it first in the profile. `False` never removes a pin: `update_item` does.
            at: When it was said. The default is now.
            metadata: Flat JSON to keep with it.
            expires_at: When it stops being read. It overrides `retention_days`.

        Returns:
            The fact as an item, with `pinned`, or `None` if `redact` left nothing of it.

        Example:
            await service.remember("Is allergic to peanuts", user={"user_id": "u1"}, pinned=True)
        """
        fact = (text, memory_type, pinned, at, metadata, expires_at)
        return await in_thread(self._remember, user, *fact)

    def remember_sync(
        self,
        text: str,
        *,
        user: Mapping[str, Any] | None = None,
        memory_type: FactType = "profile",
        pinned: bool = False,
        at: Moment | None = None,
        metadata: Mapping[str, Any] | None = None,
        expires_at: Moment | None = None,
    ) -> dict[str, Any] | None:
        """`remember`, blocking."""
        return self._remember(user, text, memory_type, pinned, at, metadata, expires_at)

    def _remember(self, user: object, *fact: Any) -> dict[str, Any] | None:
        request = self._engine.parse_remember(self._runtime.scopes.for_writing(user), *fact)
        return None if request is None else dicts.record_dict(self._engine.remember(request))

    async def retrieve(
        self,
        queries: Messages,
        where: Where | None = None,
        *,
        config: RunnableConfig | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Recall what bears on the last user turn of `queries`.

        Args:
            queries: Text, or a conversation whose earlier turns give its last one context.
            where: Whose memory to read.
            config: A LangChain config, for callbacks and tracing. It never sets the scope.
            **options: Any key of `retrieve_config`, and `as_of` to read memory as it once was.
                `budget_tokens` asks for the best prompt block of that size, with the profile.
                `filter` narrows the scope, and `shared` lists more scopes to search beside it.

        Returns:
            A JSON-serialisable dict of `needs_retrieval`, `original_query`, `rewritten_query`,
            `next_step_query`, `profile`, `categories`, `items`, `resources`, `trace` and
            `warnings`.
        """
        given = direct_input(queries=queries, where=where, retrieve_options=options)
        return dicts.DisplayableDict(await self.graph.ainvoke(given, config))

    def retrieve_sync(
        self,
        queries: Messages,
        where: Where | None = None,
        *,
        config: RunnableConfig | None = None,
        **options: Any,
    ) -> dict[str, Any]:
        """`retrieve`, blocking. It also works inside a running event loop."""
        given = direct_input(queries=queries, where=where, retrieve_options=options)
        return dicts.DisplayableDict(self.graph.invoke(given, config))

    async def forget(
        self,
        where: Where | None = None,
        ids: Iterable[str] | None = None,
        filter: ItemFilter = None,
    ) -> int:
        """Remove the items, resources or pairs with these ids, or everything in the scope.

        What was derived from a message goes with it, and a fact takes its source messages along.
        With a `filter`, only the items that match it go, and what goes with those.
        `ids=[]` removes nothing. `purge` then erases the text from a store's files.

        Returns:
            The number of items removed, with smart-filter pairs and store entries.
        """
        return await in_thread(self.forget_sync, where, ids, filter)

    def forget_sync(
        self,
        where: Where | None = None,
        ids: Iterable[str] | None = None,
        filter: ItemFilter = None,
    ) -> int:
        """`forget`, blocking."""
        return self._engine.forget(self._engine.parse_forget(where, ids, filter))

    def preview_forget(
        self,
        where: Where | None = None,
        ids: Iterable[str] | None = None,
        filter: ItemFilter = None,
    ) -> list[dict[str, Any]]:
        """Return every item that `forget` would remove with these arguments, and remove nothing.

        A fact that has superseded others lists, under `restores`, those that would hold again.
        """
        request = self._engine.parse_forget(where, ids, filter)
        return [dicts.record_dict(item) for item in self._engine.preview_forget(request)]

    def update_item(
        self,
        item_id: str,
        where: Where | None = None,
        *,
        summary: str | None = None,
        pinned: bool | None = None,
    ) -> dict[str, Any]:
        """Replace an item's text, pin or unpin it, or both.

        Args:
            item_id: A message, passage or fact.
            where: Whose item it is.
            summary: The new text. What was derived from the old text is dropped, and the old
                text is kept for `history`.
            pinned: Whether to keep it first in the profile.

        Returns:
            The item, with `pinned` if that was given.
        """
        request = self._engine.parse_update(where, item_id, summary, pinned)
        return dicts.record_dict(self._engine.update_item(request))

    def history(self, item_id: str, where: Where | None = None) -> list[dict[str, Any]]:
        """Return an item's versions, oldest first, or `[]` if the scope has no such item.

        They are the facts that it superseded or yielded to, and the texts that edits replaced.
        """
        scope = self._runtime.scopes.for_reading(where)
        versions = listing.history(self._runtime, scope, as_text(item_id, "item_id"))
        return [dicts.version_dict(version) for version in versions]

    def profile(self, where: Where | None = None) -> list[dict[str, Any]]:
        """Return the user's standing instructions, constraints, identity and preferences.

        Each is an item with its `kind`, whether it is `pinned`, and the `quote` that a prompt gets.
        Pinned ones come first. No chat model is called.
        """
        scope = self._runtime.scopes.for_reading(where)
        return [dicts.record_dict(entry) for entry in list_profile(self._runtime, scope).results]

    def list_items(
        self,
        where: Where | None = None,
        filter: ItemFilter = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[dict[str, Any]]:
        """Return the current items in a scope, oldest first.

        Args:
            where: Whose items to list.
            filter: Conditions on them, such as `{"metadata.project": "apollo"}`.
            limit: The most items to return. The default is all of them.
            offset: How many items to skip.
        """
        return self._list(listing.list_items, where, filter, limit, offset)

    def list_categories(
        self, where: Where | None = None, filter: ItemFilter = None
    ) -> list[dict[str, Any]]:
        """Return every category that has an item in a scope."""
        return self._list(listing.list_categories, where, filter)

    def list_resources(
        self, where: Where | None = None, filter: ItemFilter = None
    ) -> list[dict[str, Any]]:
        """Return every resource in a scope, oldest first."""
        return self._list(listing.list_resources, where, filter)

    def list_owners(self, limit: int | None = None, offset: int = 0) -> list[str]:
        """Return the ids of the users who have anything stored, sorted."""
        page = parse_page(limit, offset)
        return self._runtime.store.owners()[page]

    def _list(
        self,
        read: Callable[[Runtime, listing.ListRequest], listing.Page[Any]],
        where: object,
        filter: object,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[dict[str, Any]]:
        request = listing.ListRequest(
            self._runtime.scopes.for_reading(where),
            parse_filter(filter, self._runtime.zone),
            parse_page(limit, offset),
        )
        return [dicts.record_dict(result) for result in read(self._runtime, request).results]

    def export(self, file: File, where: Where | None = None, *, progress: bool = False) -> int:
        """Write a scope's records to a path or an open file as JSON Lines. Returns how many."""
        return transfer.export(self._runtime, file, where, progress=progress)

    def restore(self, file: File, *, progress: bool = False) -> int:
        """Add an export's records, re-embedding them if the embedder differs. Returns how many.

        A damaged file changes nothing. A restore that was interrupted completes when repeated.
        """
        return transfer.restore(self._runtime, file, progress=progress)

    def purge(self) -> None:
        """Delete what has expired, and rewrite the store's files without any forgotten text.

        A server's files are out of reach, so there it deletes only leftover rows, and logs that.
        """
        self._engine.purge()
        if self._runtime.store.is_remote:
            log_warnings(["purge cannot rewrite a Chroma server's files: see docs/operations.md."])

    def as_retriever(self, where: Where | None = None, **fields: Any) -> MemuRetriever:
        """Return a LangChain retriever on this service. It takes `MemuRetriever`'s arguments."""
        from langchain_memu.retriever import MemuRetriever

        return MemuRetriever(service=self, where=where, **fields)

    def close(self) -> None:
        """Give up the store, which closes when its last service has. Safe to call twice."""
        self._runtime.set_store(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


async def deep_retrieve(
    service: MemoryService, queries: Messages, where: Where | None = None, max_rounds: int = 3
) -> list[dict[str, Any]]:
    """Follow the model's follow-up queries for up to `max_rounds`, and return the items found.

    Example:
        items = await deep_retrieve(service, "Plan my weekend", {"user_id": "u1"})
    """
    context = await service.retrieve(
        queries,
        where,
        max_rounds=max_rounds,
        sufficiency_check=True,
        category={"stop_early": False},
        item={"enabled": True},
    )
    log_warnings(context["warnings"])
    items: list[dict[str, Any]] = context["items"]
    return items
