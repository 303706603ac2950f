"""Choosing states or actions by label or by attribute, as several wishes do."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from fpdframe import InputError, Label, Mask, Space, Where, as_labels, label_text


def optional_labels(labels: Iterable[Label] | None) -> tuple[Label, ...] | None:
    """The labels as a tuple, if any were given."""
    return None if labels is None else as_labels(labels)


def optional_where(where: Where | None) -> Where | None:
    """A copy of the conditions, if any were given."""
    if where is not None and not isinstance(where, Mapping):
        raise InputError(f"where must map attribute names to conditions, but is {where!r}.")
    return None if where is None else deepcopy(dict(where))


def check_given(wish: object, kind: str, labels: tuple[Label, ...] | None, where: Any) -> None:
    """Refuse a wish that names nothing."""
    if labels == () or (labels is None and not where):
        raise InputError(
            f"{type(wish).__name__} has an empty set of {kind}s. "
            f"List at least one {kind}, or give where."
        )


def select(space: Space, labels: tuple[Label, ...] | None, where: Where | None) -> Mask:
    """The mask of the chosen members, of which there must be at least one."""
    chosen = space.mask(labels, where)
    if not chosen.any():
        raise InputError(
            f"The set of {space.kind}s is empty: none is {phrase(labels, where)}. Widen it."
        )
    return chosen


def phrase(labels: tuple[Label, ...] | None, where: Where | None) -> str:
    """The choice in words, such as ``Ti 20 to 21``."""
    parts = [] if labels is None else [_alternatives(labels)]
    parts += [f"{name} {_condition(condition)}" for name, condition in (where or {}).items()]
    return " and ".join(parts)


def _condition(condition: Any) -> str:
    if not isinstance(condition, Mapping):
        return _alternatives(as_labels(condition))
    low, high = condition.get("min"), condition.get("max")
    if low is None or high is None:
        return f"up to {high}" if low is None else f"from {low}"
    return f"{low} to {high}"


def _alternatives(labels: tuple[Label, ...]) -> str:
    texts = [
        f"({label_text(label)})" if isinstance(label, tuple) else label_text(label)
        for label in labels[:4]
    ]
    if len(labels) > 4:
        texts[3] = f"{len(labels) - 3:,} more"
    return " or ".join(texts)
