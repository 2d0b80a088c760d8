"""Measuring what an embedder's cosines mean, on a few fixed sentences."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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


@dataclass(frozen=True)
class Calibration:
    """Lets ranking treat all embedders alike."""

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
