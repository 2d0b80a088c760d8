"""The graph that the server runs."""

import os
from dataclasses import dataclass

from langchain.agents import create_agent

from assistant.echo import echo_model
from assistant.memory import service
from langchain_memu import MemuMiddleware, create_memory_tools


@dataclass
class Context:
    user_id: str | None = None
    """Whose memory to use in Studio. A signed-in client leaves it out."""


agent = create_agent(
    os.environ.get("CHAT_MODEL") or echo_model,
    tools=create_memory_tools(service),
    middleware=[MemuMiddleware(service)],
    context_schema=Context,
)
