"""Users' text, made safe to show."""

import itertools
from collections.abc import Sequence

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that it can only be shown."""
    return text.translate(_CONTROLS)


def aligned(rows: Sequence[Sequence[str]], left: int = 0) -> list[str]:
    """A table as lines, with the first ``left`` columns aligned left and the others right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(position: int, cell: str) -> str:
        room = " " * (widths[position] - _width(cell))
        return cell + room if position < left else room + cell

    return ["  ".join(itertools.starmap(padded, enumerate(row))).rstrip() for row in cells]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
