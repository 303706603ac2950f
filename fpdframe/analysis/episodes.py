"""Models whose episodes end.

The long run of such a model is spent in its final states, where no action matters. So whatever is
measured on actions is averaged over the other steps alone.
"""

import numpy as np

from fpdframe.core.arrays import Array, Mask
from fpdframe.core.environment import Environment
from fpdframe.core.graph import successor_graph
from fpdframe.core.product import Product
from fpdframe.mdp import Chain


def final_states(model: Environment) -> Mask:
    """The states that others lead to, and that no action leaves; of a log, those that end it."""
    if (log := model.source_log()) is not None:
        return log.is_final
    if isinstance(model, Product):
        return model.tiled(final_states(model.world))
    left, entered = np.zeros((2, model.shape[0]), dtype=bool)
    if model.explicit_matrix() is not None:
        edges = successor_graph(model).tocoo()
        moves = edges.row != edges.col
        left[edges.row[moves]] = entered[edges.col[moves]] = True
    return np.asarray(entered & ~left)


def from_start(values: Array, start: Array) -> Array:
    """The mean from the start, in each copy of a model; an unweighted ``∞`` does not count."""
    return np.asarray(values.reshape(-1, len(start))[:, start > 0] @ start[start > 0])


def mean_per_step(chain: Chain, table: Array, start: Array, final: Mask | None) -> Array:
    """The long-run mean over the steps outside the final states, in each copy of a model."""
    if final is None:
        return from_start(chain.gain(table), start)
    going = np.tile(~final, len(table) // len(start)).astype(np.float64)
    parts = chain.step_rewards(table) * going, going
    amount, steps = (from_start(chain.gain(part), start) for part in parts)
    if (ends := steps <= 0).any():
        totals = (from_start(chain.transient_total(part), start) for part in parts)
        amount, steps = (
            np.where(ends, *pair) for pair in zip(totals, (amount, steps), strict=True)
        )
    return np.asarray(amount / np.where(steps > 0, steps, 1.0))
