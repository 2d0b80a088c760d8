"""Giving an image its text, so that it can be stored and found like a passage."""

from dataclasses import replace

from pydantic import BaseModel, Field

from langchain_memu.domain.errors import ConfigError, ModelError
from langchain_memu.domain.messages import Message
from langchain_memu.domain.records import Item
from langchain_memu.domain.requests import Source
from langchain_memu.domain.scope import Filter, Scope
from langchain_memu.graphs import Steps, Update
from langchain_memu.memorize.state import State
from langchain_memu.models.chat import ModelCall
from langchain_memu.runtime import Runtime


class Description(BaseModel):
    """The model's reply."""

    description: str = Field(max_length=8000, pattern=r"\S")


def describe_images(runtime: Runtime, state: State) -> Steps[Update]:
    """Give each image of the request its description. It writes nothing."""
    request, sources = state["request"], []
    for one in request.sources:
        sources.append((yield from _described(runtime, request.scope, one)) if one.image else one)
    return {"request": replace(request, sources=[one for one in sources if one.messages])}


def _described(runtime: Runtime, scope: Scope, source: Source) -> Steps[Source]:
    """Use the description that the image already has, or else ask for one."""
    stored = runtime.store.scan(Filter.exactly(scope), resource=source.resource(scope).id)
    for item, _ in stored:
        if isinstance(item, Item) and item.is_verbatim:
            return _with_description(source, item.text)
    if runtime.chat is None:
        raise ConfigError("An image needs a chat model that can see it. Pass one as llm=...")
    answer = yield ModelCall("describe", runtime.prompts.describe, {}, Description, source.image)
    if answer.reply is None:
        raise ModelError(
            f"The model could not describe {source.url}: {answer.problem}. Check that it takes "
            "images. Nothing was stored."
        )
    return _with_description(source, runtime.redactor.text(answer.reply.description))


def _with_description(source: Source, text: str | None) -> Source:
    messages = [Message("user", text, id="description", metadata=source.metadata)] if text else []
    return replace(source, messages=messages)
