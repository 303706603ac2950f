"""All that a strategy knows, and the JSON file that holds it."""

import json
from typing import Any

import attrs
import numpy as np

from fpdframe.core.arrays import Array, Mask, as_finite
from fpdframe.core.attributes import Attribute, Origin, as_label
from fpdframe.core.automaton import Automaton
from fpdframe.core.errors import InputError
from fpdframe.core.files import PathLike, write_text
from fpdframe.core.formats import Format
from fpdframe.core.probability import as_distributions
from fpdframe.core.space import Space

FORMAT = Format("fpdframe strategy", 2)


@attrs.frozen(eq=False)
class RuleTable:
    """A rule on cells of readings, with what it rests on."""

    states: Space
    actions: Space
    #: ``(steps + 1, values · S, A)``: a rule for each step and each value of the memory. The last
    #: holds from then on.
    rules: Array
    #: ``(A,)`` for a combination that is not among the states: all 0 if each action is forbidden
    #: somewhere.
    default: Array
    #: ``(S, A)`` observations, or what a regression is worth; ``None`` for a given model.
    evidence: Array | None
    final: Mask
    #: ``(2, attributes)``: the logged range of each reading; infinite if it is not known.
    ranges: Array
    #: What readings are clipped to: the same, but wide enough that none is moved across a limit.
    clips: Array
    #: ``(A, attributes)``: the readings of each action.
    settings: Array
    memory: Automaton | None

    @property
    def varies(self) -> bool:
        """Whether the rule depends on the step or on a memory."""
        return len(self.rules) > 1 or self.memory is not None

    def document(self) -> dict[str, Any]:
        """What the file holds."""
        states, is_whole = self.states, len(self.states.shape) == len(self.states.attributes)
        # A plain strategy stays readable by programs that know only the first version.
        header = FORMAT._replace(version=1 + self.varies).header()
        return header | {
            "inputs": [
                _described(*each)
                for each in zip(states.attributes, self.ranges.T, self.clips.T, strict=True)
            ],
            "outputs": [
                _described(part, *np.full((2, 2), np.inf)) for part in self.actions.attributes
            ],
            "settings": self.settings.tolist(),
            "states": None if is_whole else np.column_stack(states.codes()).tolist(),
            **self._described_rules(),
            "default": self.default.tolist() if self.default.any() else None,
            "evidence": None if self.evidence is None else self.evidence.round(1).tolist(),
            "final": np.flatnonzero(self.final).tolist(),
        }

    def _described_rules(self) -> dict[str, Any]:
        if not self.varies:
            return {"rule": self.rules[0].tolist()}
        memory = self.memory and {
            "name": self.memory.attribute.name,
            "labels": self.memory.attribute.labels,
            "follow": self.memory.follow.tolist(),
            "start": self.memory.start.tolist(),
        }
        return {"rules": self.rules.tolist(), "memory": memory}

    def write(self, path: PathLike) -> None:
        """Write the file, atomically."""
        try:
            write_text(path, json.dumps(self.document(), allow_nan=False) + "\n")
        except TypeError as error:
            raise InputError(
                f"A saved label must be text, a number, or a tuple of them: {error}."
            ) from error

    @classmethod
    def of(cls, document: dict[str, Any]) -> "RuleTable":
        """From the contents of a file, which are checked."""
        FORMAT.version_of(document)
        parts, memory = list(map(_attribute, document["inputs"])), document.get("memory")
        rules = as_distributions("rule", document.get("rules") or [document["rule"]])
        if memory is not None:
            labels = list(map(as_label, memory["labels"]))
            memory = Automaton(
                str(memory["name"]), labels, memory["follow"], chances=memory["start"]
            )
        states = (
            Space.product(parts)
            if document["states"] is None
            else Space.combinations(parts, np.array(document["states"]))
        )
        actions = Space.product(map(_attribute, document["outputs"]), "action")
        final, shape = np.zeros(len(states), dtype=bool), (len(states), len(actions))
        final[document["final"]] = True
        ranges = [each.get("range", [-np.inf, np.inf]) for each in document["inputs"]]
        clips = [
            each.get("clip", pair) for each, pair in zip(document["inputs"], ranges, strict=True)
        ]
        table = cls(
            states,
            actions,
            rules,
            np.zeros(len(actions))
            if document["default"] is None
            else as_distributions("default", document["default"]),
            None
            if document["evidence"] is None
            else as_finite("evidence", document["evidence"]).reshape(shape),
            final,
            np.array(ranges, dtype=np.float64).T.reshape(2, len(parts)),
            np.array(clips, dtype=np.float64).T.reshape(2, len(parts)),
            as_finite("settings", document["settings"]).reshape(
                len(actions), len(actions.attributes)
            ),
            memory,
        )
        if memory is not None:
            memory.check_fits(*shape)
        names = {part.name for part in (*parts, *actions.attributes)}
        if (
            rules.shape[1:] != (shape[0] * len(memory or [0]), shape[1])
            or table.default.shape != shape[1:]
            or any(part.origin.lag and part.origin.lag[0] not in names for part in parts)
        ):
            raise ValueError("its rule does not fit its inputs and outputs")
        return table


def _described(part: Attribute, logged: Array, clip: Array) -> dict[str, Any]:
    found: dict[str, Any] = {"name": part.name, "labels": part.labels}
    if part.is_measured:
        found["edges"] = part.cell_edges().tolist()
    if part.is_measured and np.isfinite(logged).all():
        found["range"] = logged.tolist()
    if (clip != logged).any():
        found["clip"] = clip.tolist()
    if part.origin.clock is not None:
        found["from_time"], found["time"] = part.origin.clock
    if part.origin.lag is not None:
        found["lag_of"], found["steps"] = part.origin.lag
    if part.origin.is_ending:
        found["ending"] = True
    return found


def _attribute(found: dict[str, Any]) -> Attribute:
    clock = (found["from_time"], found["time"]) if "from_time" in found else None
    lag = (found["lag_of"], int(found["steps"])) if "lag_of" in found else None
    if clock is not None and clock[0] not in ("hour", "weekday", "month"):
        raise ValueError(f"from_time is {clock[0]!r}")
    name, labels = str(found["name"]), list(map(as_label, found["labels"]))
    part = (
        Attribute.binned(name, found["edges"], labels)
        if "edges" in found
        else Attribute(name, labels)
    )
    return attrs.evolve(part, origin=Origin(clock=clock, lag=lag, is_ending="ending" in found))
