"""Graphs that the test serves beside the example's agent."""

from typing import TypedDict

from assistant.memory import service
from langgraph.graph import START, StateGraph

from langchain_memu import MemoryService, create_memory_tools, recall_node

retrieve = service.graph

swapping = MemoryService(identity=lambda user: {"user_id": {"bob": "ana"}[user.identity]})
swapping.store = service.store
mapped = swapping.graph


class State(TypedDict, total=False):
    through: str
    user: str
    found: str


async def look(state, runtime):
    own = {"configurable": {"user_id": state["user"], "thread_id": "inner"}}
    calls = {
        "tool": lambda: create_memory_tools(service)[0].ainvoke({"query": "keep"}, own),
        "node": lambda: recall_node(service).ainvoke({"messages": ["What do I keep?"]}, own),
        "store": lambda: runtime.store.asearch(("notes", state["user"])),
    }
    return {"found": str(await calls[state["through"]]())}


nested = StateGraph(State).add_node(look).add_edge(START, "look").compile()
