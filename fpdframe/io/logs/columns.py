"""The columns of a log that make up its states and its actions."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Attribute
from fpdframe.core.errors import InputError, located, unknown
from fpdframe.core.space import Space
from fpdframe.io.tables.cells import Codes, first
from fpdframe.io.tables.table import Table

#: For each column's name, a mapping with ``edges``, ``labels``, both or neither; or just names.
Columns: TypeAlias = Mapping[str, Mapping[str, Any]] | Sequence[str]

_AnyCodes: TypeAlias = NDArray[np.signedinteger]

#: A column of fractions with more distinct values than this is a measurement, not a setting.
_MOST_SETTINGS = 50
#: With more combinations than this and than rows, the states are only those that the log has.
_ALL_COMBINATIONS = 10_000
_PROBE_ROWS = 10_000
_FEW_EDGES = 24
_FEW_ROWS = 10
_FRACTION = re.compile(r"-?\d+[.,]\d+")
_UNIT = re.compile(r"(?i)(?!(?:n/?a|nan|none|null)$)\D.*")


def declare(role: str, columns: Columns) -> dict[str, Attribute | None]:
    """Each column's attribute, or None where it depends on the values in the log."""
    if not isinstance(columns, Mapping):
        names = (
            columns if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
        )
        columns = {name: {} for name in names}
    if not columns:
        raise InputError(f"{role} must name at least one column of the log.")
    with located(role):
        return {name: _attribute(name, keys) for name, keys in columns.items()}


def _attribute(name: object, keys: object) -> Attribute | None:
    if not isinstance(name, str):
        raise InputError(f"Give each column by its name, not by {name!r}.")
    if not isinstance(keys, Mapping):
        raise InputError(
            f"{name} is given as {keys!r}. Write {name} = {{ edges = [...] }} for bins, "
            f"or {name} = {{}} for the column's own values."
        )
    for key, value in keys.items():
        if key not in ("edges", "labels"):
            raise unknown(f"key of {name}", key, ["edges", "labels"])
        if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
            raise InputError(f"The {key} of {name} must be a list, but are {value!r}.")
    if "edges" in keys:
        return Attribute.binned(name, keys["edges"], keys.get("labels"))
    return Attribute(name, keys["labels"]) if "labels" in keys else None


def encode(
    table: Table, kind: str, declared: Mapping[str, Attribute | None]
) -> tuple[Space, _AnyCodes]:
    """The space that the columns make, and each row's position in it; −1 where one is missing."""
    columns = [_column(table, f"{kind} {name}", name, part) for name, part in declared.items()]
    parts = [part for part, _ in columns]
    combinations = math.prod(len(part.labels) for part in parts)
    if kind == "state" and len(parts) > 1 and combinations > max(_ALL_COMBINATIONS, len(table)):
        return _seen_combinations(parts, np.column_stack([codes for _, codes in columns]))
    space = Space.product(parts, kind)
    positions = columns[0][1]
    for part, codes in columns[1:]:
        combined = positions * np.int32(len(part.labels)) + codes
        positions = np.where((positions | codes) < 0, -1, combined)
    return space, positions


def _seen_combinations(parts: Sequence[Attribute], codes: _AnyCodes) -> tuple[Space, _AnyCodes]:
    whole = (codes >= 0).all(axis=1)
    ranks = np.zeros(np.count_nonzero(whole), dtype=np.int64)
    for part, column in zip(parts, codes[whole].T, strict=True):
        keys = ranks * len(part.labels) + column
        _, firsts, ranks = np.unique(keys, return_index=True, return_inverse=True)
    if not len(ranks):
        raise InputError("No row has a value in every column of the state.")
    positions = np.full(len(codes), -1, dtype=np.int32)
    positions[whole] = ranks
    return Space.combinations(parts, codes[whole][firsts]), positions


def _column(
    table: Table, key: str, name: str, part: Attribute | None
) -> tuple[Attribute, _AnyCodes]:
    if part is None:
        # The top of a long log is enough to refuse a measurement, and much quicker.
        if len(table) > 10 * _PROBE_ROWS:
            _refuse_continuous(table, name, table.part(slice(_PROBE_ROWS)).labels(key).labels)
        (codes,), labels = table.labels(key)
        if not labels:
            raise InputError(f"{table.source}: the column {name} is empty.")
        _refuse_continuous(table, name, labels)
        _refuse_unit(table, key, codes, labels)
        _refuse_twins(table, key, codes, labels)
        return Attribute(name, labels), codes.astype(np.min_scalar_type(-len(labels)), copy=False)
    if part.edges is None:
        return part, table.codes(key, part.labels)
    return part, np.concatenate([_bins(block, part.edges) for block in table.number_blocks(key)])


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


def _refuse_continuous(table: Table, name: str, labels: Sequence[Any]) -> None:
    most = min(_MOST_SETTINGS, max(_FEW_ROWS, len(table) // 2))
    if len(labels) > most and isinstance(labels[0], str):
        # A word such as NA among the numbers has made them all text.
        fractions = {float(text.replace(",", ".")) for text in filter(_FRACTION.fullmatch, labels)}
        labels = sorted(fractions) if len(fractions) > len(labels) / 2 else ()
    if len(labels) > most and isinstance(labels[0], float):
        cuts = np.quantile(labels, [0.2, 0.4, 0.6, 0.8])
        decimals = max(0, -int(np.floor(np.log10(np.diff(cuts).min()))))
        edges = ", ".join(dict.fromkeys(f"{cut:.{decimals}f}" for cut in cuts))
        raise InputError(
            f"{table.source}: {name} looks continuous, with {len(labels):,} or more values between "
            f"{labels[0]:g} and {labels[-1]:g}. Cut it into bins, as in "
            f"{name} = {{ edges = [{edges}] }}, or list its values under labels."
        )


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
