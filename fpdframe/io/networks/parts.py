"""What the readers share: limits, and lists of numbers."""

from pathlib import Path

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.errors import InputError, LimitError

#: Bytes in a network file.
MAX_FILE_BYTES = 100_000_000
#: Levels of XML elements, or of parentheses in a Hugin table.
MAX_NESTING = 100


def read_bytes(path: Path) -> bytes:
    """The content of a file that is not empty, and is within the limit."""
    with path.open("rb") as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise LimitError(
            f"The file is larger than the limit of {MAX_FILE_BYTES:,} bytes. "
            "Build a network of this size in Python."
        )
    if not content:
        raise InputError("The file is empty. Save the network again.")
    return content


def check_nesting(depth: int) -> None:
    """Refuse nesting that no network needs."""
    if depth > MAX_NESTING:
        raise LimitError(
            f"The nesting is deeper than the limit of {MAX_NESTING} levels. "
            "Check that this is a network file."
        )


def numbers(text: str, name: str) -> Array:
    """The numbers of a node's table, which white space separates."""
    try:
        return np.array(text.split(), dtype=np.float64)
    except ValueError as error:
        word = str(error).partition(": ")[2][:40]
        raise InputError(
            f"The table of {name!r} holds {word}, which is not a number. "
            "Write numbers with a decimal point, and separate them with spaces."
        ) from error


def unsupported(name: str, kind: str, remedy: str = "Convert it to a plain table.") -> InputError:
    """The error for a kind of node that would be misread as any other."""
    return InputError(f"Node {name!r} is of the kind {kind!r}, which is not supported. {remedy}")
