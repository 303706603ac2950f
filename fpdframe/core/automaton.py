"""Finite automata that read actions and states: what a strategy remembers."""

from collections.abc import Iterable, Sequence
from typing import Any, final

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from fpdframe.core.arrays import Array, Positions
from fpdframe.core.attributes import Attribute, Label, label_text
from fpdframe.core.errors import InputError
from fpdframe.core.limits import MAX_DENSE_CELLS, check_size
from fpdframe.core.probability import as_distributions


@final
@attrs.frozen(eq=False, init=False)
class Automaton:
    """A memory with a few values, which changes with each action and the state that follows it.

    Args:
        name: What tables call the memory.
        labels: Its values.
        follow: The position of the next value, indexed ``[value, action, next state]``. An axis of
            length 1 stands for all actions or all states.
        first: The position of the value at the start; one, or one for each first state.
        chances: In place of ``first``, the chance of starting with each value.
    """

    #: The name and the labels.
    attribute: Attribute
    follow: NDArray[np.int32]
    #: The chance of each value at the start, indexed ``[value, first state]``.
    start: Array

    def __init__(
        self,
        name: str,
        labels: Iterable[Label],
        follow: ArrayLike,
        first: ArrayLike = 0,
        *,
        chances: ArrayLike | None = None,
    ) -> None:
        attribute, table = Attribute(name, labels), np.asarray(follow)
        size = len(attribute.labels)
        for what, values in (("follow", table), ("first", np.asarray(first))):
            if values.dtype.kind not in "iub" or not 0 <= values.min() <= values.max() < size:
                raise InputError(f"{what} of {name!r} must hold positions from 0 to {size - 1}.")
        if table.ndim != 3 or len(table) != size:
            raise InputError(
                f"follow of {name!r} must be indexed [value, action, next state], with {size} "
                f"values, but has shape {table.shape}."
            )
        start = 1.0 * (np.arange(size)[:, None] == np.reshape(first, -1))
        if chances is not None:
            start = as_distributions("chances", np.reshape(chances, (size, -1)).T).T
        self.__attrs_init__(attribute, table.astype(np.int32), start)

    def __len__(self) -> int:
        return len(self.follow)

    def check_fits(self, states: int, actions: int) -> None:
        """Refuse a model of another size."""
        given = (*self.follow.shape[1:], self.start.shape[1])
        if any(x not in (1, y) for x, y in zip(given, (actions, states, states), strict=True)):
            raise InputError(
                f"The automaton {self.attribute.name!r} has follow of shape {self.follow.shape} "
                f"and {given[2]} first values, but there are {actions} actions and {states} states."
            )

    def after(self, value: Any, action: Any, next_state: Any) -> Any:
        """The value after a step. All are positions, or arrays of them."""
        _, actions, states = self.follow.shape
        return self.follow[value, action * (actions > 1), next_state * (states > 1)]

    def draw(self, state: int, random: np.random.Generator) -> int:
        """The value at the start. The generator is used only if chance decides it."""
        chances = self.start[:, state * (self.start.shape[1] > 1)]
        return int(chances.argmax() if chances.max() == 1 else random.choice(len(self), p=chances))

    def along(self, states: Any, actions: Any, after: Any, firsts: Any) -> Positions:
        """The value before each of some transitions. At ``firsts`` it has its likeliest start."""
        _, by_action, by_state = self.follow.shape
        letters = actions * (by_action > 1) * by_state + after * (by_state > 1)
        begun = self.start.argmax(axis=0)[states[firsts] * (self.start.shape[1] > 1)]
        restarts: dict[int, int] = dict(
            zip(np.asarray(firsts).tolist(), begun.tolist(), strict=True)
        )
        table, values, value = self.follow.reshape(len(self), -1).tolist(), [], 0
        for step, letter in enumerate(letters.tolist()):
            value = restarts.get(step, value)
            values.append(value)
            value = table[value][letter]
        return np.array(values, dtype=np.intp)

    def on_finer(self, bins: Positions) -> "Automaton":
        """The same for states that each lie in one of the present ones."""
        follow, start = (x[..., bins] if x.shape[-1] > 1 else x for x in (self.follow, self.start))
        return Automaton(self.attribute.name, self.attribute.labels, follow, chances=start)


def clock(name: str, labels: Sequence[Label], *, repeats: bool) -> Automaton:
    """A count of the steps, which begins again after its last value or else stays there."""
    following = np.arange(1, len(labels) + 1)
    following[-1] = 0 if repeats else len(labels) - 1
    return Automaton(name, labels, following[:, None, None])


def joined(automata: Sequence[Automaton]) -> tuple[Automaton, Positions]:
    """All at once, with only the values that can occur; and each one's value in each of these."""
    follow, start = np.zeros((1, 1, 1), np.int64), np.ones((1, 1))
    values = np.zeros((0, 1), np.intp)
    for each in automata:
        cells = np.prod(np.broadcast_shapes(follow.shape[1:], each.follow.shape[1:]))
        size = len(follow) * len(each)
        check_size("The memory's table", size * int(cells), MAX_DENSE_CELLS, "Remember less.")
        follow = (follow[:, None] * len(each) + each.follow).reshape(
            size, -1, max(follow.shape[2], each.follow.shape[2])
        )
        start = (start[:, None] * each.start).reshape(size, -1)
        kept = _reachable(follow, start.sum(axis=1) > 0)
        values = np.vstack([values[:, kept // len(each)], kept % len(each)])
        follow, start = kept.searchsorted(follow[kept]), start[kept]
    shown = {x.attribute: own for x, own in zip(automata, values, strict=True) if len(x) > 1}
    labels = [
        tuple(part.labels[own[at]] for part, own in shown.items()) for at in range(len(follow))
    ]
    texts = [each[0] if len(each) == 1 else label_text(each) for each in labels]
    name = ", ".join(part.name for part in shown) or "memory"
    named = texts if len(set(texts)) == len(texts) else range(len(texts))
    return Automaton(name, named, follow, chances=start), values


def _reachable(follow: NDArray[Any], begun: NDArray[np.bool_]) -> Positions:
    seen, newly = begun.copy(), np.flatnonzero(begun)
    while len(newly := np.unique(follow[newly][~seen[follow[newly]]])):
        seen[newly] = True
    return np.flatnonzero(seen)
