"""Policy iteration (Howard 1960; Puterman 1994, section 6.4), for any evaluation and improvement.

Stopping rule: improvement offers no policy that has not been evaluated.

Guarantee: it ends, since policies are finitely many, even where rounding makes two take turns.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

from fpdframe.core.arrays import Positions

_Values = TypeVar("_Values")


def policy_iteration(
    policy: Positions,
    evaluate: Callable[[Positions], _Values],
    improve: Callable[[Positions, _Values], Iterable[Positions]],
) -> tuple[Positions, _Values]:
    """The last policy and its evaluation. ``improve`` offers policies, the most promising first."""
    seen = set()
    while True:
        seen.add(hash(policy.tobytes()))
        values = evaluate(policy)
        offered = (each for each in improve(policy, values) if hash(each.tobytes()) not in seen)
        if (following := next(offered, None)) is None:
            return policy, values
        policy = following
