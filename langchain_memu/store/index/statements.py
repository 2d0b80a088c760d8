"""What each item of an index states about its user. An item is read when it is first asked for."""

from collections.abc import Callable

from langchain_memu.domain.records import Item
from langchain_memu.domain.text import count_tokens
from langchain_memu.ranking.corpus import Column, Corpus
from langchain_memu.ranking.own_words import split_sentences
from langchain_memu.ranking.statements import (
    LABELS,
    LASTING,
    Part,
    Statement,
    certainly,
    read_statement,
)
from langchain_memu.ranking.subjects import subject_names
from langchain_memu.ranking.terms import normalise, terms

_ABOUT_THE_USER = ("profile", "behavior", "skill")
_PART_BYTES = 700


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

    def add(self, row: int, part: Part, statement: Statement) -> None:
        """Append a part of the item in `row`."""
        names = subject_names()
        about = part.subjects or sum((other.subjects for other in statement.parts), part.subjects)
        subjects = sorted((-count, names.index(name)) for name, count in about.items())
        self.all.append(part)
        self.row.append(row)
        self.probabilities.append(part.probabilities)
        self.tokens.append(count_tokens(statement.text[part.start : part.end]))
        self.tells_of_change.append(part.tells_of_change)
        self.subjects.append(sum(1 << number for _, number in subjects))
        self.main_subject.append(subjects[0][1] if subjects else len(names))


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
            self._read[row] = _statement(self._corpus.item(row))
        return self._read[row]

    def rows_saying(self, text: str) -> list[int]:
        """Return the rows of the messages that are exactly `text`."""
        return self._messages.get(text, [])

    def update(self) -> None:
        """Extend the columns over the rows that were added since the last call."""
        for row in range(len(self.source.values), len(self._corpus)):
            item = self._corpus.item(row) if self._corpus.alive.values[row] else None
            statement = self.of(row) if item else Statement.whole("", certainly("other"))
            sources = [r for r in map(self._row_of, item.sources if item else ()) if r is not None]
            if item and item.memory_type == "message":
                self._messages.setdefault(item.text, []).append(row)
            self.main_part.append(len(self.parts.all))
            for part in statement.parts:
                self.parts.add(row, part, statement)
            self.is_users_own.append(bool(item and self._is_users_own(item, sources)))
            self.by_assistant.append(bool(item and item.role == "assistant"))
            self.pinned.append(bool(item and item.pinned))
            self.tokens.append(count_tokens(statement.text))
            self.source.append(sources[-1] if sources else -1)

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
    names = {normalise(value) for value in item.scope.values()}
    return item.role == "user" and (item.name is None or normalise(item.name) in names)


def _statement(item: Item) -> Statement:
    if item.role == "assistant" or item.memory_type == "passage":
        return Statement.whole(item.text, certainly("other"), has_subjects=False)
    if item.is_verbatim:
        return read_statement(item.text)
    # A fact's type was chosen by a model or a developer, and counts for more than its wording.
    # Models do file an allergy under "knowledge", so a constraint is looked for there too.
    worded = read_statement(item.text).main.probabilities
    is_misfiled = item.memory_type == "knowledge" and worded[LABELS.index("constraint")] >= LASTING
    if item.memory_type not in _ABOUT_THE_USER and (item.remembered or not is_misfiled):
        label = item.memory_type if item.memory_type in LABELS else "other"
        return Statement.whole(item.text, certainly(label))
    odds = worded * sum(map(certainly, ("constraint", "identity", "preference")))
    odds += 1e-3 * certainly("identity")
    return Statement.whole(item.text, odds / odds.sum())
