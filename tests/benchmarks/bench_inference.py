"""Inferred weights.

The log is groups 1 to 4 of Rust's (1987) bus engine data, as the econirl package ships it.
"""

import numpy as np
from econirl.datasets import load_rust_bus
from econirl.environments.rust_bus import RustBusEnvironment
from econirl.estimation.nfxp import NFXPEstimator
from econirl.preferences.linear import LinearUtility
from econirl.replication.rust1987.tables import _df_to_panel
from harness import Row, faster, seconds

from fpdframe import Log, TabularEnvironment
from fpdframe.analysis import infer_weights
from fpdframe_plugins import ActionCost, Reward

BINS, DISCOUNT = 90, 0.9999


def rows():
    frame = load_rust_bus(original=True)
    frame["after"] = frame.groupby("bus_id").mileage_bin.shift(-1)
    moves = (frame.after - frame.mileage_bin)[frame.replaced == 0].dropna().astype(int)
    chances = np.bincount(moves) / len(moves)
    frame["after"] = frame.after.fillna(0).astype(int)  # a bus's last month is a choice too
    frame = frame[frame.period > 1]  # and, as in Rust's sample of 8,156, its first is none
    table, miles = np.zeros((BINS, 2, BINS)), np.arange(BINS)
    for step, chance in enumerate(chances):
        table[miles, 0, (miles + step).clip(max=BINS - 1)] += chance
    table[:, 1] = table[0, 0]
    wishes = {"replace": ActionCost([0, 1]), "wear": Reward(np.outer(miles, [-0.001, 0]))}

    def ours():
        model = TabularEnvironment(table)
        log = Log(model.states, model.actions, frame.mileage_bin, frame.replaced, frame.after)
        found = infer_weights(log, wishes, DISCOUNT, model)
        return list(found.weights.values()), found.standard_errors

    world = RustBusEnvironment(
        0.001, 3.0, BINS, mileage_transition_probs=tuple(chances), discount_factor=DISCOUNT
    )
    given = _df_to_panel(frame), LinearUtility.from_environment(world), world.problem_spec

    def theirs():
        return NFXPEstimator(verbose=False).estimate(*given, world.transition_matrices).parameters

    (cost, slope), (their_slope, their_cost) = ours()[0], map(float, theirs())
    yield Row(
        "Rust's Table IX (9.76 and 2.63): the replacement cost and the slope",
        f"{cost:.3f} and {slope:.3f}",
        f"econirl: {their_cost:.3f} and {1000 * their_slope:.3f}",
        "",
        "within 0.01 of an independent fit, 9.806 and 2.599",
        bool(np.allclose([cost, slope], [9.806, 2.599], rtol=0, atol=0.01)),
    )
    yield faster("… with standard errors", seconds(ours), "econirl's NFXP", seconds(theirs, 1), 2)
