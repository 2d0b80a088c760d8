"""The name under which results are saved."""


class Named:
    """Has a `name`, which a subclass may set or override."""

    __given: str | None = None

    @property
    def name(self) -> str:
        """Tells this one's saved results from another's. Put its settings in it."""
        return self.__given or self._default_name()

    @name.setter
    def name(self, name: str) -> None:
        self.__given = name

    def _default_name(self) -> str:
        return type(self).__qualname__
