"""Fetching a data set from its publisher."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from tqdm.auto import tqdm

from langchain_memu.domain import limits
from langchain_memu.domain.errors import InputError

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 2**20


def cache_folder() -> Path:
    """Return the folder in which downloads are kept."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "langchain-memu"


@contextmanager
def downloading(url: str, target: Path) -> Iterator[Path]:
    """Yield a temporary copy of `url`, which becomes `target` if the block raises nothing."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent) as folder:
            copy = Path(folder, target.name)
            _fetch(url, copy)
            yield copy
            copy.replace(target)
    except (OSError, HTTPException, InputError) as error:
        raise InputError(
            f"Could not download {url} ({str(error).rstrip('.')}). Get that file another way, "
            "and pass it as load_dataset(..., path=FILE), or as --data FILE on the command line."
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
