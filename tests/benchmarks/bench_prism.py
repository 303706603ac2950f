"""The PRISM benchmark suite's models, from the arrays to the answer.

They are read from ../shared/data/prism (Kwiatkowska, Norman and Parker; CC BY 4.0). Storm's model
is built beforehand, and it runs with its sound settings.
"""

import json
import math
from functools import partial
from pathlib import Path

import numpy as np
import stormpy
from harness import Row, faster, seconds, times
from mdp_peers import storm_model
from scipy import sparse

from fpdframe import TabularEnvironment
from fpdframe.mdp import MDP, Total

FOLDER = Path(__file__).parents[3] / "shared/data/prism"


def questions():
    for path in sorted(FOLDER.glob("*.npz")):
        arrays = dict(np.load(path))
        for name, question in json.loads(str(arrays["meta"]))["questions"].items():
            parts = {
                x: arrays.get(f"{name}.{x}") for x in ("target", "avoid", "rewards", "reference")
            }
            yield f"{path.stem}, {name}", arrays, question | parts


def answer(arrays, question):
    """States that end the question rest, and a chance is a reward for entering the target."""
    groups, target = arrays["row_groups"], question["target"]
    count, choices = len(target), np.diff(groups)
    matrix = sparse.csr_array(
        (arrays["data"], arrays["indices"], arrays["indptr"]), (groups[-1], count)
    )
    ends = target if question["avoid"] is None else target | question["avoid"]
    allowed = np.arange(choices.max()) < choices[:, None]
    sign, rewards = 1 if question["direction"] == "max" else -1, np.zeros(allowed.shape)
    rewards[allowed] = sign * (matrix @ target if question["kind"] == "P" else question["rewards"])
    rewards[ends] = 0
    starts = np.zeros(allowed.size + 1, np.int32)
    starts[1:][allowed.ravel()] = np.diff(matrix.indptr)
    owner = np.repeat(np.arange(count, dtype=np.int32), np.diff(matrix.indptr[groups]))
    targets = np.where(ends[owner], owner, matrix.indices)
    table = sparse.csr_array(
        (matrix.data, targets, starts.cumsum(dtype=np.int32)), (allowed.size, count)
    )
    values = MDP(TabularEnvironment(table, allowed=allowed), rewards).solve(Total()).values
    return sign * values + (question["kind"] == "P") * target


def storm_seconds(arrays, question):
    groups, avoid = arrays["row_groups"], question["avoid"]
    parts = arrays["data"], arrays["indices"], arrays["indptr"]
    free = np.ones(len(groups) - 1, dtype=bool) if avoid is None else ~avoid
    marked = {"target": np.flatnonzero(question["target"]), "free": np.flatnonzero(free)}
    model = storm_model(
        sparse.csr_array(parts, (groups[-1], len(free))), groups[:-1], question["rewards"], **marked
    )
    path = '"free" U "target"' if question["kind"] == "P" else 'F "target"'
    wanted = stormpy.logic.parse_property(f"{question['kind']}{question['direction']}=? [{path}]")
    settings = stormpy.environments.sound()
    return seconds(lambda: stormpy.model_checking(model, wanted, environment=settings), 2)


def rows():
    ratios = []
    for name, arrays, question in questions():
        np.testing.assert_allclose(
            answer(arrays, question), question["reference"], rtol=0, atol=1e-6
        )
        ours, theirs = seconds(partial(answer, arrays, question)), storm_seconds(arrays, question)
        ratios.append(theirs / ours)
        yield faster(name, ours, "Storm", theirs, 1)
    if ratios:
        mean = math.prod(ratios) ** (1 / len(ratios))
        yield Row("Geometric mean of these", "", "", f"{times(mean)} as fast", "≥ 2×", mean >= 2)
