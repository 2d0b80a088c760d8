"""Where records are kept: Chroma, and the in-memory indexes that are derived from it.

Other packages import only from here. `Store` is built on `index`, `commit` and `chroma`.
"""

from langchain_memu.store.chroma.recovery.repair import repair_directory
from langchain_memu.store.chroma.rows import Revised, Stored
from langchain_memu.store.index.facts import Facts, Version, chronological_key, summary_id
from langchain_memu.store.index.index import Index
from langchain_memu.store.index.pairs import Matches
from langchain_memu.store.index.view import CAPTION_TOKENS, SUMMARY_TOKENS, View
from langchain_memu.store.reembedding import embedded, reembed
from langchain_memu.store.store import Store

__all__ = [
    "CAPTION_TOKENS",
    "SUMMARY_TOKENS",
    "Facts",
    "Index",
    "Matches",
    "Revised",
    "Store",
    "Stored",
    "Version",
    "View",
    "chronological_key",
    "embedded",
    "reembed",
    "repair_directory",
    "summary_id",
]
