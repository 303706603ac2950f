"""Finite sets of labelled states or actions."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fpdframe.core.arrays import Array, Mask, Positions, check_count
from fpdframe.core.attributes import (
    Attribute,
    Label,
    Where,
    as_label,
    as_labels,
    check_distinct,
    label_text,
)
from fpdframe.core.errors import InputError, listing, unknown
from fpdframe.core.limits import MAX_PAIRS, check_size

if TYPE_CHECKING:
    import pandas as pd


@attrs.frozen(slots=False, eq=False, repr=False)
class Space(Sequence[Any]):
    """An ordered set of labels, which translates between labels and positions in arrays.

    Build one with :meth:`of` or :meth:`product`. It equals any sequence of the same labels.
    """

    #: What one member is called in messages: "state" or "action".
    kind: str
    _labels: Sequence[Label] | None
    #: The named attributes that make up a member, if it has any.
    attributes: tuple[Attribute, ...] = ()

    @classmethod
    def of(cls, labels: int | Iterable[Label], kind: str = "state") -> "Space":
        """The space of the given labels; a number ``n`` stands for ``0 … n−1``."""
        if isinstance(labels, Space):
            return labels if labels.kind == kind else attrs.evolve(labels, kind=kind)
        if isinstance(labels, int | np.integer):
            check_count(f"The number of {kind}s", labels)
            return cls(kind, range(labels))
        if isinstance(labels, range) and labels:
            return cls(kind, labels)
        members = as_labels(labels)
        check_distinct(kind, members)
        return cls(kind, members)

    @classmethod
    def product(cls, attributes: Iterable[Attribute], kind: str = "state") -> "Space":
        """Every combination of the attributes' values, the first varying slowest.

        With several attributes a label is a tuple; with one it is that attribute's own label.
        """
        parts = tuple(attributes)
        check_distinct(f"{kind} attribute", [part.name for part in parts])
        sizes = " × ".join(f"{len(part.labels):,} of {part.name}" for part in parts)
        check_size(
            f"The number of {kind}s ({sizes})",
            math.prod(len(part.labels) for part in parts),
            MAX_PAIRS,
            "Use fewer columns, or fewer and wider bins.",
        )
        return cls(kind, parts[0].labels if len(parts) == 1 else None, parts)

    @classmethod
    def combinations(
        cls, attributes: Iterable[Attribute], codes: NDArray[Any], kind: str = "state"
    ) -> "Space":
        """Some combinations of several attributes' values: a row of positions for each."""
        parts = tuple(attributes)
        columns = (
            [part.labels[code] for code in column]
            for part, column in zip(parts, codes.T.tolist(), strict=True)
        )
        return cls(kind, tuple(zip(*columns, strict=True)), parts)

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The number of values of each attribute; unless all combine, the size alone."""
        if self._labels is not None:
            return (len(self._labels),)
        return tuple(len(part.labels) for part in self.attributes)

    def __len__(self) -> int:
        return math.prod(self.shape)

    def __iter__(self) -> Iterator[Any]:
        if self._labels is not None:
            return iter(self._labels)
        return itertools.product(*(part.labels for part in self.attributes))

    def __getitem__(self, position: Any) -> Any:
        if self._labels is not None:
            return self._labels[position]
        if isinstance(position, slice):
            return tuple(self[each] for each in range(len(self))[position])
        codes = np.unravel_index(range(len(self))[position], self.shape)
        return tuple(part.labels[code] for part, code in zip(self.attributes, codes, strict=True))

    def __contains__(self, label: object) -> bool:
        return self._find(label) is not None

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str) or not isinstance(other, Sequence):
            return NotImplemented
        if isinstance(other, Space) and (self._labels or self.attributes) == (
            other._labels or other.attributes
        ):
            return True
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"Space([{listing(self)}])"

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        """The position of a label. An unknown one is an error that suggests the nearest."""
        position = self._find(value)
        if position is None or position < start or (stop is not None and position >= stop):
            raise unknown(self.kind, value, self)
        return position

    def parse(self, text: str) -> Any:
        """The label that is shown as ``text``; spaces after commas do not matter."""
        if text in self:
            return text
        wanted = text.replace(", ", ",")
        if wanted not in self._by_text:
            raise unknown(self.kind, text, map(label_text, self))
        return self._by_text[wanted]

    def vector(self, values: Mapping[Any, float]) -> Array:
        """One number per member, from a mapping of labels or their texts; the rest get 0."""
        vector = np.zeros(len(self))
        for key, value in values.items():
            vector[self.index(self.parse(key) if isinstance(key, str) else key)] = value
        return vector

    def positions(self, labels: Iterable[Label]) -> Positions:
        """The position of each label."""
        return np.array([self.index(label) for label in as_labels(labels)], dtype=np.intp)

    def labels(self, mask: Mask) -> list[Any]:
        """The labels that a mask picks."""
        return list(itertools.compress(self, mask.tolist())) if mask.any() else []

    def mask(self, labels: Iterable[Label] | None = None, where: Where | None = None) -> Mask:
        """Mark the members that are among ``labels`` and meet every condition in ``where``."""
        chosen = np.full(len(self), labels is None)
        if labels is not None:
            chosen[self.positions(labels)] = True
        for name, condition in (where or {}).items():
            chosen &= self.spread(name, self.attribute(name).select(condition))
        return chosen

    def attribute(self, name: str) -> Attribute:
        """The attribute of that name."""
        if not self.attributes:
            raise InputError(
                f"These {self.kind}s have no named attributes, so none is called {name!r}. "
                f"List the {self.kind}s by label, or build them with Space.product."
            )
        for part in self.attributes:
            if part.name == name:
                return part
        raise unknown(f"{self.kind} attribute", name, [part.name for part in self.attributes])

    def spread(self, name: str, values: NDArray[Any]) -> Any:
        """Turn one entry per value of an attribute into one entry per member."""
        named = self.attribute(name)
        if len(self.attributes) > len(self.shape):
            return values[self._codes[self.attributes.index(named)]]
        axes = [-1 if part is named else 1 for part in self.attributes]
        return np.broadcast_to(values.reshape(axes), self.shape).reshape(-1)

    def locate(self, codes: Sequence[Positions]) -> Positions:
        """The members with these positions in each attribute; −1 where there is none."""
        if len(self.attributes) == len(self.shape):
            return np.asarray(np.ravel_multi_index(tuple(codes), self.shape))
        known = self._by_codes
        rows = zip(*(each.tolist() for each in codes), strict=True)
        return np.array([known.get(row, -1) for row in rows], dtype=np.intp)

    def with_attributes(self) -> "Space":
        """The same space. If it has no attributes, its labels become one, named for its kind."""
        return self if self.attributes else Space.product([Attribute(self.kind, self)], self.kind)

    def codes(self) -> list[Positions]:
        """Each attribute's position in each member."""
        return [self.spread(part.name, np.arange(len(part.labels))) for part in self.attributes]

    def to_index(self) -> "pd.Index":
        """The labels as a pandas index, with one level for each attribute."""
        import pandas as pd

        names = [part.name for part in self.attributes]
        if self._labels is None:
            levels = [pd.Index(part.labels, tupleize_cols=False) for part in self.attributes]
            return pd.MultiIndex.from_product(levels, names=names)
        if len(names) > 1:
            return pd.MultiIndex.from_tuples(self._labels, names=names)
        return pd.Index(self._labels, name=names[0] if names else self.kind, tupleize_cols=False)

    @cached_property
    def _codes(self) -> list[Positions]:
        """Each attribute's position in each member."""
        columns = zip(self.attributes, zip(*self, strict=True), strict=True)
        return [Space.of(part.labels).positions(column) for part, column in columns]

    @cached_property
    def _by_codes(self) -> dict[tuple[int, ...], int]:
        members = zip(*(each.tolist() for each in self._codes), strict=True)
        return {member: position for position, member in enumerate(members)}

    @cached_property
    def _by_text(self) -> dict[str, Label]:
        return {label_text(label).replace(", ", ","): label for label in self}

    @cached_property
    def _lookups(self) -> list[dict[Label, int]]:
        axes = [self._labels] if self._labels else [part.labels for part in self.attributes]
        return [{label: position for position, label in enumerate(axis)} for axis in axes]

    def _find(self, label: Any) -> int | None:
        if type(label) not in (str, int):
            label = as_label(label)
        if isinstance(self._labels, range):
            is_member = isinstance(label, int | float) and label in self._labels
            return self._labels.index(int(label)) if is_member else None
        if self._labels is not None:
            return self._lookups[0].get(label) if isinstance(label, Label) else None
        if not isinstance(label, tuple) or len(label) != len(self.attributes):
            return None
        position = 0
        for lookup, value in zip(self._lookups, label, strict=True):
            if value not in lookup:
                return None
            position = position * len(lookup) + lookup[value]
        return position
