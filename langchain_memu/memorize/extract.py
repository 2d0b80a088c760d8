"""Asking the model for the facts in a window, and keeping those that the window bears out."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, cast, get_args

from pydantic import BaseModel, Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from langchain_memu.domain.records import FactType, Item
from langchain_memu.domain.text import digest
from langchain_memu.graphs import Steps, Update, UsageTracker
from langchain_memu.memorize.categories import embedded
from langchain_memu.memorize.dating import period_of
from langchain_memu.memorize.grounding import Grounds, grounds
from langchain_memu.memorize.state import Piece, State
from langchain_memu.models.chat import ModelCall
from langchain_memu.models.parsing import Label, Labels
from langchain_memu.runtime import Runtime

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


def _or_blank(value: object, validate: ValidatorFunctionWrapHandler) -> Any:
    """Keep one malformed fact from costing the others. A blank one is dropped with a warning."""
    try:
        return validate({"text": value} if isinstance(value, str) else value)
    except ValidationError:
        return Fact(text="")


class Extraction(BaseModel):
    """The model's reply."""

    facts: Annotated[
        list[Annotated[Fact, WrapValidator(_or_blank)]],
        Field(json_schema_extra={"maxItems": _MOST_FACTS}),
    ]


def has_window_left(state: State) -> bool:
    """Tell whether to go on. A model that keeps failing is not tried on every window."""
    done = state["done"]
    is_down = state["failed"][-_FAILURES_IN_A_ROW:] == list(range(done - _FAILURES_IN_A_ROW, done))
    return done < len(state["windows"]) and not is_down


def extract_facts(runtime: Runtime, state: State) -> Steps[Update]:
    """Find the facts in the next window, and embed them."""
    window, usage, config = state["windows"][state["done"]], UsageTracker(), runtime.memorize_config
    data = {
        "memory_types": config.memory_types,
        "categories": {category.name: category.description for category in config.categories},
        "messages": list(_shown(window)),
    }
    reply = yield from usage.ask(
        ModelCall("extract", runtime.prompts.extract, data, Extraction), RETRY
    )
    if reply is None:
        return {"facts": None, "warnings": usage.warnings}
    items = []
    for fact in reply.facts[:_MOST_FACTS]:
        cited = [place for place in range(len(window)) if str(place + 1) in fact.sources]
        if found := grounds(fact.text, cited, window):
            items.append(_as_item(runtime, fact, found))
    if dropped := len(reply.facts) - len(items):
        usage.warnings.append(f"{dropped} of the model's facts were left out as unsupported.")
    wanted = {item.id: item for item in items if item.memory_type in config.memory_types}
    facts = embedded(runtime, sorted(wanted.values(), key=lambda item: item.position))
    return {"facts": facts, "warnings": usage.warnings}


def _shown(window: list[Piece]) -> Iterator[dict[str, Any]]:
    for number, piece in enumerate(window, 1):
        if piece.before:
            yield {"speaker": "assistant", "text": piece.before_text}
        yield {
            "id": str(number),
            "speaker": piece.item.speaker or "document",
            "said_on": piece.item.said_at.date().isoformat(),
            "text": piece.text,
        }


def _as_item(runtime: Runtime, fact: Fact, found: Grounds) -> Item:
    pieces = found.pieces
    sources = list({piece.item.id: piece.item for piece in pieces}.values())
    last, text = sources[-1], fact.text.strip()
    kind = _fact_type(fact, last, runtime.memorize_config.memory_types)
    names = {
        category.name.lower(): category.name for category in runtime.memorize_config.categories
    }
    period = period_of(
        fact=text,
        when=fact.when,
        message=pieces[-1].text,
        said_at=last.said_at,
        zone=runtime.zone,
        is_event=kind == "event",
    )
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
        context=found.context,
        claim=item_id,
    )


def _fact_type(fact: Fact, source: Item, allowed: Sequence[FactType]) -> FactType:
    """Read the model's type. Neither a document, an image nor a guess makes an instruction."""
    kind = (fact.type or "").lower()
    if kind == "instruction" and source.memory_type == "passage":
        return "knowledge"
    if kind in get_args(FactType):
        return cast("FactType", kind)
    others = (other for other in allowed if other != "instruction")
    return "knowledge" if "knowledge" in allowed else next(others, "knowledge")
