"""Asking the model for the facts in a window, and keeping those that the window bears out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, cast, get_args

from pydantic import (
    AliasChoices,
    BaseModel,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from langchain_memu.domain.records import FactType, Item
from langchain_memu.domain.text import clip, digest
from langchain_memu.domain.times import local_day, local_minutes
from langchain_memu.graphs import Steps, Update, UsageTracker
from langchain_memu.memorize.background import background_of
from langchain_memu.memorize.dating import period_of
from langchain_memu.memorize.embedding import Embedding
from langchain_memu.memorize.grounding import Grounds, grounds
from langchain_memu.memorize.inheriting import inherited
from langchain_memu.memorize.starts import holds_when_said
from langchain_memu.memorize.state import Excerpt, Piece, Reading, State, Window
from langchain_memu.models.budget import first_within, tokens_of
from langchain_memu.models.chat import ModelCall
from langchain_memu.models.finish_reasons import CONTENT_REFUSED, CUT_OFF
from langchain_memu.models.parsing import Label, Labels
from langchain_memu.runtime import Runtime

RETRY = "The messages are stored; repeat the call to add their facts."

_MOST_FACTS = 100
_FAILURES_IN_A_ROW = 3
_TEXT_KEYS = AliasChoices("text", "fact", "content", "statement", "memory")


def _or_none(value: object, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


class Fact(BaseModel):
    """One fact in the model's reply."""

    text: Annotated[str, Field(max_length=1000, validation_alias=_TEXT_KEYS)]
    type: Label | None = None
    sources: Labels = []
    categories: Labels = []
    when: Label | None = None
    ongoing: Annotated[bool | None, WrapValidator(_or_none)] = None


_MALFORMED = Fact(text="")


def _or_malformed(value: object, validate: ValidatorFunctionWrapHandler) -> Any:
    """Keep one malformed fact from costing the others."""
    fact = _or_none({"text": value} if isinstance(value, str) else value, validate)
    return fact or _MALFORMED


class Extraction(BaseModel):
    """The model's reply."""

    facts: Annotated[
        list[Annotated[Fact, WrapValidator(_or_malformed)]],
        Field(json_schema_extra={"maxItems": _MOST_FACTS}),
    ]


def has_window_left(state: State) -> bool:
    """Tell whether to go on. A model that keeps failing is not tried on every window."""
    return state["done"] < len(state["windows"]) and state["failures_in_a_row"] < _FAILURES_IN_A_ROW


def room_for_messages(runtime: Runtime) -> int:
    """Return the tokens that a prompt has for a window and its background."""
    room = runtime.room_for_data(runtime.prompts.extract, Extraction)
    return max(room - tokens_of(_settings(runtime)), room // 2)


def entries_for(
    runtime: Runtime, piece: Piece, *, number: int, conversation: int | None
) -> list[dict[str, Any]]:
    """Return a piece as the model sees it, after the question that it answers."""
    item, where = piece.item, {"conversation": conversation} if conversation else {}
    entry = {
        "id": str(number),
        "speaker": item.speaker or "document",
        "said_on": local_day(item.said_at, runtime.zone).isoformat(),
        "text": piece.text,
    }
    question = [where | {"speaker": "assistant", "text": piece.before_text}] * bool(piece.before)
    return [*question, where | entry]


def extract_facts(runtime: Runtime, state: State) -> Steps[Update]:
    """Find the facts in the next window, and embed them."""
    window, usage = state["windows"][state["done"]], UsageTracker()
    pieces = window.pieces
    background = background_of(runtime, window) if window.has_background else []
    room = room_for_messages(runtime) - tokens_of(_shown(runtime, window, []))
    background = first_within(room, background, lambda excerpt: _context(excerpt, 999))
    data = _settings(runtime) | _shown(runtime, window, background)
    call = ModelCall("extract", runtime.prompts.extract, data, Extraction)
    if (reply := (yield from usage.ask(call, RETRY))) is None:
        return _after_failure(state, usage, had_background=bool(background))
    readable = [fact for fact in reply.facts[:_MOST_FACTS] if fact.text.strip()]
    items, doubted = [], set[str]()
    for fact in readable:
        cited = [piece for number, piece in enumerate(pieces, 1) if str(number) in fact.sources]
        if found := grounds(fact.text, cited, pieces, background):
            items.append(_as_item(runtime, fact, found))
        else:
            doubted.update(piece.item.id for piece in cited or pieces)
    if unsupported := len(readable) - len(items):
        usage.warnings.append(f"{unsupported} of the model's facts were left out as unsupported.")
    if malformed := sum(fact is _MALFORMED for fact in reply.facts):
        usage.warnings.append(f"{malformed} of the model's facts were malformed. {RETRY}")
    types = runtime.memorize_config.memory_types
    order = {piece.item.id: number for number, piece in enumerate(pieces)}
    shown = (*pieces, *(piece.before for piece in pieces if piece.before), *background)
    find, expiry = {excerpt.item.id: excerpt.item for excerpt in shown}.get, runtime.expiry()
    wanted = {
        item.id: replace(item, **inherited(item, find, expiry))
        for item in items
        if item.memory_type in types
    }
    embedding = Embedding(runtime)
    embedding.add(wanted.values())
    reading = Reading(
        facts=embedding.stored(sorted(wanted.values(), key=lambda item: order[item.sources[-1]])),
        shown=[excerpt.item for excerpt in shown],
        doubted=doubted,
        # A reply of nothing but inventions is no ground for dropping the facts there are.
        is_whole=not (malformed or (window.again and unsupported and not items)),
    )
    return {"reading": reading, "warnings": usage.warnings}


def _after_failure(state: State, usage: UsageTracker, *, had_background: bool) -> Update:
    """Try smaller windows if this one's text was the trouble, or else leave it unread.

    One message that a provider refuses must not keep its neighbours from being read.
    """
    windows, done = state["windows"], state["done"]
    window, is_refused = windows[done], usage.problem.startswith(CONTENT_REFUSED)
    smaller = []
    if len(window.pieces) > 1 and (is_refused or usage.problem == CUT_OFF):
        smaller = window.halves()
    elif is_refused and had_background:
        smaller = [replace(window, has_background=False)]
    if smaller:
        state["progress"].total += len(smaller) - 1
        return {"windows": [*windows[:done], *smaller, *windows[done + 1 :]]}
    return window_done(state, is_read=False, is_down=not is_refused) | {"warnings": usage.warnings}


def window_done(state: State, *, is_read: bool, is_down: bool) -> Update:
    """Move on to the next window. `is_down` says that the model, not the text, seems at fault."""
    state["progress"].update()
    return {
        "done": state["done"] + 1,
        "failed": state["failed"] if is_read else [*state["failed"], state["done"]],
        "failures_in_a_row": state["failures_in_a_row"] + 1 if is_down else 0,
        "reading": None,
    }


def _settings(runtime: Runtime) -> dict[str, Any]:
    config = runtime.memorize_config
    room = runtime.room_for_data(runtime.prompts.extract, Extraction) // 3
    described = {category.name: category.description for category in config.categories}
    if tokens_of(described) > room:
        each = (room - tokens_of(dict.fromkeys(described, ""))) // len(described)
        described = {name: clip(text, each) if each > 1 else "" for name, text in described.items()}
    return {"memory_types": config.memory_types, "categories": described}


def _shown(runtime: Runtime, window: Window, background: list[Excerpt]) -> dict[str, Any]:
    """Lay out a window, with each earlier message in its place, and the profile apart."""
    resources = list(dict.fromkeys(piece.item.resource_id for piece in window.pieces))
    numbers = {one: n for n, one in enumerate(resources, 1)} if len(resources) > 1 else {}
    placed = [
        (p.item, entries_for(runtime, p, number=n, conversation=numbers.get(p.item.resource_id)))
        for n, p in enumerate(window.pieces, 1)
    ]
    placed += [
        (excerpt.item, [_context(excerpt, numbers.get(excerpt.item.resource_id))])
        for excerpt in background
        if excerpt.item.is_verbatim
    ]
    placed.sort(key=lambda one: (resources.index(one[0].resource_id), one[0].position))
    profile = [excerpt.text for excerpt in background if not excerpt.item.is_verbatim]
    messages = [entry for _, entries in placed for entry in entries]
    return ({"profile": profile} if profile else {}) | {"messages": messages}


def _context(excerpt: Excerpt, conversation: int | None) -> dict[str, Any]:
    where = {"conversation": conversation} if conversation else {}
    return where | {"speaker": excerpt.item.speaker, "text": excerpt.text}


def _as_item(runtime: Runtime, fact: Fact, found: Grounds) -> Item:
    pieces = found.pieces
    sources = list({piece.item.id: piece.item for piece in pieces}.values())
    last, text = sources[-1], fact.text.strip()
    kind = _fact_type(fact, last, runtime.memorize_config.memory_types)
    names = {
        category.name.lower(): category.name for category in runtime.memorize_config.categories
    }
    dated = next((p for p in reversed(pieces) if fact.when and fact.when in p.text), pieces[-1])
    period = period_of(
        fact=text,
        when=fact.when,
        message=dated.text,
        said_at=dated.item.said_at,
        zone=runtime.zone,
        is_event=kind == "event",
    )
    said_at = max(source.said_at for source in sources)
    first_day, last_day = period or (None, None)
    is_past = last_day is not None and last_day < local_day(said_at, runtime.zone)
    if is_past and holds_when_said(when=fact.when, message=dated.text, ongoing=fact.ongoing):
        last_day = None
    item_id = digest("fact", [source.id for source in sources], text)
    return Item(
        id=item_id,
        scope=last.scope,
        memory_type=kind,
        text=text,
        said_at=said_at,
        local_minutes=local_minutes(said_at, runtime.zone),
        resource_id=last.resource_id,
        position=last.position,
        categories={names[name.lower()]: 0 for name in fact.categories if name.lower() in names},
        message_ids=tuple(id_ for source in sources for id_ in source.message_ids),
        role=last.role,
        name=last.name,
        happened_at=first_day,
        happened_until=last_day,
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
