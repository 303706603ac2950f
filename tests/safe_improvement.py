"""The random MDPs of Laroche, Trichelair and Tachet des Combes (2019), and the two peers on them.

SPIBB is from that paper, and Soft-SPIBB from Nadjahi, Laroche and Tachet des Combes (2019). Both
are written here. Like fpdframe they see only the log, so they estimate the baseline.
"""

import numpy as np

from fpdframe import Designer, Log
from fpdframe.mdp import Discounted
from fpdframe_plugins import IdealStates, LookAhead

STATES, ACTIONS, SUCCESSORS, DISCOUNT, LONGEST = 50, 4, 4, 0.95, 50
EVEN = np.full((STATES, ACTIONS), 1 / ACTIONS)
EACH = np.arange(STATES)


def action_values(table, goal, rule):
    chain = np.einsum("sa,sat->st", rule, table)
    values = np.linalg.solve(np.eye(STATES) - DISCOUNT * chain, chain[:, goal])
    return table[:, :, goal] + DISCOUNT * table @ values


def value(table, goal, rule):
    return rule[0] @ action_values(table, goal, rule)[0]


def iterate(table, goal, rule, improve):
    for _ in range(30):
        rule, before = improve(action_values(table, goal, rule), rule), rule
        if np.allclose(rule, before, atol=1e-4):
            break
    return rule


def optimal(table, goal):
    return iterate(table, goal, EVEN, lambda q, _: np.eye(ACTIONS)[q.argmax(axis=1)])


def random_mdp(random):
    """A table whose goal is the hardest to reach of eight, and has empty rows."""
    table, found = np.zeros((STATES, ACTIONS, STATES)), []
    for row in table.reshape(-1, STATES):
        row[random.choice(STATES, SUCCESSORS, replace=False)] = random.dirichlet([1] * SUCCESSORS)
    for goal in random.choice(EACH[1:], 8, replace=False):
        ended = table * (goal != EACH)[:, None, None]
        if (best := value(ended, goal, optimal(ended, goal))) > DISCOUNT**LONGEST:
            found.append((best, ended, goal))
    return min(found, key=lambda each: each[0])[1:]


def baseline(table, goal, quality, random):
    """A rule that closes this share of the gap from acting evenly: softened, then perturbed."""
    q = action_values(table, goal, optimal(table, goal))
    low, high, sharpness = value(table, goal, EVEN), q[0].max(), 2e3
    while True:
        rule = np.exp(sharpness * (q - q.max(axis=1, keepdims=True)))
        rule /= rule.sum(axis=1, keepdims=True)
        if value(table, goal, rule) <= low + (high - low) * (quality + 1) / 2:
            break
        sharpness *= 0.85
    while value(table, goal, rule) > low + (high - low) * quality:
        state = random.integers(STATES)
        rule[state, q[state].argmax()] *= 0.8
        rule[state] /= rule[state].sum()
    return rule


def episodes(table, goal, rule, count, random):
    def draw(rows):
        return (rows.cumsum(axis=1)[:, :-1] < random.random((len(rows), 1))).sum(axis=1)

    steps, episode, state = [], np.arange(count), np.zeros(count, dtype=int)
    for _ in range(LONGEST):
        action = draw(rule[state])
        after = draw(table[state, action])
        steps.append([episode, state, action, after])
        episode, state = episode[after != goal], after[after != goal]
    steps = np.hstack(steps)
    episode, *columns = steps[:, np.argsort(steps[0], kind="stable")]
    return Log(STATES, ACTIONS, *columns, episode=episode, final=[goal])


def spibb(table, goal, logged, counts, least):
    kept = counts < least

    def improve(q, _):
        rule = logged * kept
        rule[EACH, np.where(kept, -np.inf, q).argmax(axis=1)] += (logged * ~kept).sum(axis=1)
        return rule

    return iterate(table, goal, logged, improve)


def soft_spibb(table, goal, logged, counts, budget):
    errors = np.sqrt(2 * np.log(2 * STATES * ACTIONS) / np.maximum(counts, 1e-9))

    def improve(q, current):
        rule, left = logged.copy(), np.full(STATES, float(budget))
        for worse in q.argsort(axis=1).T:
            spare = np.minimum(rule[EACH, worse], left / (2 * errors[EACH, worse]))
            gains = (q - q[EACH, worse][:, None]) / errors
            for better in (-gains).argsort(axis=1).T:
                moved = np.minimum(spare, left / (2 * errors[EACH, better])) * (
                    gains[EACH, better] > 0
                )
                rule[EACH, worse] -= moved
                rule[EACH, better] += moved
                spare, left = (
                    spare - moved,
                    left - moved * (errors[EACH, worse] + errors[EACH, better]),
                )
        return np.where(((rule - current) * q).sum(axis=1, keepdims=True) < 0, current, rule)

    return iterate(table, goal, logged, improve)


def trial(seed, qualities, sizes):
    """For each baseline, size of log and method: the share of the gap that is closed."""
    random = np.random.default_rng(seed)
    table, goal = random_mdp(random)
    best, wishes = value(table, goal, optimal(table, goal)), IdealStates([goal])
    for quality in qualities:
        habit = baseline(table, goal, quality, random)
        usual = value(table, goal, habit)
        for size in sizes:
            log = episodes(table, goal, habit, size, random)
            counts, visits = log.counts, log.counts.sum(axis=1, keepdims=True)
            seen = (
                log.transition_counts.toarray().reshape(table.shape)
                / np.maximum(counts, 1)[..., None]
            )
            known = seen, goal, np.where(visits > 0, counts / np.maximum(visits, 1), EVEN), counts
            ours = Designer(log, LookAhead(wishes, criterion=Discounted(DISCOUNT))).design()
            rules = {("fpdframe", 0): ours.rule()}
            rules |= {("SPIBB", least): spibb(*known, least) for least in (5, 7, 10, 20)}
            rules |= {("Soft-SPIBB", most): soft_spibb(*known, most) for most in (0.5, 1, 2, 5)}
            for method, rule in rules.items():
                yield quality, size, *method, (value(table, goal, rule) - usual) / (best - usual)
