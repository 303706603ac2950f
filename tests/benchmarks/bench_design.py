"""Design."""

import sys

import numpy as np
from harness import Row, faster, peak_bytes, process_seconds, seconds, times, within
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

import reference
from fpdframe import Designer, Reachability
from fpdframe.analysis import assess
from fpdframe.mdp import MDP, Discounted
from fpdframe_plugins import GridWorld, IdealActions, IdealStates, LinearGaussian, LookAhead
from models import dense, random_sparse


def rule_and_value(model, wishes):
    design = Designer(model, wishes).design()
    return design.rule(), design.value()


def small():
    # The literal algorithm needs every transition to be possible.
    model, wishes = LinearGaussian(prior=1), IdealStates([6]) + IdealActions([3], 0.3)
    literal = seconds(lambda: reference.algorithm_1(dense(model), [5], [2], 0.3, 1, 100))
    ours = seconds(lambda: rule_and_value(model, wishes), 20)
    yield faster("11×5, horizon 100: rule and value", ours, "literal Algorithm 1", literal, 100)

    def ideals():
        design = Designer(model, wishes).design()
        return [design.log_ideal_transitions(t) for t in range(100)]

    yield faster("… all ideal transitions", seconds(ideals), "literal Algorithm 1", literal, 5)


def large(name, model, ideal):
    matrix, values, wishes = model.matrix, np.ones(len(model.states)), IdealStates(ideal)
    products = 5 * seconds(lambda: [(matrix @ values)[0] for _ in range(20)])
    ours = seconds(lambda: rule_and_value(model, wishes), 2)
    yield within(f"{name}: rule and value, horizon 100", ours, "100 products", products, 2)
    size = matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes
    peak = peak_bytes(lambda: rule_and_value(model, wishes))
    sizes = f"{peak / 1e6:.0f} MB", f"the model: {size / 1e6:.0f} MB"
    yield Row("… peak memory", *sizes, times(peak / size), "≤ 3×", peak <= 3 * size)

    def search():
        cells, actions = matrix.tocoo(), len(model.actions)
        graph = sparse.csr_array((cells.data, (cells.col, cells.row // actions)))
        return breadth_first_order(graph, model.states.index(ideal[0]))

    ours = seconds(lambda: Reachability(model, ideal).trap, 2)
    yield within("… fewest steps and traps", ours, "SciPy's search", seconds(search, 2), 3)


def look_ahead(name, model, goal, discount, target=None):
    rewards = model.expect(model.states.mask([goal]))
    solve = seconds(lambda: MDP(model, rewards).solve(Discounted(discount)), 2)
    designer = Designer(model, LookAhead(IdealStates([goal])))
    ours = seconds(lambda: designer.design().rule(), 2)
    yield within(f"Look-ahead, {name}", ours, f"one solve at {discount}", solve, target)
    design = designer.design()
    yield within("… its assessment", seconds(lambda: assess(design), 1), "the design", ours)


def start_up():
    def python(code):
        return process_seconds(sys.executable, "-c", code, repeat=9)

    base = python("import numpy, scipy.sparse")
    for code in ("import fpdframe", "from fpdframe import Designer, TabularEnvironment"):
        yield within(f"`{code}`", python(code), "numpy and scipy.sparse", base, 1.5)


def rows():
    yield from small()
    yield from large("Random sparse 100,000×4", random_sparse(10**5, 4, 4), [0])
    yield from large("Random sparse 1,000,000×4", random_sparse(10**6, 4, 4), [0])
    yield from large("Grid of 1,000,000 cells", GridWorld(1000, "plain"), [(900, 800)])
    yield from look_ahead("95×95 grid", GridWorld(95, "plain"), (85, 76), 0.999)
    yield from look_ahead("300×300 grid", GridWorld(300, "plain"), (270, 240), 0.999, 5)
    yield from look_ahead("random sparse 100,000×4", random_sparse(10**5, 4, 4), 0, 0.999)
    yield from start_up()
