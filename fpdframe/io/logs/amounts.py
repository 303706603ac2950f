"""Columns of amounts, such as kWh or profit, which are read when a wish first names one."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import lsqr

from fpdframe.core.arrays import Array, Mask, Positions
from fpdframe.core.errors import InputError, located
from fpdframe.core.files import files_in
from fpdframe.core.log import Log
from fpdframe.io.logs.columns import Declared, Values
from fpdframe.io.logs.steps import Steps
from fpdframe.io.tables.cells import Codes
from fpdframe.io.tables.table import Table

#: If more of a column is empty, empty cells probably mean 0, and skipping them would mislead.
_MOST_MISSING = 0.2
#: A pattern that is less likely than this is not chance, even among many states and actions.
_CHANCE = 1e-6
#: A meter rises, and the right row's action explains an amount, this many times more than not.
_MOSTLY = 4
#: An action from another row must explain this share of what the state and its own action leave.
#: It explains a little of honest amounts too, by what it tells of a state that is seen roughly.
_TELLING = 0.2
#: An amount that rises is the state's own, such as a cost of wear, if that leaves less of it.
_LEFT_BY_STATE = 0.2
#: So many transitions show what a column stands for, and fewer than so many show nothing.
_SAMPLE, _FEWEST = 20_000, 30
#: A share of an amount's variance that rounding may leave.
_ROUNDING = 1e-6
#: A measurement explains an amount by this many cells, which are too fine to hide a step's move.
_CELLS = 32


def stamp_of(source: Any) -> list[tuple[int, int]]:
    """What changes if one of the files does."""
    return [(x.stat().st_size, x.stat().st_mtime_ns) for x in files_in(source) if x.exists()]


def kept(source: Any) -> Any:
    """The source in a form that outlasts a change of folder, or of a DataFrame's columns."""
    return [path.absolute() for path in files_in(source)] or (
        source.copy(deep=False) if hasattr(source, "iloc") else copy.copy(source)
    )


@attrs.frozen(eq=False)
class AmountReader:
    """Gives a column's number for each transition.

    Unless its keys say otherwise, that is the number of the step where the action was taken, and
    one at a final state belongs to the transition that led there. A column whose values suggest
    another meaning is refused until a key settles it.
    """

    _read: Callable[[Any, Sequence[Declared]], Table]
    _source: Any
    _stamp: object
    #: The columns by name, with those of the log last; the one under "" stands for any other.
    _declared: Mapping[str, Declared]
    _steps: Steps
    _log: Log
    #: Whether the steps are in the order in which they happened, and not chained again.
    _is_ordered: bool

    def __call__(self, name: str) -> Array:
        if stamp_of(self._source) != self._stamp:
            raise InputError(
                f"{self._source[0]} has changed since it was read. Read the log again."
            )
        column = self._declared.get(name) or self._declared[""]._replace(name=name)
        column = column._replace(role="amount", attribute=None)
        table = self._read(self._source, [column])
        if not self._is_ordered and (column.cumulative or column.stamp == "end"):
            raise InputError(
                f"{name} needs the rows in the order in which they happened. Set time."
            )
        if self._is_ordered and column.cumulative is None and not column.combine:
            levels = self._numbers(table, column._replace(combine="last"))
            with located(table.source):
                self._refuse_meter(levels, name)
        values = self._amounts(table, column)
        with located(table.source):
            if self._is_ordered and column.stamp is None:
                self._refuse_shift(values, column)
            if "" not in column.missing and np.isnan(values).any():
                self._refuse_empty(np.isnan(values), column)
        return values

    def _numbers(self, table: Table, column: Declared) -> Array:
        """The number that is written at each step."""
        steps = self._steps
        return (
            steps.values(table.rows, table.columns[column.key], column).take(steps.originals).data
        )

    def _amounts(self, table: Table, column: Declared) -> Array:
        steps, log = self._steps, self._log
        if column.cumulative:
            column = column._replace(combine="last", stamp=column.stamp or "end")
        elif column.combine == "sum" and column.fill is None:
            column = column._replace(fill=0)
        elif column.fill != "previous":
            column = column._replace(combine=column.combine or "sum")
        numbers = self._numbers(table, column)
        numbers = _increments(numbers, steps) if column.cumulative else numbers
        values, after = numbers[:-1][steps.joined], numbers[1:][steps.joined]
        if column.stamp == "end":  # a step that was added after the last row has no cell to fill
            return (
                after
                if column.fill in (None, "previous")
                else Values(after).filled(column.fill).data
            )
        if log.final:
            paid = log.is_final[log.next_state] & ~log.is_final[log.state] & ~np.isnan(after)
            values[paid] = np.nan_to_num(values[paid]) + after[paid]
        return values

    def _refuse_meter(self, levels: Array, name: str) -> None:
        """Ask about a column that keeps rising, unless it does so with the state."""
        before = levels[:-1][self._steps.joined]
        rows = _sample(~np.isnan(before))
        changes = np.diff(before[~np.isnan(before)])
        if np.count_nonzero(changes > 0) >= _FEWEST and _rises(changes):
            left = _left(before[rows], [*self._state(rows), self._log.action[rows]])
            if left > _LEFT_BY_STATE * before[rows].var():
                raise InputError(
                    f"{name} keeps rising, like a meter. If it is a running total, set "
                    f"{_keys(name, 'cumulative = true')}; if not, cumulative = false."
                )

    def _refuse_shift(self, values: Array, column: Declared) -> None:
        """Ask about a column that goes with the action of a neighbouring row, and not its own."""
        action, joined = self._log.action, self._steps.joined
        has_neighbour = (
            np.append(joined[1:], False) if column.cumulative else np.append(False, joined[:-1])
        )
        rows = _sample(has_neighbour[joined] & ~np.isnan(values))
        if len(rows) < _FEWEST or not np.ptp(values[rows]):
            return
        state, own = self._state(rows), action[rows]
        other = action[rows + (1 if column.cumulative else -1)]
        # The two together also explain a cost of switching, which belongs where it is.
        both = own.astype(np.int64) * len(self._log.actions) + other
        by_own, by_other, by_both = (_left(values[rows], [*state, x]) for x in (own, other, both))
        gain, freedom = by_own - by_both, len(np.unique(both)) - len(np.unique(own))
        least = max(
            _TELLING * by_own, _MOSTLY * (by_other - by_both), _ROUNDING * values[rows].var()
        )
        spare = len(rows) - sum(len(np.unique(x)) for x in (*state, both))
        if gain > least and special.chdtrc(freedom, spare * gain / by_own) < _CHANCE:
            if column.cumulative:
                raise InputError(
                    f"{column.name} seems to include the step that begins at its row. If so, give "
                    'it stamp = "start"; if it is read before that step, stamp = "end".'
                )
            keys = _keys(column.name, 'stamp = "end"')
            raise InputError(
                f"{column.name} goes with the action of the row before, far more than with its "
                f"own. If it is for the step that ends at its row, set {keys}; if for the one "
                'that begins there, stamp = "start".'
            )

    def _refuse_empty(self, is_empty: Mask, column: Declared) -> None:
        """Ask about empty cells that are many, or that go with one action or state."""
        log, share = self._log, is_empty.mean()
        where = [f"{share:.0%} of the transitions"] if share > _MOST_MISSING else []
        for space, codes in (log.actions, log.action), (log.states, log.state):
            empty, rows = np.bincount(codes, is_empty), np.bincount(codes)
            mostly = np.flatnonzero(2 * empty > rows)
            for code in mostly[special.bdtrc(empty[mostly] - 1, rows[mostly], share) < _CHANCE][:1]:
                kind = "with the action" if space is log.actions else "from the state"
                where += [
                    f"{empty[code] / rows[code]:.0%} of the transitions {kind} {space[code]!r}"
                ]
        if where:
            held, zero = (_keys(column.name, f"fill = {x}") for x in ('"previous"', 0))
            remedy = f'0, set {zero}; if it means no change, fill = "previous"'
            remedy = f"no change, set {held}" if column.cumulative else remedy
            raise InputError(
                f"{column.name} is empty in {where[0]}. If an empty cell means {remedy}; if the "
                'amount is unknown, missing = [""].'
            )

    def _state(self, rows: Positions) -> list[Positions]:
        """Each attribute of the state at some transitions, as a factor."""
        log = self._log
        factors = [codes[log.state[rows]] for codes in log.states.codes()]
        for place, part in enumerate(log.states.attributes):
            if log.readings is not None and part.is_measured:
                numbers = log.readings.now[rows, place]
                cells = np.linspace(0, 1, min(_CELLS, len(rows) // _FEWEST + 2), endpoint=False)
                factors[place] = np.quantile(numbers, cells).searchsorted(numbers, "right")
        return factors


def _keys(name: str, keys: str) -> str:
    return f'amounts = {{ "{name}" = {{ {keys} }} }}'


def _sample(marked: Mask) -> Positions:
    """Some of the marked positions, from all over the log."""
    rows = np.flatnonzero(marked)
    return rows if len(rows) <= _SAMPLE else np.random.default_rng(0).choice(rows, _SAMPLE, False)


def _rises(changes: Array) -> bool:
    return bool(np.count_nonzero(changes > 0) > _MOSTLY * np.count_nonzero(changes < 0))


def _left(values: Array, factors: Sequence[Codes]) -> float:
    """The variance that least squares leaves, with an effect for each level of each factor."""
    blocks = []
    for factor in factors:
        _, levels, counts = np.unique(factor, return_inverse=True, return_counts=True)
        blocks.append(sparse.csr_array((counts[levels] ** -0.5, levels, range(len(values) + 1))))
    design, centred = sparse.hstack(blocks, "csr"), values - values.mean()
    errors = centred - design @ lsqr(design, centred, iter_lim=100)[0]
    return float(errors @ errors / max(len(values) - design.shape[1], 1))


def _increments(totals: Array, steps: Steps) -> Array:
    """What a running total has gained since the step before; NaN where that is not known."""
    gains = np.append(np.nan, np.where(steps.joined, np.diff(totals), np.nan)).round(9)
    if _rises(gains):  # a meter that loses over half its reading was reset, or not read
        resets = np.flatnonzero((gains < 0) & (totals < -gains))
        returns = resets[resets < len(gains) - 1] + 1
        gains[returns[totals[returns] >= totals[returns - 2]]] = gains[resets] = np.nan
    firsts = np.append(True, ~steps.same_episode)
    if not (abs(totals[firsts]) > np.fmax.reduce(abs(gains), initial=0)).any():
        gains[firsts] = totals[firsts]  # each episode counts from 0
    return gains
