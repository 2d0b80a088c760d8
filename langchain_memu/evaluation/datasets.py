"""The data sets, and loading one from a file or from its publisher."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from langchain_memu.domain.errors import ConfigError, InputError
from langchain_memu.evaluation import locomo, longmemeval
from langchain_memu.evaluation.download import cache_folder, downloading
from langchain_memu.evaluation.fields import require_unique
from langchain_memu.evaluation.samples import Sample
from langchain_memu.sources.files import read_text
from langchain_memu.sources.json_files import json_values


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
    cached = cache_folder() / dataset.url.rpartition("/")[2]
    if cached.exists():
        return _read(dataset, cached)
    with downloading(dataset.url, cached) as copy:
        return _read(dataset, copy)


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
