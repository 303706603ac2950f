"""Cutting measurements into cells, and a log's readings into positions."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Mask, Positions, check_number, group_sums
from fpdframe.core.attributes import Attribute
from fpdframe.core.log import Log
from fpdframe.core.readings import Readings
from fpdframe.core.space import Space

#: For each attribute's name, the ``min`` and ``max`` of each condition on it, infinite if absent.
Bounds: TypeAlias = Mapping[str, Sequence[tuple[float, float]]]

#: With more combinations than this and than rows, the states are only those that the log has.
ALL_COMBINATIONS = 10_000
#: Quantiles hardly move with more readings than this.
_SAMPLED = 20_000


def cut(
    part: Attribute,
    readings: Array,
    cells: int,
    bounds: Sequence[tuple[float, float]] = (),
    kept: Sequence[float] = (),
) -> Attribute:
    """About so many cells with round edges, which include the bounds and the ``kept`` edges.

    They are spread in equal parts over the range, over the readings and around the bounds.
    """
    values = np.sort(readings[:: len(readings) // _SAMPLED + 1])
    low, high = float(readings.min()), float(readings.max())
    high = high if high > low else low + 1.0
    grid = np.union1d(np.linspace(low, high, 512), values[:: len(values) // 512 + 1])
    shares = [(grid - low) / (high - low), values.searchsorted(grid, side="right") / len(values)]
    for first, last in ((max(first, low), min(last, high)) for first, last in bounds):
        if last > first:
            shares.append(np.interp(grid, [1.5 * first - last / 2, 1.5 * last - first / 2], [0, 1]))
    mass = np.mean(shares, axis=0)
    raw = np.interp(np.linspace(mass[0], mass[-1], cells + 1), mass, grid)
    gaps = np.maximum((raw[2:] - raw[:-2]) / 2, (high - low) * 1e-6)
    edges = np.array(
        [
            round(x, -math.floor(math.log10(gap)))
            for x, gap in zip(raw[1:-1].tolist(), gaps.tolist(), strict=True)
        ]
    )
    fixed = np.array([*kept, *bound_edges(part, bounds)])
    edges = np.floor(edges) + 0.5 if part.origin.is_whole else edges
    is_free = (np.abs(edges[:, None] - fixed) > gaps[:, None] / 3).all(axis=1)
    edges = np.union1d(edges[is_free & (edges > low) & (edges < high)], fixed)
    edges = edges if len(edges) else np.array([(low + high) / 2])
    binned = Attribute.binned(part.name, edges.tolist())
    first, last = extents(edges, low, high)
    points = np.minimum((first + last) / 2, np.nextafter(last, -np.inf))
    return attrs.evolve(binned, points=tuple(points.tolist()), origin=part.origin)


def extents(edges: Array, low: float, high: float) -> Array:
    """Where each cell begins and ends, ``(2, cells)``. The outer two end with the readings, unless
    they hold none."""
    margin = (high - low) / 100 or 0.01
    first, last = (
        low if low < edges[0] else edges[0] - margin,
        high if high > edges[-1] else edges[-1] + margin,
    )
    return np.array([np.append(first, edges), np.append(edges, last)])


def bound_edges(part: Attribute, bounds: Sequence[tuple[float, float]]) -> list[float]:
    """The edges that bounds need. Unless the user gave edges, a bound includes its ends."""
    pairs = np.reshape(bounds, (-1, 2))
    if part.origin.is_whole and part.origin.cut != "edges":
        pairs = np.column_stack([np.ceil(pairs[:, 0]) - 0.5, np.floor(pairs[:, 1]) + 0.5])
    elif part.origin.cut == "automatic":
        pairs = np.column_stack([pairs[:, 0], np.nextafter(pairs[:, 1], np.inf)])
    edges: list[float] = np.unique(pairs[np.isfinite(pairs)]).tolist()
    return edges


def changing_edges(space: Space, table: Mask) -> list[Array]:
    """For each attribute, the edges across which a table with a row for each member changes."""
    found = []
    for part, codes in zip(space.attributes, space.codes(), strict=True):
        sums = group_sums(codes, table, len(part.labels)).T
        found.append(
            part.cell_edges()[np.diff(sums).any(axis=0)] if part.is_measured else np.zeros(0)
        )
    return found


def bounds_in(conditions: Iterable[Mapping[str, Any]]) -> Bounds:
    """The numeric bounds in some ``where`` mappings."""
    found: dict[str, list[tuple[float, float]]] = {}
    for name, condition in (pair for where in conditions for pair in where.items()):
        if isinstance(condition, Mapping):
            for key in {"min", "max"} & set(condition):
                check_number(f"The {key} of {name}", condition[key])
            found.setdefault(name, []).append(
                (condition.get("min", -np.inf), condition.get("max", np.inf))
            )
    return found


def levels(
    part: Attribute, readings: Array, count: int, bounds: Sequence[tuple[float, float]] = ()
) -> Attribute:
    """About so many round settings of a measured action, within its logged range.

    Each bound is a setting, and a logged action goes to the nearest on its own side of the bound.
    """
    low, high = float(readings.min()), float(readings.max())
    pairs = np.reshape(bounds, (-1, 2))
    pairs = (
        np.column_stack([np.ceil(pairs[:, 0]), np.floor(pairs[:, 1])])
        if part.origin.is_whole
        else pairs
    )
    digits = max(2 - math.floor(math.log10(high - low or 1.0)), 0)
    ends = (
        math.ceil(low * 10**digits - 1e-9) / 10**digits,
        math.floor(high * 10**digits + 1e-9) / 10**digits,
    )
    fixed = [*ends, *(bound for bound in pairs.reshape(-1).tolist() if low <= bound <= high)]
    fractional = attrs.evolve(part, origin=attrs.evolve(part.origin, is_whole=False))
    values = cut(fractional, readings, count - 1, (), fixed).cell_edges()
    values = np.unique(values.round()) if part.origin.is_whole else values
    values = values if len(values) > 1 else np.array([low, low + 1.0])
    edges = (values[1:] + values[:-1]) / 2
    edges = np.where(np.isin(values[1:], pairs[:, 0]), values[1:], edges)
    edges = np.where(np.isin(values[:-1], pairs[:, 1]), np.nextafter(values[:-1], np.inf), edges)
    labels = values.astype(int).tolist() if part.origin.is_whole else values.tolist()
    return Attribute(
        part.name, labels, tuple(edges.tolist()), points=tuple(values.tolist()), origin=part.origin
    )


def locate(space: Space, readings: Array) -> Positions:
    """The member of each row of readings; −1 for a combination that the space lacks."""
    return space.locate(
        [part.locate(readings[..., place]) for place, part in enumerate(space.attributes)]
    )


def combine(parts: Sequence[Attribute], codes: Sequence[Positions], kind: str) -> Space:
    """Every combination of the attributes or, of too many, those in the rows."""
    combinations = math.prod(len(part.labels) for part in parts)
    if kind == "action" or len(parts) == 1 or combinations <= max(ALL_COMBINATIONS, len(codes[0])):
        return Space.product(parts, kind)
    ranks = np.zeros(len(codes[0]), dtype=np.int64)
    for part, column in zip(parts, codes, strict=True):
        _, firsts, ranks = np.unique(
            ranks * len(part.labels) + column, return_index=True, return_inverse=True
        )
    return Space.combinations(parts, np.column_stack([column[firsts] for column in codes]), kind)


def recut(
    log: Log, states: Space | Sequence[Attribute], actions: Space, readings: Readings | None = None
) -> Log:
    """The same transitions among other cells. A cell is final if it lies in a final state."""
    readings = log.readings if readings is None else readings
    assert readings is not None
    if not isinstance(states, Space):
        both = np.vstack([readings.now, readings.after])
        states = combine(
            states, [part.locate(both[:, place]) for place, part in enumerate(states)], "state"
        )
    final = np.zeros(len(states), dtype=bool)
    if log.is_final.any():
        within = locate(log.states, typical(states, readings.after))
        final = log.is_final[within] & (within >= 0)
    return attrs.evolve(
        log,
        states=states,
        actions=actions,
        state=locate(states, readings.now),
        action=locate(actions, readings.action),
        next_state=locate(states, readings.after),
        final=states.labels(final),
        columns=log.column,
        readings=readings,
    )


def typical(space: Space, readings: Array) -> Array:
    """The readings that stand for each member: ``(members, attributes)``."""
    columns = []
    for place, (part, codes) in enumerate(zip(space.attributes, space.codes(), strict=True)):
        values = np.arange(len(part.labels), dtype=np.float64)
        if part.points is not None or part.origin.cut == "values":
            values = np.array(part.points or part.labels, dtype=np.float64)
        elif part.is_measured:
            logged, edges = readings[:, place], part.cell_edges()
            middles = extents(
                edges, logged.min(initial=edges[0]), logged.max(initial=edges[-1])
            ).mean(axis=0)
            cells = part.locate(logged)
            counts, sums = (np.bincount(cells, each, len(values)) for each in (None, logged))
            values = np.where(counts > 0, sums / np.maximum(counts, 1), middles)
        columns.append(values[codes])
    return np.column_stack(columns)


def provisional(part: Attribute) -> Attribute:
    """The same cells, marked as still to be cut for the wishes."""
    return attrs.evolve(part, points=None)
