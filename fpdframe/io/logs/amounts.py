"""Columns of amounts, such as kWh or profit, which are read when a wish first names one."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.errors import InputError
from fpdframe.core.files import files_in
from fpdframe.io.logs.columns import Declared
from fpdframe.io.logs.steps import Steps
from fpdframe.io.tables.table import Table

#: If more of a column is empty, empty cells probably mean 0, and skipping them would mislead.
_MOST_MISSING = 0.2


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
    """Gives a column's number for each transition: that of the step where the action was taken.

    A number at a final state belongs to the transition that led there.
    """

    _read: Callable[[Any, Sequence[Declared]], Table]
    _source: Any
    _stamp: object
    #: The columns by name, with those of the log last; the one under "" stands for any other.
    _declared: Mapping[str, Declared]
    _steps: Steps
    _ends: Mask | np.bool_

    def __call__(self, name: str) -> Array:
        if stamp_of(self._source) != self._stamp:
            raise InputError(
                f"{self._source[0]} has changed since it was read. Read the log again."
            )
        column = self._declared.get(name) or self._declared[""]._replace(name=name)
        combine = column.combine or (None if column.fill == "previous" else "sum")
        column = column._replace(role="amount", attribute=None, combine=combine)
        table, steps = self._read(self._source, [column]), self._steps
        numbers = (
            steps.values(table.rows, table.columns[column.key], column).take(steps.originals).data
        )
        values, after = numbers[:-1][steps.joined], numbers[1:][steps.joined]
        paid = self._ends & ~np.isnan(after)
        values[paid] = np.nan_to_num(values[paid]) + after[paid]
        if (missing := np.isnan(values).mean()) > _MOST_MISSING and not column.is_settled:
            raise InputError(
                f"{table.source}: {name} is empty in {missing:.0%} of the transitions. If an empty "
                f'cell means 0, set amounts = {{ "{name}" = {{ fill = 0 }} }}.'
            )
        return values
