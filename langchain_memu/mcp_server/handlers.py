"""The answer to each MCP request, as the protocol's JSON, which is the same for every SDK."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel

from langchain_memu.calls import PreparedCall, in_thread
from langchain_memu.domain.errors import InputError, MemuError, shown, validating
from langchain_memu.domain.results import Layers
from langchain_memu.domain.scope import RunScope, Scope
from langchain_memu.domain.text import well_formed
from langchain_memu.integrations.memory_tools import (
    RESULT_TOKENS,
    ForgetArguments,
    MemoryTools,
    SaveArguments,
    SearchArguments,
)
from langchain_memu.integrations.turn_memory import TurnMemory
from langchain_memu.integrations.turns import FORGET_TOOL, SAVE_TOOL, SEARCH_TOOL
from langchain_memu.retrieve.block import format_block
from langchain_memu.retrieve.profile import list_profile
from langchain_memu.service import MemoryService

Json = dict[str, Any]

PROFILE_TOOL = "get_profile"
PROFILE_URI = "memory://profile"
INSTRUCTIONS = (
    f"Long-term memory of one user. Call {PROFILE_TOOL} when a conversation starts, and "
    f"{SEARCH_TOOL} when a request may depend on an earlier one. Saved notes are found only by "
    f"{SEARCH_TOOL}."
)

_READS = {"readOnlyHint": True}
_ADDS = {"readOnlyHint": False, "destructiveHint": False}
_DELETES = {"readOnlyHint": False, "destructiveHint": True}
_logger = logging.getLogger("langchain_memu")


class ProfileArguments(BaseModel):
    """Read this user's standing instructions, constraints, identity and preferences."""


class ProtocolError(Exception):
    """A failure that is sent as a JSON-RPC error, and not as a tool's result."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class _Tool(NamedTuple):
    schema: type[BaseModel]
    prepare: Callable[..., PreparedCall[str]]
    hints: Mapping[str, bool]


class Handlers:
    """Serves one scope, which is fixed here. Nothing in a request is read as a scope."""

    def __init__(self, service: MemoryService, where: Scope) -> None:
        self._memory = TurnMemory(service, where, RESULT_TOKENS)
        self._scope = self._memory.scope(None)
        tools = MemoryTools(self._memory, None)
        self._tools = {
            SEARCH_TOOL: _Tool(SearchArguments, tools.search, _READS),
            SAVE_TOOL: _Tool(SaveArguments, tools.save, _ADDS),
            FORGET_TOOL: _Tool(ForgetArguments, tools.forget, _DELETES),
            # Many clients never show resources to their model.
            PROFILE_TOOL: _Tool(ProfileArguments, self._profile, _READS),
        }

    def load_embedder(self) -> None:
        """Load or download the model ahead of the first call, which tries again if this fails."""
        try:
            self._memory.engine.runtime.store.embedder.query("Ready?")
        except MemuError as error:
            _logger.error("The embedder is not ready: %s", error)

    async def list_tools(self, _: object) -> Json:
        """Answer `tools/list`."""
        tools = [
            {
                "name": name,
                "description": tool.schema.__doc__,
                "inputSchema": tool.schema.model_json_schema(),
                "annotations": {**tool.hints, "openWorldHint": False},
            }
            for name, tool in self._tools.items()
        ]
        return {"tools": tools}

    async def call_tool(self, params: Any) -> Json:
        """Answer `tools/call`. A failure is a result too, so that the model can read it."""
        try:
            text, failed = await in_thread(self._run, params.name, params.arguments or {}), False
        except Exception as error:  # noqa: BLE001
            text, failed = _report(error), True
        return {"content": [{"type": "text", "text": text}], "isError": failed}

    async def list_resources(self, _: object) -> Json:
        """Answer `resources/list`."""
        about = {"name": "profile", "description": ProfileArguments.__doc__}
        return {"resources": [{"uri": PROFILE_URI, "mimeType": "text/plain", **about}]}

    async def list_resource_templates(self, _: object) -> Json:
        """Answer `resources/templates/list`, which clients ask of any server with resources."""
        return {"resourceTemplates": []}

    async def read_resource(self, params: Any) -> Json:
        """Answer `resources/read`."""
        if str(params.uri) != PROFILE_URI:
            raise ProtocolError(-32602, f"There is no such resource. Read {PROFILE_URI}.")
        try:
            text = await in_thread(self._run, PROFILE_TOOL, {})
        except Exception as error:
            raise ProtocolError(-32603, _report(error)) from error
        return {"contents": [{"uri": PROFILE_URI, "mimeType": "text/plain", "text": text}]}

    def _run(self, name: str, arguments: Json) -> str:
        if (tool := self._tools.get(name)) is None:
            raise InputError(f"There is no tool {shown(name)}. Use {', '.join(self._tools)}.")
        with validating(InputError, f"Invalid arguments for {name}"):
            checked = tool.schema.model_validate(arguments)
        return tool.prepare(self._scope, **dict(checked)).run()

    def _profile(self, scope: RunScope) -> PreparedCall[str]:
        entries = list_profile(self._memory.engine.runtime, scope.read).results
        # If not all fits, an allergy matters more than an instruction.
        profile = Layers(profile=sorted(entries, key=lambda entry: entry.kind != "constraint"))
        block = self._memory.format(profile)
        if block != format_block(profile, None):
            block += f"\nThe profile is longer than this. Use {SEARCH_TOOL} for the rest."
        return PreparedCall.returning(block or f"The profile is empty. Try {SEARCH_TOOL}.")


def _report(error: Exception) -> str:
    """Return what the client is told, and log any failure that is not its own mistake."""
    if not isinstance(error, MemuError):
        _logger.error("A request failed.", exc_info=error)
        return f"The server failed ({type(error).__name__}). The cause is in its log."
    if not isinstance(error, InputError):
        _logger.error("A request failed: %s", error)
    return well_formed(str(error))
