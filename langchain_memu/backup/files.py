"""Where an export is written and read: a path, or a file that the caller opened."""

import codecs
import io
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from langchain_memu.domain.errors import InputError, StoreError

File = str | os.PathLike[str] | IO[Any]

# An entry of the LangGraph store, or the longest message with its vectors, is far smaller.
_LONGEST_LINE = 256 * 2**20


def write_all(file: File, lines: Iterable[str]) -> None:
    """Write `lines`. A path gets the whole export, readable by its owner alone, or stays as is."""
    _check(file, "writelines")
    if not isinstance(file, str | os.PathLike):
        is_binary = isinstance(file, io.RawIOBase | io.BufferedIOBase) or "b" in str(
            getattr(file, "mode", "")
        )
        file.writelines(line.encode() if is_binary else line for line in lines)
        return
    target = Path(file).expanduser().resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise InputError(f"Cannot export to {file}. Name a file in a directory that exists.")
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".export-") as folder:
            draft = Path(folder, target.name)
            draft.touch(mode=0o600)
            with draft.open("w", encoding="utf-8", newline="\n") as stream:
                stream.writelines(lines)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
    except OSError as error:
        raise StoreError(f"Could not write {file}: {error}. Check for room and access.") from error


@contextmanager
def rereadable(file: File) -> Iterator[Callable[[], Iterator[str]]]:
    """Give a function that yields the file's lines from the start, each time that it is called."""
    with _binary(file) as stream:
        is_wide = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        # A byte that does not decode fails its line's checksum, which names the line.
        text = io.TextIOWrapper(stream, "utf-16" if is_wide else "utf-8-sig", errors="replace")

        def lines() -> Iterator[str]:
            text.seek(0)
            return iter(lambda: text.readline(_LONGEST_LINE), "")

        yield lines


@contextmanager
def _binary(file: File) -> Iterator[IO[bytes]]:
    _check(file, "read")
    try:
        if isinstance(file, str | os.PathLike):
            if not (path := Path(file).expanduser()).is_file():
                raise InputError(f"{file} is not a file. Give the path of an export.")
            with path.open("rb") as stream:
                yield stream
        else:
            with tempfile.TemporaryFile() as copy:
                while chunk := file.read(2**20):
                    copy.write(chunk.encode(errors="replace") if isinstance(chunk, str) else chunk)
                copy.seek(0)
                yield copy
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Could not read the export: {error}. Give its path, or a file opened in binary mode."
        ) from error


def _check(file: object, method: str) -> None:
    if not isinstance(file, str | os.PathLike) and not hasattr(file, method):
        raise InputError(f"file cannot be {type(file).__name__}. Give a path or an open file.")
