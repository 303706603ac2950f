"""Making stored runs again, to see a change that no digest shows.

A job also depends on other modules, on the files that it reads and on fpdframe's own version.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from fpdframe.core.errors import InputError

Result: TypeAlias = Mapping[str, Any]

#: Numbers that differ by less than this share are the same: another machine rounds in another way.
_ROUNDING = 1e-9
#: A column has changed if so many new runs agree with each other and not with the stored one.
#: Fewer would often take a random count for a changed one; with four, a coin does so once in 16.
_AGREEING = 4


class Finding(NamedTuple):
    """What making runs again has shown."""

    #: The first difference that the job repeats, in words; ``None`` if there is none.
    change: str | None
    #: The columns that differ from one call to the next, so that nothing can be told from them.
    unrepeatable: list[str]


def compare(
    stored: Mapping[str, Result], make: Callable[[Sequence[str]], Mapping[str, Result]]
) -> Finding:
    """Make the oldest and the newest of some stored runs again.

    They mostly lie at opposite ends of every parameter, and if runs of an earlier job are mixed
    in, the oldest is one of them.

    Args:
        stored: The results by the text of their parameters, oldest first.
        make: Gives new results for some of those texts.

    Raises:
        InputError: If such a run now fails, which tells nothing about the others.
    """

    def again(keys: Sequence[str]) -> Mapping[str, Result]:
        results = make(keys)
        for key in (key for key in keys if "error" in results[key]):
            raise InputError(
                f"The stored runs could not be checked, as the one with {key} now fails "
                f"({results[key]['error']}). To take them as they are, give recheck=False, or "
                "--no-recheck."
            )
        return results

    keys, unrepeatable = list(stored), set[str]()
    ends = list(dict.fromkeys(keys[:1] + keys[-1:]))
    made = again(ends)
    for key in ends:
        old, new = stored[key], made[key]
        suspects = _differing(old, new, _is_near) - unrepeatable
        for _ in range(_AGREEING - 1):
            if suspects:
                unrepeatable |= _differing(new, again([key])[key], _is_same)
                suspects -= unrepeatable
        for name in sorted(suspects):
            change = f"with {key}, {name!r} was {old.get(name)!r} and is now {new.get(name)!r}"
            return Finding(change, sorted(unrepeatable))
    return Finding(None, sorted(unrepeatable))


def _differing(one: Result, other: Result, is_alike: Callable[[Any, Any], bool]) -> set[str]:
    shared = one.keys() & other.keys()
    return {*one, *other} - {name for name in shared if is_alike(one[name], other[name])}


def _is_same(one: Any, other: Any) -> bool:
    return bool(one == other or (one != one and other != other))  # NaN is the same as NaN


def _is_near(one: Any, other: Any) -> bool:
    are_floats = isinstance(one, float) and isinstance(other, float)
    return _is_same(one, other) or (are_floats and math.isclose(one, other, rel_tol=_ROUNDING))
