"""One memory for the whole server."""

import os

from langchain_memu import MemoryService, MemuStore

service = MemoryService(path=".langgraph_api/memory", llm=os.environ.get("CHAT_MODEL") or None)

# The server's store. Namespaces look like ("notes", user), so the label at 1 is the owner.
store = MemuStore(service, owner=1)
