"""Noticing text that the default embedder, which knows only English, cannot match by meaning."""

import logging
import re
import threading
import warnings
from collections.abc import Sequence

from langchain_memu.domain.text import CJK
from langchain_memu.models.local import DEFAULT_MODEL

_SAMPLED_TEXTS = 50
_SAMPLED_CHARS = 400
_WORD = re.compile(rf"[{CJK}]{{1,2}}|[^\W\d_{CJK}]{{2,}}")
_LATIN = re.compile("[a-z\u00c0-\u024f\u1e00-\u1eff]")
# Languages that share the Latin script are told apart by their commonest words.
_ENGLISH = frozenset("the an and is are was of to in it my you how what for with at on".split())
_OTHER = frozenset(
    "el los las una que por para cómo qué está mi es le les une est et je pas mon vous pour "
    "der das und ist ich nicht ein eine mein wie uma não meu minha como che sono il mio".split()
)
_ADVICE = (
    "This text is mostly not English, and the default embedder knows only English, so it cannot "
    "match the text by meaning. Pass a multilingual model as MemoryService(embeddings=...), such "
    "as sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2, on a new store."
)


def is_mostly_foreign(text: str) -> bool:
    """Tell whether most words are in another script, or the small words in another language."""
    words = _WORD.findall(text.lower())
    latin = [word for word in words if _LATIN.match(word)]
    if 2 * len(latin) < len(words):
        return True
    return sum(word in _OTHER for word in latin) > 1 + 2 * sum(word in _ENGLISH for word in latin)


class LanguageCheck:
    """Warns once if the embedder named `model` is the English default and meets other text."""

    def __init__(self, model: str) -> None:
        self._watching = model.rstrip("/\\").endswith(DEFAULT_MODEL.partition("/")[2])
        self._lock = threading.Lock()

    def notice(self, texts: Sequence[str]) -> None:
        """Look at texts that are about to be embedded."""
        if not self._watching:
            return
        sample = texts[:: len(texts) // _SAMPLED_TEXTS + 1]
        if not is_mostly_foreign(" ".join(text[:_SAMPLED_CHARS] for text in sample)):
            return
        with self._lock:
            is_first, self._watching = self._watching, False
        try:
            if is_first:
                warnings.warn(_ADVICE, UserWarning, stacklevel=1)
        except UserWarning:
            # Under `-W error`, the language that an end user writes in must not fail the call.
            logging.getLogger("langchain_memu").warning(_ADVICE)
