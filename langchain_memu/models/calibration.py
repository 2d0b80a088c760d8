"""What an embedder can match: the scale of its cosines, and the languages that it knows."""

import logging
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from langchain_memu.domain.text import CJK
from langchain_memu.models.model_files import DEFAULT_MODEL

_UNRELATED = (
    "The train to the coast leaves at dawn.",
    "Knead the dough until it is smooth.",
    "Interest rates rose again this quarter.",
    "A comet has a tail of ice and dust.",
    "She repainted the kitchen cupboards.",
    "The compiler rejected the patch.",
)
# A sentence, the same in other characters, and something else in nearly the same characters.
_CHINESE = (
    ("我很喜欢小狗", "犬类是本人最爱的动物", "我很喜欢小说"),
    ("他生病住院了", "那个男人身体不适，正在接受治疗", "他生日请客了"),
    ("这本书太贵了", "该读物的价格非常高", "这条路太长了"),
    ("明天会下大雨", "天气预报说将有强降水", "明天会开大会"),
)

_SAMPLED_TEXTS = 50
_SAMPLED_CHARS = 400
_WORD = re.compile(rf"[{CJK}]{{1,2}}|[^\W\d_{CJK}]{{2,}}")
_LATIN = re.compile("[a-z\u00c0-\u024f\u1e00-\u1eff]")
# Languages that share the Latin script are told apart by their commonest words.
_ENGLISH = frozenset("the an and is are was of to in it my you how what for with at on".split())
_NOT_ENGLISH = frozenset(
    "el los las una que por para cómo qué está mi es le les une est et je pas mon vous pour "
    "der das und ist ich nicht ein eine mein wie uma não meu minha como che sono il mio".split()
)
_ADVICE = (
    "This text is mostly not English, and the default embedder knows only English, so it cannot "
    "match the text by meaning. "
    'Use MemoryService(embeddings="multilingual"). To move a store that already has memories, run '
    "`langchain-memu reembed --embeddings multilingual` with its --path or --url."
)


@dataclass(frozen=True)
class Calibration:
    """An embedder's behaviour on a few fixed sentences, so that ranking can treat all alike."""

    floor: float
    """The cosine of unrelated sentences: near 0 for some models, and 0.7 for others."""
    reads_cjk: bool
    """Whether it matches Chinese by meaning. An English model sees only a few characters."""

    @classmethod
    def of(cls, embed: Callable[[tuple[str, ...]], NDArray[np.float32]]) -> "Calibration":
        """Measure the embedder behind `embed`."""
        vectors = embed(_UNRELATED + sum(_CHINESE, ()))
        english, chinese = vectors[: len(_UNRELATED)], vectors[len(_UNRELATED) :]
        floor = float(np.median((english @ english.T)[np.triu_indices(len(english), 1)]))
        alike, apart = ((chinese[::3] * chinese[n::3]).sum(axis=1) for n in (1, 2))
        return cls(min(max(floor, 0), 0.9), bool((alike > apart).mean() >= 0.5))

    def similarity(self, cosines: NDArray[np.float32]) -> NDArray[np.float32]:
        """Rescale cosines so that unrelated text is near 0 and the same text is 1."""
        return (cosines - np.float32(self.floor)) / np.float32(1 - self.floor)


def _is_mostly_not_english(text: str) -> bool:
    """Tell whether most words are in another script, or the small words in another language."""
    words = _WORD.findall(text.lower())
    latin = [word for word in words if _LATIN.match(word)]
    if 2 * len(latin) < len(words):
        return True
    return sum(word in _NOT_ENGLISH for word in latin) > 1 + 2 * sum(
        word in _ENGLISH for word in latin
    )


class LanguageCheck:
    """Warns once if the embedder named `model` is the English default and meets other text."""

    def __init__(self, model: str) -> None:
        self._may_warn = model.rstrip("/\\").endswith(DEFAULT_MODEL.partition("/")[2])
        self._lock = threading.Lock()

    def check(self, texts: Sequence[str]) -> None:
        """Warn if texts that are about to be embedded are mostly not English."""
        if not self._may_warn:
            return
        sample = texts[:: len(texts) // _SAMPLED_TEXTS + 1]
        if not _is_mostly_not_english(" ".join(text[:_SAMPLED_CHARS] for text in sample)):
            return
        with self._lock:
            is_first, self._may_warn = self._may_warn, False
        try:
            if is_first:
                warnings.warn(_ADVICE, UserWarning, stacklevel=1)
        except UserWarning:
            # Under `-W error`, the language that an end user writes in must not fail the call.
            logging.getLogger("langchain_memu").warning(_ADVICE)
