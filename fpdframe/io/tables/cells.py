"""One column of a table, held by Arrow, and the ways from there to NumPy.

Arrow's own conversions to and from Python and NumPy import pandas, which takes several times as
long as reading a small file. The ones here use the buffers directly.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import InputError

Codes = NDArray[np.int32]

TEXT = pa.large_string()
#: Text in which each distinct value is kept once.
CODED = pa.dictionary(pa.int32(), TEXT)

CORRECT = "Correct the cell."
CORRECT_OR_LIST = "Correct or empty the cell, or list its text under the key missing."

_BLOCK = 1 << 16


@attrs.frozen(eq=False)
class Cells:
    """The cells of one column, of which the empty ones are null.

    Args:
        name: What messages call the column.
        values: The cells: text from a CSV file, which may be in pieces, or of the type that
            the source gave them.
        place: Names a row's place in the source.
        remedy: What the user can do about a cell that holds no value.
    """

    name: str
    values: pa.Array
    place: Callable[[int], str]
    remedy: str = CORRECT

    @property
    def is_text(self) -> bool:
        """Whether the cells have yet to be interpreted."""
        return bool(self.values.type in (TEXT, CODED))

    def as_text(self) -> "Cells":
        """The same cells, spelt out."""
        return attrs.evolve(self, values=self.values.cast(TEXT))

    def error(self, row: int, complaint: str) -> InputError:
        """The error for one cell. The complaint continues "Ti is 'warm', …"."""
        cell = self.values.slice(row, 1).cast(TEXT)[0].as_py() or ""
        cell = cell if self.is_text else re.sub(r"(?<=:\d\d)\.0+(?!\d)", "", cell)
        shown = repr(cell if len(cell) <= 60 else cell[:60] + "…") if cell else "missing"
        return InputError(f"{self.place(row)}: {self.name} is {shown}, {complaint}")


def joined(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The values in one piece."""
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def release_memory() -> None:
    """Hand back what Arrow has freed, which would otherwise add to what NumPy takes next."""
    pa.default_memory_pool().release_unused()


def to_numpy(values: pa.Array, dtype: Any, null: Any = 0) -> NDArray[Any]:
    """An Arrow array of fixed width as ``dtype``, which must be the type of its buffer."""
    if not len(values):
        return np.empty(0, dtype)
    values = joined(values)
    array = np.frombuffer(values.buffers()[1], dtype, values.offset + len(values))[values.offset :]
    if values.null_count:
        array = array.copy()
        array[~is_valid(values)] = null
    return array


def is_valid(values: pa.Array) -> Mask:
    """Mark the cells that are not null."""
    return to_mask(values.is_valid()) if values.null_count else np.ones(len(values), dtype=bool)


def to_mask(flags: pa.Array) -> Mask:
    """Arrow's booleans as NumPy's; a null is false."""
    if not len(flags):
        return np.empty(0, dtype=bool)
    flags = joined(flags)
    bits = np.frombuffer(flags.buffers()[1], np.uint8)
    mask = np.unpackbits(bits, count=flags.offset + len(flags), bitorder="little").view(bool)
    return mask[flags.offset :] & is_valid(flags) if flags.null_count else mask[flags.offset :]


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """Numbers as an Arrow array."""
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def from_texts(texts: Sequence[str]) -> pa.Array:
    """Strings as an Arrow array."""
    encoded = [text.encode() for text in texts]
    return cut(b"".join(encoded), np.cumsum([0, *map(len, encoded)], dtype=np.int64))


def cut(data: Any, bounds: NDArray[np.int64]) -> pa.Array:
    """The texts that lie between successive bounds in a buffer of UTF-8, without a copy."""
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(data)]
    return pa.Array.from_buffers(TEXT, len(bounds) - 1, buffers)


def from_python(cells: Sequence[Any]) -> pa.Array:
    """Python's objects as floats if all are, and otherwise as text."""
    if all(type(cell) is float or cell == "" for cell in cells):
        return from_numpy(np.array([np.nan if cell == "" else cell for cell in cells], float))
    return from_texts([cell_text(cell) for cell in cells])


def cell_text(cell: Any) -> str:
    """A cell spelt out. A workbook keeps whole numbers as floats, but shows no decimals."""
    if not isinstance(cell, float):
        return str(cell)
    text = str(int(cell) if cell.is_integer() else cell)
    # Among text with decimal commas, the number 1.234 must not pass for over a thousand.
    return text + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text


def with_nulls(values: pa.Array, nulls: Mask) -> pa.Array:
    """The same values, with the marked ones null."""
    if not (nulls.any() and (nulls & is_valid(values)).any()):
        return values
    return pc.if_else(
        from_numpy(nulls.view(np.uint8)).cast(pa.bool_()),
        pa.nulls(len(values), values.type),
        values,
    )


def empty_as_null(texts: pa.Array) -> pa.Array:
    """The same texts, with the empty ones null."""
    return with_nulls(texts, is_short(texts, 0))


def is_short(texts: pa.Array, most: int) -> Mask:
    """Mark the texts that have at most so many bytes."""
    marks = (np.diff(bounds_of(piece)) <= most for piece in pieces(texts))
    return np.concatenate([np.empty(0, bool), *marks])


def pieces(values: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    """The values in runs that fit the cache, none empty, without a copy."""
    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    return [chunk[rows] for chunk in chunks for rows in blocks(len(chunk))]


def bounds_of(texts: pa.Array) -> NDArray[np.int64]:
    """Where each text begins in the array's buffer, and where the last ends."""
    return np.frombuffer(texts.buffers()[1], np.int64, texts.offset + len(texts) + 1)[
        texts.offset :
    ]


def blank_cells(values: pa.Array) -> Mask:
    """Mark the cells that are null or hold only spaces."""
    if values.type == CODED:
        blank = blank_cells(values.dictionary)
        if blank.any() or values.null_count:
            return spread(to_numpy(values.indices, np.int32, -1), blank, True)
    elif values.type == TEXT:
        return ~is_valid(values) | is_short(values, 0) | to_mask(pc.utf8_is_space(values))
    return ~is_valid(values)


def distinct(values: pa.Array) -> tuple[Codes, pa.Array]:
    """A code for each cell, −1 for a null, and the distinct values."""
    if values.type == CODED:
        return in_use(to_numpy(values.indices, np.int32, -1), values.dictionary)
    encoded = joined(values).dictionary_encode()
    return to_numpy(encoded.indices, np.int32, -1), encoded.dictionary


def in_use(codes: Codes, values: pa.Array) -> tuple[Codes, pa.Array]:
    """Drop the values that no code stands for, and renumber the others."""
    is_used = np.zeros(len(values) + 1, dtype=bool)
    for block in blocks(len(codes)):
        is_used[codes[block]] = True
        if is_used[:-1].all():
            return codes, values
    renumbered = np.cumsum(is_used[:-1], dtype=np.int32) - 1
    return spread(codes, renumbered, -1), values.take(from_numpy(np.flatnonzero(is_used[:-1])))


def spread(codes: Codes, values: NDArray[Any], null: Any) -> NDArray[Any]:
    """One result for each distinct value, turned into one for each cell."""
    values = np.append(values, np.array(null, values.dtype))
    result = np.empty(len(codes), values.dtype)
    for block in blocks(len(codes)):
        values.take(codes[block], out=result[block], mode="wrap")
    return result


def blocks(size: int) -> Iterator[slice]:
    """Slices that fit the cache; NumPy copies an index of 32 bits to 64 before it uses it."""
    return (slice(start, start + _BLOCK) for start in range(0, size, _BLOCK))


def matches(texts: pa.Array, pattern: str) -> Mask:
    """Mark the texts that a regular expression matches from end to end."""
    return to_mask(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def first(mask: Mask) -> int:
    """The position of the first mark."""
    return int(mask.argmax())
