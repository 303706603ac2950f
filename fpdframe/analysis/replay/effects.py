"""What each action does to each measurement, in words and units."""

from collections.abc import Iterator

import numpy as np

from fpdframe.core.arrays import Array
from fpdframe.core.attributes import Attribute, label_text
from fpdframe.core.log import Log
from fpdframe.dynamics.dynamics import Dynamics
from fpdframe.dynamics.equations import Change
from fpdframe.dynamics.grid import MAX_MEASUREMENTS

_PER = {None: "a step", "1 s": "a second", "1 min": "a minute", "1 h": "an hour", "1 d": "a day"}
_IDLE = ("off", "none", "no", "idle", "closed", "false", "0")
_SAMPLED_ROWS = 500
#: An effect is given as a range if its middle 80% spans this share of its mean.
_VARIES = 0.5
#: An action that strays from a linear rule by less than this share of its spread is only rounded.
_FREE = 0.05


def effects_in(log: Log) -> Iterator[str]:
    """The effects by a linear fit, for a log whose binned measurements were counted."""
    parts = log.states.attributes
    if (
        log.readings is not None
        and 0 < sum(part.edges is not None for part in parts) <= MAX_MEASUREMENTS
    ):
        yield from effects(
            Dynamics(parts, log.actions.attributes, log.readings, form="linear"), log.step
        )


def effects(dynamics: Dynamics, step: str | None) -> Iterator[str]:
    """Each label against the idle or commonest one, and a measured action by the unit."""
    inputs = dynamics.inputs[:: len(dynamics.inputs) // _SAMPLED_ROWS + 1]
    per = _PER.get(step, f"in {step}")
    names = {part.name for part in dynamics.actions}
    causes = list(enumerate(dynamics.actions, len(dynamics.states)))
    causes += [
        (column, part)
        for column, part in enumerate(dynamics.states)
        if part.origin.lag and part.origin.lag[0] in names
    ]
    for column, action in causes:
        if not action.origin.lag and (reason := _tied(action, inputs, column, dynamics)):
            yield f"{action.name} {reason}, so the log cannot show its own effect. Vary it."
        for cause, first, second, against in _contrasts(action, dynamics.inputs[:, column]):
            before, after = inputs.copy(), inputs.copy()
            before[:, column], after[:, column] = first, second
            unit = second - first if action.is_measured else 1.0
            for place, equation in dynamics.moved.items():
                if isinstance(equation, Change):
                    change = _effect(
                        equation, before, after, unit, dynamics.states[place].name, per
                    )
                    yield f"{cause} {change}{against}."


def _tied(action: Attribute, inputs: Array, column: int, dynamics: Dynamics) -> str | None:
    if not np.ptp(dynamics.inputs[:, column]):
        return "never changed"
    readings = np.column_stack([np.ones(len(inputs)), inputs[:, : len(dynamics.states)]])
    taken = inputs[:, column]
    left = taken - readings @ np.linalg.lstsq(readings, taken)[0]
    follows = action.is_measured and left.std() < _FREE * taken.std()
    return "followed the readings by a fixed rule" if follows else None


def _contrasts(action: Attribute, logged: Array) -> Iterator[tuple[str, float, float, str]]:
    if action.is_measured:
        low, high = np.quantile(logged, [0.1, 0.9]).tolist()
        low, high = (low, high) if high > low else (logged.min(), logged.max())
        if high > low:
            yield f"Each unit of {action.name}", low, high, ""
        return
    texts, times = list(map(label_text, action.labels)), np.bincount(logged.astype(np.intp))
    tried = np.flatnonzero(times).tolist()
    usual = next((code for code in tried if texts[code].casefold() in _IDLE), int(times.argmax()))
    for code in tried:
        if code != usual:
            yield f"{action.name} = {texts[code]}", usual, code, f", against {texts[usual]}"


def _effect(equation: Change, before: Array, after: Array, unit: float, name: str, per: str) -> str:
    fit = equation.fit
    terms = (fit.features(after) - fit.features(before)) / unit
    changes = (terms @ fit.coefficients)[:, 0]
    noise = np.mean(fit.residuals[:, 0] ** 2 * fit.sample.weights)
    mean, error = (
        changes.mean(),
        np.sqrt(fit.leverage(terms.mean(axis=0, keepdims=True))[0] * noise),
    )
    if abs(mean) <= 2 * error + 1e-9 * np.abs(fit.sample.outcomes).max():
        return f"has no clear effect on {name}"
    low, high = np.quantile(changes * np.sign(mean), [0.1, 0.9])
    varies = f" (from {_round(low)} to {_round(high)})" * bool(high - low > _VARIES * abs(mean))
    return f"{'raises' if mean > 0 else 'lowers'} {name} by {_round(abs(mean))} {per}{varies}"


def _round(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"
