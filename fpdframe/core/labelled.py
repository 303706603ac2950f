"""What models and learners share: states and actions that a subclass may set as plain labels."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from fpdframe.core.space import Space

_Value = TypeVar("_Value")


class Converted(Generic[_Value]):
    """A cached property that converts whatever is assigned to it, in a class body too."""

    def __init__(self, convert: Callable[[Any], _Value], default: Callable[[Any], Any]) -> None:
        self.convert, self._default = convert, default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        if self._name not in instance.__dict__:
            self.__set__(instance, self._default(instance))
        return instance.__dict__[self._name]  # type: ignore[no-any-return]

    def __set__(self, instance: object, value: Any) -> None:
        instance.__dict__[self._name] = self.convert(value)


class Labelled:
    """Has ``states`` and ``actions``, which are Spaces however a subclass gives them."""

    #: The states.
    states = Converted(lambda labels: Space.of(labels, "state"), lambda self: self._labels_of(0))
    #: The actions.
    actions = Converted(lambda labels: Space.of(labels, "action"), lambda self: self._labels_of(1))

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in ("states", "actions"):
            if isinstance(labels := vars(cls).get(name), list | tuple | range):
                setattr(cls, name, getattr(Labelled, name).convert(labels))
