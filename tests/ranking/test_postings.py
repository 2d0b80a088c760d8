"""Postings that are built in batches are those that a count of each row gives."""

import random

import numpy as np
import pytest

from langchain_memu.ranking.postings import Postings

WORDS = list("abcdef")


@pytest.mark.parametrize("seed", range(30))
def test_any_batches_give_what_counting_each_row_gives(seed):
    draw, size = random.Random(seed), 20
    stated, asked = (
        [draw.choices(WORDS, k=draw.randint(0, most)) for _ in range(size)] for most in (4, 2)
    )
    group = np.array([draw.randint(0, 2) for _ in range(size)])
    ends = sorted({*draw.sample(range(1, size), draw.randint(0, size - 1)), size})
    postings = Postings()
    added = [
        postings.extend(stated[start:end], asked[start:end], group[:end])
        for start, end in zip([0, *ends], ends, strict=False)
    ]
    wording, novelty, length = map(np.concatenate, zip(*added, strict=True))

    used = [own + questions for own, questions in zip(stated, asked, strict=True)]
    assert postings.find(WORDS).T.tolist() == [
        [place, row, used[row].count(word) * (1 if word in stated[row] else -1)]
        for place, word in enumerate(WORDS)
        for row in range(size)
        if word in used[row]
    ]
    assert length.tolist() == list(map(len, used))
    last_group = {}
    for row, words in enumerate(map(set, used)):
        new = sum(last_group.get(word) != group[row] for word in words)
        assert novelty[row] == pytest.approx(new / max(len(words), 1))
        assert (wording == wording[row]).tolist() == [set(other) == words for other in used]
        last_group |= dict.fromkeys(words, group[row])
