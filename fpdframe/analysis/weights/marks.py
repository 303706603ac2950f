"""Choosing a weight from a person's marks.

The paper's Remarks 3 leave the weight to marks; this method is the project's own. The marker is
taken to have a favourite place on the trade-off curve, and to mark a candidate the worse the
farther it lies from there, with slips. It may judge along the curve or by one outcome alone. That,
the favourite place and the marker's habits are unknown.
A posterior over a grid of them is kept, and the next candidate is the one whose mark is expected
to tell the most about the favourite place.
"""

import itertools
import json
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias, final

import attrs
import numpy as np

from fpdframe.analysis.weights.trade_offs import Candidate, TradeOff
from fpdframe.core.arrays import Array, check_count
from fpdframe.core.errors import InputError, listing, located
from fpdframe.core.files import PathLike, check_output, write_text
from fpdframe.core.formats import Format

FORMAT = Format("fpdframe marks", 1)

_GRADES = np.arange(1, 6)
_PLACES = np.linspace(0, 1, 51)
#: A marker's habits: the mark of the favourite, the distance that costs four grades more, and
#: how that cost grows with the distance.
_HABITS = np.array(
    list(itertools.product((0.6, 1, 2), (0.2, 0.35, 0.5, 0.75, 1, 1.5), (0.6, 1, 2)))
)
_SPREAD, _SLIPS = 0.55, 0.02
#: Outcomes within this share of their ranges are one strategy's: candidates lie about so far apart.
_ALIKE = 0.05
#: Stored outcomes go against today's if their covariance, in ranges, is below minus this. Opposite
#: ends of a curve give 0.25 for each outcome, and small bends in it far less.
_OPPOSED = 0.01
#: Weights are compared by their ratio down to this size, and by their difference below it.
_TINY_WEIGHT = 1e-6

#: A mark as its file holds it.
Record: TypeAlias = dict[str, Any]


@final
@attrs.frozen(eq=False)
class Tuning:
    """The outcome of marking."""

    #: The candidate that is most likely nearest to the marker's favourite.
    choice: Candidate
    #: Each value that was shown, with its mark.
    marks: tuple[tuple[Any, int], ...]


def tune(
    curve: TradeOff,
    marker: Callable[[Candidate], int | None],
    *,
    marks: int = 15,
    file: PathLike | None = None,
) -> Tuning:
    """Show candidates to a marker, and find the one that it likes best.

    Args:
        curve: The candidates, from :func:`trade_off`; about 40 points are enough for one
            weight, and 100 for several.
        marker: Gives a candidate a mark from 1 (best) to 5, or ``None`` to stop.
        marks: How many marks to collect in all.
        file: Where to keep the marks. It is written after each, and read to go on.
    """
    check_count("marks", marks)
    distances = np.hstack([np.abs(axis[:, None] - _PLACES) for axis in _axes(curve)])
    if not curve.is_curve:  # the favourite is then one of the candidates
        apart = np.linalg.norm(curve.points[:, None] - curve.points, axis=2)
        distances = apart / (apart.max() or 1.0)
    if not curve.positions.any():
        raise InputError("Every candidate has the same outcome, so there is nothing to tune.")
    likelihood = _likelihood(distances)
    records, given = (
        _read(file, curve) if file is not None and check_output(file).exists() else ([], [])
    )

    def belief() -> Array:
        logs = sum(
            (np.log(likelihood[shown, mark - 1]) for shown, mark in given), 0 * likelihood[0, 0]
        )
        weights = np.exp(logs - logs.max())
        return np.asarray(weights / weights.sum())

    while len(given) < marks:
        shown = _most_telling(likelihood, belief(), [shown for shown, _ in given])
        mark = marker(curve.candidates[shown])
        if mark is None:
            break
        if isinstance(mark, bool) or mark not in range(1, 6):
            raise InputError(f"A mark must be 1 (best), 2, 3, 4 or 5, but is {mark!r}.")
        given.append((shown, int(mark)))
        records.append(_record(curve.candidates[shown], int(mark)))
        if file is not None:
            write_text(file, json.dumps({**FORMAT.header(), "marks": records}, indent=1))
    if not given:
        raise InputError("No mark was given, so no weight can be chosen.")
    choice = curve.candidates[int(np.argmin(distances @ belief().sum(axis=1)))]
    return Tuning(choice, tuple((each["value"], each["mark"]) for each in records))


def _axes(curve: TradeOff) -> list[Array]:
    """Each candidate's place, from 0 to 1: along the curve, and in each outcome alone."""
    outcomes = np.array([list(each.outcomes.values()) for each in curve.candidates]).T
    varying = [each for each in outcomes if np.ptp(each) > 1e-9]
    return [curve.positions, *((each - each.min()) / np.ptp(each) for each in varying)]


def _likelihood(distances: Array) -> Array:
    """The chance of each mark: ``[candidate, mark, favourite place, habit]``."""
    top, reach, growth = _HABITS.T
    expected = np.clip(top + 4 * (distances[:, None, :, None] / reach) ** growth, 1, 5)
    chances = np.exp(-(((_GRADES[:, None, None] - expected) / _SPREAD) ** 2) / 2)
    return np.asarray((1 - _SLIPS) * chances / chances.sum(axis=1, keepdims=True) + _SLIPS / 5)


def _most_telling(likelihood: Array, belief: Array, shown: Sequence[int]) -> int:
    """The candidate with the most mutual information between its mark and the favourite place."""
    joint = np.einsum("cmph,ph->cmp", likelihood, belief) + 1e-300
    information = (joint * np.log(joint / joint.sum(axis=2, keepdims=True))).sum(axis=(1, 2))
    times = np.bincount(np.array(shown, dtype=np.intp), minlength=len(information))
    return int(np.argmax(np.where(times == times.min(), information, -np.inf)))


def _record(candidate: Candidate, mark: int) -> Record:
    outcomes = dict(candidate.outcomes)
    return {"value": candidate.value, "outcomes": outcomes, "mark": mark, "release": _release()}


def _release() -> str:
    from importlib.metadata import version

    return version("fpdframe")


def _read(file: PathLike, curve: TradeOff) -> tuple[list[Record], list[tuple[int, int]]]:
    """The stored marks as they are; and each one's candidate and grade."""
    with located(file):
        try:
            stored = json.loads(Path(file).read_text(encoding="utf-8-sig"))
            FORMAT.version_of(stored)
            records = [each | {"value": _value(each["value"])} for each in stored["marks"]]
            grades = [range(1, 6).index(each["mark"]) + 1 for each in records]
            places, carried = _places(curve, records)
        except InputError:
            raise
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"This is not a file of marks ({error}). Name another.") from error
    if carried:
        warnings.warn(
            f"{file}: {carried} of its {len(records)} marks were given under another release, to "
            "outcomes that no strategy has now. Each counts for the strategy at its weight. If "
            "they are for another problem, name another file.",
            stacklevel=3,
        )
    return records, list(zip(places, grades, strict=True))


def _value(stored: Any) -> Any:
    return tuple(stored) if isinstance(stored, list) else stored


def _places(curve: TradeOff, records: Sequence[Record]) -> tuple[list[int], int]:
    """Each mark's candidate, and how many marks were placed by their weight.

    A mark goes to the candidate with the outcomes that were shown. Another release may have
    designed or measured the same problem differently, so its marks can go by their weights instead.
    """
    names = list(curve.candidates[0].outcomes)
    outcomes = np.array([list(each.outcomes.values()) for each in curve.candidates])
    ranges = np.maximum(np.ptp(outcomes, axis=0), 1e-9)
    places, then, now = [], [], []
    for record in records:
        if list(record["outcomes"]) != names:
            raise _foreign(f"they judge {listing(list(record['outcomes']))}")
        shown = np.array([record["outcomes"][name] for name in names], dtype=np.float64)
        misses = (np.abs(outcomes - shown) / ranges).max(axis=1)
        if misses.min() <= _ALIKE:
            places.append(int(misses.argmin()))
            continue
        if record.get("release") == _release():
            raise _foreign("no weight gives their outcomes")
        places.append(_nearest_in_weight(curve, record["value"]))
        then.append(shown / ranges)
        now.append(outcomes[places[-1]] / ranges)
    if then and np.vdot(then - np.mean(then, axis=0), now) / len(then) < -_OPPOSED:
        raise _foreign("their weight moves the outcomes the other way")
    return places, len(then)


def _nearest_in_weight(curve: TradeOff, value: Any) -> int:
    values = np.array([each.value for each in curve.candidates], dtype=np.float64)
    if np.shape(value) != values.shape[1:]:
        raise _foreign("they are for another number of weights")
    gaps = np.arcsinh(values / _TINY_WEIGHT) - np.arcsinh(np.divide(value, _TINY_WEIGHT))
    return int(np.linalg.norm(gaps.reshape(len(values), -1), axis=1).argmin())


def _foreign(reason: str) -> InputError:
    return InputError(
        f"Its marks are for strategies that this problem does not have: {reason}. "
        "Name another file for this problem's marks."
    )
