"""Finding a table's header row, and the wanted columns in it."""

import difflib
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypeAlias

import attrs

from fpdframe.core.errors import InputError, listing, unknown

#: The header must be among this many rows at the top.
HEADER_ROWS = 200

Holds: TypeAlias = Literal["numbers", "labels", "times"]


@attrs.frozen(init=False)
class Column:
    """A column that is wanted from a table.

    Args:
        choices: Names, and perhaps a position from 0. The first that the header has is taken.
        optional: Whether the table may lack the column.
        holds: How the column will be asked for, if only in one way. A text file is then
            converted as it is read, which is faster.
    """

    choices: tuple[str | int, ...]
    optional: bool
    holds: Holds | None

    def __init__(
        self, *choices: str | int, optional: bool = False, holds: Holds | None = None
    ) -> None:
        for choice in choices:
            if not (isinstance(choice, str) or (type(choice) is int and choice >= 0)):
                raise InputError(
                    f"A column is given by its name or by its position from 0, not by {choice!r}."
                )
        self.__attrs_init__(choices, optional, holds)

    @property
    def names(self) -> list[str]:
        """The choices that are names."""
        return [choice for choice in self.choices if isinstance(choice, str)]


Wanted: TypeAlias = Mapping[str, Column]


def fold(name: str) -> str:
    """A name without its letter case and stray spaces; an underscore counts as a space."""
    plain = unicodedata.normalize("NFKC", name).replace("_", " ").replace("\ufeff", "")
    return " ".join(plain.casefold().split())


def best_header(rows: Iterable[Sequence[str]], wanted: Wanted) -> int:
    """Which of the rows is most like the header.

    That is the one with most of the wanted names. A title may hold them too, so a tie goes to
    a later row with more cells, unless that would pass over rows of data. Where names are
    missing, near misses count, so that the error speaks of the right row.
    """
    names = [{fold(name) for name in column.names} for column in wanted.values()]
    rows = list(rows)

    def found(row: Sequence[str]) -> int:
        # Folding a row at once is much quicker than cell by cell, and rules out most rows.
        text = fold(" ".join(row))
        possible = [each for each in names if any(name in text for name in each)]
        cells = set(map(fold, row)) if possible else set()
        return sum(not each.isdisjoint(cells) for each in possible)

    def near(row: Sequence[str]) -> int:
        cells = {fold(cell) for cell in row if any(map(str.isalpha, cell))}
        return sum(
            bool(difflib.get_close_matches(name, cells, n=1)) for each in names for name in each
        )

    scores = [found(row) for row in rows]
    if not (most := max(scores)):
        misses = [(near(row), len(row) if any(row) else 0) for row in rows]
        return misses.index(max(misses))
    filled = [sum(map(bool, row)) for row in rows]
    best = scores.index(most)
    for row in range(best + 1, len(rows)):
        if scores[row] == most and filled[row] > filled[best]:
            best = row
        elif filled[row] >= filled[best] > 1:
            break
    return best


def locate(header: Sequence[str], wanted: Wanted) -> dict[str, int]:
    """The position of each wanted column that the header has."""
    positions = {}
    for key, column in wanted.items():
        found = (_position(header, choice) for choice in column.choices)
        position = next((each for each in found if each is not None), None)
        if position is not None:
            positions[key] = position
        elif not column.optional:
            raise _absent(header, column)
    return positions


def _position(header: Sequence[str], choice: str | int) -> int | None:
    if isinstance(choice, int):
        return choice if choice < len(header) else None
    alike = [position for position, cell in enumerate(header) if fold(cell) == fold(choice)]
    found = [position for position in alike if header[position].strip() == choice] or alike
    if len(found) > 1:
        raise InputError(
            f"{len(found)} columns are called {choice!r}, at positions {listing(found)} from 0. "
            "Rename all but one."
        )
    return found[0] if found else None


def _absent(header: Sequence[str], column: Column) -> InputError:
    if not column.names:
        return InputError(
            f"There is no column at position {column.choices[0]}. Positions count from 0, and "
            f"the header has {len(header)} columns: {listing(header)}."
        )
    name, *others = column.names
    error = unknown("column", name, [cell.strip()[:60] for cell in header if cell.strip()])
    if name.strip().isdecimal():
        return InputError(
            f"{error} For the column at position {name}, write {name} without quotes."
        )
    return InputError(f"{error} It may also be called {listing(others)}.") if others else error
