"""Building a chat model named as `provider:model`. Each profile setting is applied or refused."""

from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from langchain_memu.domain.config import Profile
from langchain_memu.domain.errors import ConfigError
from langchain_memu.models.endpoints import NO_KEEP_ALIVE, own_key, server_url
from langchain_memu.models.redaction import redact

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

# Those of `init_chat_model`, whose own list is private and in an optional package.
_PROVIDERS = frozenset(
    """anthropic anthropic_bedrock azure_ai azure_openai baseten bedrock bedrock_converse
    bedrock_mantle_anthropic bedrock_mantle_openai cohere deepseek fireworks google_anthropic_vertex
    google_genai google_vertexai groq huggingface ibm langsmith litellm meta mistralai nvidia ollama
    openrouter perplexity together upstage xai""".split()
)
_BEDROCK_IDS = ("amazon.", "anthropic.", "meta.")
# No field shows whether a client passes on a JSON schema. DeepSeek's does, and its server objects.
_TAKE_RESPONSE_FORMAT = frozenset(
    "anthropic azure_openai google_genai groq mistralai ollama openrouter together xai".split()
)
_CLIENT_SETTINGS = ("api_key", "base_url", "timeout", "max_retries", "max_tokens")

_Arguments = dict[str, tuple[str, Any]]
"""For each profile setting, the name and the value of the client's argument."""


def names_provider(name: str, profile: Profile) -> bool:
    """Tell `provider:model` from a model's own name with a colon, such as `llama3:8b`."""
    prefix, _, model = name.partition(":")
    if not model or prefix in ("openai", "ft"):
        return False
    if prefix in _PROVIDERS:
        return True
    # LangChain may know or infer a provider that is not listed here.
    return not (profile.base_url if name.startswith(_BEDROCK_IDS) else server_url(profile))


def provider_chat(name: str, profile: Profile) -> "BaseChatModel":
    """Return the provider's own LangChain chat model."""
    provider = name.partition(":")[0]
    if profile.structured_output and provider not in _TAKE_RESPONSE_FORMAT:
        raise _unsupported(name, ["structured_output"])
    arguments = _arguments(provider, profile)
    model = _init_chat_model(name, arguments)
    # Clients drop an argument that they do not declare, or send it on as a model parameter.
    fields = type(model).model_fields
    declared = {*fields, *(field.alias for field in fields.values())}
    if dropped := [
        setting
        for setting, (argument, _) in arguments.items()
        if argument not in declared and _is_asked_for(setting, profile)
    ]:
        raise _unsupported(name, dropped)
    return model


def _is_asked_for(setting: str, profile: Profile) -> bool:
    return setting in profile.model_fields_set and bool(getattr(profile, setting))


def _arguments(provider: str, profile: Profile) -> _Arguments:
    key = own_key(profile)
    values = {setting: getattr(profile, setting) for setting in _CLIENT_SETTINGS} | {"api_key": key}
    if profile.base_url and provider in ("anthropic", "ollama"):
        # These clients add their own path to the server's root.
        values["base_url"] = profile.base_url.rstrip("/").removesuffix("/v1")
    special: _Arguments = {}
    if provider == "ollama":
        auth = {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}
        client = ("client_kwargs", {"timeout": profile.timeout, "headers": NO_KEEP_ALIVE | auth})
        special = {"max_tokens": ("num_predict", profile.max_tokens)}
        special |= {"timeout": client, "api_key": client}
    elif provider == "azure_openai" and "/openai" not in (profile.base_url or ""):
        special = {"base_url": ("azure_endpoint", profile.base_url)}
    elif provider == "openrouter":
        special = {"timeout": ("timeout", round(profile.timeout * 1000))}  # in milliseconds
    elif provider == "google_genai":
        special = {"max_retries": ("max_retries", profile.max_retries + 1)}  # counts the first try
    return {
        setting: special.get(setting, (setting, value))
        for setting, value in values.items()
        if value is not None
    }


def _init_chat_model(name: str, arguments: _Arguments) -> "BaseChatModel":
    keywords = dict(arguments.values())
    try:
        from langchain.chat_models import init_chat_model

        model: BaseChatModel = init_chat_model(name, **keywords)
    except ImportError as error:
        raise ConfigError(
            f"Could not make the model {name!r}: {error} A provider's name needs "
            "`pip install 'langchain-memu[agents]'` and that provider's package."
        ) from error
    except Exception as error:  # noqa: BLE001
        # Not chained: a validation error quotes its input.
        raise ConfigError(
            f"Could not make the model {name!r}: {redact(_reason(error), keywords)} Check the "
            'provider\'s name and the profile. A model on your own server needs a "base_url".'
        ) from None
    return model


def _reason(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    # Pydantic shortens the input that it quotes, and the rest of a key cannot then be matched.
    return " ".join(
        f"{' '.join(map(str, found['loc']))} {found['msg'].rstrip('.')}.".lstrip()
        for found in error.errors()
    )


def _unsupported(name: str, settings: list[str]) -> ConfigError:
    return ConfigError(
        f"The model {name!r} does not take {' or '.join(settings)} from a profile. Remove that, "
        "or build the chat model yourself and pass it as llm=."
    )
