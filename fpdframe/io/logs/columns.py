"""The columns of a log that make up its states and its actions."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from fpdframe.core.arrays import Array, check_count
from fpdframe.core.attributes import Attribute, Origin
from fpdframe.core.cells import cut, levels, provisional
from fpdframe.core.errors import InputError, located, unknown
from fpdframe.io.tables.cells import Codes, first
from fpdframe.io.tables.table import Table

#: For each column's name, a mapping with ``edges``, ``labels``, ``lags`` or none; or just names.
Columns: TypeAlias = Mapping[str, Mapping[str, Any]] | Sequence[str]

_AnyCodes: TypeAlias = NDArray[np.signedinteger]

CLOCKS = "hour", "weekday", "month"
#: A column of fractions with more distinct values than this is cut automatically.
_MOST_SETTINGS = 50
#: A column with fewer distinct numbers than this holds labels, by its role.
_FEWEST_VALUES = {"state": 7, "context": 7, "action": 13}
#: The cells of a measurement, until a design cuts it for its wishes.
FIRST_CELLS = 8
_PROBE_ROWS = 10_000
_FEW_EDGES = 24
_FEW_ROWS = 10
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_UNIT = re.compile(r"(?i)(?!(?:n/?a|nan|none|null)$)\D.*")


class Declared(NamedTuple):
    """What the user says of a column."""

    role: str
    name: str
    #: Its attribute, unless that depends on the values in the log.
    attribute: Attribute | None
    lags: int
    from_time: str | None

    @property
    def key(self) -> str:
        """Its key in the table."""
        return f"{self.role} {self.name}"


class Encoded(NamedTuple):
    """A column's attribute, each row's position in it (−1 if missing), and any numbers behind."""

    attribute: Attribute
    codes: _AnyCodes
    numbers: Array | None = None


def declare(role: str, columns: Columns) -> list[Declared]:
    """Check what is said of the columns of the states, the context or the actions."""
    section = role + "s" * (role != "context")
    if not isinstance(columns, Mapping):
        names = (
            columns if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
        )
        columns = {name: {} for name in names}
    if not columns and role != "context":
        raise InputError(f"{section} must name at least one column of the log.")
    with located(section):
        return [_declared(role, name, keys) for name, keys in columns.items()]


def _declared(role: str, name: object, keys: object) -> Declared:
    if not isinstance(name, str):
        raise InputError(f"Give each column by its name, not by {name!r}.")
    if not isinstance(keys, Mapping):
        raise InputError(
            f"{name} is given as {keys!r}. Write {name} = {{ edges = [...] }} for bins, "
            f"or {name} = {{}} for the column's own values."
        )
    known = ["edges", "labels", "lags"] + ["from_time"] * (role == "context")
    for key, value in keys.items():
        if key not in known:
            raise unknown(f"key of {name}", key, known)
        if key in known[:2] and (
            isinstance(value, str | Mapping) or not isinstance(value, Iterable)
        ):
            raise InputError(f"The {key} of {name} must be a list, but are {value!r}.")
    check_count(f"The lags of {name}", keys.get("lags", 0), at_least=0)
    if "from_time" in keys and keys["from_time"] not in CLOCKS:
        raise unknown(f"from_time of {name}", keys["from_time"], CLOCKS)
    if "from_time" in keys and len(keys) > 1:
        raise InputError(f"{name} comes from the time, so it takes no other key.")
    attribute = Attribute(name, keys["labels"]) if "labels" in keys else None
    if "edges" in keys:
        attribute = Attribute.binned(name, keys["edges"], keys.get("labels"))
    return Declared(role, name, attribute, keys.get("lags", 0), keys.get("from_time"))


def encode(table: Table, column: Declared) -> Encoded:
    """Read a column as the user declared it, or as its values suggest."""
    part, origin = column.attribute, Origin(is_context=column.role == "context")
    if part is None:
        return _by_values(table, column, origin)
    part = attrs.evolve(part, origin=origin)
    if part.edges is None:
        return Encoded(part, table.codes(column.key, part.labels))
    numbers = table.numbers(column.key)
    return Encoded(part, _bins(numbers, part.edges), numbers)


def _by_values(table: Table, column: Declared, origin: Origin) -> Encoded:
    # The top of a long log is enough to know a measurement, and much quicker.
    key, is_long = column.key, len(table) > 10 * _PROBE_ROWS
    (codes,), labels = (table.part(slice(_PROBE_ROWS)) if is_long else table).labels(key)
    if is_long and not _is_continuous(labels, len(table)):
        (codes,), labels = table.labels(key)
    if not labels:
        raise InputError(f"{table.source}: the column {column.name} is empty.")
    if _is_continuous(labels, len(table)):
        numbers, origin = table.numbers(key), attrs.evolve(origin, cut="automatic")
        blank = Attribute(column.name, [0], origin=origin)
        part = (levels if column.role == "action" else cut)(
            blank, numbers[~np.isnan(numbers)], FIRST_CELLS
        )
        return Encoded(provisional(part), _bins(numbers, part.edges or ()), numbers)
    _refuse_unit(table, key, codes, labels)
    _refuse_twins(table, key, codes, labels)
    codes = codes.astype(np.min_scalar_type(-len(labels)), copy=False)
    if type(labels[0]) not in (int, float) or len(labels) < _FEWEST_VALUES[column.role]:
        return Encoded(Attribute(column.name, labels, origin=origin), codes)
    origin = attrs.evolve(origin, cut="values", is_whole=type(labels[0]) is int)
    return Encoded(
        Attribute(column.name, labels, origin=origin), codes, np.array([*labels, np.nan])[codes]
    )


def _bins(numbers: Array, edges: Sequence[float]) -> _AnyCodes:
    codes: _AnyCodes
    if len(edges) > _FEW_EDGES:
        codes = np.searchsorted(edges, numbers, side="right").astype(np.int32)
    else:
        # A pass for each edge has no branches, and beats a binary search.
        codes = np.zeros(len(numbers), dtype=np.int8)
        for edge in edges:
            codes += (numbers >= edge).view(np.int8)
    codes[np.isnan(numbers)] = -1
    return codes


def _is_continuous(labels: Sequence[Any], rows: int) -> bool:
    most = min(_MOST_SETTINGS, max(_FEW_ROWS, rows // 2))
    if len(labels) > most and isinstance(labels[0], str):
        # A word such as NA among the numbers has made them all text.
        return sum(map(bool, map(_FRACTION.fullmatch, labels))) > max(most, len(labels) / 2)
    return len(labels) > most and isinstance(labels[0], float)


def _refuse_twins(table: Table, key: str, codes: Codes, labels: Sequence[Any]) -> None:
    """Labels such as On and on would split the observations of one value between two."""
    seen: dict[str, int] = {}
    for code, label in enumerate(labels if isinstance(labels[0], str) else ()):
        if (twin := seen.setdefault(label.casefold(), code)) != code:
            rare, usual = sorted((code, twin), key=lambda each: np.count_nonzero(codes == each))
            raise table.error(
                key,
                first(codes == rare),
                f"and elsewhere {labels[usual]!r}. Spell it one way; or, if these are two values, "
                "list the column's values under labels.",
            )


def _refuse_unit(table: Table, key: str, codes: Codes, labels: Sequence[Any]) -> None:
    """A unit below the header would become a label, and turn all the numbers into text."""
    top = labels[codes[0]]
    if codes[0] < 0 or not isinstance(top, str) or not _UNIT.fullmatch(top):
        return
    is_top = codes == codes[0]
    if len(table) >= _FEW_ROWS and np.count_nonzero(is_top) == 1:
        below = table.without(is_top).labels(key).labels
        if below and not isinstance(below[0], str):
            raise table.error(
                key,
                0,
                "and all below it are numbers. If this row holds units, remove it; "
                "if not, list the column's values under labels.",
            )
