"""The closed loop and sweeps."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from harness import FPDFRAME, Row, faster, peak_bytes, process_seconds, seconds, within

import reference
from fpdframe import Designer
from fpdframe.analysis import assess, sweep
from fpdframe.mdp import MDP, Average
from fpdframe_plugins import (
    Dirichlet,
    GridWorld,
    IdealActions,
    IdealStates,
    LinearGaussian,
    LookAhead,
    Reward,
)
from models import deep_sea, dense, frozen_lake, random_sparse, river_swim

WISHES = IdealStates([6]) + IdealActions([3], 0.3)


def learning(world, wishes=WISHES, **settings):
    return Designer(Dirichlet(world.states, world.actions, **settings), wishes)


def one_step():
    world = LinearGaussian()
    ours = seconds(lambda: learning(world, prior=1).run(world, 500, seed=0), 10)
    learnt = (learning(world, prior=1).run(world, n, seed=0).learner for n in (50, 250, 450))
    tables = [dense(learner.model()) for learner in learnt]
    literal = seconds(lambda: [reference.algorithm_1(m, [5], [2], 0.3, 1, 100) for m in tables], 1)
    peer = "literal Algorithm 1, scaled from 3 steps"
    yield faster("The paper's 500-step run, 11×5", ours, peer, literal * 500 / 3, 5000)

    def step(world):
        return seconds(lambda: learning(world).run(world, 5000, seed=0)) / 5000

    large = random_sparse(10_000, 5, 4)
    yield within("A step on 10,000 states", step(large), "on 11", step(random_sparse(11, 5, 4)), 3)
    peak = peak_bytes(lambda: learning(large).run(large, 5000, seed=0))
    sizes = f"{peak / 1e6:.1f} MB", "dense counts: 4,000 MB"
    yield Row("… peak memory over 5,000 steps", *sizes, f"{peak / 4e9:.2%} of that")


def looking_ahead():
    grid, wish = GridWorld(variant="plain"), IdealStates([(9, 8)])
    best, runs = assess(Designer(grid, wish).design())["time"].best, {}

    def learn(wishes):
        runs[wishes] = [learning(grid, wishes).run(grid, 20_000, seed=seed) for seed in range(15)]

    ahead, plain = (seconds(lambda w=w: learn(w), 1) / 15 for w in (LookAhead(wish), wish))
    name = "Learning the 10×10 grid with look-ahead, 20,000 steps"
    yield within(name, ahead, "the one-step loop", plain, 5)
    goal = grid.states.index((9, 8))
    ahead, plain = (
        np.median([np.mean(run.states[10_001:] == goal) for run in each]) / best
        for each in runs.values()
    )
    name = "… share of the best time in the goal, second half, median of 15 seeds"
    yield Row(name, f"{ahead:.0%}", f"the one-step rule: {plain:.0%}", "", "≥ 70%", ahead >= 0.7)


def far_goals():
    for name, make, steps in (
        ("RiverSwim 20", lambda _: river_swim(20), 100_000),
        ("DeepSea 20", lambda seed: deep_sea(20, seed), 50_000),
        ("FrozenLake 8×8", lambda _: frozen_lake(), 50_000),
    ):
        shares = []
        for seed in range(100, 109):
            world, rewards = make(seed)
            run = learning(world, LookAhead(Reward(rewards))).run(world, steps, 0, seed)
            earned = rewards[run.states[:-1], run.actions][steps // 2 :].mean()
            shares.append(earned / MDP(world, rewards).solve(Average()).gain[0])
        name, median = f"{name}, {steps:,} steps: the same share, median of 9", np.median(shares)
        yield Row(
            name, f"{median:.0%}", f"the worst: {min(shares):.0%}", "", "≥ 80%", median >= 0.8
        )


def sweeps():
    def job(w, seed):
        world = LinearGaussian()
        return learning(world, IdealStates([6]) + IdealActions([3], w)).run(world, 2000, seed=seed)

    grid = {"w": [0, 0.1, 0.3, 1], "seed": range(400)}
    one, two = (seconds(lambda n=n: sweep(job, grid, workers=n), 1) for n in (1, 2))
    yield faster("A sweep of 1,600 runs on two workers", two, "one", one, 1.7)

    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(__file__).parents[1] / "binned_room", folder, dirs_exist_ok=True)
        problem = Path(folder, "room.toml")
        command = FPDFRAME, "sweep", problem, "--vary", "w=0,1", "--seeds", 500, "--steps", 5000
        one, two = (process_seconds(*command, "--workers", n, repeat=1) for n in (1, 2))
        yield faster("`fpdframe sweep`, 1,000 runs on two workers", two, "one", one, 1.7)
        short, long = (
            process_seconds(FPDFRAME, "simulate", problem, "--learn", "--steps", n, repeat=2)
            for n in (20_000, 200_000)
        )
        yield within("`fpdframe simulate --learn`, 200,000 steps", long, "20,000", short, 10)


def rows():
    yield from one_step()
    yield from looking_ahead()
    yield from far_goals()
    yield from sweeps()
