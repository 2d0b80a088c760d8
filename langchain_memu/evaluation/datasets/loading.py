"""Loading a data set from a file, or downloading it from its publisher."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from tqdm.auto import tqdm

from langchain_memu.domain import limits
from langchain_memu.domain.errors import ConfigError, InputError
from langchain_memu.evaluation.datasets import locomo, longmemeval
from langchain_memu.evaluation.datasets.samples import Sample, require_unique
from langchain_memu.sources.files import read_text
from langchain_memu.sources.json_files import json_values

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class Dataset:
    """Where a data set is published, on what terms, and how its records are read."""

    url: str
    credit: str
    id_field: str
    read_sample: Callable[[object, str], Sample]


DATASETS = {
    "locomo": Dataset(
        "https://raw.githubusercontent.com/snap-research/locomo/"
        "3eb6f2c585f5e1699204e3c3bdf7adc5c28cb376/data/locomo10.json",
        "LoCoMo is by Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang (ACL 2024). "
        "Its licence is CC BY-NC 4.0: non-commercial use only.",
        "sample_id",
        locomo.read_sample,
    ),
    "longmemeval": Dataset(
        "https://huggingface.co/datasets/xiaowu0162/longmemeval-cleaned/resolve/main/"
        "longmemeval_s_cleaned.json",
        "LongMemEval is by Wu, Wang, Yu, Zhang, Chang and Yu (ICLR 2025). Its licence is MIT.",
        "question_id",
        longmemeval.read_sample,
    ),
}


def load_dataset(name: str, path: str | os.PathLike[str] | None = None) -> list[Sample]:
    """Load `"locomo"` or `"longmemeval"`. Each sample's sessions come oldest first.

    Args:
        name: The data set, or the format of `path`.
        path: A JSON or JSON Lines file of up to 512 MiB. Without one, the publisher's file is
            downloaded once into `~/.cache/langchain-memu`, and its licence is printed.

    Raises:
        InputError: The file cannot be had, or a record is malformed.

    Example:
        samples = load_dataset("locomo", path="locomo10.json")
    """
    if (dataset := DATASETS.get(str(name).lower())) is None:
        raise ConfigError(f"Unknown data set {name!r:.60}. Use {' or '.join(DATASETS)}.")
    if path is not None:
        return _read(dataset, Path(path).expanduser())
    print(dataset.credit, file=sys.stderr)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    cached = cache / "langchain-memu" / dataset.url.rpartition("/")[2]
    return _read(dataset, cached) if cached.exists() else _download(dataset, cached)


def _read(dataset: Dataset, path: Path) -> list[Sample]:
    samples: list[Sample] = []
    for value, _ in json_values(read_text(path), path):
        for record in value if isinstance(value, list) else [value]:
            place = f"{path}, record {len(samples) + 1}"
            if not isinstance(record, dict):
                raise InputError(f'{place} must be an object with a "{dataset.id_field}".')
            if dataset.id_field not in record:
                raise InputError(
                    f'{place} has no "{dataset.id_field}". Check that the file is of this data set.'
                )
            samples.append(
                dataset.read_sample(record, f"{place} ({record[dataset.id_field]!r:.60})")
            )
    if not samples:
        raise InputError(f"{path} holds no records. Give a JSON list of them.")
    require_unique((sample.id for sample in samples), f"{path}: the {dataset.id_field}")
    return samples


def _download(dataset: Dataset, target: Path) -> list[Sample]:
    """Fetch and read the publisher's file. It is kept as `target` only if it is valid."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent) as folder:
            copy = Path(folder, target.name)
            _fetch(dataset.url, copy)
            samples = _read(dataset, copy)
            copy.replace(target)
            return samples
    except (OSError, HTTPException, InputError) as error:
        raise InputError(
            f"Could not download {dataset.url} ({str(error).rstrip('.')}). Get that file another "
            "way, and pass it as load_dataset(..., path=FILE), or as --data FILE on the command "
            "line."
        ) from error


def _fetch(url: str, copy: Path) -> None:
    with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, copy.open("wb") as file:
        size = response.length
        with tqdm(total=size, desc=copy.name, unit="B", unit_scale=True, delay=0.5) as bar:
            while chunk := response.read(_CHUNK_BYTES):
                bar.update(file.write(chunk))
                limits.enforce("bytes", file.tell(), limits.FILE_BYTES, "It was not kept.")
        if size and file.tell() < size:
            raise OSError(f"the connection closed after {file.tell():,} of {size:,} bytes")
