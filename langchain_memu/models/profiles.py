"""Building models from the arguments of `MemoryService`. Nothing hosted is used unasked."""

from langchain_memu.domain.config import Profile, Profiles, RetrieveConfig
from langchain_memu.domain.errors import ConfigError
from langchain_memu.models.chat import Chat
from langchain_memu.models.embedder import Embedder
from langchain_memu.models.endpoints import openai_chat, openai_embeddings
from langchain_memu.models.local import LocalEmbeddings
from langchain_memu.models.local_reranker import ITEM_DEFAULTS, LocalReranker
from langchain_memu.models.providers import names_provider, provider_chat


def build_chat(llm: object, profiles: Profiles) -> Chat | None:
    """Return the chat model that was asked for, if one was."""
    profile = profiles.default or Profile()
    if llm is not None and profile.chat_model:
        raise ConfigError('Give the chat model once: as llm= or as the profile\'s "chat_model".')
    if isinstance(llm, str):
        if not llm.strip():
            raise ConfigError('llm is blank. Name a model, such as "gpt-4o-mini", or pass None.')
        if names_provider(llm, profile):
            return Chat(provider_chat(llm, profile), structured_output=profile.structured_output)
        profile = profile.model_copy(update={"chat_model": llm.removeprefix("openai:")})
    elif llm is not None:
        if not hasattr(llm, "ainvoke"):
            raise ConfigError(f"llm cannot be {type(llm).__name__}. Pass a chat model or its name.")
        return Chat(llm)  # type: ignore[arg-type]
    if profile.chat_model:
        model = openai_chat(profile.chat_model, profile)
        return Chat(model, structured_output=profile.structured_output)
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
    return Embedder(openai_embeddings(profiles.embedding), profiles.embedding.embed_batch_size)


def suited_to_reranker(config: RetrieveConfig, reranker: object) -> RetrieveConfig:
    """Give the settings that were left out the values that suit a `LocalReranker`."""
    if not isinstance(reranker, LocalReranker):
        return config
    return config.overridden({"item": ITEM_DEFAULTS | config.item.model_dump(exclude_unset=True)})
