"""The chat model that answers questions and judges answers."""

import os
from abc import ABC, abstractmethod
from typing import Any

from langchain_core.language_models import BaseChatModel

from langchain_memu.domain.config import Profile, Profiles, parse_settings
from langchain_memu.domain.errors import ConfigError, ModelError
from langchain_memu.models.chat import Chat, ModelCall
from langchain_memu.models.failures import describe, is_refusal
from langchain_memu.models.finish_reasons import why_unfinished
from langchain_memu.models.profiles import build_chat
from langchain_memu.models.providers import names_provider

_DEFAULT_CHAT_MODEL = "gpt-4o-mini"


class Named:
    """Gives a memory or a client a `name`, which a subclass may set or override."""

    __given: str | None = None

    @property
    def name(self) -> str:
        """Part of the cache key of saved results, so it should reflect the settings."""
        return self.__given or self._default_name()

    @name.setter
    def name(self, name: str) -> None:
        self.__given = name

    def _default_name(self) -> str:
        return type(self).__qualname__


class RefusedError(ModelError):
    """Refused credentials. Every later call would fail too, so a run stops."""


class BaseLLMClient(Named, ABC):
    """A chat model. Subclass it for one that neither LangChain nor the OpenAI protocol reaches.

    Example:
        class Echo(BaseLLMClient):
            def chat(self, messages):
                return messages[-1]["content"]
    """

    @abstractmethod
    def chat(self, messages: list[dict[str, str]]) -> str:
        """Return the reply to a list of `{"role": ..., "content": ...}` messages."""


class _LangChainClient(BaseLLMClient):
    def __init__(self, chat: Chat) -> None:
        self._chat = chat

    def _default_name(self) -> str:
        return self._chat.name

    def chat(self, messages: list[dict[str, str]]) -> str:
        return _text_of(self._invoke(input=messages))

    def ask_for_json(self, call: ModelCall[Any]) -> str:
        reply = self._invoke(**self._chat.arguments(call, {}))
        if problem := why_unfinished(reply):
            raise ModelError(f"The model was asked to {call.task}, but {problem}.")
        return _text_of(reply)

    def _invoke(self, **arguments: Any) -> object:
        try:
            return self._chat.model.invoke(**arguments)
        except Exception as error:  # noqa: BLE001
            # Not chained: the server's reply may quote the key.
            problem = describe(error, self._chat.model)
            if is_refusal(error):
                raise RefusedError(
                    f"The chat model refused its credentials ({problem}). Check the API key."
                ) from None
            raise ModelError(f"The chat model failed ({problem}).") from None


def _text_of(reply: object) -> str:
    return str(getattr(reply, "text", reply))


def ask_for_json(client: BaseLLMClient, call: ModelCall[Any]) -> str:
    """Return the reply to `call`, with structured output if the client was set up for it."""
    if isinstance(client, _LangChainClient):
        return client.ask_for_json(call)
    system, user = call.messages()
    return client.chat(
        [{"role": "system", "content": system.text}, {"role": "user", "content": user.text}]
    )


def check_client(llm: object) -> BaseLLMClient:
    """Return `llm` as a client. A LangChain chat model is wrapped."""
    if isinstance(llm, BaseChatModel):
        return get_client(llm)
    if not isinstance(llm, BaseLLMClient):
        raise ConfigError(
            f"llm cannot be {type(llm).__name__}. Pass get_client(), a LangChain chat model, "
            "or an instance of your own subclass of BaseLLMClient."
        )
    return llm


def get_client(
    model: BaseChatModel | str | None = None,
    *,
    api_key: str | None = None,
    base_url: str | None = None,
    **profile: Any,
) -> BaseLLMClient:
    """Return a client for a LangChain chat model, or for a model on an OpenAI-compatible server.

    Args:
        model: A chat model or its name. The default is `OPENAI_MODEL`, or `gpt-4o-mini`.
        api_key: The default is `OPENAI_API_KEY`, which is never sent to a `base_url` given here.
        base_url: The default is `OPENAI_BASE_URL`, or OpenAI.
        **profile: `timeout`, `max_retries`, `max_tokens` and `structured_output`.

    Example:
        get_client("qwen3", base_url="http://127.0.0.1:8080/v1", max_tokens=200)
    """
    model = model or os.environ.get("OPENAI_MODEL") or _DEFAULT_CHAT_MODEL
    if not isinstance(model, str) and (api_key or base_url or profile):
        raise ConfigError("Settings go with a model's name. Set them on the chat model itself.")
    is_openai = not (isinstance(model, str) and names_provider(model, Profile()))
    if is_openai and base_url is None and (base_url := os.environ.get("OPENAI_BASE_URL") or None):
        api_key = api_key or os.environ.get("OPENAI_API_KEY")
    settings = {"default": {"api_key": api_key, "base_url": base_url, **profile}}
    chat = build_chat(model, parse_settings(Profiles, settings, "client setting"))
    assert chat is not None, "a model was named"
    return _LangChainClient(chat)
