"""Simple rules are followed in a true world, and printed only if they can be vouched for."""

import attrs
import numpy as np
import pandas as pd
import pytest

import reference
from fpdframe import Designer, InputError, TabularEnvironment
from fpdframe.analysis import simplify
from fpdframe.io import read_log
from fpdframe.report.summary import Summary
from fpdframe_plugins import (
    Dirichlet,
    During,
    IdealActions,
    IdealStates,
    LookAhead,
    MinimumHold,
    Reward,
    SwitchingCost,
)
from models import dense
from models import room as small_room

CALM = [f"k{kind:02}" for kind in range(9)]


def boosting():
    """Boosting pays in the calm kinds. In the last it was never tried."""
    random, rows = np.random.default_rng(0), []
    steps = [(kind, action) for kind in CALM for action in ("calm", "boost")] * 100
    steps += [("last", "calm")] * 100
    for episode, (kind, action) in enumerate(steps):
        chance = 0.3 if action == "calm" else 0.8
        rows += [
            (episode, kind, action),
            (episode, "good" if random.random() < chance else "poor", None),
        ]
    frame = pd.DataFrame(rows, columns=["episode", "kind", "action"])
    log = read_log(frame, episode="episode", states=["kind"], actions=["action"])
    return Designer(log, LookAhead(IdealStates(["good"]))).design()


def test_rules_do_not_advise_what_was_never_tried_there():
    rules = simplify(boosting())
    assert rules.lines == ("if kind is last: calm", "else: boost")


def test_rules_do_not_trust_a_lucky_action_that_the_design_doubts():
    """Two tries of a gamble in each state happen to average 23. The best sure action pays 20."""
    rows = []
    for kind in CALM:
        paid = [("left", 20.0 * (kind < "k02")), ("right", 20.0 * (kind >= "k02"))] * 50
        paid += [("gamble", 123), ("gamble", -77)]
        rows += [(kind, action, kind, reward, True) for action, reward in paid]
    frame = pd.DataFrame(rows, columns=["kind", "action", "next", "reward", "done"])
    log = read_log(
        frame, states=["kind"], actions=["action"], next_state={"kind": "next"}, terminal="done"
    )
    design = Designer(log, LookAhead(Reward(column="reward"))).design()
    rules = simplify(design)
    assert rules.lines == ("if kind is k00: left", "else if kind is k01: left", "else: right")
    assert rules.kept == pytest.approx(1)


def drying(choose, batches, seed):
    """Heat dries a batch sooner, and above about 80 it scorches it."""
    random, rows = np.random.default_rng(seed), []
    for batch in range(batches):
        wet, hot, is_done = random.uniform(25, 40), 25.0, False
        for _ in range(60):
            readings = {"wet": round(wet, 1), "hot": round(hot, 1)}
            heat = choose(readings, random)
            wet -= 0.045 * max(hot - 20, 0)
            hot += 0.4 * (20 + 0.7 * heat - hot) + random.normal(0, 1.5)
            is_scorched = random.random() < 1 / (1 + np.exp((78 - hot) / 3))
            is_done = is_scorched or wet < 12
            reward = -1 - 0.01 * heat + is_done * (-20 if is_scorched else 50)
            rows.append((batch, *readings.values(), heat, reward, is_done))
            if is_done:
                break
    return pd.DataFrame(rows, columns=["batch", "wet", "hot", "heat", "reward", "done"])


def test_rules_from_sparse_counts_are_no_worse_than_the_strategy():
    frame = drying(lambda _, random: int(np.clip(random.normal(45, 15), 0, 100)), 200, 0)
    edges = {"wet": {"edges": [15, 20, 25, 30]}, "hot": {"edges": [40, 50, 60]}}
    log = read_log(frame, states=edges, actions=["heat"], episode="batch", terminal="done")
    learner = Dirichlet(log.states, log.actions)
    learner.observe_log(log)
    design = Designer(learner, LookAhead(Reward(column="reward"))).design()

    def earned(design):
        strategy = design.strategy(seed=0)
        return drying(lambda readings, _: strategy.act(readings), 100, 1).reward.sum() / 100

    rules = simplify(design)
    assert rules is None or earned(rules.design) > earned(design) - 3


def test_rules_do_not_run_a_slight_risk_of_ruin_for_ever():
    table = np.eye(3)[[[1] * 3, [0] * 3, [2] * 3]]
    table[:2, 2] = (1 - 1e-5) * table[:2, 2] + [0, 0, 1e-5]
    model = TabularEnvironment(table, ["day", "night", "broken"], ["cool", "heat", "skip"])
    rewards = [[1, 0, 1.5], [0, 1, 1.5], [0, 0, 0]]
    rule = simplify(Designer(model, LookAhead(Reward(rewards))).design()).design.rule()
    assert rule[:2].tolist() == [[1, 0, 0], [0, 1, 0]]


def test_rules_that_fail_on_held_out_data_are_withheld(monkeypatch):
    design = boosting()
    sound = Summary.of(design, None, True, True)
    assert "keep 100% of the full strategy's gain" in next(sound.worth_of_rules())
    losing = attrs.evolve(sound, assessment=attrs.evolve(sound.assessment, gain=-0.1))
    assert "gain" not in next(losing.worth_of_rules())

    unsure = attrs.evolve(sound.of_rules, gain_interval=(-0.3, 0.7))
    monkeypatch.setattr(
        "fpdframe.report.summary.assess_with_rules", lambda *_: (sound.assessment, unsure)
    )
    found = Summary.of(design, None, True, True)
    assert found.rules is None
    with pytest.raises(InputError, match="much worse than the full strategy"):
        found.simplified()


@pytest.mark.parametrize("calming", [SwitchingCost(0.05), MinimumHold(3)])
def test_rules_can_test_the_memory(calming):
    wishes = IdealStates(["warm"]) + IdealActions(["off"], 0.6)
    design = Designer(small_room(), LookAhead(wishes + calming, attain=0.999)).design()
    rules = simplify(design)
    table = dense(design.unfolded.model)
    full, simple = (
        reference.long_run(table, each.unfolded.rule()).reshape(-1, 3).sum(axis=0)
        for each in (design, rules.design)
    )
    assert simple == pytest.approx(full, abs=0.05)
    assert rules.design.strategy().memory == design.strategy().memory
    assert simplify(Designer(small_room(), LookAhead(During(wishes, [3]))).design()) is None


def measured(folder, more=""):
    random, reading, rows = np.random.default_rng(0), 19.0, []
    for action in random.integers(2, size=400):
        rows.append((round(reading, 2), ["off", "on"][action]))
        reading += 0.1 * (14 - reading) + 1.2 * action + 0.15 * random.normal()
    pd.DataFrame(rows, columns=["Temp", "heater"]).to_csv(folder / "log.csv", index=False)
    (folder / "room.toml").write_text(
        'log = {file = "log.csv"}\nstates = {Temp = {}}\nactions = {heater = {}}\nwishes = [\n'
        f'{{type = "ideal-states", where = {{Temp = {{min = 20, max = 21}}}}}},\n{more}]\n'
    )
    return folder / "room.toml"


@pytest.mark.parametrize(
    ("more", "printed"),
    [
        ("", "if Temp is below"),
        ('{type = "minimum-hold", steps = 2}', "if held is"),
        (
            '{type = "minimum-hold", steps = 2}, {type = "during", steps = [2], wishes = '
            '[{type = "ideal-actions", actions = ["on"]}]}',
            "too many to print",
        ),
    ],
)
def test_a_grid_is_never_printed_as_scattered_cells(cli, tmp_path, more, printed):
    out = cli("design", measured(tmp_path, more), "--no-assess").out
    assert printed in out
    assert len(out.splitlines()) < 30


def test_a_table_leaves_out_the_flag_that_ends_an_episode(cli, tmp_path):
    rows = "1,new,run,0\n1,worn,fix,1\n2,new,fix,0\n2,worn,run,0\n2,new,run,1\n"
    (tmp_path / "log.csv").write_text(f"job,wear,do,done\n{rows}")
    (tmp_path / "jobs.toml").write_text(
        'log = {file = "log.csv", episode = "job", terminal = "done"}\nstates = {wear = {}}\n'
        'actions = {do = {}}\nwishes = [{type = "ideal-actions", actions = ["run"]}]\n'
    )
    table = cli("design", tmp_path / "jobs.toml", "--no-assess").out.split("\n\n")[-1]
    assert [line.split("  ")[0] for line in table.splitlines()] == ["wear", "new", "worn"]


def test_slopes_beside_counts_say_where_they_come_from(cli, room):
    room.write_text(room.read_text() + '\n[learner]\ntype = "dirichlet"\n')
    lines = cli("design", room).out.splitlines()
    assert "A regression on" in lines[lines.index("Model: counts of the transitions") + 1]


def test_a_table_of_many_actions_lists_the_likeliest(cli, tmp_path):
    rows = "".join(f"{state},a{action}\n" for action in range(30) for state in "xy")
    (tmp_path / "log.csv").write_text(f"state,do\n{rows}x,a0\n")
    (tmp_path / "many.toml").write_text(
        'log = {file = "log.csv"}\nstates = {state = {}}\nactions = {do = {}}\n'
        'wishes = [{type = "ideal-actions", actions = ["a7"]}]\n'
    )
    last = cli("design", tmp_path / "many.toml", "--no-assess").out.splitlines()[-1]
    assert last.split()[:4] == ["y", "a7:", "1.00", "30"]
