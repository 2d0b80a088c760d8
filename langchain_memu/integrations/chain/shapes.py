"""What the steps of a chain tell about what it takes and how it streams."""

import re
from typing import Any

from langchain_core.output_parsers import BaseCumulativeTransformOutputParser
from langchain_core.prompts import BasePromptTemplate, MessagesPlaceholder
from langchain_core.runnables import Runnable, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase

from langchain_memu.domain.errors import ConfigError


def check_slot(chain: Runnable[Any, Any], memory_key: str) -> None:
    """Raise `ConfigError` if the chain starts with a prompt that would drop the memory."""
    first = _steps(chain)[0]
    if isinstance(first, BasePromptTemplate):
        names = [*first.input_variables, *first.optional_variables, *first.partial_variables]
        if memory_key not in names:
            raise ConfigError(
                f"The prompt has no variable {memory_key!r} to take the memory. Add "
                f"{{{memory_key}}} to it, or set memory_key to one of {sorted(set(names))}."
            )


def has_placeholder(chain: Runnable[Any, Any], memory_key: str) -> bool:
    """Tell whether a prompt of the chain needs the memory as messages."""
    return any(
        isinstance(part, MessagesPlaceholder) and part.variable_name == memory_key
        for step in _steps(chain)
        for part in getattr(step, "messages", ())
    )


def takes_messages(chain: Runnable[Any, Any]) -> bool:
    """Tell whether the first step is a model, or is annotated as taking messages."""
    # Read as text, which is all that a postponed annotation is.
    return bool(re.search("Message|LanguageModelInput", str(chain.InputType)))


def streams_whole_values(chain: Runnable[Any, Any]) -> bool:
    """Tell whether each chunk replaces the one before, instead of adding to it."""
    last = _steps(chain)[-1]
    return isinstance(last, BaseCumulativeTransformOutputParser) and not last.diff


def _steps(chain: Runnable[Any, Any]) -> list[Runnable[Any, Any]]:
    if isinstance(chain, RunnableSequence):
        return [inner for step in chain.steps for inner in _steps(step)]
    if isinstance(chain, RunnableBindingBase):
        return _steps(chain.bound)
    return _steps(chain.runnable) if isinstance(chain, RunnableWithFallbacks) else [chain]
