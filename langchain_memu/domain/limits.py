"""Sizes past which input is refused. They are listed in docs/operations.md."""

from collections.abc import Mapping

from langchain_memu.domain.errors import ConfigError, InputError, MemuError, shown

MESSAGE_CHARS = 1_000_000
MESSAGES_PER_CALL = 100_000
QUERY_CHARS = 100_000
NAME_CHARS = 512
FILE_BYTES = 512 * 2**20
IMAGE_BYTES = 20 * 2**20
JSON_DEPTH = 100
TOP_K = 1_000
ROUNDS = 10
BATCH_TURNS = 1000
BUDGET_TOKENS = 10**9
METADATA_KEYS = 32
METADATA_KEY_CHARS = 64
METADATA_VALUE_CHARS = 1_000
METADATA_NUMBER = 2**63
FILTER_CONDITIONS = 1_000
SHARED_SCOPES = 16
RETENTION_DAYS = 36_500
SCOPE_FIELDS = 6
# SQLite, under Chroma, takes 32,766 values in a statement.
SCOPE_VALUES = 30_000
# Python's own limit on writing an integer as text.
INTEGER_DIGITS = 4_300


def enforce(
    what: str, size: int, limit: int, fix: str, error: type[MemuError] = InputError
) -> None:
    """Raise `error` if `size`, which counts `what`, is over `limit`."""
    if size > limit:
        raise error(f"Too many {what}: {size:,}, and the limit is {limit:,}. {fix}")


def check_count(
    name: str,
    value: object,
    least: int = 0,
    most: int | None = None,
    error: type[MemuError] = ConfigError,
) -> int:
    """Return a setting if it is a whole number in range, and else raise `error`."""
    if isinstance(value, int) and not isinstance(value, bool) and least <= value <= (most or value):
        return value
    span = f"from {least}" + (f" to {most:,}" if most else "")
    raise error(f"{name} must be a whole number {span}, not {shown(value)}.")


def parse_page(limit: object, offset: object) -> slice:
    """Return the part of a list that a `limit`, or `None` for no limit, and an `offset` name."""
    start = check_count("offset", offset, error=InputError)
    stop = None if limit is None else start + check_count("limit", limit, error=InputError)
    return slice(start, stop)


def check_depth(value: object, place: str) -> None:
    """Raise `InputError`, naming `place`, if lists and dicts are nested beyond `JSON_DEPTH`."""
    level, depth = [value], 0
    while level := [
        node for node in level if isinstance(node, Mapping | list | tuple | set | frozenset)
    ]:
        depth += 1
        enforce(f"levels of nesting in {place}", depth, JSON_DEPTH, "Flatten it.")
        # A list that holds itself twice would otherwise double each level.
        unique = {id(node): node for node in level}.values()
        level = [c for n in unique for c in (n.values() if isinstance(n, Mapping) else n)]


def as_text(value: object, what: str) -> str:
    """Return `str(value)`, or raise `InputError` if it is too deep or too large a number."""
    if not isinstance(value, str):
        check_depth(value, what)
    try:
        return str(value)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"Cannot read {what} as text. An integer may have {INTEGER_DIGITS:,} digits, and "
            f"nesting {JSON_DEPTH} levels. Pass a short text."
        ) from error
