"""Building models from the arguments of `MemoryService`. Nothing hosted is used unasked."""

import os
from typing import TYPE_CHECKING, Any

from langchain_core.embeddings import Embeddings
from pydantic import SecretStr

from langchain_memu.domain.config import Profile, Profiles
from langchain_memu.domain.errors import ConfigError
from langchain_memu.models.chat import Chat
from langchain_memu.models.embedder import Embedder
from langchain_memu.models.local import LocalEmbeddings

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel


def build_chat(llm: object, profiles: Profiles) -> Chat | None:
    """Return the chat model that was asked for, if one was."""
    profile = profiles.default or Profile()
    if llm is not None and profile.chat_model:
        raise ConfigError('Give the chat model once: as llm= or as the profile\'s "chat_model".')
    if isinstance(llm, str):
        if not llm.strip():
            raise ConfigError('llm is blank. Name a model, such as "gpt-4o-mini", or pass None.')
        provider, _, name = llm.partition(":")
        if name and provider not in ("openai", "ft") and not profile.base_url:
            return Chat(_by_provider(llm, profile))
        profile = profile.model_copy(update={"chat_model": llm.removeprefix("openai:")})
    elif llm is not None:
        if not hasattr(llm, "ainvoke"):
            raise ConfigError(f"llm cannot be {type(llm).__name__}. Pass a chat model or its name.")
        return Chat(llm)  # type: ignore[arg-type]
    if profile.chat_model:
        return Chat(_openai_chat(profile), structured_output=profile.structured_output)
    if profiles.default and not profiles.embedding:
        raise ConfigError('The "default" profile needs a "chat_model", such as "gpt-4o-mini".')
    return None


def build_embedder(embeddings: object, profiles: Profiles) -> Embedder:
    """Return the embedder that was asked for, or the local one."""
    if profiles.default and profiles.default.embed_model:
        raise ConfigError('Move "embed_model" from the "default" profile to an "embedding" one.')
    if profiles.embedding is None:
        return Embedder(LocalEmbeddings() if embeddings is None else embeddings)
    if embeddings is not None:
        raise ConfigError('Give the embedder once: as embeddings= or as an "embedding" profile.')
    return Embedder(_openai_embeddings(profiles.embedding))


def _openai_chat(profile: Profile) -> "BaseChatModel":
    """Return a chat model on an OpenAI-compatible endpoint."""
    from langchain_openai import ChatOpenAI
    from openai import DefaultAsyncHttpxClient

    return ChatOpenAI(
        model=str(profile.chat_model),
        max_completion_tokens=profile.max_tokens,
        # A connection kept open belongs to one event loop, and fails the next `asyncio.run`.
        http_async_client=DefaultAsyncHttpxClient(headers={"Connection": "close"}),
        **_endpoint(profile),
    )


def _openai_embeddings(profile: Profile) -> Embeddings:
    if not profile.embed_model:
        raise ConfigError('The "embedding" profile needs an "embed_model".')
    from langchain_openai import OpenAIEmbeddings

    return OpenAIEmbeddings(
        model=profile.embed_model,
        chunk_size=profile.embed_batch_size,
        # Otherwise text is sent as tokens, which other servers reject. `Embedder` splits it.
        check_embedding_ctx_length=False,
        **_endpoint(profile),
    )


def _endpoint(profile: Profile) -> dict[str, Any]:
    # The key in the environment is OpenAI's, so it is never sent to a profile's own base_url.
    fallback = "not-needed" if profile.base_url else os.environ.get("OPENAI_API_KEY", "")
    if not (key := profile.api_key or SecretStr(fallback)):
        raise ConfigError('No API key. Give the profile an "api_key", or set OPENAI_API_KEY.')
    settings = {"api_key": key, "timeout": profile.timeout, "max_retries": profile.max_retries}
    return settings | ({"base_url": profile.base_url} if profile.base_url else {})


def _by_provider(name: str, profile: Profile) -> "BaseChatModel":
    try:
        from langchain.chat_models import init_chat_model

        settings: dict[str, Any] = {"timeout": profile.timeout, "max_retries": profile.max_retries}
        settings |= {"api_key": profile.api_key} if profile.api_key else {}
        model: BaseChatModel = init_chat_model(name, **settings)
    except (ImportError, ValueError) as error:
        raise ConfigError(
            f"Could not make the model {name!r}: {error} A provider's name needs "
            "`pip install 'langchain-memu[agents]'` and that provider's package."
        ) from error
    return model
