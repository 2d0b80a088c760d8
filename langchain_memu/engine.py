"""The typed operations that every adapter calls, and the parsing of arguments into requests."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config

from langchain_memu.calls import PreparedCall
from langchain_memu.domain.errors import ConfigError, InputError, ScopeError
from langchain_memu.domain.filters import parse_filter
from langchain_memu.domain.limits import as_text
from langchain_memu.domain.messages import parse_message, parse_messages, parse_name
from langchain_memu.domain.metadata import parse_metadata
from langchain_memu.domain.records import Item
from langchain_memu.domain.requests import (
    Branch,
    ConsolidateRequest,
    ForgetRequest,
    MemorizeRequest,
    RememberRequest,
    RetrieveOptions,
    RetrieveRequest,
    Source,
    UpdateRequest,
    parse_as_of,
    parse_fact_type,
    parse_flag,
    parse_ids,
)
from langchain_memu.domain.results import ItemResult, MemorizeResult, RetrieveResult
from langchain_memu.domain.scope import Filter, RunScope, Scope, Where
from langchain_memu.domain.times import parse_time
from langchain_memu.forget.branches import discard_other_branches
from langchain_memu.forget.expired import remove_all_expired
from langchain_memu.forget.forget import forget, preview
from langchain_memu.graphs import Graph, Run, TypedInput, Update, run_of
from langchain_memu.identity import without_default_user_id
from langchain_memu.memorize.graph import build_consolidate_graph, build_memorize_graph
from langchain_memu.memorize.remember import remember
from langchain_memu.memorize.update import update_item
from langchain_memu.retrieve.graph import build_retrieve_graph
from langchain_memu.retrieve.nodes import Input, NodeFactory
from langchain_memu.retrieve.state import Retrieval
from langchain_memu.runtime import Runtime, log_warnings
from langchain_memu.sources.preparing import prepare
from langchain_memu.sources.reading import read_sources

# Where LangGraph keeps a run's `Runtime`. `get_runtime()` would read the enclosing run's.
_RUNTIME_KEY = "__pregel_runtime"
_SAVER_KEY = "__pregel_checkpointer"


class Engine:
    """Recalls, memorizes and forgets for one service."""

    def __init__(
        self,
        runtime: Runtime,
        publish_context: Callable[[RetrieveResult, Iterable[str]], Update],
        publish_memorized: Callable[[MemorizeResult], Update],
    ) -> None:
        """The facade supplies the functions that make the dicts which the graphs stream."""
        self.runtime = runtime
        self.scopes = runtime.scopes
        self.parse_options({})  # The default method may need a chat model.
        if runtime.memorize_config.extract and runtime.chat is None:
            raise ConfigError("extract=True needs a chat model. Pass llm=..., or leave it out.")
        nodes = NodeFactory(runtime, self._parse_input, publish_context)
        self.retrieve_graph = build_retrieve_graph(nodes)
        self._memorize_graph = build_memorize_graph(runtime, publish_memorized)

    def run_scope(self, fixed: Where | None, config: RunnableConfig | None) -> RunScope:
        """Combine a fixed scope with the signed-in user's, the config and the runtime context."""
        granted = self.runtime.identity.granted(config)
        config = ensure_config(config)
        configurable = config.get("configurable", {})
        context = getattr(configurable.get(_RUNTIME_KEY), "context", None)
        given = without_default_user_id(configurable, fixed, granted)
        read, write = self.scopes.at_run_time(fixed, given, context, granted=granted)
        thread_id = configurable.get("thread_id")
        checkpoints = configurable.get("checkpoint_map", {}) if configurable.get(_SAVER_KEY) else {}
        return RunScope(
            read,
            write,
            None if thread_id is None else as_text(thread_id, "thread_id"),
            checkpoint=checkpoints.get("", ""),
            forked_at=config.get("metadata", {}).get("checkpoint_id"),
            is_nested="|" in (configurable.get("checkpoint_ns") or ""),
        )

    def parse_options(self, given: object) -> RetrieveOptions:
        """Apply a caller's retrieve options to the service's settings."""
        if not isinstance(given, Mapping | None):
            raise ConfigError('retrieve_options must be a dict, as in {"method": "rag"}.')
        options = dict(given or {})
        as_of, zone = options.pop("as_of", None), self.runtime.zone
        condition = parse_filter(options.pop("filter", None), zone)
        shared = self.scopes.for_sharing(options.pop("shared", None))
        config = self.runtime.retrieve_config.overridden(options)
        if config.method == "llm" and self.runtime.chat is None:
            raise ConfigError('method="llm" needs a chat model. Pass llm=..., or use method="rag".')
        moment = None if as_of is None else parse_as_of(as_of, zone)
        return RetrieveOptions(config, moment, condition, shared)

    def sparing_calls(self, options: RetrieveOptions) -> RetrieveOptions:
        """Leave out the model calls that would hold up a reply, unless a setting asks for them."""
        config, own_prompts = options.config, self.runtime.prompts.model_fields_set
        given = config.model_fields_set
        stops_early = (
            config.category.stop_early and "stop_early" in config.category.model_fields_set
        )
        return replace(
            options,
            always_routes="route_intention" in given
            or "route" in own_prompts
            or config.method == "auto",
            model_judges="sufficiency_check" in given
            or "sufficiency" in own_prompts
            or config.max_rounds > 1
            or stops_early,
        )

    def parse_retrieve(self, scope: Filter, queries: object, options: object) -> RetrieveRequest:
        """Check the query and the options of a retrieval."""
        parsed = self.parse_options(options)
        messages = parse_messages(queries, self.runtime.zone)
        return RetrieveRequest.for_last_turn(scope, messages, parsed)

    def recall(
        self, request: RetrieveRequest, config: RunnableConfig | None = None
    ) -> PreparedCall[RetrieveResult]:
        """Prepare a run of the retrieve graph, whose warnings are logged."""
        given = _typed_input(request)

        def finish(_: object) -> RetrieveResult:
            result: RetrieveResult = given.run.state.result
            log_warnings(result.warnings)
            return result

        return _graph_call(self.retrieve_graph, given, config).then(finish)

    def retrieve(self, request: RetrieveRequest) -> Update:
        """Run the retrieve graph, and return its published result, with the trace and warnings."""
        return self.retrieve_graph.invoke(_typed_input(request))

    def _parse_input(self, given: Input, config: RunnableConfig) -> RetrieveRequest:
        where, queries, options = (
            given.get("where"),
            given.get("queries"),
            given.get("retrieve_options"),
        )
        if isinstance(run_of(config), _DirectRun) or not self.runtime.identity.granted(config):
            return self.parse_retrieve(self.scopes.for_reading(where), queries, options or {})
        request = self.parse_retrieve(self.run_scope(where, config).read, queries, options or {})
        if request.options.shared:
            raise ScopeError(
                "A signed-in user's input cannot name shared scopes. Set them in the application, "
                "as in recall_node(service, shared=[...])."
            )
        return request

    def parse_memorize(
        self,
        scope: Scope,
        messages: object,
        conversation_id: object = None,
        at: object = None,
        resource_url: object = None,
        modality: object = None,
        progress: bool = False,
        metadata: object = None,
        expires_at: object = None,
    ) -> MemorizeRequest:
        """Check the arguments of a write, and read its messages, documents or file."""
        zone, said_at = self.runtime.zone, self._parse_at(at)
        conversation = parse_name(conversation_id, "conversation_id")
        if conversation is None and conversation_id is not None:
            raise InputError("conversation_id is blank. Give it a value, or leave it out.")
        tags, deadline = parse_metadata(metadata), self._parse_deadline(expires_at)
        found = read_sources(messages, resource_url, modality, conversation, zone)
        sources, warnings = prepare(found, tags, self.runtime.redactor)
        return MemorizeRequest(
            scope, sources, said_at, progress, expires_at=deadline, warnings=warnings
        )

    def memorize(
        self, request: MemorizeRequest, config: RunnableConfig | None = None
    ) -> PreparedCall[Update]:
        """Prepare a run of the memorize graph, which gives its published result."""
        given = {"request": request, "scope": request.scope}
        return _graph_call(self._memorize_graph, given, config)

    def save(self, request: MemorizeRequest) -> PreparedCall[None]:
        """`memorize` for an adapter, which needs no result. Warnings are logged."""
        return self.memorize(request).then(lambda stored: log_warnings(stored["warnings"]))

    def parse_consolidate(self, where: object, again: object, progress: bool) -> ConsolidateRequest:
        """Check the scope of a consolidation, and that there is a model for it."""
        scope = self.scopes.for_changing(where, "the users whose messages are to be read")
        if self.runtime.chat is None:
            raise ConfigError("consolidate needs a chat model. Pass llm=..., or --llm in the CLI.")
        return ConsolidateRequest(scope, parse_flag(again, "again"), progress)

    def consolidate(
        self, request: ConsolidateRequest, config: RunnableConfig | None = None
    ) -> PreparedCall[Update]:
        """Prepare to read a scope's stored messages for facts."""
        return _graph_call(self._consolidate_graph, {"consolidation": request}, config)

    @cached_property
    def _consolidate_graph(self) -> Graph:
        return build_consolidate_graph(self.runtime)

    def parse_forget(self, where: object, ids: object, filter: object = None) -> ForgetRequest:
        """Check the scope, the ids and the filter of a removal."""
        scope = self.scopes.for_changing(where, "the users whose memory is to be forgotten")
        condition = parse_filter(filter, self.runtime.zone)
        if condition is None and filter is not None:
            raise InputError(
                "The filter is empty, and would match everything. Add a condition, or leave the "
                "filter out to forget the whole scope."
            )
        return ForgetRequest(scope, None if ids is None else parse_ids(ids), condition)

    def preview_forget(self, request: ForgetRequest) -> list[ItemResult]:
        """Return the items that `forget` would remove."""
        return preview(self.runtime, request)

    def purge(self) -> None:
        """Delete what has expired, and erase what was deleted from the store's files."""
        remove_all_expired(self.runtime)
        self.runtime.store.purge()

    def forget(self, request: ForgetRequest) -> int:
        """Remove records and what was derived from them. Returns how many were removed."""
        return forget(self.runtime, request)

    def discard_other_branches(self, asked: MemorizeRequest, branch: Branch) -> None:
        """Remove what the turn that begins with some user messages replaces in its thread."""
        discard_other_branches(self.runtime, asked, branch)

    def parse_remember(
        self,
        scope: Scope,
        text: object,
        memory_type: object,
        pinned: object,
        at: object,
        metadata: object,
        expires_at: object,
    ) -> RememberRequest | None:
        """Check a fact that is to be stored as it is given. `None` if `redact` leaves nothing."""
        fact = self._parse_text(text, "text", "To store messages, use memorize.")
        request = RememberRequest(
            scope,
            (fact or "").strip(),
            parse_fact_type(memory_type),
            parse_flag(pinned, "pinned"),
            self._parse_at(at),
            self.runtime.redactor.json(parse_metadata(metadata)),
            self._parse_deadline(expires_at),
        )
        return request if fact else None

    def remember(self, request: RememberRequest) -> ItemResult:
        """Store one fact, with no call to the chat model."""
        return remember(self.runtime, request)

    def parse_update(
        self, where: object, item_id: object, summary: object, pinned: object
    ) -> UpdateRequest:
        """Check the scope and the changes of an update."""
        scope = self.scopes.for_changing(where, "the user whose item is to be changed")
        if summary is None and pinned is None:
            raise InputError("There is nothing to update. Pass summary, pinned or both.")
        hint = "To remove an item, use forget."
        text = None if summary is None else self._parse_text(summary, "summary", hint)
        if text is None and summary is not None:
            raise InputError(f"The redact hook left nothing of the summary. {hint}")
        pin = None if pinned is None else parse_flag(pinned, "pinned")
        return UpdateRequest(scope, as_text(item_id, "item_id"), text, pin)

    def _parse_text(self, text: object, name: str, hint: str) -> str | None:
        zone = self.runtime.zone
        message = parse_message(text, zone, f"The {name}") if isinstance(text, str) else None
        if message is None:
            raise InputError(f"{name} must be text that is not blank. {hint}")
        return self.runtime.redactor.text(message.text)

    def _parse_deadline(self, given: object) -> datetime | None:
        return None if given is None else parse_time(given, self.runtime.zone, "expires_at")

    def _parse_at(self, at: object) -> datetime:
        return self.runtime.now() if at is None else parse_time(at, self.runtime.zone, "at")

    def update_item(self, request: UpdateRequest) -> ItemResult:
        """Change an item's text or its pin, and read a changed message for facts again."""
        item, updated = update_item(self.runtime, request)
        if request.text is not None and item.is_verbatim and self.runtime.extracts:
            stored = {"resource_ids": [item.resource_id], "item_ids": [item.id]}
            state = self._memorize_graph.invoke({"scope": item.scope, **stored})
            log_warnings(state["warnings"])
        return updated

    def last_messages(self, scope: Scope, conversation_id: str, count: int) -> list[Item | None]:
        """Return the end of a stored conversation, with `None` for each message that is gone."""
        resource = Source([], conversation_id=conversation_id).resource(scope)
        index = self.runtime.store.index(Filter.exactly(scope), [resource.id])
        with index.lock:
            marks = index.tail(resource.id, count, index.forgotten(resource.id))
            expired = index.expired(self.runtime.expiry())
            return [None if mark.id in expired else index.item(mark.id) for mark in marks]


class _DirectRun(Run):
    """A call of `retrieve`. Its `where` is the application's, while a graph's is a client's."""


def direct_input(**arguments: object) -> TypedInput:
    """Return the retrieve graph's input for a call that the signed-in user does not limit."""
    given = TypedInput(arguments)
    given.run = _DirectRun()
    return given


def _typed_input(request: RetrieveRequest) -> TypedInput:
    given = TypedInput(queries=request.query)
    given.run = Run(Retrieval(request))
    return given


def _graph_call(
    graph: Graph, state: dict[str, Any], config: RunnableConfig | None
) -> PreparedCall[Any]:
    return PreparedCall(partial(graph.invoke, state, config), partial(graph.ainvoke, state, config))


class EngineOwner:
    """The base of `MemoryService`, through which adapters reach an engine that users do not see."""

    _engine: Engine


def engine_of(service: object) -> Engine:
    """Return the engine of a `MemoryService`, or raise `ConfigError` for anything else."""
    if not isinstance(service, EngineOwner):
        raise ConfigError(f"service must be a MemoryService, not {type(service).__name__}.")
    return service._engine  # noqa: SLF001
