"""Cells as labels: whole numbers, other numbers or truth values if all are, and else text."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from fpdframe.core.attributes import Label, label_text
from fpdframe.core.errors import InputError, located, unknown
from fpdframe.io.tables.cells import NOT_AVAILABLE, Cells, Codes, first, matches, spread
from fpdframe.io.tables.numerals import parse_numbers, read_numbers

_TRUTHS = ("True|False", "TRUE|FALSE", "true|false")


def read_labels(cells: Cells, absent: str = "") -> tuple[Codes, tuple[Any, ...]]:
    """Each cell's position among the sorted labels, and these. ``absent`` texts are missing."""
    if cells.values.dtype.kind in "iub":
        codes, values = cells.values.factorize()
    else:
        codes, texts = cells.distinct(absent)
        values = _typed(cells, codes, texts)
    ranks, labels = pd.Series(values).factorize(sort=True)
    return spread(codes, ranks.astype(np.min_scalar_type(~len(labels))), -1), tuple(labels.tolist())


def match_labels(cells: Cells, labels: Sequence[Label]) -> Codes:
    """Each cell's position among the given labels, by its spelling or else by its value."""
    known: dict[Any, int] = {label: position for position, label in enumerate(labels)}
    known |= {_tidy(label_text(label)): position for position, label in enumerate(labels)}
    codes, texts = cells.distinct()
    positions = np.array([known.get(_tidy(text), -1) for text in texts], np.int32)
    is_numeric = not any(isinstance(label, str) for label in labels)
    for code in np.flatnonzero((positions < 0) & ~(matches(texts, NOT_AVAILABLE) & is_numeric)):
        cell = cells.holding(cells.values.iloc[[first(codes == code)]])
        (value,) = read_labels(cell)[1]
        if is_numeric and isinstance(value, str):
            with suppress(InputError):
                value = float(read_numbers(cell)[0])  # it has a unit
        if value not in known:
            with located(cells.place(cell.values.index[0])):
                raise unknown(f"value of {cells.values.name}", value, labels)
        positions[code] = known[value]
    return spread(codes, positions, -1)


def _typed(cells: Cells, codes: Codes, texts: pd.Series) -> Any:
    """Distinct texts as the labels that they stand for."""
    if matches(texts, r"0|-?[1-9]\d{0,17}").all():
        return np.asarray(texts.astype("int64[pyarrow]"))
    marks = ".," if cells.likely == "," else "."
    if matches(texts, rf"-?(?:0|[1-9]\d{{0,14}})(?:[{marks}]\d+)?(?:[eE][-+]\d\d?)?").all():
        numbers = parse_numbers(cells, codes, texts)
        fractions = numbers[numbers != numbers.round()]
        if not len(fractions) and (abs(numbers) < 2**53).all():
            return numbers.astype(np.int64)
        if len(np.unique(fractions)) == len(fractions):  # 1.1 beside 1.10 shows that they are names
            return numbers + 0.0  # −0.0 is 0.0
    if any(matches(texts, truths).all() for truths in _TRUTHS):
        return matches(texts, "(?i:true)")
    return np.array(list(map(_tidy, texts.tolist())), object)


def _tidy(text: str) -> str:
    """One spelling for an accent, which some systems write apart from its letter."""
    return unicodedata.normalize("NFC", text.strip())
