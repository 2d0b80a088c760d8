"""What each item of an index states about its user. An item is read when it is first asked for."""

from collections.abc import Callable
from itertools import accumulate

from langchain_memu.domain.pacing import paced
from langchain_memu.domain.records import Item
from langchain_memu.domain.text import count_tokens
from langchain_memu.ranking import features
from langchain_memu.ranking.columns import Column
from langchain_memu.ranking.corpus import Corpus
from langchain_memu.ranking.own_words import split_sentences
from langchain_memu.ranking.statements import (
    LABELS,
    LASTING,
    Part,
    Statement,
    certainly,
)
from langchain_memu.ranking.subjects import subject_names
from langchain_memu.ranking.terms import normalise, terms

_PART_BYTES = 700
_REMOVED = Statement.whole("", certainly("other"), has_subjects=False)


class Parts:
    """The parts of every statement, as columns."""

    def __init__(self) -> None:
        self.all: list[Part] = []
        self.row = Column("p")
        self.probabilities = Column("f", len(LABELS))
        self.tokens = Column("f")
        self.tells_of_change = Column("?")
        self.subjects = Column("q")
        """A bit for each subject, in the order of `subject_names`."""
        self.main_subject = Column("p")

    def extend(self, statements: dict[int, Statement]) -> None:
        """Append the parts of the statements of some rows."""
        found = [(row, one, part) for row, one in statements.items() for part in one.parts]
        subjects = [_subject_numbers(part, one) for _, one, part in found]
        self.all += [part for _, _, part in found]
        self.row.extend([row for row, _, _ in found])
        self.probabilities.extend([part.probabilities for _, _, part in found])
        self.tokens.extend([count_tokens(one.text[p.start : p.end]) for _, one, p in found])
        self.tells_of_change.extend([part.tells_of_change for _, _, part in found])
        self.subjects.extend([sum(1 << number for number in numbers) for numbers in subjects])
        self.main_subject.extend([next(iter(s), len(subject_names())) for s in subjects])


def _subject_numbers(part: Part, statement: Statement) -> list[int]:
    """Return the subjects of a part, or else of its statement, the most mentioned first."""
    about = part.subjects
    if not about and len(statement.parts) > 1:
        about = sum((other.subjects for other in statement.parts), about)
    names = subject_names()
    return [n for _, n in sorted((-count, names.index(name)) for name, count in about.items())]


class Statements:
    """A `Statement` for each row, and the same as columns once `update` has been called."""

    def __init__(self, corpus: Corpus, row_of: Callable[[str], int | None]) -> None:
        self._corpus, self._row_of = corpus, row_of
        self._read: dict[int, Statement] = {}
        self._messages: dict[str, list[int]] = {}
        self.parts = Parts()
        self.main_part = Column("p")
        """For each row, the first of its places in `parts`."""
        self.is_users_own = Column("?")
        """Whether the user said it, in words of their own, or it was given to `remember`."""
        self.by_assistant = Column("f")
        self.pinned = Column("?")
        self.tokens = Column("f")
        self.source = Column("p")
        """For a fact, the row of its last source. Otherwise -1."""

    @property
    def nbytes(self) -> int:
        """An estimate of the memory held."""
        return _PART_BYTES * max(len(self._read), len(self.parts.all))

    def of(self, row: int) -> Statement:
        """Return what the item in a live row states."""
        if row not in self._read:
            self._read[row] = features.statement(self._corpus.item(row))
        return self._read[row]

    def rows_saying(self, text: str) -> list[int]:
        """Return the rows of the messages that are exactly `text`."""
        return self._messages.get(text, [])

    def update(self) -> None:
        """Extend the columns over the rows that were added since the last call."""
        corpus = self._corpus
        if not (rows := range(len(self.source.values), len(corpus))):
            return
        items = [corpus.item(row) if corpus.alive.values[row] else None for row in rows]
        pairs = paced(zip(rows, items, strict=True))
        statements = {row: self.of(row) if item else _REMOVED for row, item in pairs}
        sources = [self._source_rows(item) if item else [] for item in items]
        is_users_own = [
            bool(item and self._is_users_own(item, its_sources))
            for item, its_sources in zip(items, sources, strict=True)
        ]
        for row, item in zip(rows, items, strict=True):
            if item and item.memory_type == "message":
                self._messages.setdefault(item.text, []).append(row)
        sizes = [len(statement.parts) for statement in statements.values()]
        self.main_part.extend(list(accumulate(sizes[:-1], initial=len(self.parts.all))))
        self.parts.extend(statements)
        self.is_users_own.extend(is_users_own)
        self.by_assistant.extend([bool(item and item.role == "assistant") for item in items])
        self.pinned.extend([bool(item and item.pinned) for item in items])
        self.tokens.extend([count_tokens(statement.text) for statement in statements.values()])
        self.source.extend([its_sources[-1] if its_sources else -1 for its_sources in sources])

    def _source_rows(self, item: Item) -> list[int]:
        return [row for row in map(self._row_of, item.sources) if row is not None]

    def _is_users_own(self, item: Item, source_rows: list[int]) -> bool:
        if item.is_verbatim or item.remembered:
            return _is_said_by_user(item)
        sources = [self._corpus.item(row) for row in source_rows]
        if not sources or not all(map(_is_said_by_user, sources)):
            return False
        # A model may take a fact from a pasted email. Its words show where it came from.
        words, said = set(terms(item.text)), " ".join(source.text for source in sources)
        spoken = [sentence for source in sources for sentence in split_sentences(source.text)]
        is_obeyed = item.memory_type == "instruction"
        own = " ".join(s.own_words for s in spoken if s.may_instruct or not is_obeyed)
        from_own = words.intersection(terms(own))
        if is_obeyed and not all(s.may_instruct for s in spoken):
            # A lead-in may share its words. The user must also seem to have given an instruction.
            odds = (self.of(row).main.probabilities for row in source_rows)
            if max(one[LABELS.index("instruction")] for one in odds) < LASTING:
                return item.corrected
        return item.corrected or len(from_own) >= len(words.intersection(terms(said)) - from_own)


def _is_said_by_user(item: Item) -> bool:
    """A named speaker counts as the user only if the scope has that name."""
    names = map(normalise, item.scope.values())
    return item.role == "user" and (item.name is None or normalise(item.name) in names)
