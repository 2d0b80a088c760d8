"""The first node: checking the arguments and reading the sources. It writes nothing."""

from dataclasses import replace

from pydantic import BaseModel, Field

from langchain_memu.domain.errors import ConfigError, InputError, ModelError
from langchain_memu.domain.messages import Message, parse_name
from langchain_memu.domain.records import Item
from langchain_memu.domain.scope import Filter, Scope
from langchain_memu.domain.times import parse_time
from langchain_memu.memorize.state import State
from langchain_memu.models.chat import ModelCall
from langchain_memu.runtime import Runtime, Steps, Update
from langchain_memu.sources.reading import read_sources
from langchain_memu.sources.source import Source


class Description(BaseModel):
    """The model's reply."""

    description: str = Field(max_length=8000, pattern=r"\S")


def read_input(runtime: Runtime, state: State) -> Steps[Update]:
    """Turn the arguments into a scope, a time and sources with text."""
    given = state["arguments"]
    scope = runtime.scopes.for_writing(given.user)
    at = runtime.now() if given.at is None else parse_time(given.at, runtime.zone, "at")
    conversation_id = parse_name(given.conversation_id, "conversation_id")
    if conversation_id is None and given.conversation_id is not None:
        raise InputError("conversation_id is blank. Give it a value, or leave it out.")
    sources = []
    for source in read_sources(
        given.messages, given.resource_url, given.modality, conversation_id, runtime.zone
    ):
        sources.append((yield from _described(runtime, scope, source)) if source.image else source)
    warnings = [] if sources else ["There was no user or assistant text, so nothing was stored."]
    return {"scope": scope, "at": at, "sources": sources, "warnings": warnings}


def _described(runtime: Runtime, scope: Scope, source: Source) -> Steps[Source]:
    """Give an image its text: the description that it already has, or else a new one."""
    stored = runtime.store.scan(Filter.exactly(scope), resource=source.resource(scope).id)
    for item, _ in stored:
        if isinstance(item, Item) and item.is_verbatim:
            return replace(source, messages=[Message("user", item.text, id="description")])
    if runtime.chat is None:
        raise ConfigError("An image needs a chat model that can see it. Pass one as llm=...")
    answer = yield ModelCall("describe", runtime.prompts.describe, {}, Description, source.image)
    if answer.reply is None:
        raise ModelError(
            f"The model could not describe {source.url}: {answer.problem}. Check that it takes "
            "images. Nothing was stored."
        )
    return replace(source, messages=[Message("user", answer.reply.description, id="description")])
