"""Cells as labels: whole numbers, other numbers or truth values if all are, and else text."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpdframe.core.attributes import Label, label_text
from fpdframe.core.errors import located, unknown
from fpdframe.io.tables.cells import (
    CODED,
    TEXT,
    Cells,
    Codes,
    distinct,
    empty_as_null,
    first,
    from_numpy,
    from_texts,
    matches,
    pieces,
    spread,
    to_mask,
    to_numpy,
)
from fpdframe.io.tables.numerals import Notation, read_numbers

_WHOLE = r"(?:0|-?[1-9]\d{0,17})"
_TRUTHS = ("True|False", "TRUE|FALSE", "true|false")


class Labels(NamedTuple):
    """Columns as labels."""

    #: For each column, each row's position in ``labels``, or −1 where the cell is empty.
    codes: tuple[Codes, ...]
    #: The distinct labels of all the columns, sorted.
    labels: tuple[Any, ...]


def read_labels(columns: Sequence[Cells], notation: Notation) -> Labels:
    """Columns that share one set of labels, typed and sorted together."""
    if any(cells.values.type != CODED for cells in columns) and (numbered := _numbered(columns)):
        return numbered
    codes, texts = zip(*(_distinct_texts(cells.values) for cells in columns), strict=True)
    shared, together = distinct(pa.concat_arrays(texts))
    maps = np.split(shared, np.cumsum([len(each) for each in texts[:-1]], dtype=int))

    def place(code: int) -> str:
        rows = (spread(own, map_ == code, False) for own, map_ in zip(codes, maps, strict=True))
        return columns[0].place(first(next(each for each in rows if each.any())))

    notation = notation if any(cells.is_text for cells in columns) else Notation(".", ".")
    labels, ranks = _sorted(_typed(Cells(columns[0].name, together, place), notation))
    return Labels(
        tuple(spread(own, ranks[map_], -1) for own, map_ in zip(codes, maps, strict=True)), labels
    )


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
        (value,) = _typed(cell, notation).to_pylist()
        if value not in known:
            with located(cells.place(row)):
                raise unknown(f"value of {cells.name}", value, labels)
        positions[code] = known[value]
    return spread(codes, np.array(positions, np.int32), -1)


def _numbered(columns: Sequence[Cells]) -> Labels | None:
    """Columns of small whole numbers, coded by a table, which is much quicker than by hashing."""
    numbers = []
    for cells in columns:
        if (own := _small_numbers(cells.values)) is None:
            return None
        numbers.append(own)
    if (size := max(int(own.max()) for own in numbers) + 1) > 4 * len(numbers[0]):
        return None
    is_used = np.zeros(size, dtype=bool)
    for own in numbers:
        is_used[own] = True
    ranks = np.cumsum(is_used, dtype=np.int32) - 1
    labels = tuple(np.flatnonzero(is_used).tolist())
    return Labels(tuple(spread(own, ranks, -1) for own in numbers), labels)


def _small_numbers(values: pa.Array) -> Codes | None:
    """The cells as numbers, if all are whole, not negative, and spelt with no leading zero."""
    if values.null_count or not len(values):
        return None
    if values.type == CODED:
        codes, texts = distinct(values)
        numbers = _small_numbers(texts)
        return None if numbers is None else spread(codes, numbers, -1)
    if values.type != TEXT and not pa.types.is_integer(values.type):
        return None
    parts = []
    for piece in pieces(values):
        try:
            part = piece.cast(pa.int32())
        except pa.ArrowInvalid:
            return None
        if piece.type == TEXT and not part.cast(TEXT).equals(piece):
            return None
        parts.append(to_numpy(part, np.int32))
    whole: Codes = np.concatenate(parts)
    return whole if whole.min() >= 0 else None


def _sorted(values: pa.Array) -> tuple[tuple[Any, ...], Codes]:
    """The distinct values in order, and the position of each value among them."""
    labels = pc.unique(values)
    labels = labels.take(pc.sort_indices(labels))
    return tuple(labels.to_pylist()), to_numpy(pc.index_in(values, labels), np.int32)


def _distinct_texts(values: pa.Array) -> tuple[Codes, pa.Array]:
    codes, texts = distinct(values)
    texts = texts.cast(TEXT)
    trimmed = empty_as_null(pc.utf8_trim_whitespace(texts))
    if trimmed.equals(texts):
        return codes, texts
    merged, texts = distinct(trimmed)
    return spread(codes, merged, -1), texts


def _typed(cells: Cells, notation: Notation) -> pa.Array:
    """Distinct texts as the labels that they stand for."""
    texts = cells.values
    if matches(texts, _WHOLE).all():
        return texts.cast(pa.int64())
    marks = ".," if notation.likely == "," else "."
    if matches(texts, rf"-?(?:0|[1-9]\d{{0,14}})(?:[{marks}]\d+)?(?:[eE][-+]\d\d?)?").all():
        numbers = read_numbers(cells, notation)
        if (numbers == numbers.round()).all() and (abs(numbers) < 2**53).all():
            return from_numpy(numbers.astype(np.int64))
        # 1.1 beside 1.10 shows that these are names.
        fractions = numbers[numbers != numbers.round()]
        if len(np.unique(fractions)) == len(fractions):
            return from_numpy(numbers + 0.0)  # −0.0 is 0.0
    if any(matches(texts, truths).all() for truths in _TRUTHS):
        return texts.cast(pa.bool_())
    if to_mask(pc.string_is_ascii(texts)).all():
        return texts
    return from_texts([_tidy(text) for text in texts.to_pylist()])


def _tidy(text: str) -> str:
    """One spelling for an accent, which some systems write apart from its letter."""
    return unicodedata.normalize("NFC", text.strip())
