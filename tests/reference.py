"""Slow, literal versions of the paper's method, which share no code with fpdframe."""

import itertools
import math

import numpy as np
from scipy.optimize import brentq


def algorithm_1(model, ideal_states, ideal_actions, weight, nu, horizon):
    """The paper's Algorithm 1, loop by loop. Returns its outputs for each step, first step first.

    It needs what the paper assumes: a positive rho and no zeros in the model.
    """
    states, actions = range(model.shape[0]), range(model.shape[1])
    rho, spread = np.zeros(model.shape[:2]), np.zeros(model.shape[:2])
    for s in states:
        for a in actions:
            rho[s, a] = sum(model[s, a, n] for n in ideal_states) + weight * (a in ideal_actions)
            spread[s, a] = sum(model[s, a, n] ** 2 for n in states)

    h, outputs = np.ones(len(states)), []
    for _ in range(horizon):
        d, ideal_rule, rule = np.zeros((3, *rho.shape))
        ideal, next_h = np.zeros(model.shape), np.zeros(len(states))
        for s in states:
            top = max(rho[s])
            least = max(0, *(model[s, a] @ np.log(rho[s, a] / (top * h)) for a in actions))
            for a in actions:
                m = model[s, a]
                d[s, a] = least + math.log(top / rho[s, a])
                right = d[s, a] + m @ np.log(h)
                if m.max() > m.min():
                    e = _root(
                        lambda e, m=m, k=spread[s, a]: e * k + np.log(m @ np.exp(-e * m)), right
                    )
                    ideal[s, a] = m * np.exp(-e * m)
                else:
                    o = np.linspace(-1, 1, len(states))
                    ideal[s, a] = np.exp(
                        -_root(lambda e, o=o: np.log(np.exp(-e * o).mean()), right) * o
                    )
                ideal[s, a] /= ideal[s, a].sum()
                ideal_rule[s, a] = math.exp(-nu * d[s, a])
            ideal_rule[s] /= ideal_rule[s].sum()
            next_h[s] = sum(ideal_rule[s, a] * math.exp(-d[s, a]) for a in actions)
            rule[s] = ideal_rule[s] * np.exp(-d[s]) / next_h[s]
        h = next_h
        outputs.append(
            {"d": d, "ideal": ideal, "ideal_rule": ideal_rule, "rule": rule, "value": -np.log(h)}
        )
    return outputs[::-1]


def _root(left, right):
    if right < 1e-12:
        return 0.0
    high = 1.2
    while left(high) < right:
        high *= 2
    return brentq(lambda e: left(e) - right, 0, high)


def proposition_1(model, log_ideals, ideal_rules):
    """The optimal rules and values for the given ideal at each step."""
    states, actions = model.shape[:2]
    value, rules, values = np.zeros(states), [], []
    for log_ideal, ideal_rule in zip(log_ideals[::-1], ideal_rules[::-1], strict=True):
        rule, new_value = np.zeros((states, actions)), np.full(states, np.inf)
        for s in range(states):
            logs = np.full(actions, -np.inf)
            for a in np.flatnonzero(ideal_rule[s]):
                logs[a] = math.log(ideal_rule[s, a]) - sum(
                    model[s, a, n] * (math.log(model[s, a, n]) - log_ideal[s, a, n] + value[n])
                    for n in np.flatnonzero(model[s, a])
                )
            if logs.max() > -np.inf:
                new_value[s] = -np.logaddexp.reduce(logs)
                rule[s] = np.exp(logs + new_value[s])
        value = new_value
        rules.append(rule)
        values.append(value)
    return rules[::-1], values[::-1]


def divergence_by_enumeration(model, rules, log_ideals, ideal_rules, start):
    """The Kullback-Leibler divergence of the closed loop from the ideal, over every behaviour."""
    total = 0.0
    for path in itertools.product(np.ndindex(model.shape[1:]), repeat=len(rules)):
        s, chance, log_ideal = start, 1.0, 0.0
        for t, (a, n) in enumerate(path):
            chance *= rules[t][s, a] * model[s, a, n]
            if chance == 0:
                break
            log_ideal += math.log(ideal_rules[t][s, a]) + log_ideals[t][s, a, n]
            s = n
        else:
            total += chance * (math.log(chance) - log_ideal)
    return total


def long_run(model, rule, start=None):
    """The long-run distribution of states, by squaring the lazy chain of a dense model."""
    chain = (np.einsum("sa,san->sn", rule, model) + np.eye(len(rule))) / 2
    for _ in range(40):
        chain = chain @ chain
        chain /= chain.sum(axis=1, keepdims=True)
    return chain.mean(axis=0) if start is None else chain[start]
