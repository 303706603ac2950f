"""The PRISM benchmark suite's models, from the arrays to the answer.

They are read from ../shared/data/prism (Kwiatkowska, Norman and Parker; CC BY 4.0). Storm's model
is built beforehand, and its quickest sound method counts. Its memory is that of its matrix and
rewards, and what checking adds.
"""

import json
import math
from functools import partial
from pathlib import Path

import numpy as np
import stormpy
from harness import Row, added_memory, faster, seconds, times
from mdp_peers import storm_model
from scipy import sparse

from fpdframe import TabularEnvironment
from fpdframe.mdp import MDP, Total

FOLDER = Path(__file__).parents[3] / "shared/data/prism"
SOUND_METHODS = {
    "TOPOLOGICAL": "topological",
    "OPTIMISTIC_VALUE_ITERATION": "optimistic",
    "SOUND_VALUE_ITERATION": "sound iteration",
    "INTERVAL_ITERATION": "interval iteration",
}


def questions():
    for path in sorted(FOLDER.glob("*.npz")):
        arrays = dict(np.load(path))
        for name, question in json.loads(str(arrays["meta"]))["questions"].items():
            parts = {
                x: arrays.get(f"{name}.{x}") for x in ("target", "avoid", "rewards", "reference")
            }
            yield f"{path.stem}, {name}", arrays, question | parts


def environment_of(matrix, groups, ends):
    """Each state's choices are its first actions, and states that end the question rest."""
    count, choices = len(ends), np.diff(groups)
    allowed = np.arange(choices.max()) < choices[:, None]
    starts = np.zeros(allowed.size + 1, np.int32)
    starts[1:][allowed.ravel()] = np.diff(matrix.indptr)
    owner = np.repeat(np.arange(count, dtype=np.int32), np.diff(matrix.indptr[groups]))
    parts = matrix.data, np.where(ends[owner], owner, matrix.indices), starts.cumsum(out=starts)
    return TabularEnvironment(sparse.csr_array(parts, (allowed.size, count)), allowed=allowed)


def process_of(arrays, question, sign):
    """A chance is a reward for entering the target."""
    groups, target = arrays["row_groups"], question["target"]
    parts = arrays["data"], arrays["indices"], arrays["indptr"]
    matrix = sparse.csr_array(parts, (groups[-1], len(target)))
    ends = target if question["avoid"] is None else target | question["avoid"]
    environment = environment_of(matrix, groups, ends)
    rewards, is_chance = np.zeros(environment.shape), question["kind"] == "P"
    rewards[environment.allowed] = sign * (matrix @ target if is_chance else question["rewards"])
    rewards[ends] = 0
    return MDP(environment, rewards)


def answer(arrays, question):
    sign = 1 if question["direction"] == "max" else -1
    values = process_of(arrays, question, sign).solve(Total()).values
    return sign * values + (question["kind"] == "P") * question["target"]


def storm_checks(arrays, question):
    """A call for each sound method, and the bytes of its matrix and rewards."""
    groups, avoid = arrays["row_groups"], question["avoid"]
    parts = arrays["data"], arrays["indices"], arrays["indptr"]
    free = np.ones(len(groups) - 1, dtype=bool) if avoid is None else ~avoid
    marked = {"target": np.flatnonzero(question["target"]), "free": np.flatnonzero(free)}
    model = storm_model(
        sparse.csr_array(parts, (groups[-1], len(free))), groups[:-1], question["rewards"], **marked
    )
    path = '"free" U "target"' if question["kind"] == "P" else 'F "target"'
    wanted = stormpy.logic.parse_property(f"{question['kind']}{question['direction']}=? [{path}]")

    def check(method):
        settings = stormpy.environments.sound()
        settings.solver().min_max().method = getattr(stormpy.environments.MinMaxMethod, method)
        return stormpy.model_checking(model, wanted, environment=settings)

    words = 2 * len(parts[0]) + groups[-1] * (1 + (question["kind"] == "R")) + len(groups)
    return {method: partial(check, method) for method in SOUND_METHODS}, 8 * words


def rows():
    ratios = []
    for name, arrays, question in questions():
        ours = partial(answer, arrays, question)
        np.testing.assert_allclose(ours(), question["reference"], rtol=0, atol=1e-6)
        checks, held = storm_checks(arrays, question)
        theirs, method = min((seconds(check, 2), method) for method, check in checks.items())
        row = faster(name, time := seconds(ours), f"Storm, {SOUND_METHODS[method]}", theirs, 1)
        ratios.append(theirs / time)
        mine, its = added_memory(ours) / 2**20, (held + added_memory(checks[method])) / 2**20
        yield row._replace(
            ours=f"{row.ours}, {mine:.0f} MiB",
            reference=f"{row.reference}, {its:.0f} MiB",
            target="≥ 1×, no more memory",
            met=row.met and mine <= its,
        )
    if ratios:
        mean = math.prod(ratios) ** (1 / len(ratios))
        yield Row("Geometric mean of these", "", "", f"{times(mean)} as fast", "≥ 2×", mean >= 2)
