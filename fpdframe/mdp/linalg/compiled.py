"""The loops over a large sparse model that Numba compiles. Import this where it is needed.

A model is its CSR arrays as :func:`arrays_of` gives them. A problem is ``(S, A)`` rewards, payoffs
for stopping (both ``−inf`` where not allowed), a discount and the relative rounding of a backup.
An answer is values, their slack, a policy (−1 stops) and the ``work`` of :func:`strong_components`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit

from fpdframe.core.arrays import read_only

#: A policy is evaluated after so many sweeps, which cost about as much.
_SWEEPS = 10
#: Operations a state: what handing a component over costs, and an evaluation before any fill.
_CREDIT, _UNFILLED = 1_500, 50
#: Factors with more entries a state would outgrow the model.
_MOST_FILL = 30
#: So many plain sweeps must gain this factor, to finish in the 500 that another solver would cost.
_ROUND, _SHRINKING = 32, 8
#: After so many moves the slack is 1e-8 of the values, and another solver may bound them better.
_MOST_MOVES = 1e6
#: The rounding of a backup allows for a sum of so many terms, and grows with more.
_SHORT_ROW = 8
#: The roundings that each move adds to the values, and to their slack. See :func:`settle`.
_BONUS, _LOSS = 2, 5

_compiled: Callable[[Any], Any] = njit(cache=True, nogil=True, error_model="numpy")
_inlined: Callable[[Any], Any] = njit(forceinline=True, error_model="numpy")


def locked(array: Any, kind: Any = None) -> Any:
    """A contiguous, read-only view: each other layout would be compiled on its own."""
    return read_only(np.ascontiguousarray(array).view(kind or array.dtype))


def arrays_of(matrix: Any) -> tuple[Any, Any, Any]:
    """The starts, targets and chances of a CSR matrix. Unsigned indices save a check each."""
    index = f"u{matrix.indices.itemsize}"
    return locked(matrix.indptr, index), locked(matrix.indices, index), locked(matrix.data)


@_inlined
def _q(model: Any, row: int, paid: float, values: Any, discount: float, own: int) -> Any:
    """An action's value, the size of its terms, and how often it is repeated to leave ``own``."""
    (starts, targets, chances), total, size, away, stays = model, 0.0, abs(paid), 0.0, False
    cell, end = np.uint64(starts[np.uint64(row)]), starts[np.uint64(row + 1)]
    length = max(1.0, (end - cell) / _SHORT_ROW)
    while cell < end:  # a range would be unrolled, which short rows do not repay
        if targets[cell] == own:
            stays = True
        else:
            term = chances[cell] * values[targets[cell]]
            total, size, away = total + term, size + abs(term), away + chances[cell]
        cell += np.uint64(1)
    if not (stays and (size or discount < 1)):
        return paid + discount * total, size * length, 1.0
    repeats = 1 / (1 - discount + discount * away)
    return repeats * (paid + discount * total), repeats * size * length, repeats


@_inlined
def _best(model: Any, rewards: Any, state: int, values: Any, discount: float, own: int) -> Any:
    """The backup of a state: what :func:`_q` gives for the first best action, and that action."""
    best, size, repeats, choice = -np.inf, 0.0, 1.0, 0
    for action in range(rewards.shape[1]):
        paid, pair = rewards[np.uint64(state), action], np.int64(state) * rewards.shape[1] + action
        if paid > -np.inf:
            value, terms, times = _q(model, pair, paid, values, discount, own)
            if own < 0:  # no later state waits for this one, so a branch would only be mispredicted
                best, choice = max(best, value), max(choice, action * (value > best))
            elif value > best:
                best, size, repeats, choice = value, terms, times, action
    return best, size, repeats, choice


@_compiled
def back_up(model: Any, rewards: Any, values: Any, best: Any, policy: Any, *states: int) -> None:
    """Write ``max_a r + E[values]``, and an action that attains it, for a range of states."""
    for state in range(np.uint64(states[0]), np.uint64(states[1])):
        best[state], _, _, policy[state] = _best(model, rewards, state, values, 1.0, -1)


@_compiled
def improve(model: Any, terms: Any, values: Any, states: Any, rows: Any, paid: Any) -> None:
    """Back up states in place, and write their actions' rows and rewards, repeats and all."""
    (starts, targets, chances), (rewards, discount) = model, terms
    (ends, columns, shares), held = rows, np.uint64(0)
    for place, state in enumerate(states):
        values[state], _, repeats, action = _best(model, rewards, state, values, discount, state)
        pair = np.uint64(state * rewards.shape[1] + action)
        for cell in range(np.uint64(starts[pair]), np.uint64(starts[pair + np.uint64(1)])):
            columns[held], shares[held] = targets[cell], repeats * discount * chances[cell]
            held += np.uint64(targets[cell] != state)
        ends[place + 1], paid[place] = held, repeats * rewards[state, action]


@_compiled
def follow(rows: Any, paid: Any, values: Any, states: Any) -> None:
    """Sweep back and forth over such rows. Two halves take turns, so neither waits for a result."""
    half = (len(states) + 1) // 2
    for first, last, step in ((len(states) - 1, -1, -1), (0, len(states), 1)):
        for turn in range(first, last, step):
            place = np.uint64((turn >> 1) + (turn & 1) * half)
            values[states[place]] = _q(rows, place, paid[place], values, 1.0, -1)[0]


@_compiled
def strong_components(targets: Any, roots: Any, work: Any) -> tuple[Any, Any, Any]:
    """The states by component, each after all that it leads to, and where each component begins.

    It is Tarjan's search. Within a component the states come in two orders: the search's, in which
    a state tends to follow its successors, and that of the roots.
    ``work`` holds each state's first edge, their end, 0 for a root, and one more column.
    """
    cursor, ends, number, low = work[:, 0], work[:, 1], work[:, 2], work[:, 3]
    path, waiting, order, bounds = np.zeros((4, len(roots) + 1), np.uint32)
    seen = held = found = 0
    for root in roots:
        path[0], depth = root, 0 if not number[root] else -1
        while depth >= 0:
            state = path[depth]
            if not number[state]:
                number[state] = low[state] = seen = seen + 1
            edge, lowest = cursor[state], low[state]
            while edge < ends[state] and number[targets[edge]]:
                edge, lowest = edge + 1, min(lowest, low[targets[edge]])
            cursor[state], low[state] = edge, lowest
            if edge < ends[state]:
                path[depth + 1], depth = targets[edge], depth + 1
                continue
            waiting[held], held, depth = state, held + 1, depth - 1
            if lowest == number[state]:
                end = held
                while held and number[waiting[held - 1]] >= number[state]:
                    held -= 1
                for place in range(held, end):
                    order[bounds[found] + place - held] = waiting[place]
                    low[waiting[place]] = len(low) + 1 + found
                bounds[found + 1], found = bounds[found] + end - held, found + 1
    places, by_root = bounds[:found].copy(), path[:-1]
    for root in roots:  # a counting sort, as Numba's own sort costs four sweeps
        component = low[root] - len(low) - 1
        by_root[places[component]], places[component] = root, places[component] + 1
    return order[:-1], by_root, bounds[: found + 1]


@_compiled
def settle(model: Any, problem: Any, components: Any, first: int, answer: Any) -> int:
    """Solve components in order; return the first that is too slow for it, or pays for ever.

    Each backup gets a bonus of 2 roundings. Values that no backup changes by more than one are
    therefore above the optimum, and their policy loses at most 4 at each move. Its slack adds up
    that loss, with one more to spare.
    """
    order, bounds, flow = components
    for component in range(first, len(bounds) - 1):
        states = order[bounds[component] : bounds[component + 1]]
        if len(states) > 1:
            if not _converge(model, problem, states, flow, answer):
                return component
        elif not _sweep(model, problem, states, answer, 0.0)[1] < np.inf:
            return component
    return len(bounds) - 1


@_compiled
def _converge(model: Any, problem: Any, states: Any, flow: int, answer: Any) -> bool:
    """Alternate Gauss–Seidel sweeps with exact evaluations, while those are cheap.

    The states come against the moves' ``flow``, as most sweeps go; with none, sweeps alternate.
    """
    values, slack, backwards = answer[0], answer[1], states[::-1].copy()
    credit, sweeps, before = _CREDIT * len(states), 0, np.inf
    rounding = _sweep(model, problem, states, answer, 0.0)[1]
    while rounding < np.inf and credit > -np.inf:
        sweeps, noise = sweeps + 1, 2.0 ** np.ceil(np.log2(rounding))  # a power of 2 adds exactly
        if credit > 0 and sweeps % _SWEEPS == 0:
            credit -= _evaluate(model, problem, states, answer, noise)
            if credit <= 0:  # a cost comes down by a step a sweep, but up across many states
                lowest = min([0.0] + [x for x in values[states] if x > -np.inf])
                values[states] += len(states) * lowest
        order = backwards if sweeps % (_SWEEPS if flow else 2) == 0 else states
        change, rounding = _sweep(model, problem, order, answer, noise)
        if not change:
            return bool(slack[states].max() <= _LOSS * _MOST_MOVES * noise)
        if credit <= 0 and sweeps % _ROUND == 0:
            if change > before / _SHRINKING:
                break
            before = change
    return False


@_inlined
def _sweep(model: Any, problem: Any, states: Any, answer: Any, noise: float) -> Any:
    """Back up each state in place. Gives the largest change above the noise, and the rounding."""
    (rewards, payoffs, discount, relative), (values, slack, policy, _) = problem, answer
    actions, change, rounding = rewards.shape[1], 0.0, 0.0
    for state in states:
        best, size, _, choice = _best(model, rewards, state, values, discount, state)
        scale, lost = relative * size, 0.0
        if best > payoffs[state]:
            lost = _q(model, state * actions + choice, 0.0, slack, discount, state)[0]
            best, lost = best + _BONUS * max(noise, scale), lost + _LOSS * max(noise, scale)
        else:
            best, choice, scale = payoffs[state], -1, 0.0
        moved = max(lost - slack[state], abs(best - values[state]) if best != values[state] else 0)
        if moved > noise:
            values[state], slack[state], change = best, lost, max(change, moved)
        policy[state], rounding = choice, max(rounding, scale)
    return change, rounding


@_compiled
def _evaluate(model: Any, problem: Any, states: Any, answer: Any, noise: float) -> float:
    """Give states their policy's values and slack, by state reduction in the search's order.

    Returns the operations spent: all the credit if the factors fill in, and ``inf`` if the policy
    has a cycle that it never leaves and that does not cost. One that costs is gone round often.
    """
    (starts, targets, chances), (rewards, _, discount, _) = model, problem
    (values, slack, policy, work), actions = answer, rewards.shape[1]
    first_edge, end_edge, number = work[:, 0], work[:, 1], work[:, 2]
    spent, states = _UNFILLED * len(states), states[policy[states] >= 0]
    for state in states:
        pair = state * actions + policy[state]
        first_edge[state], end_edge[state] = starts[pair], starts[pair + 1]
        if end_edge[state] - first_edge[state] > _CREDIT:  # too long a row to keep in order
            return _CREDIT * len(values)
    number[states] = 0
    order, _, bounds = strong_components(targets, states, work)
    number[order] = np.arange(1, len(order) + 1)
    # A value and its slack have one equation, so they travel as a complex number.
    count, bonus, base = len(order), noise * complex(_BONUS, _LOSS), spent
    known, (row, leaks) = np.empty(count, np.complex128), np.zeros((2, count))
    firsts, front = np.zeros((2, count + 1), np.uint32)
    columns, shares = np.empty(_MOST_FILL * count, np.uint32), np.empty(_MOST_FILL * count)
    for block in range(len(bounds) - 1):
        for own in range(bounds[block], bounds[block + 1]):
            state, held, leak = order[own], 0, 1 - discount
            total = leak * bonus + rewards[state, policy[state]]
            for cell in range(starts[state * actions + policy[state]], end_edge[state]):
                target, share = targets[cell], discount * chances[cell]
                other = number[target] - 1
                if not (bounds[block] <= other < count and order[other] == target):
                    total += share * (complex(values[target], slack[target]) + bonus)
                    leak += share
                elif other != own:
                    held, total = _add(row, front, held, other, share), total + share * bonus
            if not (held or leak):  # it rests
                total, leak = bonus, 1.0
            while held and front[held - 1] <= own:
                other, held = front[held - 1], held - 1
                share, row[other] = row[other], 0.0
                if other < own:
                    total, leak = total + share * known[other], leak + share * leaks[other]
                    spent += 2 + firsts[other + 1] - firsts[other]
                    for cell in range(firsts[other], firsts[other + 1]):
                        held = _add(row, front, held, columns[cell], share * shares[cell])
            pivot, firsts[own + 1] = leak, firsts[own] + held
            done = min(own + count // 10 + 1, count)  # so that a fill that goes on is seen early
            if spent > base + _CREDIT * done or firsts[own + 1] > _MOST_FILL * done:
                return base + _CREDIT * count
            for place in range(held):
                pivot += row[front[place]]
            for place in range(held):
                cell, other = firsts[own] + place, front[place]
                columns[cell], shares[cell], row[other] = other, row[other] / pivot, 0.0
            known[own] = total * (1 / pivot) if pivot else values[state] + count * total.real
            leaks[own] = leak / pivot if pivot else 0.0
            if not (abs(known[own].real) < np.inf and (pivot or total.real < 0)):
                return np.inf
        for own in range(bounds[block + 1] - 1, bounds[block] - 1, -1):
            for cell in range(firsts[own], firsts[own + 1]):
                known[own] += shares[cell] * known[columns[cell]]
            values[order[own]], slack[order[own]] = known[own].real, known[own].imag
    return spent


@_inlined
def _add(row: Any, front: Any, held: int, column: int, share: float) -> int:
    """Add to a cell of a row, whose filled columns are the first ``held`` of a falling list."""
    if share and not row[column]:
        place, held = held, held + 1
        while place and front[place - 1] < column:
            front[place], place = front[place - 1], place - 1
        front[place] = column
    row[column] += share
    return held
