"""Users' text, made safe to show."""

from collections.abc import Sequence

_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}
# XML cannot hold these either.
_CONTROLS |= {code: f"\\u{code:04x}" for code in (*range(0xD800, 0xE000), 0xFFFE, 0xFFFF)}


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that it can only be shown."""
    return text.translate(_CONTROLS)


def aligned(rows: Sequence[Sequence[str]], left: int = 0) -> list[str]:
    """A table as lines, with the first ``left`` columns aligned left and the others right."""
    from tabulate import tabulate

    cells = [[printable(cell) for cell in row] for row in rows]
    sides = ["left" if column < left else "right" for column in range(len(cells[0]))]
    return tabulate(cells, tablefmt="plain", colalign=sides, disable_numparse=True).split("\n")
