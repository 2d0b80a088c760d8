"""The dict that `retrieve` and `memorize` return."""

from typing import Any

from langchain_memu.domain.errors import InputError


class Showable(dict[str, Any]):
    """A dict that a notebook shows as tables. Its copies and pickles are ordinary dicts."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())

    def _repr_html_(self) -> str | None:
        from langchain_memu.display import show_layers

        try:
            return show_layers(self).markup
        except InputError:  # Its owner has changed its shape, so it shows as any dict does.
            return None
