"""Building clients for OpenAI and for servers that speak its protocol."""

import os
import re
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from langchain_core.embeddings import Embeddings
from pydantic import SecretStr

from langchain_memu.domain.config import Profile
from langchain_memu.domain.errors import ConfigError

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

# A connection kept open belongs to one event loop, and fails the next `asyncio.run`.
NO_KEEP_ALIVE = {"Connection": "close"}

_OPENAI_HOST = re.compile(r"(^|\.)(openai\.com|azure\.(com|us|cn)|azure-api\.net)$")
_OPENAI_REASONING_MODEL = re.compile(r"(^|/)(o\d(-|$)|gpt-[5-9]|codex)")


def server_url(profile: Profile) -> str | None:
    """Return the server that the profile or the environment names, in the client's own order."""
    env = os.environ
    return profile.base_url or env.get("OPENAI_API_BASE") or env.get("OPENAI_BASE_URL") or None


def own_key(profile: Profile) -> SecretStr | None:
    """Return the key to pass to a client, or `None` if the environment's may be used."""
    # The environment's key is the provider's, so it is never sent to a profile's own base_url.
    return profile.api_key or (SecretStr("not-needed") if profile.base_url else None)


def openai_chat(name: str, profile: Profile) -> "BaseChatModel":
    """Return a chat model on an OpenAI-compatible endpoint."""
    from langchain_openai.chat_models.base import BaseChatOpenAI, ChatOpenAI
    from openai import DefaultAsyncHttpxClient

    settings = _endpoint(profile)
    settings["http_async_client"] = DefaultAsyncHttpxClient(headers=NO_KEEP_ALIVE)
    if profile.max_tokens and not _is_served_by_openai(name, profile):
        # `ChatOpenAI` renames the cap to max_completion_tokens, which other servers ignore.
        return BaseChatOpenAI(model=name, max_tokens=profile.max_tokens, **settings)
    return ChatOpenAI(model=name, max_completion_tokens=profile.max_tokens, **settings)


def openai_embeddings(profile: Profile) -> Embeddings:
    """Return an embedding model on an OpenAI-compatible endpoint."""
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


def _is_served_by_openai(name: str, profile: Profile) -> bool:
    url = server_url(profile)
    # OpenAI's reasoning models reject max_tokens behind a proxy too.
    if url is None or _OPENAI_REASONING_MODEL.search(name):
        return True
    return bool(_OPENAI_HOST.search(urlsplit(url).hostname or ""))


def _endpoint(profile: Profile) -> dict[str, Any]:
    if not (key := own_key(profile) or SecretStr(os.environ.get("OPENAI_API_KEY", ""))):
        raise ConfigError('No API key. Give the profile an "api_key", or set OPENAI_API_KEY.')
    settings = {"api_key": key, "timeout": profile.timeout, "max_retries": profile.max_retries}
    return settings | ({"base_url": profile.base_url} if profile.base_url else {})
