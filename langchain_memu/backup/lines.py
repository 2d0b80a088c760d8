"""The export format: a header, one line a record, and a last line that counts the records.

Every line carries a checksum, so that damage is found and named before anything is restored.
"""

import base64
import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from langchain_memu.domain.errors import InputError, explain
from langchain_memu.domain.records import RECORD
from langchain_memu.models.embedder import Vectors
from langchain_memu.store import Stored

_FORMAT = "langchain-memu-export"
_VERSION = 2
_FLOATS = "<f4"


@dataclass(frozen=True)
class Header:
    """What a reader must know before the records."""

    owner_field: str
    embedder: str | None
    probe: Vectors | None
    """The embedder's vector for a fixed sentence. Another embedder will not reproduce it."""


def write_lines(header: Header, records: Iterable[Stored]) -> Iterator[str]:
    """Yield the lines of an export."""
    about = {"owner": header.owner_field, "embedder": header.embedder, "probe": _pack(header.probe)}
    yield _line({"format": _FORMAT, "version": _VERSION} | about)
    count = 0
    for record, vectors in records:
        count += 1
        yield _line({"record": RECORD.dump_python(record, mode="json"), "vectors": _pack(vectors)})
    yield _line({"end": count})


def read_lines(lines: Iterable[str], name: object) -> Iterator[tuple[str, Header, Stored]]:
    """Yield each record with its place and the header, raising at the first damaged line."""
    header, count, has_ended, number = None, 0, False, 0
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        place = f"{name}, line {number}"
        try:
            value = json.loads(line)
            if header is None:
                header = _header(value, place)
            elif has_ended:
                raise ValueError("it follows the last line")
            elif has_ended := "end" in _checked(value):
                if value["end"] != count:
                    raise ValueError(f"it counts {value['end']} records, but {count} came before")
            else:
                count += 1
                yield place, header, _stored(value, header)
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            reason = explain(error) if isinstance(error, ValidationError) else error
            reason = f"not JSON: {error.msg}" if isinstance(error, json.JSONDecodeError) else reason
            raise InputError(f"{place} is damaged ({reason}). Use an intact export.") from None
    if not has_ended:
        raise InputError(f"{name} is cut off after line {number}. Use an intact export.")


def _header(value: Any, place: str) -> Header:
    if not isinstance(value, dict) or value.get("format") != _FORMAT:
        raise InputError(f"{place}: this is not an export. To store a chat, use memorize.")
    if value["version"] > _VERSION:
        raise InputError(
            f"{place}: the export has version {value['version']}, and this release reads up to "
            f"{_VERSION}. Upgrade langchain-memu."
        )
    _checked(value)
    return Header(value["owner"], value["embedder"], _unpack(value["probe"]))


def _stored(value: dict[str, Any], header: Header) -> Stored:
    record, vectors = RECORD.validate_json(json.dumps(value["record"])), _unpack(value["vectors"])
    if vectors is None or header.probe is None:
        if record.searchable_texts():
            raise ValueError("its vectors are missing")
        return Stored(record)
    return Stored(record, vectors.reshape(-1, len(header.probe)))


def _line(value: dict[str, Any]) -> str:
    return json.dumps(value | {"check": _checksum(value)}, ensure_ascii=False) + "\n"


def _checked(value: Any) -> Any:
    if not isinstance(value, dict) or value.pop("check", None) != _checksum(value):
        raise ValueError("its checksum does not match")
    return value


def _checksum(value: dict[str, Any]) -> str:
    return f"{zlib.crc32(json.dumps(value, sort_keys=True).encode()):08x}"


def _pack(vectors: Vectors | None) -> str | None:
    return None if vectors is None else base64.b64encode(vectors.astype(_FLOATS).tobytes()).decode()


def _unpack(text: str | None) -> Vectors | None:
    if text is None:
        return None
    vectors = np.frombuffer(base64.b64decode(text, validate=True), _FLOATS).astype(np.float32)
    if not len(vectors) or not np.isfinite(vectors).all():
        raise ValueError("its vectors are empty or not finite")
    return vectors
