"""Numbers as people write them: a decimal point or comma, and digits in groups."""

from collections.abc import Sequence
from contextlib import suppress

import attrs
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpdframe.core.arrays import Array
from fpdframe.io.tables.cells import (
    Cells,
    Codes,
    distinct,
    first,
    from_numpy,
    from_texts,
    matches,
    spread,
    to_numpy,
)

#: What programs write for "no value". Among numbers and times it cannot be anything else.
NO_VALUE = r"(?i:|n/?a|nan|nat|null|none|nil|missing|<na>|\\N|#[a-z/0]+[!?]?|-+|[–—?.])"

_OTHER = {".": ",", ",": "."}
_SPACES = " \u00a0\u202f\u2009'’"
_EITHER = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"
_DIVISOR = r" ?/ ?[1-9]\d*"
_PROBE = 1_000


@attrs.frozen
class Notation:
    """What is known of how a table writes its numbers.

    Args:
        decimal: The decimal mark, if the user gave it.
        likely: The mark that the rest of the table suggests. It settles that ``1,234`` has three
            decimals, but never that it is over a thousand.
    """

    decimal: str | None = None
    likely: str | None = "."

    @classmethod
    def of(
        cls, decimal: str | None, delimiter: str | None, sample: Sequence[Sequence[str]]
    ) -> "Notation":
        """The notation of a table, given its delimiter, if any, and its first rows."""
        if decimal is not None:
            return cls(decimal, decimal)
        # With three points, a cell is more likely a network address than a number.
        cells = [cell.strip() for row in sample for cell in row if cell.count(".") != 3]
        marks = _marks_shown(from_texts(cells))
        # Between commas, "1,2" may as well be a pair.
        if len(marks) == 1 and marks[0] != delimiter:
            return cls(None, marks[0])
        return cls(None, None if "," in marks or delimiter == ";" else ".")


def read_numbers(cells: Cells, notation: Notation, *, share: bool = False) -> Array:
    """A column as floats, with NaN where a value is missing."""
    kind = cells.values.type
    if pa.types.is_integer(kind) or kind in (pa.float64(), pa.bool_()):
        numbers = _floats(cells.values)
    else:
        # A 32-bit 18.3 is a little below 18.3, and would fall in the wrong bin; its text is not.
        notation = notation if cells.is_text else Notation(".", ".")
        numbers = _parse(cells.as_text(), notation, share)
    if np.isinf(numbers).any():
        raise cells.error(first(np.isinf(numbers)), f"which is not a finite number. {cells.remedy}")
    return numbers


def _floats(values: pa.Array) -> Array:
    return to_numpy(values.cast(pa.float64(), safe=False), np.float64, np.nan)


def _parse(cells: Cells, notation: Notation, share: bool) -> Array:
    shown = _marks_shown(cells.values.slice(0, _PROBE))
    mark = notation.decimal or (shown[0] if shown else notation.likely)
    # Most columns hold nothing but plain numbers with the expected mark.
    with suppress(pa.ArrowInvalid):
        if mark == ".":
            return _floats(cells.values)
        if mark == "," and not pc.any(pc.match_substring(cells.values, ".")).as_py():
            return _floats(pc.replace_substring(cells.values, ",", "."))

    codes, texts = distinct(cells.values)
    texts = pc.utf8_trim_whitespace(texts)
    texts, divisors = _divided(texts) if share else (texts, 1.0)
    mark = notation.decimal or _decimal_mark(cells, codes, texts, notation.likely)
    texts = pc.replace_substring_regex(texts, f"^{NO_VALUE}$", "nan")
    wrong = ~matches(texts, f"nan|{_number(mark)}")
    if wrong.any():
        is_other = matches(texts, _number(_OTHER[mark]))[first(wrong)]
        raise cells.error(
            first(codes == first(wrong)),
            f"but the decimal mark in this column is {mark!r}. Write all its numbers one way."
            if is_other
            else f"which is not a number. {cells.remedy}",
        )
    texts = pc.replace_substring_regex(texts, f"[{_SPACES}{_OTHER[mark]}]", "")
    texts = pc.replace_substring(pc.replace_substring(texts, mark, "."), "−", "-")
    return spread(codes, _floats(texts) / divisors, np.nan)


def _divided(texts: pa.Array) -> tuple[pa.Array, Array]:
    """Split 70% into 70 and 100, and 1/3 into 1 and 3."""
    texts = pc.replace_substring_regex(texts, f"[{_SPACES}]*%$", "/100")
    divisors = np.ones(len(texts))
    rows = np.flatnonzero(matches(texts, f"[^/]+{_DIVISOR}"))
    divisors[rows] = _floats(pc.replace_substring_regex(texts.take(from_numpy(rows)), ".*/ ?", ""))
    return pc.replace_substring_regex(texts, rf"^([^/]+?){_DIVISOR}$", r"\1"), divisors


def _number(mark: str) -> str:
    """The pattern of a number with this decimal mark. Groups are of three, or Indian."""
    group = f"[{_SPACES}{_OTHER[mark]}]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    return rf"[-+−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+−]?\d+)?"


def _marks_shown(texts: pa.Array) -> list[str]:
    """The decimal marks that some number can only be read with, in order of appearance."""
    point, comma = matches(texts, _number(".")), matches(texts, _number(","))
    only = {".": point & ~comma, ",": comma & ~point}
    return sorted((mark for mark in only if only[mark].any()), key=lambda mark: first(only[mark]))


def _decimal_mark(cells: Cells, codes: Codes, texts: pa.Array, likely: str | None) -> str:
    if shown := _marks_shown(texts):
        return shown[0]
    doubtful = matches(texts, _EITHER)
    if likely is not None:
        doubtful &= ~matches(texts, f".*[{likely}].*")
    if doubtful.any():
        text = texts[first(doubtful)].as_py()
        mark = text[-4]
        raise cells.error(
            first(codes == first(doubtful)),
            f"which may be {text.replace(mark, '')} or have three decimals. "
            f'Set decimal = "{_OTHER[mark]}" for the first, or decimal = "{mark}" for the second.',
        )
    return likely or "."
