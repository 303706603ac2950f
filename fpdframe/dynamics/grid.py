"""The cells that a design is made on, with edges on the wishes' bounds."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Attribute
from fpdframe.core.cells import Bounds, bound_edges, bounds_in, changing_edges, cut, levels, recut
from fpdframe.core.errors import LimitError
from fpdframe.core.log import Log
from fpdframe.core.space import Space
from fpdframe.core.wishes import WishSet, within

#: The cells of a grid. Twice as many along each axis moved no simulated plant's result by a point.
CELLS = 3_000
#: A measurement that a wish names gets so many times the cells of another.
_EMPHASIS = 4.0
_FEWEST, _MOST, _MOST_WISHED = 4, 24, 120
#: With more measurements, even the fewest cells of each make too many.
MAX_MEASUREMENTS = 6
#: The states of a grid, with its labels and the user's edges.
MAX_CELLS = 150_000
#: The settings of one measured action, and of each of several.
_SETTINGS = 13, 6
#: A column of so few values keeps them as its cells or settings, whatever the budget.
_FEW_VALUES = 30
#: Combinations of labels beyond the hours of a day take their full share of the cells.
_MANY_LABELS = 24


def bounds_of(wishes: WishSet) -> Bounds:
    """The numeric bounds in the wishes' conditions."""
    return bounds_in(wish.conditions() for wish in within(wishes))


def cut_for(log: Log, wishes: WishSet, *, fine: bool = False) -> Log:
    """The log with an edge on each bound that the wishes set on a measurement.

    A Designer does this itself. Use it to give the log to a learner of your own.

    Args:
        log: The log.
        wishes: The wishes.
        fine: Whether measurements without edges get the many cells that suit a regression, and not
            the few that suit counting.
    """
    if log.readings is None:
        return log
    bounds, own, acts = bounds_of(wishes), log.states.attributes, log.actions.attributes
    seen = (
        np.vstack([log.readings.now[log.firsts], log.readings.after])
        if _needs_cuts(own, bounds)
        else np.zeros((0, len(own)))
    )
    counts = allotted(own, bounds, CELLS) if fine else [len(part.labels) for part in own]
    endings = changing_edges(log.states, log.is_final[:, None])
    states = [
        _state(part, seen[:, place], counts[place], bounds.get(part.name, ()), endings[place], fine)
        if len(seen)
        else part
        for place, part in enumerate(own)
    ]
    settings = _SETTINGS[sum(part.is_measured for part in acts) > 1] if fine else _SETTINGS[1]
    actions = [
        _action(part, log, place, settings, bounds.get(part.name, ()), fine)
        for place, part in enumerate(acts)
    ]
    if all(
        new is old for new, old in zip((*states, *actions), (*own, *acts), strict=True)
    ) and not (fine and len(log.states.shape) < len(own)):
        return log
    return recut(log, Space.product(states) if fine else states, Space.product(actions, "action"))


def fits_a_grid(parts: Sequence[Attribute]) -> bool:
    """Whether a regression on these attributes can be laid on a grid."""
    kept = [len(part.labels) for part in parts if part.origin.cut == "edges"]
    free = sum(part.origin.cut != "edges" for part in parts)
    return (
        sum(part.is_measured for part in parts) <= MAX_MEASUREMENTS
        and math.prod(kept) * _FEWEST**free <= MAX_CELLS // _EMPHASIS
    )


def refuse_too_many(log: Log, bounds: Bounds) -> LimitError:
    """The error for a log that fits no grid, naming the columns that predict the least."""
    assert log.readings is not None
    parts, readings = log.states.attributes, log.readings.part(slice(5_000))
    measured = [place for place, part in enumerate(parts) if part.is_measured]
    wished = [place for place in measured if parts[place].name in bounds] or measured[:1]
    inputs, changes = (
        np.hstack([readings.now, readings.action]),
        (readings.after - readings.now)[:, wished],
    )
    inputs, changes = ((x - x.mean(axis=0)) / (x.std(axis=0) + 1e-300) for x in (inputs, changes))
    effects = (
        np.linalg.solve(inputs.T @ inputs + np.eye(inputs.shape[1]), inputs.T @ changes) ** 2
    ).sum(axis=1)
    spare = [
        parts[place].name
        for place in sorted(measured, key=lambda place: effects[place])
        if place not in wished
    ]
    return LimitError(
        f"The state has {len(measured)} measurements, lags included, and "
        f"{len(parts) - len(measured)} labels; a grid takes "
        f"{MAX_MEASUREMENTS} measurements and {MAX_CELLS:,} cells, which is the limit. Drop "
        f"{', '.join(spare[: max(len(measured) - MAX_MEASUREMENTS, 1)]) or 'a column'}, which "
        "would lose the least."
    )


def allotted(parts: Sequence[Attribute], bounds: Bounds, cells: int) -> list[int]:
    """How many cells each measurement may have, and how many labels each other attribute has."""
    shares = {
        p: _EMPHASIS if part.name in bounds and not part.origin.is_context else 1.0
        for p, part in enumerate(parts)
        if part.is_measured
    }
    if _EMPHASIS not in shares.values():
        moved = [p for p in shares if not (parts[p].origin.is_context or parts[p].origin.lag)]
        shares |= dict.fromkeys(moved, _EMPHASIS ** (1 / max(len(moved), 1)))
    # The first labels take from the budget by their root, so that an hour of the day leaves enough.
    labels = math.prod(len(part.labels) for part in parts if not part.is_measured)
    crowding = math.sqrt(max(labels / _MANY_LABELS, 1))
    unit = (cells / math.sqrt(labels) / crowding / math.prod(shares.values())) ** (
        1 / max(len(shares), 1)
    )
    most = {
        p: round(
            (_MOST_WISHED if share > 1 else _MOST) * (cells / CELLS) ** (1 / len(shares)) / crowding
        )
        for p, share in shares.items()
    }
    return [
        int(max(min(round(shares[p] * unit), most[p]), _FEWEST * shares[p]))
        if p in shares
        else len(part.labels)
        for p, part in enumerate(parts)
    ]


def refined(parts: Sequence[Attribute], readings: Array) -> list[Attribute]:
    """Finer cells within the user's edges. The outer edges stand for the wishes' bounds."""
    given = {
        part.name: [(part.edges[0], part.edges[-1])]
        for part in parts
        if part.edges and part.points is None
    }
    counts = allotted(parts, {}, CELLS)
    return [
        cut(
            attrs.evolve(part, origin=attrs.evolve(part.origin, is_whole=False)),
            readings[:, place],
            counts[place],
            given[part.name],
            part.edges or (),
        )
        if part.name in given and counts[place] > len(part.labels)
        else part
        for place, part in enumerate(parts)
    ]


def _needs_cuts(parts: Sequence[Attribute], bounds: Bounds) -> bool:
    many = math.prod(len(part.labels) for part in parts) > CELLS
    return any(
        _is_uncut(part)
        or _lacking(part, bounds.get(part.name, ()))
        or (many and part.origin.cut == "values")
        for part in parts
    )


def _is_uncut(part: Attribute) -> bool:
    return part.origin.cut == "automatic" and part.points is None


def _lacking(part: Attribute, bounds: Sequence[tuple[float, float]]) -> list[float]:
    return (
        []
        if part.edges is None
        else [edge for edge in bound_edges(part, bounds) if edge not in part.edges]
    )


def _state(
    part: Attribute,
    readings: Array,
    cells: int,
    bounds: Sequence[tuple[float, float]],
    kept: Array,
    fine: bool,
) -> Attribute:
    if part.origin.cut == "edges":
        return _split(part, bounds)
    has_many_values = (
        fine and part.origin.cut == "values" and len(part.labels) > max(2 * cells, _FEW_VALUES)
    )
    if not (has_many_values or _is_uncut(part) or _lacking(part, bounds)):
        return part
    return cut(
        attrs.evolve(part, origin=attrs.evolve(part.origin, cut="automatic")),
        readings,
        cells,
        bounds,
        kept.tolist(),
    )


def _action(
    part: Attribute,
    log: Log,
    place: int,
    count: int,
    bounds: Sequence[tuple[float, float]],
    fine: bool,
) -> Attribute:
    assert log.readings is not None
    if part.origin.cut == "edges":
        return _split(part, bounds)
    if _is_uncut(part) or (fine and part.origin.cut == "values" and len(part.labels) > _FEW_VALUES):
        automatic = attrs.evolve(part, origin=attrs.evolve(part.origin, cut="automatic"))
        return levels(automatic, log.readings.action[:, place], count, bounds)
    return part


def _split(part: Attribute, bounds: Sequence[tuple[float, float]]) -> Attribute:
    """The user's bins, of which those that a bound falls in are split and named by their range."""
    if part.edges is None or not (lacking := _lacking(part, bounds)):
        return part
    old, new = (
        Attribute.binned(part.name, part.edges),
        Attribute.binned(part.name, sorted([*part.edges, *lacking])),
    )
    names = dict(zip(old.labels, part.labels, strict=True))
    return Attribute(
        part.name, [names.get(label, label) for label in new.labels], new.edges, origin=part.origin
    )
