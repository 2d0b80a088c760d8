"""Finding a local model's files: in a folder, or in the Hugging Face cache, filled on first use."""

import json
import logging
from pathlib import Path
from typing import Any, NamedTuple

from langchain_memu.domain.errors import ModelError

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"
TOKENIZER = "tokenizer.json"

_GRAPHS = ("onnx/model.onnx", "model.onnx")
_SETTINGS = ("modules.json", "config_sentence_transformers.json")
_LISTING_SECONDS = 10
# A push to one of these repositories must not change the vectors of anyone's store.
_REVISIONS = {
    DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9",
    MULTILINGUAL_MODEL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    DEFAULT_RERANKER: "1427fd652930e4ba29e8149678df786c240d8825",
}


class ModelFiles(NamedTuple):
    """A folder with a tokenizer and an ONNX graph."""

    folder: Path
    graph: Path

    def read(self, name: str) -> Any:
        """Return the content of a JSON file, or `{}` if there is no such file."""
        try:
            return json.loads((self.folder / name).read_bytes())
        except FileNotFoundError:
            return {}
        except (OSError, ValueError) as error:
            raise ModelError(
                f"Could not read {self.folder / name} ({error}). Download the model again."
            ) from error


def find_files(model: str, *, with_settings: bool = True) -> ModelFiles:
    """Return the files of a folder or a repository. A cached repository needs no network."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        folder = _from_hub(model, with_settings)
    if (graph := _graph_in(folder)) is None:
        raise ModelError(f"{folder} must hold {TOKENIZER}, and model.onnx or onnx/model.onnx.")
    return ModelFiles(folder, graph)


def _graph_in(folder: Path) -> Path | None:
    graphs = (folder / name for name in _GRAPHS if (folder / name).exists())
    return next(graphs, None) if (folder / TOKENIZER).exists() else None


def _from_hub(repository: str, with_settings: bool) -> Path:
    from huggingface_hub import try_to_load_from_cache

    revision, usable = _REVISIONS.get(repository), None
    try:
        # A cache from before a model was pinned holds the revision that wrote its stores.
        for wanted in dict.fromkeys([revision, None]):
            cached = try_to_load_from_cache(repository, TOKENIZER, revision=wanted)
            if isinstance(cached, str) and _graph_in(Path(cached).parent):
                usable = Path(cached).parent
                break
        if usable and (not with_settings or _receipt(usable).exists()):
            return usable
        return _download(repository, usable.name if usable else revision)
    except ModelError:
        raise
    except Exception as error:
        if usable is None:
            raise ModelError(
                f"Could not get {repository!r}, which is not a folder, from huggingface.co "
                f"({type(error).__name__}). Check the name and the network, or download the model "
                "elsewhere and pass its folder in place of the name."
            ) from error
        logging.getLogger("langchain_memu").warning(
            "Could not check that all of %s is cached (%s), so its settings come from the files "
            "that are. To skip the check, pass the folder %s.",
            *(repository, type(error).__name__, usable),
        )
        return usable


def _download(repository: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download, model_info

    # Mirrors answer for a missing file as they do for a failure, so go by the listing.
    listing = model_info(repository, revision=revision, timeout=_LISTING_SECONDS)
    names = [file.rfilename for file in listing.siblings or ()]
    graph = next((name for name in _GRAPHS if name in names), None)
    if graph is None or TOKENIZER not in names:
        raise ModelError(
            f"{repository!r} must hold {TOKENIZER}, and model.onnx or onnx/model.onnx. Name an "
            "ONNX copy of the model, or export it and pass the folder."
        )
    # With no revision, this records which one the cache holds. The rest are of the same one.
    folder = Path(hf_hub_download(repository, TOKENIZER, revision=revision)).parent
    settings = [name for name in names if name in _SETTINGS or name.endswith("config.json")]
    weights = [name for name in names if name.startswith((f"{graph}_data", f"{graph}.data"))]
    for name in (*settings, *weights, graph):  # The graph last, as it makes the folder usable.
        hf_hub_download(repository, name, revision=folder.name)
    _receipt(folder).touch()
    return folder


def _receipt(snapshot: Path) -> Path:
    """The file that says that a snapshot is whole, so that what it lacks does not exist."""
    return snapshot.parents[1] / f"langchain-memu-{snapshot.name}"
