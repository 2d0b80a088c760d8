"""Asking the model for the facts in a window, and keeping those that the window bears out."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Annotated, Any, get_args

from pydantic import BaseModel, Field

from langchain_memu.memorize.categories import embedded
from langchain_memu.memorize.echoes import telling_words
from langchain_memu.memorize.state import Piece, State
from langchain_memu.memorize.windows import CONTEXT_TOKENS
from langchain_memu.models.chat import Ask
from langchain_memu.models.parsing import Label, Labels
from langchain_memu.ranking.cues import split_questions
from langchain_memu.ranking.dates import Period, periods
from langchain_memu.ranking.terms import terms
from langchain_memu.records import FactType, Item
from langchain_memu.runtime import Meter, Runtime, Steps, Update
from langchain_memu.text import clip, digest

RETRY = "The messages are stored; repeat the call to add their facts."

_MOST_FACTS = 100
_FAILURES_IN_A_ROW = 3


class Fact(BaseModel):
    """One fact in the model's reply."""

    text: Annotated[str, Field(max_length=1000)]
    type: Label | None = None
    sources: Labels = []
    categories: Labels = []
    when: Label | None = None


class Extraction(BaseModel):
    """The model's reply."""

    facts: Annotated[list[Fact], Field(max_length=_MOST_FACTS)]


def has_window_left(state: State) -> bool:
    """Tell whether to go on. A model that keeps failing is not tried on every window."""
    done = state["done"]
    is_down = state["failed"][-_FAILURES_IN_A_ROW:] == list(range(done - _FAILURES_IN_A_ROW, done))
    return done < len(state["windows"]) and not is_down


def extract_facts(runtime: Runtime, state: State) -> Steps[Update]:
    """Find the facts in the next window, and embed them."""
    window, meter, config = state["windows"][state["done"]], Meter(), runtime.memorize_config
    data = {
        "memory_types": config.memory_types,
        "categories": {category.name: category.description for category in config.categories},
        "messages": list(_shown(window)),
    }
    reply = yield from meter.ask(Ask("extract", runtime.prompts.extract, data, Extraction), RETRY)
    if reply is None:
        return {"facts": None, "warnings": meter.warnings}
    found = [(fact, _sources(fact, window)) for fact in reply.facts]
    if dropped := sum(not sources for _, sources in found):
        meter.warnings.append(
            f"{dropped} of the model's facts were left out: no message says them."
        )
    items = [_as_item(runtime, fact, sources) for fact, sources in found if sources]
    wanted = {item.id: item for item in items if item.memory_type in config.memory_types}
    facts = embedded(runtime, sorted(wanted.values(), key=lambda item: item.position))
    return {"facts": facts, "warnings": meter.warnings}


def _shown(window: list[Piece]) -> Iterator[dict[str, Any]]:
    for number, piece in enumerate(window, 1):
        if piece.before:
            yield {"speaker": "assistant", "text": _context(piece)}
        yield {
            "id": str(number),
            "speaker": piece.item.speaker or "document",
            "said_on": piece.item.said_at.date().isoformat(),
            "text": piece.text,
        }


def _context(piece: Piece) -> str:
    """The end of the message replied to, which is where its question is."""
    return clip(piece.before.text[::-1], CONTEXT_TOKENS)[::-1] if piece.before else ""


def _sources(fact: Fact, window: list[Piece]) -> list[Piece]:
    """Return the pieces that a fact comes from, or none if they do not bear it out.

    It has to share more words with them, and with the questions that they answer, than it takes
    from the assistant's statements alone. A question must hold most of it: "What do I like?"
    says nothing of tea.
    """
    words = telling_words(fact.text)
    said = [set(terms(f"{p.text} {split_questions(_context(p))[1]}")) & words for p in window]
    cited = [n for n in range(len(window)) if str(n + 1) in fact.sources]
    if not any(said[n] for n in cited):
        cited = [max(range(len(window)), key=lambda n: len(said[n]))]
    support = set().union(*(said[n] for n in cited))
    echoed = {word for piece in window for word in terms(_context(piece))} & words - support
    pieces = [window[n] for n in cited]
    only_asks = not any(split_questions(piece.text)[0] for piece in pieces)
    return pieces if len(support) > max(len(echoed), only_asks * len(words) / 2) else []


def _as_item(runtime: Runtime, fact: Fact, pieces: list[Piece]) -> Item:
    sources = list({piece.item.id: piece.item for piece in pieces}.values())
    last, text = sources[-1], fact.text.strip()
    allowed = runtime.memorize_config.memory_types
    kind: Any = (fact.type or "").lower()
    if kind not in get_args(FactType):
        kind = "knowledge" if "knowledge" in allowed else allowed[0]
    names = {
        category.name.lower(): category.name for category in runtime.memorize_config.categories
    }
    period = _period(fact, pieces[-1], is_event=kind == "event")
    item_id = digest("fact", [source.id for source in sources], text)
    return Item(
        id=item_id,
        scope=last.scope,
        memory_type=kind,
        text=text,
        said_at=max(source.said_at for source in sources),
        resource_id=last.resource_id,
        position=last.position,
        categories={names[name.lower()]: 0 for name in fact.categories if name.lower() in names},
        message_ids=tuple(id_ for source in sources for id_ in source.message_ids),
        role=last.role,
        name=last.name,
        happened_at=period and period[0],
        happened_until=period and period[1],
        sources=tuple(source.id for source in sources),
        claim=item_id,
    )


def _period(fact: Fact, piece: Piece, *, is_event: bool) -> Period | None:
    """Work out the date here, because models are poor at calendars."""
    said_on: date = piece.item.said_at.date()
    words = re.sub(r"(?<=\d)T.*", "", fact.when or "")
    if found := periods(words, said_on) or periods(f"in {words}", said_on):
        return found[0]
    in_message = periods(piece.text, said_on) if is_event else []
    return in_message[0] if len(in_message) == 1 else None
