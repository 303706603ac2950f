"""The errors that fpdframe raises on purpose, and the phrases that their messages share."""

import difflib
import importlib
import itertools
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from types import MappingProxyType, ModuleType

_SHOWN = 8
_SEARCHED = 5_000


class FpdError(Exception):
    """The base of every error that fpdframe raises on purpose."""


class InputError(FpdError, ValueError):
    """An argument or a file is wrong. The message names the cause and the remedy."""


class LimitError(InputError):
    """The input is past one of the stated size limits."""


class ConvergenceError(FpdError, ArithmeticError):
    """A numerical method could not reach the accuracy that was asked of it."""


class PluginError(InputError):
    """A plugin does not load, or broke the contract of its abstract class."""


class TargetError(InputError):
    """A target cannot be met. The message gives the best that can be had."""

    #: The best that can be had.
    best: float = float("nan")
    #: For the smallest set of targets that conflict: by each wish's position, the best that it can
    #: have while the set's others are met.
    conflict: Mapping[int, float] = MappingProxyType({})


class MissingExtraError(FpdError, ImportError):
    """An optional dependency is needed. The message gives the command that installs it."""


def listing(items: Iterable[object]) -> str:
    """The first few items, for a message."""
    head = [repr(item) for item in itertools.islice(items, _SHOWN + 1)]
    return ", ".join(head[:_SHOWN]) + (", …" if len(head) > _SHOWN else "")


def unknown(kind: str, name: object, choices: Iterable[object]) -> InputError:
    """The error for a name that is not among the choices, suggesting the nearest one."""
    known = list(itertools.islice(choices, _SEARCHED))
    by_text = {str(choice).casefold(): choice for choice in known}
    nearest = difflib.get_close_matches(str(name).casefold(), by_text, n=1)
    hint = f" Did you mean {by_text[nearest[0]]!r}?" if nearest else ""
    offer = f"Choose from {listing(known)}." if known else "There is none to choose from."
    return InputError(f"Unknown {kind} {name!r}.{hint} {offer}")


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put the name of a file, or of a place in one, before any input error raised inside."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs {module}, which is not installed. "
            f'In your clone of fpdframe, run: pip install ".[{extra}]"'
        ) from error
