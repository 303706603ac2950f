"""One column of a table, which knows where each cell came from."""

import datetime
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpdframe.core.arrays import Mask
from fpdframe.core.errors import InputError

#: Positions among distinct values, and −1 for none.
Codes: TypeAlias = NDArray[np.signedinteger]

TEXT = pd.StringDtype("pyarrow")
#: How Arrow's tables become pandas'. Its own threads would end the process if memory ran out.
LEAN = {"use_threads": False, "split_blocks": True}
#: What programs write for "no value".
NOT_AVAILABLE = r"(?i:n/?a|nan|nat|null|<na>|\\N|#n/a|#[a-z/0]+[!?])"
#: These may be labels, but among numbers and times they can mean nothing else.
NO_VALUE = NOT_AVAILABLE + r"|(?i:none|nil|missing|unavailable|unknown|#[a-z]+|-+|[–—?.])"
SPLIT = "Split a column of lists or vectors into a column for each element, and name those."


@attrs.frozen(eq=False)
class Cells:
    """A column as text, or with the type that its source gave it."""

    #: The cells, under the column's name. The index is what ``place`` takes.
    values: pd.Series
    place: Callable[[int], str] = str
    #: The decimal mark, if the user gave it.
    decimal: str | None = None
    #: The mark that the rest of the table suggests. It settles that ``1,234`` has three decimals,
    #: but never that it is over a thousand.
    likely: str | None = "."
    remedy: str = "Correct the cell."

    def holding(self, values: pd.Series) -> "Cells":
        """Other cells of the same table."""
        return attrs.evolve(self, values=values)

    def error(self, row: int, complaint: str) -> InputError:
        """The error for the cell at a position. The complaint continues "Ti is 'warm', …"."""
        cell = "" if pd.isna(cell := self.values.iloc[row]) else cell_text(cell)
        shown = repr(cell if len(cell) <= 60 else cell[:60] + "…") if cell else "missing"
        place = self.place(self.values.index[row])
        return InputError(f"{place}: {self.values.name} is {shown}, {complaint}")

    def refuse(self, wrong: Mask, complaint: str, codes: Codes | None = None) -> None:
        """Raise the error for the first marked cell, or the first whose code is marked."""
        if wrong.any():
            raise self.error(first(wrong if codes is None else spread(codes, wrong)), complaint)

    def distinct(self, absent: str = "") -> tuple[Codes, pd.Series]:
        """Each cell's code, and the texts. Blank cells and those like ``absent`` have none."""
        text = as_text(self.values).array
        texts = pd.Series(text.categories, dtype=TEXT).str.strip()
        is_used = np.zeros(len(texts) + 1, dtype=bool)
        is_used[text.codes] = True
        merged, texts = texts.where(is_used[:-1] & ~matches(texts, f"|{absent}")).factorize()
        is_same = len(texts) == len(merged)
        codes = text.codes if is_same else spread(text.codes, merged.astype(text.codes.dtype), -1)
        return codes, pd.Series(texts)

    def without(self, marks: Sequence[object]) -> "Cells":
        """The column with the cells empty that have one of these texts or numbers."""
        if not marks:
            return self
        texts = pd.Series([cell_text(mark).strip() for mark in marks])
        numbers = pd.to_numeric(texts, errors="coerce").dropna()
        if self.values.dtype.kind in "fiu":
            return self.holding(self.values.mask(self.values.isin(numbers)))
        codes, own = self.distinct()
        values = pd.to_numeric(own.str.replace(",", ".").astype(object), errors="coerce")
        is_mark = (own.isin(texts) | values.isin(numbers)).to_numpy(bool)
        return self.holding(self.values.mask(spread(codes, is_mark)))


def cell_text(cell: Any) -> str:
    """A cell spelt out. A workbook keeps whole numbers as floats, but shows no decimals."""
    if isinstance(cell, datetime.timedelta):
        hours, rest = divmod(cell, datetime.timedelta(hours=1))
        return f"{hours}:{(datetime.datetime(1970, 1, 1) + rest).time().isoformat()[3:]}"
    if not isinstance(cell, float):
        return str(cell)
    text = str(int(cell) if cell.is_integer() else cell)
    # Among text with decimal commas, the number 1.234 must not pass for over a thousand.
    return text + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text


def as_text(values: pd.Series) -> pd.Series:
    """A column as categories of text."""
    if values.dtype == "category" and values.cat.categories.inferred_type == "string":
        return values
    codes, texts = values.factorize()
    if not isinstance(values.dtype, pd.StringDtype):
        merged, texts = pd.array(list(map(cell_text, texts)), TEXT).factorize()
        codes = spread(codes, merged, -1)
    return pd.Series(pd.Categorical.from_codes(codes, texts), values.index, name=values.name)


def stacked(columns: Sequence[pd.Series]) -> pd.Series:
    """Columns end to end, as text unless they have one type."""
    if len({str(each.dtype) for each in columns}) == 1 and columns[0].dtype != "category":
        return pd.concat(columns).rename(columns[0].name) if len(columns) > 1 else columns[0]
    texts = [as_text(each).array for each in columns]
    texts = [each.rename_categories(each.categories.astype(TEXT)) for each in texts]
    index = columns[0].index.append([each.index for each in columns[1:]])
    return pd.Series(pd.api.types.union_categoricals(texts), index, name=columns[0].name)


def spread(codes: Codes, values: NDArray[Any], null: Any = False) -> NDArray[Any]:
    """One result for each distinct value, turned into one for each cell."""
    return np.append(values, np.array(null, values.dtype))[codes]


def matches(texts: pd.Series, pattern: str) -> Mask:
    """Mark the texts that a regular expression matches from end to end."""
    found = pc.match_substring_regex(pa.array(texts, pa.large_string()), f"^(?:{pattern})$")
    return np.array(found.fill_null(False), dtype=bool)


def first(mask: Mask) -> int:
    """The position of the first mark."""
    return int(mask.argmax())
