"""The syntax of Hugin's NET language: blocks of the form ``heading { key = value; … }``."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fpdframe.core.errors import InputError

STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*"'

# A string that never ends takes the rest of the file, so that no text is scanned twice.
_STRING_OR_COMMENT = re.compile(rf'({STRING}|".*)|%[^\n]*', re.DOTALL)
_SPACE = re.compile(r"\s*")
_HEADING = re.compile(r'(\w[^{}";=]*+)\{')
_ATTRIBUTE = re.compile(rf'(\w++)\s*+=([^";{{}}]*+(?:{STRING}[^";{{}}]*+)*);', re.DOTALL)


class Block(NamedTuple):
    """One block, with its values still as text."""

    line: int
    heading: str
    attributes: dict[str, str]


def blocks(text: str) -> Iterator[Block]:
    """The blocks of a file. One ``class`` may enclose them."""
    scanner = _Scanner(_STRING_OR_COMMENT.sub(r"\1", text))
    in_class = False
    while not scanner.at_end():
        if in_class and scanner.take("}"):
            if not scanner.at_end():
                raise scanner.error("the end of the file, as only one 'class' is supported")
            return
        if in_class and scanner.match(_ATTRIBUTE):
            continue
        line = scanner.line()
        heading = scanner.match(_HEADING)
        if heading is None:
            raise scanner.error("a block such as 'node A { … }'")
        if heading[1].split()[0] == "class" and not in_class:
            in_class = True
        else:
            yield Block(line, " ".join(heading[1].split()), scanner.attributes())
    if in_class:
        raise scanner.error("'}'")


class _Scanner:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = self.counted = 0
        self.lines = 1
        self.match(_SPACE)

    def at_end(self) -> bool:
        return self.position == len(self.text)

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Step over a match and the space after it."""
        if found := pattern.match(self.text, self.position):
            self._move_to(found.end())
        return found

    def take(self, symbol: str) -> bool:
        if found := self.text.startswith(symbol, self.position):
            self._move_to(self.position + len(symbol))
        return found

    def attributes(self) -> dict[str, str]:
        """Read up to the end of a block."""
        found: dict[str, str] = {}
        while not self.take("}"):
            attribute = self.match(_ATTRIBUTE)
            if attribute is None:
                raise self.error("'name = value;' or '}'")
            key, value = attribute[1], attribute[2].strip()
            if found.setdefault(key, value) != value and key in ("states", "data"):
                raise InputError(f"Line {self.line()}: {key!r} is given twice. Remove one.")
        return found

    def line(self) -> int:
        self.lines += self.text.count("\n", self.counted, self.position)
        self.counted = self.position
        return self.lines

    def error(self, expected: str) -> InputError:
        ahead = self.text[self.position : self.position + 30].partition("\n")[0]
        found = repr(ahead) if ahead else "the end of the file"
        remedy = " Save the file as UTF-8." if "\0" in ahead else ""
        return InputError(f"Line {self.line()}: expected {expected}, but found {found}.{remedy}")

    def _move_to(self, position: int) -> None:
        space = _SPACE.match(self.text, position)
        self.position = space.end() if space else position
