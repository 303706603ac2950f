"""What solving a network gives."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Mask, Positions, read_only
from fpdframe.core.attributes import Label, label_text
from fpdframe.core.errors import InputError
from fpdframe.networks.display import SHOWN, TabularResult, cell_text, paragraphs
from fpdframe.networks.factors import ROUNDING, Factor
from fpdframe.networks.nodes import position


@attrs.frozen(slots=False, eq=False, repr=False)
class DecisionFunction(TabularResult):
    """The best option of one decision in every situation, and what each option is worth.

    A situation is one state for each observation that matters. Call the function with a mapping
    from their names to their states to get the best option. :meth:`DecisionNetwork.solve` makes
    these.
    """

    #: The decision's name.
    name: str
    #: The labels of its options.
    options: tuple[Label, ...]
    #: The states of each observation that matters, in the order of the arrays' axes.
    observed: Mapping[str, tuple[Label, ...]]
    _by_option: Array
    _limits: Sequence[Factor]
    _terms: Mapping[str, Sequence[str]]

    @property
    def values(self) -> Array:
        """The expected sum of :attr:`utilities`, indexed ``[*observed, option]``.

        Later decisions are taken optimally; earlier ones need not have been.
        """
        return np.moveaxis(self._by_option, 0, -1)

    @cached_property
    def choice(self) -> Positions:
        """The position of the best option in each situation; the first, in a tie."""
        best = np.maximum.reduce(self._by_option)
        enough = best - ROUNDING * abs(best)
        choice = np.zeros(best.shape, dtype=np.intp)
        looking = np.ones(best.shape, dtype=bool)
        for values in self._by_option[:-1]:
            looking &= values < enough
            choice += looking
        return read_only(choice)

    @cached_property
    def possible(self) -> Mask:
        """False in the situations found to have probability 0, whose values mean nothing."""
        possible = np.ones(self._by_option.shape[1:], dtype=bool)
        for limit in self._limits:
            possible &= limit.along((self.name, *self.observed)).any(axis=0)
        return read_only(possible)

    @property
    def utilities(self) -> tuple[str, ...]:
        """The utility nodes that :attr:`values` counts.

        They are those at stake from this decision on and those that the situation settles. Any
        other adds the same to every option.
        """
        return tuple(self._counted())

    @property
    def terms(self) -> tuple[str, ...]:
        """:attr:`utilities` in short: a later decision stands for all that its function counts."""
        return tuple(self._terms[self.name])

    def __call__(self, situation: Mapping[str, Label] | None = None) -> Label:
        """The best option in a situation. Observations that do not matter are ignored."""
        return self.options[int(self.choice[self._index(situation or {})])]

    def option_values(self, situation: Mapping[str, Label] | None = None) -> dict[Label, float]:
        """Each option's expected utility in a situation."""
        values = self.values[self._index(situation or {})].tolist()
        return dict(zip(self.options, values, strict=True))

    @property
    def caption(self) -> str:
        """The decision, and the utilities that its values count."""
        names = list(itertools.islice(self._counted(), 5))
        counted = " + ".join(names if len(names) < 5 else [*names[:3], "…"]) or "gain"
        return f"{self.name}: the best option, and the expected {counted} of each"

    @property
    def header(self) -> list[str]:
        """The observations, the decision, and then its options."""
        each = [f"if {label_text(option)}" for option in self.options]
        return [*self.observed, self.name, *each]

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """For each possible situation: its states, the best option, and each option's value."""
        values = self._by_option.reshape(len(self.options), -1).T
        situations = itertools.product(*self.observed.values())
        every = zip(situations, self.choice.flat, values, strict=True)
        for situation, choice, row in itertools.compress(every, self.possible.flat):
            yield (*situation, self.options[choice], *row.tolist())

    def __len__(self) -> int:
        return int(np.count_nonzero(self.possible))

    def _counted(self) -> Iterator[str]:
        found = [self.name]
        for name in found:
            if name in self._terms:
                found += self._terms[name]
            else:
                yield name

    def _index(self, situation: Mapping[str, Label]) -> tuple[int, ...]:
        for name in self.observed:
            if name not in situation:
                raise InputError(f"{self.name!r} depends on {name!r}. Add it to the situation.")
        index = tuple(position(n, states, situation[n]) for n, states in self.observed.items())
        if not self.possible[index]:
            case = describe({name: situation[name] for name in self.observed})
            raise InputError(f"{self.name!r} is never taken with {case}: that has probability 0.")
        return index


@attrs.frozen(eq=False, repr=False)
class Solution:
    """An optimal policy and its expected utility."""

    #: The greatest expected sum of all utility nodes, given the evidence.
    expected_utility: float
    #: The function of each decision that the evidence leaves open, in the order they are taken.
    policy: Mapping[str, DecisionFunction]
    #: What was given as known.
    evidence: Mapping[str, Label]

    @property
    def order(self) -> tuple[str, ...]:
        """The decisions, in the order they are taken."""
        return tuple(self.policy)

    @property
    def summary(self) -> list[str]:
        """The expected utility, the evidence and the order, as lines of text."""
        lines = [f"Expected utility: {cell_text(self.expected_utility)}"]
        if self.evidence:
            lines.append(f"Evidence: {describe(self.evidence)}")
        if len(self.policy) > 1:
            lines.append(f"Order of decisions: {', '.join(self.order)}")
        return lines

    def __repr__(self) -> str:
        return "\n\n".join(["\n".join(self.summary), *map(repr, self._shown()), *self._rest()])

    def _repr_html_(self) -> str:
        tables = "".join(function._repr_html_() for function in self._shown())
        return paragraphs(self.summary) + tables + paragraphs(self._rest())

    def _shown(self) -> Iterable[DecisionFunction]:
        return itertools.islice(self.policy.values(), SHOWN)

    def _rest(self) -> list[str]:
        more = len(self.policy) - SHOWN
        return [f"… and {more:,} more decisions; policy holds them all."] if more > 0 else []


def describe(case: Mapping[str, Label]) -> str:
    """Variables and their states, as text."""
    return ", ".join(f"{name} = {label_text(label)}" for name, label in case.items())
