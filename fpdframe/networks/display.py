"""Results as tables, for a terminal, a notebook and pandas."""

import html
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fpdframe.core.attributes import label_text
from fpdframe.core.text import aligned

if TYPE_CHECKING:
    import pandas as pd

#: Rows of a table, and decisions of a solution, that printing shows.
SHOWN = 32


def cell_text(cell: Any) -> str:
    """A label or a number as a table shows it; a dash where there is none."""
    if cell is None:
        return "–"
    return f"{cell + 0.0:.8g}" if isinstance(cell, float) else label_text(cell)


class TabularResult(ABC):
    """A result that prints as a table."""

    @property
    @abstractmethod
    def caption(self) -> str:
        """One line that says what the table holds."""

    @property
    @abstractmethod
    def header(self) -> list[str]:
        """The names of the columns."""

    @abstractmethod
    def rows(self) -> Iterator[tuple[Any, ...]]:
        """The rows, one at a time."""

    @abstractmethod
    def __len__(self) -> int: ...

    def to_frame(self) -> "pd.DataFrame":
        """All the rows, as a DataFrame."""
        import pandas as pd

        return pd.DataFrame(self.rows(), columns=self.header)

    def __repr__(self) -> str:
        return "\n".join([self.caption, *aligned([self.header, *self._shown()]), *self._rest()])

    def _repr_html_(self) -> str:
        def line(tag: str, cells: list[str]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        body = "".join(line("td", row) for row in self._shown())
        table = f"<table><thead>{line('th', self.header)}</thead><tbody>{body}</tbody></table>"
        return paragraphs([self.caption]) + table + paragraphs(self._rest())

    def _shown(self) -> list[list[str]]:
        return [list(map(cell_text, row)) for row in itertools.islice(self.rows(), SHOWN)]

    def _rest(self) -> list[str]:
        more = len(self) - SHOWN
        return [f"… and {more:,} more rows; to_frame() gives them all."] if more > 0 else []


def paragraphs(lines: list[str]) -> str:
    """Lines of text as HTML."""
    return "".join(f"<p>{html.escape(line)}</p>" for line in lines)
