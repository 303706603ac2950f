"""The text of a problem file: its sections, and changes to its values."""

import copy
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from fpdframe.core.errors import InputError, unknown
from fpdframe.core.limits import check_size

Document: TypeAlias = Mapping[str, Any]

SOURCE_SECTIONS = ("log", "environment", "states", "context", "actions")
_SECTIONS = (*SOURCE_SECTIONS, "wishes", "design", "learner", "title")
MAX_BYTES = 20_000_000


def read_document(path: Path) -> Document:
    """Parse a problem file, and check that its sections fit together."""
    check_size("The size in bytes", path.stat().st_size, MAX_BYTES, "Is this the problem file?")
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise InputError("A problem file is TOML text in UTF-8. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        hint = " Write paths with /, or in single quotes." * (
            "\\" in str(error) or "hex" in str(error)
        )
        raise InputError(f"This is not valid TOML: {error}.{hint}") from error
    except RecursionError as error:
        raise InputError("Its lists or tables are nested hundreds deep. Flatten them.") from error
    check_sections(document)
    return document


def check_sections(document: Document) -> None:
    """Refuse sections that are unknown, missing, of the wrong form or at odds."""
    for name, section in document.items():
        if name not in _SECTIONS:
            raise unknown("section", name, _SECTIONS)
        if name not in ("wishes", "title") and not isinstance(section, dict):
            raise InputError(f"{name} must be a table. Begin it with the line [{name}].")
    wishes = document.get("wishes")
    if not (wishes and isinstance(wishes, list) and all(isinstance(each, dict) for each in wishes)):
        raise InputError("There must be a wish. Begin each with the line [[wishes]].")
    if ("log" in document) == ("environment" in document):
        raise InputError("There must be either a [log] or an [environment], and not both.")
    for name in ("states", "context", "actions"):
        if "log" in document and name not in (*document, "context"):
            raise InputError(f"A [log] needs [{name}], to name the columns that hold them.")
        if "environment" in document and name in document:
            raise InputError(f"An [environment] has its own {name}. Remove [{name}].")


def with_changes(document: Document, changes: Mapping[str, Any]) -> Document:
    """A copy with new values at dotted paths such as ``wishes.2.weight``; wishes count from 1.

    A key of ``[design]``, such as ``nu``, needs no section, and ``w`` is the last wish's weight.
    """
    changed = copy.deepcopy(dict(document))
    paths = set()
    for path, value in changes.items():
        path = f"wishes.{len(changed['wishes'])}.weight" if path in ("w", "weight") else path
        *parents, key = path.split(".") if "." in path else ("design", path)
        if (*parents, key) in paths:
            raise InputError(f"{path} is given twice. Remove one.")
        paths.add((*parents, key))
        table: Any = changed
        for name in parents:
            if isinstance(table, list):
                numbers = [str(number + 1) for number in range(len(table))]
                if name not in numbers:
                    raise unknown(f"number in {path}:", name, numbers)
                table = table[numbers.index(name)]
            elif isinstance(table, dict):
                table = table.setdefault(name, {})
        if not isinstance(table, dict):
            raise InputError(f"{path} names no key of a table. Write it like wishes.2.weight.")
        table[key] = value
    check_sections(changed)
    return changed
