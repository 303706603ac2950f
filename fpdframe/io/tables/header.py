"""The top of a table: its header row, and the wanted columns in it."""

import difflib
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import attrs
import pandas as pd

from fpdframe.core.errors import InputError, listing, unknown

#: The header must be among this many rows at the top, and as many below it are the sample.
TOP_ROWS = 200
_TOTALS = ("total", "totals", "grand total", "sum")
#: These are common labels too.
_STATISTICS = ("average", "avg", "mean", "median", "min", "minimum", "max", "maximum", "count")


class Column(NamedTuple):
    """A column that is wanted from a table."""

    #: Names, or a position from 0. The first that the header has is taken.
    choices: Sequence[str | int]
    optional: bool = False
    #: How it will be read, if that is known. Plain text is then converted at once, which is faster.
    holds: Literal["numbers", "times", "wall times", "labels", "text"] | None = None


Wanted: TypeAlias = Mapping[str, Column]


@attrs.frozen(eq=False)
class Part:
    """What one file or DataFrame holds."""

    header: Sequence[str]
    #: The first rows, spelt out.
    top: Sequence[Sequence[str]]
    #: The wanted columns by their position, with the source's own numbers for the rows.
    frame: pd.DataFrame
    #: What those numbers count.
    unit: str
    #: The decimal mark that it suggests.
    likely: str | None = "."
    #: The numbers of the blank rows that have cells, such as ``,,``.
    empty_rows: Sequence[int] = ()


def fold(name: str) -> str:
    """A name without its letter case and stray spaces; an underscore counts as a space."""
    plain = unicodedata.normalize("NFKC", name).replace("_", " ").replace("\ufeff", "")
    return " ".join(plain.casefold().split())


def is_blank(row: Sequence[Any]) -> bool:
    """Whether a row holds nothing but spaces."""
    return not any(str(cell).strip() for cell in row)


def best_header(rows: Sequence[Sequence[str]], wanted: Wanted) -> int:
    """Which of the rows is most like the header: the one with most of the wanted names.

    A title may hold them too, so a tie goes to a later row with more cells, unless that would pass
    over data. If no row has any, near misses count, so that the error speaks of the right row.
    """
    names = [{fold(x) for x in column.choices if isinstance(x, str)} for column in wanted.values()]
    folded = [set(map(fold, row)) for row in rows]
    scores, filled = [sum(map(bool, map(row.intersection, names))) for row in folded], []
    if not max(scores):
        words = ([cell for cell in row if any(map(str.isalpha, cell))] for row in folded)
        near = difflib.get_close_matches
        misses = [sum(bool(near(name, row)) for name in set().union(*names)) for row in words]
        return max(range(len(rows)), key=lambda row: (misses[row], len(rows[row]) * any(rows[row])))
    best, filled = scores.index(max(scores)), [sum(map(bool, row)) for row in rows]
    for row in range(best + 1, len(rows)):
        if scores[row] == scores[best] and filled[row] > filled[best]:
            best = row
        elif filled[row] >= filled[best] > 1:
            break
    return best


def split_top(
    rows: Sequence[Sequence[str]], wanted: Wanted, header: bool | None
) -> tuple[int, Sequence[str]]:
    """Which row the table begins at, and the names of its columns."""
    if header is False:
        at = max(range(len(rows)), key=lambda row: len(rows[row]) * any(rows[row]))
        return at, list(map(str, range(len(rows[at]))))
    names = rows[at := best_header(rows, wanted)]
    asked = [str(column.choices[0]) for column in wanted.values()]
    positions = list(map(str, range(len(names))))
    is_named = any(isinstance(column.choices[0], str) for column in wanted.values())
    if header is None and is_named and set(asked) <= set(positions) and names != positions:
        raise InputError(
            f"The columns are given as {listing(asked)}. If the file has no header and these are "
            "positions from 0, set header = false; if they are names, header = true."
        )
    return at, names


def locate(header: Sequence[str], wanted: Wanted) -> dict[str, int]:
    """The position of each wanted column that the header has."""
    found = {key: [_position(header, x) for x in column.choices] for key, column in wanted.items()}
    return {key: next(x for x in each if x >= 0) for key, each in found.items() if max(each) >= 0}


def _position(header: Sequence[str], choice: str | int) -> int:
    if type(choice) is int and choice >= 0:
        return choice if choice < len(header) else -1
    if not isinstance(choice, str):
        raise InputError(f"Give a column by its name or its position from 0, not by {choice!r}.")
    alike = [position for position, cell in enumerate(header) if fold(cell) == fold(choice)]
    found = [position for position in alike if header[position].strip() == choice] or alike
    if len(found) > 1:
        raise InputError(
            f"{len(found)} columns are called {choice!r}, at positions {listing(found)} from 0. "
            "Rename all but one."
        )
    return found[0] if found else -1


def absent(header: Sequence[str], column: Column) -> InputError:
    """The error for a column that the header lacks."""
    name, *others = column.choices
    if isinstance(name, int):
        return InputError(f"There is no column at position {name} from 0, in {listing(header)}.")
    hint = f" It may also be called {listing(others)}." * bool(others)
    hint += f" For the column at position {name}, write {name} without quotes." * name.isdecimal()
    names = [cell.strip()[:60] for cell in header if cell.strip()]
    return InputError(f"{unknown('column', name, names)}{hint}")


def check_last_row(last: Sequence[str], top: Sequence[Sequence[str]]) -> None:
    """Refuse a row of totals, whose numbers would pass for data."""
    at, word = next(((at, cell) for at, cell in enumerate(last) if cell.strip()), (0, ""))
    others = [row for row in top if row != last]
    above = (row[at].strip(" -") for row in others if at < len(row))
    words = _TOTALS + _STATISTICS * all(not cell[:1].isalpha() for cell in above)
    if others and word.strip(" :").casefold() in words and not any(word in row for row in others):
        raise InputError(f"The last row begins with {word!r}, so it is not data. Remove it.")
