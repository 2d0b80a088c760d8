"""Recognising messages without ids that a conversation already ends with."""

from collections.abc import Iterator, Sequence


def overlaps(stored: Sequence[str], incoming: Sequence[str]) -> Iterator[int]:
    """Yield each length, longest first, at which `stored` ends with the start of `incoming`.

    This is the Knuth-Morris-Pratt prefix function, so a long thread costs linear time.
    """
    joined = [*incoming, None, *stored]
    border = [0] * len(joined)
    for at in range(1, len(joined)):
        length = border[at - 1]
        while length and joined[at] != joined[length]:
            length = border[length - 1]
        border[at] = length + (joined[at] == joined[length])
    length = border[-1]
    while length:
        yield length
        length = border[length - 1]
