"""Pins every public name and signature. A line of the fixture may be added, never changed."""

import inspect
import re
from enum import Enum
from importlib import import_module

import click
from pydantic import BaseModel

from langchain_memu.cli import main
from langchain_memu.domain import config
from langchain_memu.models.prompts import Prompts
from langchain_memu.server import create_app
from tests.support import ROOT

MODULES = ["", ".classic", ".display", ".evaluation", ".server", ".testing"]
EXPORTED = {key for m in MODULES for key in import_module(f"langchain_memu{m}").__all__}
SETTINGS = {
    "retrieve_config": config.RetrieveConfig,
    "memorize_config": config.MemorizeConfig,
    "database_config": config.DatabaseConfig,
    "llm_profiles.*": config.Profile,
    "prompts": Prompts,
}


def is_ours(value):
    return (getattr(value, "__module__", None) or "").startswith("langchain_memu")


def signature(name, function):
    """One line a parameter, so that adding an optional one changes no other line."""
    yield f"{name}{' (async)' * inspect.iscoroutinefunction(function)}"
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.name not in ("self", "cls"):
            bare = parameter.replace(annotation=parameter.empty)
            where = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else place
            yield f"{name}: {bare} [{where}]"


def members(name, kind):
    bases = (base for base in kind.__mro__[1:] if not is_ours(base) or base.__name__ in EXPORTED)
    yield f"{name} < {next(bases).__name__}"
    for owner in filter(is_ours, kind.__mro__):
        for key, value in vars(owner).items():
            value = getattr(value, "__func__", value)
            if (
                inspect.isfunction(value)
                and is_ours(value)
                and (key[0] != "_" or key == "__init__")
            ):
                yield from signature(f"{name}.{key}", value)
            elif isinstance(value, property) and key[0] != "_":
                yield f"{name}.{key}"
        if issubclass(kind, BaseModel):
            yield from (
                f"{name}.{k}" for k in inspect.get_annotations(owner) if k in kind.model_fields
            )


def settings(name, model):
    for key, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from settings(f"{name}.{key}", type(field.default))
        else:
            yield f"setting {name}.{key}"


def surface(service):
    for module in (import_module(f"langchain_memu{suffix}") for suffix in MODULES):
        for key in module.__all__:
            name, value = f"{module.__name__}.{key}", getattr(module, key)
            if isinstance(value, Enum):
                yield name
            else:
                yield from (members if inspect.isclass(value) else signature)(name, value)
    for name, model in SETTINGS.items():
        yield from settings(name, model)
    for name, command in main.commands.items():
        for parameter in command.params:
            options = (
                parameter.opts + parameter.secondary_opts
                if isinstance(parameter, click.Option)
                else [parameter.name.upper()]
            )
            yield from (f"command {name} {option}" for option in options)
    for path, methods in create_app(service).openapi()["paths"].items():
        yield from (f"route {method.upper()} {path}" for method in methods)


def test_the_public_api_is_exactly_the_promised_one(service):
    promised = set((ROOT / "tests/fixtures/public_api.txt").read_text().splitlines())
    found = set(surface(service))
    # A required parameter may become optional: every call that gave it still works.
    kept = found | {re.sub(r"^(\S+: \w+)=.*( \[\w+\])$", r"\1\2", line) for line in found}
    assert sorted(promised - kept) == [], "programs written against a release would break"
    assert sorted(found - promised) == [], "add these to the fixture, if they are meant to last"
