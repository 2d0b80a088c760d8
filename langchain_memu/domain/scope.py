"""Whose memory a call may touch. Every check here fails closed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Final
from uuid import UUID

from pydantic import BaseModel, TypeAdapter

from langchain_memu.domain import limits
from langchain_memu.domain.errors import ConfigError, ScopeError, shown, validating
from langchain_memu.domain.metadata import Metadata
from langchain_memu.domain.text import digest, well_formed

SESSION: Final = "session_id"
"""The one field whose run-time value does not narrow reads: see `ScopeRules.at_run_time`."""

_LARGEST_NUMBER = 10**limits.NAME_CHARS


class AllScopes(Enum):
    """The type of `ALL_SCOPES`. Not a string, so that no JSON input can spell it."""

    ALL_SCOPES = "ALL_SCOPES"

    def __repr__(self) -> str:
        return "ALL_SCOPES"


ALL_SCOPES: Final = AllScopes.ALL_SCOPES
"""Pass as `where` to read the memory of every user."""

Where = Mapping[str, Any] | AllScopes
Scope = dict[str, str]
"""The exact values that a record was written under."""
_Choices = dict[str, dict[str, object]]
"""For each field, its allowed values: as they are stored, and as they were given."""


def mask(value: str) -> str:
    """Hash a scope value, for records that are kept after their user is erased."""
    return digest("scope", value)


def across_sessions(scope: Scope) -> Scope:
    """Return the scope within which facts are reconciled and summarised."""
    owner = next(iter(scope))
    return {field: value for field, value in scope.items() if field != SESSION or field == owner}


class DefaultScope(BaseModel):
    """The scope fields used unless `UserConfig` declares others."""

    user_id: str
    agent_id: str | None = None
    session_id: str | None = None


@dataclass(frozen=True)
class Filter:
    """A checked `where`: the values allowed for each named field. None named means all."""

    allowed: tuple[tuple[str, frozenset[str]], ...] = ()

    @classmethod
    def exactly(cls, scope: Scope) -> "Filter":
        """Return the filter that names each value of `scope`."""
        return cls(tuple((field, frozenset([value])) for field, value in scope.items()))

    def admits(self, scope: Scope) -> bool:
        """Tell whether a record written under `scope` may be seen."""
        return all(scope.get(field) in values for field, values in self.allowed)

    def masked(self) -> "Filter":
        """Return the filter that admits the masked forms of the scopes that this one admits."""
        return Filter(tuple((f, frozenset(map(mask, values))) for f, values in self.allowed))

    def values(self, field: str) -> frozenset[str] | None:
        """Return the values allowed for `field`, or `None` if any is."""
        return dict(self.allowed).get(field)


@dataclass(frozen=True)
class RunScope:
    """What one run of a host reads and writes, and the conversation that it is part of."""

    read: Filter
    write: Where
    """For `ScopeRules.for_writing`, once there is something to write. A read may be wider."""
    thread_id: str | None
    checkpoint: str = ""
    """The id of the thread's current checkpoint, if it has a checkpointer."""
    forked_at: str | None = None
    """The checkpoint that the caller started the run from, if they named one."""
    is_nested: bool = False
    """Whether it is in a subgraph, which may not keep its state, and may have siblings."""
    metadata: Metadata | None = None
    """What the application attaches to the run's writes."""


class ScopeRules:
    """Checks scopes against the declared fields, of which the first is the owner."""

    def __init__(self, model: type[BaseModel]) -> None:
        declared = model.model_fields
        if not 0 < len(declared) <= limits.SCOPE_FIELDS:
            raise ConfigError(f"A scope model needs 1 to {limits.SCOPE_FIELDS} fields.")
        for name in declared:
            if "__" in name or len(name.encode()) > 30:
                raise ConfigError(f"Rename scope field {name!r}: at most 30 bytes, and no '__'.")
        hooks = model.__pydantic_decorators__
        if hooks.field_validators or hooks.model_validators:
            raise ConfigError(
                "Scope fields are checked one at a time, so a model's validator methods would not "
                "run. Put each on its field, as in Annotated[str, AfterValidator(str.lower)]."
            )
        self.fields = tuple(declared)
        self.owner = self.fields[0]
        self.required = tuple(f for f in declared if f == self.owner or declared[f].is_required())
        self._declared = declared
        self._types: dict[str, TypeAdapter[Any]] = {
            name: TypeAdapter(field.rebuild_annotation()) for name, field in declared.items()
        }

    def for_reading(self, where: object) -> Filter:
        """Check a `where`, which may use `field__in` or be `ALL_SCOPES`."""
        if where is ALL_SCOPES:
            return Filter()
        allowed = self._choices(self._mapping(where, "where"))
        count, fix = sum(map(len, allowed.values())), "Split the call into several."
        limits.enforce("values in the scope", count, limits.SCOPE_VALUES, fix, ScopeError)
        self._require(self.owner, allowed, "where")
        return Filter(tuple((f, frozenset(allowed[f])) for f in self.fields if f in allowed))

    def for_sharing(self, shared: object) -> tuple[Filter, ...]:
        """Check the scopes that a read may see besides its own. Each must name its owners."""
        if not isinstance(shared, list | tuple | None) or ALL_SCOPES in (shared or ()):
            raise ScopeError(
                f'shared must be a list of scopes, such as [{{"{self.owner}": "handbook"}}].'
            )
        scopes, fix = shared or (), "Store them under fewer owners."
        limits.enforce("shared scopes", len(scopes), limits.SHARED_SCOPES, fix, ScopeError)
        try:
            return tuple(dict.fromkeys(map(self.for_reading, scopes)))
        except ScopeError as error:
            raise ScopeError(f"A scope in shared is invalid. {error}") from None

    def for_granting(self, scope: object) -> Mapping[str, Any]:
        """Check the scope that an authenticated user may use, which must name its owners."""
        if not isinstance(scope, Mapping | BaseModel):
            raise ScopeError(f"It is {type(scope).__name__}, not a dict.")
        given = self._mapping(scope, "where")
        if self.owner not in self._choices(given):
            raise ScopeError(f"It has no {self.owner}.")
        return given

    def for_changing(self, where: object, whom: str) -> Filter:
        """Check the `where` of an edit or a removal, which cannot be `ALL_SCOPES`."""
        if where is ALL_SCOPES:
            raise ScopeError(f"ALL_SCOPES only reads. Name {whom}.")
        return self.for_reading(where)

    def for_writing(self, user: object) -> Scope:
        """Check the scope of a write, which takes exact values only."""
        if user is ALL_SCOPES:
            raise ScopeError(f'ALL_SCOPES only reads. Pass user={{"{self.owner}": ...}}.')
        given = self._mapping(user, "user")
        if ranged := [key for key in given if key.endswith("__in")]:
            raise ScopeError(f"A write takes exact values. Replace {ranged[0]} with one value.")
        scope = {field: self._value(field, value) for field, value in given.items()}
        for field in self.required:
            self._require(field, scope, "user")
        for field, info in self._declared.items():
            if field not in scope:
                default = info.get_default(call_default_factory=True)
                scope |= {} if default in (None, "") else {field: self._value(field, default)}
        return {field: scope[field] for field in self.fields if field in scope}

    def at_run_time(
        self, fixed: Where | None, *sources: object, granted: Sequence[Mapping[str, Any]] = ()
    ) -> tuple[Filter, Where]:
        """Return the scopes to read and to write, from a fixed scope and run-time values.

        `fixed` is cut down to what was `granted` to the signed-in user. A source is a mapping, an
        object with the fields as attributes, or `None`. Its values may narrow the result but not
        go outside it or conflict with each other. Memory outlives a chat, so a run-time
        `session_id` is recorded on writes and does not narrow reads.
        """
        preset = [*granted]
        preset += [] if fixed is None or fixed is ALL_SCOPES else [self._mapping(fixed, "where")]
        found = [self.found_in(source) for source in sources]
        keys = {key for scope in (*preset, *found) for key in scope}
        write: dict[str, Any] = {}
        for field, values in self._narrowed(preset, found, is_signed_in=bool(granted)).items():
            given = list(values.values())
            write |= {field: given[0]} if field in keys else {f"{field}__in": given}
        keeps_session = (
            self.owner == SESSION
            or f"{SESSION}__in" in keys
            or any(SESSION in scope for scope in preset)
        )
        read = {key: value for key, value in write.items() if key != SESSION or keeps_session}
        if fixed is ALL_SCOPES and not read:
            return Filter(), ALL_SCOPES
        for field in self.required:
            if not {field, f"{field}__in"} & keys:
                problem = "No scope given" if field == self.owner else f"The scope has no {field}"
                raise ScopeError(
                    f'{problem}. Pass where={{"{field}": ...}}, or set {field} in '
                    'config["configurable"] or the runtime context.'
                )
        return self.for_reading(read), write

    def _narrowed(
        self,
        preset: Sequence[Mapping[str, Any]],
        found: Sequence[Mapping[str, Any]],
        *,
        is_signed_in: bool,
    ) -> _Choices:
        allowed: _Choices = {}

        def narrow(field: str, values: dict[str, object]) -> None:
            common = {k: v for k, v in allowed.get(field, values).items() if k in values}
            if not common:
                raise _conflict(field, min(values), is_signed_in)
            allowed[field] = common

        for scope in preset:
            for field, values in self._choices(scope).items():
                narrow(field, values)
        bounds = dict(allowed)
        for scope in found:
            for field, values in self._choices(scope).items():
                if outside := values.keys() - bounds.get(field, values).keys():
                    raise _conflict(field, min(outside), is_signed_in)
                narrow(field, {value: value for value in values})
        return allowed

    def found_in(self, source: object) -> dict[str, Any]:
        """Return a source's scope keys. One with an unknown operator is kept, to be refused."""

        def is_scope_key(key: object) -> bool:
            return isinstance(key, str) and (key in self.fields or key.startswith(prefixes))

        prefixes = tuple(f"{field}__" for field in self.fields)
        if isinstance(source, Mapping):
            return {key: source[key] for key in source if is_scope_key(key)}
        keys = (
            *self.fields,
            *(f"{f}__in" for f in self.fields),
            *filter(is_scope_key, dir(source)),
        )
        # An object cannot leave a field out, so None is how it says "not set".
        return {key: value for key in keys if (value := getattr(source, key, None)) is not None}

    def _choices(self, scope: Mapping[str, Any]) -> _Choices:
        allowed: _Choices = {}
        for key, given in scope.items():
            field = key.removesuffix("__in")
            if field == key:
                given = [given]
            elif not isinstance(given, list | tuple | set | frozenset) or not given:
                raise ScopeError(f"Scope key {key!r} needs a list with at least one value.")
            if field in allowed:
                raise ScopeError(f"The scope has both {field} and {field}__in. Keep one.")
            allowed[field] = {self._value(field, value): value for value in given}
        return allowed

    def _mapping(self, scope: object, argument: str) -> Mapping[str, Any]:
        if isinstance(scope, BaseModel):
            return scope.model_dump(exclude_none=True)
        if not isinstance(scope, Mapping):
            problem = "No scope given" if scope is None else "A scope must be a dict"
            raise ScopeError(f'{problem}. Pass {argument}={{"{self.owner}": ...}}.')
        for key in scope:
            if not isinstance(key, str):
                raise self._unknown(key)
        return scope

    def _unknown(self, field: object) -> ScopeError:
        return ScopeError(
            f"Unknown scope field {shown(field)}. Use {', '.join(self.fields)}, "
            "or declare it with UserConfig(model=...)."
        )

    def _require(self, field: str, named: Mapping[str, object], argument: str) -> None:
        if field not in named:
            raise ScopeError(f'The scope must name {field}. Pass {argument}={{"{field}": ...}}.')

    def _value(self, field: str, value: object) -> str:
        if field not in self._types:
            raise self._unknown(field)
        value = value.value if isinstance(value, Enum) else value
        if isinstance(value, bool) or not isinstance(value, str | int | UUID):
            raise ScopeError(
                f"Scope field {field} is {shown(value)}. Give text, an integer or a UUID; "
                f"to match several values, use {field}__in."
            )
        # Python refuses to write a huge integer as text.
        text = "" if isinstance(value, int) and abs(value) > _LARGEST_NUMBER else str(value)
        if not text.strip() or len(text) > limits.NAME_CHARS:
            raise ScopeError(f"Scope field {field} needs 1 to {limits.NAME_CHARS} characters.")
        if "\0" in text or text != well_formed(text):
            raise ScopeError(f"Scope field {field} holds a NUL or a lone surrogate. Remove it.")
        with validating(ScopeError, f"Scope field {field} is invalid"):
            checked = self._types[field].validate_strings(text)
        return str(checked.value if isinstance(checked, Enum) else checked)


def _conflict(field: str, value: str, is_signed_in: bool) -> ScopeError:
    if is_signed_in:
        return ScopeError(
            f"The {field} {value!r} conflicts with the scope of the signed-in user's run. Leave it "
            "out, or say what that user may use with MemoryService(identity=...)."
        )
    return ScopeError(
        f"The run-time {field} {value!r} conflicts with the scope already set. "
        f"Give {field} in one place, or make the values agree."
    )
