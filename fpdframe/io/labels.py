"""Cells as labels: whole numbers, other numbers or truth values if all are, and else text."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpdframe.core.attributes import Label, label_text
from fpdframe.core.errors import located, unknown
from fpdframe.io.cells import (
    TEXT,
    Cells,
    Codes,
    distinct,
    empty_as_null,
    first,
    matches,
    spread,
    to_numpy,
)
from fpdframe.io.numerals import Notation, read_numbers

_WHOLE = r"(?:0|-?[1-9]\d{0,17})"
_TRUTHS = ({"True", "False"}, {"TRUE", "FALSE"}, {"true", "false"})


class Labels(NamedTuple):
    """Columns as labels."""

    #: For each column, each row's position in ``labels``, or −1 where the cell is empty.
    codes: tuple[Codes, ...]
    #: The distinct labels of all the columns, sorted.
    labels: tuple[Any, ...]


def read_labels(columns: Sequence[Cells], notation: Notation) -> Labels:
    """Columns that share one set of labels, typed and sorted together."""
    if len({cells.values.type for cells in columns}) > 1:
        columns = [cells.as_text() for cells in columns]
    codes, values = _encode(columns, notation)
    labels, ranks = np.unique(values, return_inverse=True)
    codes = spread(codes, ranks.astype(np.int32), -1)
    return Labels(tuple(np.split(codes, len(columns))), tuple(labels.tolist()))


def match_labels(cells: Cells, notation: Notation, labels: Sequence[Label]) -> Codes:
    """Each row's position among the given labels, or −1 where the cell is empty."""
    spelt = {_tidy(label_text(label)): position for position, label in enumerate(labels)}
    known = {label: position for position, label in enumerate(labels)}
    codes, texts = _distinct_texts(cells.values)
    positions = [spelt.get(_tidy(text), -1) for text in texts.to_pylist()]
    for code in (code for code, position in enumerate(positions) if position < 0):
        # The label 1 also matches the cell 1.0.
        row = first(codes == code)
        cell = Cells(cells.name, texts.slice(code, 1), lambda _, row=row: cells.place(row))  # type: ignore[misc]
        (value,) = _typed(cell, notation).tolist()
        if value not in known:
            with located(cells.place(row)):
                raise unknown(f"value of {cells.name}", value, labels)
        positions[code] = known[value]
    return spread(codes, np.array(positions, np.int32), -1)


def _encode(columns: Sequence[Cells], notation: Notation) -> tuple[Codes, NDArray[Any]]:
    """Codes for the columns end to end, and the value of each code; values may repeat."""
    head, rows = columns[0], len(columns[0].values)
    joined = pa.concat_arrays([each.values for each in columns]) if columns[1:] else head.values
    codes, texts = _distinct_texts(joined)
    notation = notation if head.is_text else Notation(".", ".")

    def place(code: int) -> str:
        return head.place(first(codes == code) % rows)

    return codes, _typed(Cells(head.name, texts, place), notation)


def _distinct_texts(values: pa.Array) -> tuple[Codes, pa.Array]:
    codes, texts = distinct(values)
    texts = texts.cast(TEXT)
    trimmed = empty_as_null(pc.utf8_trim_whitespace(texts))
    if trimmed.equals(texts):
        return codes, texts
    merged, texts = distinct(trimmed)
    return spread(codes, merged, -1), texts


def _typed(cells: Cells, notation: Notation) -> NDArray[Any]:
    """Distinct texts as the labels that they stand for."""
    texts = cells.values
    if matches(texts, _WHOLE).all():
        return to_numpy(texts.cast(pa.int64()), np.int64)
    marks = ".," if notation.likely == "," else "."
    if matches(texts, rf"-?(?:0|[1-9]\d{{0,14}})(?:[{marks}]\d+)?(?:[eE][-+]\d\d?)?").all():
        numbers = read_numbers(cells, notation)
        if (numbers == numbers.round()).all() and (abs(numbers) < 2**53).all():
            return numbers.astype(np.int64)
        # 1.1 beside 1.10 shows that these are names.
        fractions = numbers[numbers != numbers.round()]
        if len(np.unique(fractions)) == len(fractions):
            return numbers
    words = [_tidy(text) for text in texts.to_pylist()]
    if any(truths.issuperset(words) for truths in _TRUTHS):
        return np.array([word.lower() == "true" for word in words])
    return np.array(words, dtype=object)


def _tidy(text: str) -> str:
    """One spelling for an accent, which some systems write apart from its letter."""
    return unicodedata.normalize("NFC", text.strip())
