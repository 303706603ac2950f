"""The loops over a large sparse model that Numba compiles. Import this where it is needed.

A model is its CSR arrays as :func:`arrays_of` gives them, and ``(S, A)`` rewards that are ``−inf``
where an action may not be taken.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

#: Sweeps over a component are judged in rounds of so many. A round must shrink their change by
#: the factor, which reaches rounding in about the 500 sweeps that exact solutions would cost.
_ROUND, _SHRINKING = 32, 8
#: So many backups of single states cost as much as handing a component to another solver.
_HANDOVER = 100_000

_compiled: Callable[[Any], Any] = njit(cache=True, nogil=True, error_model="numpy")


def arrays_of(matrix: Any) -> tuple[Any, Any, Any]:
    """The starts, targets and chances of a CSR matrix. Unsigned indices save a check each."""
    starts, targets = (x.view(f"u{x.itemsize}") for x in (matrix.indptr, matrix.indices))
    arrays = starts, targets, matrix.data.view()
    for each in arrays:
        each.flags.writeable = False  # or each mix of flags would be compiled
    return arrays


@_compiled
def back_up(model: Any, rewards: Any, values: Any, states: Any, best: Any, policy: Any) -> None:
    """Write ``max_a r + E[values]``, and the first action to attain it, for a range of states."""
    (starts, targets, chances), actions = model, rewards.shape[1]
    for state in range(*states):
        highest, choice = -np.inf, 0
        for action in range(actions):
            total, row = 0.0, np.uint64(state * actions + action)
            for cell in range(starts[row], starts[row + np.uint64(1)]):
                total += chances[cell] * values[targets[cell]]
            total += rewards[state, action]
            highest, choice = max(highest, total), action if total > highest else choice
        best[state], policy[state] = highest, choice


@_compiled
def strong_components(starts: Any, targets: Any, actions: int) -> tuple[Any, Any]:
    """The states by component, each after all that it leads to, and where each component begins.

    It is Tarjan's search. Within a component, too, a state tends to follow its successors.
    """
    count = (len(starts) - 1) // actions
    number, low, path = np.zeros((3, count), np.int32)
    cursor, waiting = starts[::actions].copy(), np.empty(count, np.int32)
    order, bounds = np.empty(count, np.int32), np.zeros(count + 1, np.int32)
    seen = held = found = 0
    for root in range(count):
        path[0], depth = root, 0 if not number[root] else -1
        while depth >= 0:
            state = path[depth]
            if not number[state]:
                number[state] = low[state] = seen = seen + 1
            while cursor[state] < starts[(state + 1) * actions] and number[targets[cursor[state]]]:
                low[state] = min(low[state], low[targets[cursor[state]]])
                cursor[state] += 1
            if cursor[state] < starts[(state + 1) * actions]:
                path[depth + 1], depth = targets[cursor[state]], depth + 1
                continue
            waiting[held], held, depth = state, held + 1, depth - 1
            if low[state] == number[state]:
                end = held
                while held and number[waiting[held - 1]] >= number[state]:
                    held -= 1
                for place in range(held, end):
                    order[bounds[found] + place - held] = waiting[place]
                    low[waiting[place]] = count + 1
                bounds[found + 1], found = bounds[found] + end - held, found + 1
    return order, bounds[: found + 1]


@_compiled
def _leaving(model: Any, row: int, state: int, values: Any, discount: float) -> Any:
    """``γ E[values]`` and its size, over the moves to other states; and what such moves weigh."""
    (starts, targets, chances), total, size, away = model, 0.0, 0.0, 0.0
    for cell in range(starts[np.uint64(row)], starts[np.uint64(row + 1)]):
        if targets[cell] != state:
            term = chances[cell] * values[targets[cell]]
            total, size, away = total + term, size + abs(term), away + chances[cell]
    return discount * total, size, 1 - discount + discount * away


@_compiled
def _sweep(model: Any, problem: Any, states: Any, answer: Any, noise: float) -> Any:
    """Back up each state in place, with a bonus. Gives the largest change, and the rounding."""
    rewards, payoffs, discount, rounding = problem
    above, policy, actions, change = answer[0], answer[2], rewards.shape[1], 0.0
    for place in range(len(states)):
        state = states[place]
        best, choice, scale = payoffs[state], -1, 0.0
        for action in range(actions):
            paid = rewards[state, action]
            if paid > -np.inf:
                total, size, away = _leaving(
                    model, state * actions + action, state, above, discount
                )
                value = (paid + total) / away if paid or total else 0.0
                if value > best:
                    best, choice, scale = value, action, (abs(paid) + size) / away if away else 0.0
        if best == np.inf:
            return best, np.nan
        if scale > 0:
            noise = max(noise, rounding * scale)
        best += 1.5 * noise if choice >= 0 else 0.0
        change = change if best == above[state] else max(change, abs(best - above[state]))
        above[state], policy[state] = best, choice
    return change, noise


@_compiled
def _sweep_slack(model: Any, problem: Any, states: Any, answer: Any, each: float) -> float:
    """The same for the slack, which grows by so much at each move of the policy."""
    slack, policy, actions, change = answer[1], answer[2], problem[0].shape[1], 0.0
    for place in range(len(states)):
        state = states[place]
        if policy[state] >= 0:
            total, _, away = _leaving(
                model, state * actions + policy[state], state, slack, problem[2]
            )
            lost = each + (total / away if away else 0.0)
            change, slack[state] = max(change, lost - slack[state]), lost
    return change


@_compiled
def settle(model: Any, problem: Any, components: Any, first: int, answer: Any) -> int:
    """Solve components in order, by Gauss–Seidel sweeps; return the first that is too slow for it.

    Each backup gets a bonus of 1.5 roundings. Values that such sweeps change by at most a quarter
    of one are therefore above the optimum, and their policy loses at most 2.75 at each move.
    """
    order, bounds = components
    for component in range(first, len(bounds) - 1):
        states = order[bounds[component] : bounds[component + 1]]
        change, noise = _sweep(model, problem, states, answer, 0.0)
        sweeps, before, patience = 1, np.inf, _HANDOVER // len(states)
        while len(states) > 1 and change > noise / 4:
            sweeps += 1
            if sweeps % _ROUND == 0:
                if change > before / _SHRINKING and sweeps > patience:
                    return component
                before = change
            change, noise = _sweep(model, problem, states, answer, noise)
        if np.isnan(noise):  # a state pays for staying
            return component
        while _sweep_slack(model, problem, states, answer, 3.5 * noise) > 0.75 * noise:
            if len(states) == 1:
                break
            sweeps -= 1
            if sweeps < -patience:  # the policy may never leave
                return component
    return len(bounds) - 1
