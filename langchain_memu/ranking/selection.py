"""Choosing the best rows."""

import numpy as np

from langchain_memu.ranking.corpus import Mask, Rows, Scores


def best(scores: Scores, among: Mask, count: int) -> Rows:
    """Return the `count` highest-scoring rows of `among`, best first. Later rows win ties."""
    rows = np.flatnonzero(among)
    if len(rows) > count:
        values = scores[rows]
        rows = rows[values >= np.partition(values, -count)[-count]]
    return rows[np.argsort(scores[rows], kind="stable")[::-1][:count]]
