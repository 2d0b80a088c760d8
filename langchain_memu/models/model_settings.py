"""How a local model is meant to be run, as its own files say."""

from dataclasses import dataclass
from typing import Any, Literal

from langchain_memu.domain.errors import ConfigError, ModelError
from langchain_memu.models.model_files import ModelFiles

Pooling = Literal["mean", "cls", "max", "last"]

_USUAL_WINDOW = 256
_LEAST_WINDOW = 8
# Transformers writes 1e30 for a tokenizer that has no limit.
_NO_LIMIT = 10**9
# These count positions from after the padding token's id.
_OFFSET_POSITIONS = ("roberta", "xlm-roberta", "camembert", "mpnet")
_POOLINGS: dict[str, Pooling] = {
    "mean": "mean",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean",  # They differ only in length.
    "cls": "cls",
    "cls_token": "cls",
    "max": "max",
    "max_tokens": "max",
    "lasttoken": "last",
}


@dataclass(frozen=True)
class EmbeddingSettings:
    """How text goes into a graph and a vector comes out. The defaults read no file."""

    pooling: Pooling | None = "mean"
    """`None` if the graph gives one vector for a text itself."""
    query_prefix: str = ""
    document_prefix: str = ""
    window: int = _USUAL_WINDOW
    lowercase: bool = False


def check_window(window: object) -> None:
    """Refuse a window that no text fits in."""
    if window is not None and (not isinstance(window, int) or window < _LEAST_WINDOW):
        raise ConfigError(f"window must be a whole number of tokens, at least {_LEAST_WINDOW}.")


def read_window(files: ModelFiles) -> int:
    """Return how many tokens the model reads at once."""
    if trained := files.read("sentence_bert_config.json").get("max_seq_length"):
        return int(trained)
    config = files.read("config.json")
    positions = config.get("max_position_embeddings")
    if positions and config.get("model_type") in _OFFSET_POSITIONS:
        positions -= 2
    limits = (positions, files.read("tokenizer_config.json").get("model_max_length"))
    return min((int(n) for n in limits if n and 0 < n < _NO_LIMIT), default=_USUAL_WINDOW)


def read_settings(
    files: ModelFiles, given: dict[str, Any], *, graph_pools: bool
) -> EmbeddingSettings:
    """Return the model's own settings, with `given` ones in their place."""
    about = files.read("config_sentence_transformers.json")
    prompts = about.get("prompts") or {}
    default = prompts.get(about.get("default_prompt_name")) or ""
    for_documents = (prompts.get(name) for name in ("document", "passage", "corpus"))
    found: dict[str, Any] = {
        "query_prefix": prompts.get("query") or default,
        "document_prefix": next(filter(None, for_documents), default),
        "window": read_window(files),
        "lowercase": bool(files.read("sentence_bert_config.json").get("do_lower_case")),
    } | given
    if graph_pools and "pooling" not in given:
        return EmbeddingSettings(pooling=None, **found)
    config = _pooling_config(files)
    if "pooling" not in given:
        found["pooling"] = _pooling(files, config)
    settings = EmbeddingSettings(**found)
    has_prefix = settings.query_prefix or settings.document_prefix
    if has_prefix and settings.pooling in ("mean", "max") and not config.get("include_prompt", 1):
        raise _unsupported(files, "pooling that leaves out the prefix")
    return settings


def _pooling_config(files: ModelFiles) -> Any:
    config = files.read("1_Pooling/config.json")
    for module in files.read("modules.json"):
        kind = module["type"].rpartition(".")[2]
        if kind not in ("Transformer", "Pooling", "Normalize"):
            raise _unsupported(files, f"a {kind} module that is not in its ONNX graph")
        if kind == "Pooling" and not (config := files.read(f"{module['path']}/config.json")):
            raise ModelError(
                f"{files.folder} lacks {module['path']}/config.json, which modules.json names. "
                "Download that file too."
            )
    return config


def _pooling(files: ModelFiles, config: dict[str, Any]) -> Pooling:
    flagged = [
        key.removeprefix("pooling_mode_")
        for key, is_on in config.items()
        if key.startswith("pooling_mode_") and is_on
    ]
    named = config.get("pooling_mode") or flagged or "mean"
    mode = named if isinstance(named, str) else " and ".join(named)
    if mode not in _POOLINGS:
        raise _unsupported(files, f"{mode} pooling")
    return _POOLINGS[mode]


def _unsupported(files: ModelFiles, what: str) -> ModelError:
    return ModelError(
        f"The model in {files.folder} needs {what}, so its vectors would be wrong here. Choose "
        "another, or run it with langchain-huggingface and pass that as embeddings=."
    )
