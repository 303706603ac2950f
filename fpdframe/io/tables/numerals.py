"""Numbers as people write them: a decimal point or comma, digits in groups, and a unit."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from fpdframe.core.arrays import Array
from fpdframe.io.tables.cells import NO_VALUE, TEXT, Cells, Codes, first, matches, spread

_OTHER = {".": ",", ",": "."}
_SPACES = " \u00a0\u202f\u2009'’"
_EITHER = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"
_WITH_UNIT = re.compile(r"([$€£¥]\s?)?[-+−]?[\d.,\s'’]*\d(\s*[^\d\s.,:+-][^\d]*[23]?)?")


def read_numbers(cells: Cells, *, share: bool = False) -> Array:
    """A column as finite floats, or NaN where missing. A ``share`` may be 70% or 1/3."""
    if cells.values.dtype.kind in "fiub":
        numbers: Array = cells.values.to_numpy(np.float64, na_value=np.nan)
    else:
        codes, texts = cells.distinct(NO_VALUE)
        texts, divisors = _divided(texts) if share else (without_unit(texts), 1.0)
        numbers = spread(codes, parse_numbers(cells, codes, texts) / divisors, np.nan)
    cells.refuse(np.isinf(numbers), f"which is not a finite number. {cells.remedy}")
    return numbers


def parse_numbers(cells: Cells, codes: Codes, texts: pd.Series) -> Array:
    """The distinct texts of a column as numbers, all with one decimal mark."""
    mark = cells.decimal or _decimal_mark(cells, codes, texts)
    wrong = ~matches(texts, f"{_number(mark)}|[-+]?(?i:inf|infinity)")
    is_other = wrong & matches(texts, _number(_OTHER[mark]))
    cells.refuse(wrong & ~is_other, f"which is not a number. {cells.remedy}", codes)
    one_way = f"but the decimal mark in this column is {mark!r}. Write all its numbers one way."
    cells.refuse(is_other, one_way, codes)
    texts = texts.str.replace(f"[{_SPACES}{_OTHER[mark]}]", "", regex=True)
    return np.asarray(texts.str.replace(mark, ".").str.replace("−", "-").astype("float64[pyarrow]"))


def without_unit(texts: pd.Series) -> pd.Series:
    """The texts less the unit that every one of them has, if they have one."""
    found = _WITH_UNIT.fullmatch(texts[0]) if len(texts) else None
    before, after = (each.strip() for each in found.groups("")) if found else ("", "")
    if (before or after) and (texts.str.startswith(before) & texts.str.endswith(after)).all():
        return texts.str.slice(len(before), -len(after) or None).str.strip()
    return texts


def likely_mark(rows: Iterable[Sequence[str]], delimiter: str | None = None) -> str | None:
    """The decimal mark that a table's first rows and its delimiter suggest, if any."""
    # With three points, a cell is more likely a network address than a number.
    cells = [cell.strip() for row in rows for cell in row if cell.count(".") != 3]
    marks = _marks_shown(pd.Series(cells, dtype=TEXT))
    if len(marks) == 1 and marks[0] != delimiter:  # between commas, "1,2" may as well be a pair
        return marks[0]
    return None if "," in marks or delimiter == ";" else "."


def _divided(texts: pd.Series) -> tuple[pd.Series, Array]:
    """Split 70% into 70 and 100, and 1/3 into 1 and 3."""
    texts = texts.str.replace(f"[{_SPACES}]*%$", "/100", regex=True)
    is_fraction = matches(texts, r"[^/]+/ ?[1-9]\d*")
    divisors = texts.str.replace(".*/", "", regex=True).where(is_fraction, "1").to_numpy(float)
    return texts.mask(is_fraction, texts.str.replace(" ?/.*", "", regex=True)), divisors


def _number(mark: str) -> str:
    """The pattern of a number with this decimal mark. Groups are of three, or Indian."""
    group = f"[{_SPACES}{_OTHER[mark]}]"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
    return rf"[-+−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+−]?\d+)?"


def _marks_shown(texts: pd.Series) -> list[str]:
    """The decimal marks that some number can only be read with, in order of appearance."""
    point, comma = matches(texts, _number(".")), matches(texts, _number(","))
    only = {".": point & ~comma, ",": comma & ~point}
    return sorted((mark for mark in only if only[mark].any()), key=lambda mark: first(only[mark]))


def _decimal_mark(cells: Cells, codes: Codes, texts: pd.Series) -> str:
    if shown := _marks_shown(texts):
        return shown[0]
    doubtful = matches(texts, _EITHER) & ~matches(texts, f".*[{cells.likely or ' '}].*")
    if doubtful.any():
        mark = (text := texts[first(doubtful)])[-4]
        raise cells.error(
            first(codes == first(doubtful)),
            f"which may be {text.replace(mark, '')} or have three decimals. "
            f'Set decimal = "{_OTHER[mark]}" for the first, or decimal = "{mark}" for the second.',
        )
    return cells.likely or "."
