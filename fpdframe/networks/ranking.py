"""All chance nodes, ranked by the value of observing them and of controlling them."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from fpdframe.core.errors import InputError
from fpdframe.networks.display import TabularResult
from fpdframe.networks.worth import Appraiser


@attrs.frozen
class Worth:
    """What observing one chance node, and controlling it, is worth."""

    #: The chance node.
    variable: str
    #: The decision before which it is observed; ``None`` if it follows from the last one.
    decision: str | None
    #: The value of information, or ``None`` if there is none to give.
    information: float | None
    #: The value of control that keeps the parents, or ``None`` if there is none to give.
    control: float | None
    #: Why a value is missing.
    remarks: tuple[str, ...] = ()


@attrs.frozen(repr=False)
class Ranking(TabularResult):
    """Chance nodes by falling value of information, and then of control."""

    #: One entry a chance node, best first.
    entries: tuple[Worth, ...]

    @property
    def caption(self) -> str:
        """What the table holds."""
        return "Value of information and of control"

    @property
    def header(self) -> list[str]:
        """The names of the columns."""
        return ["variable", "observed at", "information", "control"]

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Each entry without its remarks."""
        return ((e.variable, e.decision, e.information, e.control) for e in self.entries)

    def __len__(self) -> int:
        return len(self.entries)


def rank(appraiser: Appraiser, names: list[str], decision: str | None) -> Ranking:
    """Appraise chance nodes: at this decision, or else at the first that can observe it."""
    if decision is not None:
        appraiser.decision(decision)
    appraiser.baseline  # noqa: B018 - a fault of the network itself is an error, not a remark
    entries = [
        _worth(appraiser, name, decision or appraiser.first_observer(name)) for name in names
    ]
    entries.sort(key=lambda entry: (_falling(entry.information), _falling(entry.control)))
    return Ranking(tuple(entries))


def _worth(appraiser: Appraiser, name: str, decision: str | None) -> Worth:
    remarks = [] if decision else [f"No decision is taken after {name!r} is settled."]

    def attempt(question: Callable[..., float], *arguments: str) -> float | None:
        try:
            return question(*arguments)
        except InputError as error:
            remarks.append(str(error))
            return None

    information = attempt(appraiser.information, name, decision) if decision else None
    control = attempt(appraiser.control, name)
    return Worth(name, decision, information, control, tuple(remarks))


def _falling(value: float | None) -> float:
    """A sort key under which values that differ by rounding alone are equal."""
    return math.inf if value is None else -float(f"{value:.10g}")
