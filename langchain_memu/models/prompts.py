"""Every instruction given to a chat model. Replace any with `MemoryService(prompts={...})`.

The reply's JSON schema is appended to each, and the data follows in a message of its own.
"""

from langchain_memu.config import Settings

ROUTE = """\
You decide whether answering the last turn of a conversation needs the user's long-term memory.
- needs_retrieval: false only for greetings, thanks, and requests that nothing about the user or \
their past conversations could help with. When in doubt, true.
- rewritten_query: the last turn as a standalone search query, in its own language, with pronouns \
and references resolved from the earlier turns. Keep names and dates.
- kind: "factual" if it looks up something that was said, "reasoning" if it needs inference or \
several memories put together."""

RANK = """\
You rank stored memories by how much they help to answer a query.
Return at most top_k of the candidates, best first, each with its id and a short reason.
Leave out those that do not help."""

SUFFICIENCY = """\
You judge whether the recalled context is enough to answer the query.
Topic summaries are enough only for a broad question. They are never enough for specifics such as \
names, dates, numbers or exact words.
If it is not enough, give next_step_query: one new search, in the query's language, for what is \
missing. Do not repeat a search that was already made."""


class Prompts(Settings):
    """The instructions for each task."""

    route: str = ROUTE
    rank: str = RANK
    sufficiency: str = SUFFICIENCY
