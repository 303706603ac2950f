"""The terms of a regression, in four forms of rising flexibility.

Each form has the linear terms. The others are worked out on readings that are clipped to the logged
range, so every form goes on in a straight line beyond it.
"""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Attribute

Form: TypeAlias = Literal["linear", "curved", "splines", "trees"]
FORMS: tuple[Form, ...] = get_args(Form)

_KNOTS = np.linspace(0, 1, 9)[1:-1]
_MOST_LEAVES, _ROWS_A_LEAF = 24, 25
#: The periods of the clocks that enter as two waves. Weekdays differ too abruptly for that.
_PERIODS = {"hour": 24, "month": 12}


class Features:
    """Turns rows of a state's readings and an action into terms.

    "curved" adds the products of two readings, and of the action with a reading and its square.
    "splines" adds hinges in each reading. "trees" instead gives each leaf of a regression tree its
    own level and slopes, which suits jumps.

    Args:
        form: The form.
        parts: The attributes of the inputs that are used, by their places in a row.
        states: How many places the state takes; the action follows.
        inputs: The rows to fit scales and knots to.
        outcomes: What the tree is to tell apart.
    """

    def __init__(
        self, form: Form, parts: dict[int, Attribute], states: int, inputs: Array, outcomes: Array
    ) -> None:
        self.form, self._used = form, list(parts)
        self._measured = [place for place, part in parts.items() if part.is_measured]
        self._tables = {
            place: _terms_of(part) for place, part in parts.items() if not part.is_measured
        }
        values = inputs[:, self._measured]
        self._centre, self._scale = (
            values.mean(axis=0),
            np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0),
        )
        values = (values - self._centre) / self._scale
        self._range = values.min(axis=0), values.max(axis=0)

        def positions(places: Sequence[int]) -> list[int]:
            return [self._measured.index(place) for place in places if place in self._measured]

        present = [place for place, part in parts.items() if not part.origin.lag]
        self._bent = positions(present)
        self._moved = positions(
            [p for p in present if p < states and not parts[p].origin.is_context]
        )
        self._dials = positions([place for place in present if place >= states])
        labels = [p for p in present if p in self._tables and not parts[p].origin.clock]
        self._modes, self._switches = (
            [p for p in labels if p < states],
            [p for p in labels if p >= states],
        )
        self._knots = np.quantile(values, _KNOTS, axis=0).T if form == "splines" else np.zeros(0)
        #: The terms that are the measurements themselves.
        self.slopes = slice(1, 1 + len(self._measured))
        #: The number of linear terms, which come first.
        self.linear = 1 + len(self._measured) + sum(each.shape[1] for each in self._tables.values())
        if form == "trees":
            self._grow(inputs, outcomes)

    def __call__(self, inputs: Array) -> Array:
        values = (inputs[:, self._measured] - self._centre) / self._scale
        labels = {
            place: table[inputs[:, place].astype(np.intp)] for place, table in self._tables.items()
        }
        terms = [np.ones((len(inputs), 1)), values, *labels.values()]
        if self.form == "linear":
            return np.hstack(terms)
        values = values.clip(*self._range)
        bent, moved = values[:, self._bent], values[:, self._moved]
        if self.form == "trees":
            leaves = self._leaves[
                self._tree.apply(np.ascontiguousarray(inputs[:, self._used], np.float32))
            ]
            return np.hstack([*terms, leaves, _products(leaves, moved)])
        modes, switches = (
            np.hstack([bent[:, :0], *(labels[p] for p in places)])
            for places in (self._modes, self._switches)
        )
        acting, (first, second) = (
            np.hstack([switches, values[:, self._dials]]),
            np.triu_indices(len(self._bent)),
        )
        terms += [bent[:, first] * bent[:, second], _products(np.hstack([modes, switches]), bent)]
        terms += [_products(modes, switches), _products(acting, moved**2)]
        if self.form == "splines":
            hinges = np.maximum(values[:, :, None] - self._knots, 0.0)
            terms += [hinges[:, self._bent].reshape(len(inputs), -1)]
            terms += [_products(acting, hinges[:, self._moved].reshape(len(inputs), -1))]
        return np.hstack(terms)

    def _grow(self, inputs: Array, outcomes: Array) -> None:
        from sklearn.tree import DecisionTreeRegressor

        leaves = int(np.clip(len(inputs) // _ROWS_A_LEAF, 2, _MOST_LEAVES))
        tree = DecisionTreeRegressor(
            max_leaf_nodes=leaves, min_samples_leaf=_ROWS_A_LEAF // 3, random_state=0
        )
        self._tree: Any = tree.fit(inputs[:, self._used], outcomes).tree_
        self._leaves = np.eye(self._tree.node_count)[:, self._tree.children_left < 0]


def _terms_of(part: Attribute) -> Array:
    """A row of terms for each label."""
    if part.origin.clock is None or part.origin.clock[0] not in _PERIODS:
        return np.eye(len(part.labels))
    angles = (
        np.outer(np.array(part.labels, dtype=float), [1, 2])
        * 2
        * np.pi
        / _PERIODS[part.origin.clock[0]]
    )
    return np.hstack([np.sin(angles), np.cos(angles)])


def _products(first: Array, second: Array) -> Array:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)
