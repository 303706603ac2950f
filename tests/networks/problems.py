"""Simulated networks for the tests and the benchmark."""

import numpy as np

from fpdframe.networks import Chance, Decision, DecisionNetwork, Utility


def pig_breeding(months):
    """Lauritzen and Nilsson's pig: test it monthly, perhaps treat it, and sell it at the end."""
    health = ["healthy", "ill"]
    course = [[[0.8, 0.2], [0.9, 0.1]], [[0.1, 0.9], [0.5, 0.5]]]
    nodes = [Chance("h1", health, table=[0.9, 0.1])]
    for n in range(1, months):
        nodes += [
            Chance(f"t{n}", ["negative", "positive"], [f"h{n}"], table=[[0.9, 0.1], [0.2, 0.8]]),
            Decision(f"d{n}", ["leave", "treat"], [f"t{n}", *[f"d{n - 1}"] * (n > 1)]),
            Utility(f"cost{n}", [f"d{n}"], table=[0, -100]),
            Chance(f"h{n + 1}", health, [f"h{n}", f"d{n}"], table=course),
        ]
    return DecisionNetwork([*nodes, Utility("price", [f"h{months}"], table=[1000, 300])])


def random_network(seed, chances, decisions, *, parents=3, utilities=4):
    """Three-state variables in a random order, each with one or more parents before it."""
    random = np.random.default_rng(seed)
    count = chances + decisions
    deciding = {count * (n + 1) // (decisions + 1) for n in range(decisions)}
    names, nodes, previous = [], [], []
    for n in range(count):
        most = 2 if n in deciding else parents
        given = random.choice(names, min(n, random.integers(1, most + 1)), replace=False).tolist()
        if n in deciding:
            nodes.append(Decision(f"d{n}", ["x", "y", "z"], sorted({*given, *previous})))
            previous = [f"d{n}"]
        else:
            if previous and n - 1 in deciding:
                given = sorted({*given[1:], *previous})
            table = random.dirichlet(np.ones(3), (3,) * len(given))
            nodes.append(Chance(f"c{n}", ["a", "b", "c"], given, table=table))
        names.append(nodes[-1].name)
    for n in range(utilities):
        decision = f"d{sorted(deciding)[n % decisions]}"
        given = sorted({decision, *random.choice(names[count // 2 :], 2, replace=False).tolist()})
        nodes.append(Utility(f"u{n}", given, table=random.normal(0, 50, (3,) * len(given))))
    return DecisionNetwork(nodes)


def small_network(seed):
    """A few variables of one to three states, with zeros, and utilities of every sign."""
    random = np.random.default_rng(seed)
    sizes, nodes = {}, []

    def some(most):
        count = min(len(sizes), random.integers(most + 1))
        return random.choice(list(sizes), count, replace=False).tolist()

    for n in range(random.integers(3, 9)):
        size, parents = random.choice([1, 2, 3], p=[0.06, 0.64, 0.3]), some(3)
        if random.random() < 0.3:
            nodes.append(Decision(f"d{n}", range(size), parents[:2]))
        else:
            table = random.random([*(sizes[parent] for parent in parents), size])
            table[(table < 0.25) & (table < table.max(-1, keepdims=True))] = 0
            table /= table.sum(-1, keepdims=True)
            nodes.append(Chance(f"c{n}", range(size), parents, table=table))
        sizes[nodes[-1].name] = size
    for n in range(random.integers(1, 5)):
        parents = some(3)
        table = random.normal(0, 10, [sizes[parent] for parent in parents])
        kinds = [table, table, -1 - abs(table), np.full_like(table, -3.0)]
        nodes.append(Utility(f"u{n}", parents, table=kinds[seed % 4]))
    return DecisionNetwork([nodes[n] for n in random.permutation(len(nodes))])


def chain(length, observed=(), *, states=3):
    """Chance nodes x0 → x1 → …, and one decision whose utility depends on the two ends."""
    random = np.random.default_rng(0)
    nodes = [Chance("x0", range(states), table=random.dirichlet(np.ones(states)))]
    for n in range(1, length):
        # The state changes about once along the chain, so the far end still matters.
        jumps = random.dirichlet(np.ones(states), states)
        table = np.eye(states) + (jumps - np.eye(states)) / length
        nodes.append(Chance(f"x{n}", range(states), [f"x{n - 1}"], table=table))
    ends = ["x0", f"x{length - 1}"]
    return DecisionNetwork(
        [
            *nodes,
            Decision("d", range(3), [ends[end] for end in observed]),
            Utility("u", ["d", *ends], table=random.normal(0, 10, (3, states, states))),
        ]
    )


def stages(length, *, states=3):
    """A state, an action and a reward at each step, with tables that differ from step to step."""
    random = np.random.default_rng(0)
    nodes, now = [], []
    for n in range(length):
        table = random.dirichlet(np.ones(states), (states, 2) if now else ())
        nodes.append(Chance(f"x{n}", range(states), now, table=table))
        now = [f"x{n}", f"a{n}"]
        nodes.append(Decision(f"a{n}", range(2), now[:1]))
        nodes.append(Utility(f"r{n}", now, table=random.random((states, 2))))
    return DecisionNetwork(nodes)
