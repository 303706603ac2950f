import itertools
import pickle
from collections import defaultdict

import numpy as np
import pytest

from fpdframe import InputError, LimitError
from fpdframe.networks import Chance, Decision, DecisionNetwork, Utility, fire_alarm
from networks import oracle
from networks.problems import pig_breeding, random_network, small_network

COIN = Chance("Coin", ["heads", "tails"], table=[0.5, 0.5])
PRIZE = Utility("Prize", ["Coin"], table=[21, 0])


def test_fire_alarm():
    solution = fire_alarm().solve()
    check, call = solution.policy.values()
    assert solution.expected_utility == pytest.approx(-22.598347, abs=1e-6)
    assert [check({"Report": report}) for report in ("no", "yes")] == ["no", "yes"]
    checked = {"Report": "yes", "CheckSmoke": "yes"}
    assert [call(checked | {"SeeSmoke": seen}) for seen in ("no", "yes")] == ["no", "yes"]
    unchecked = {"Report": "yes", "CheckSmoke": "no", "SeeSmoke": "no"}
    assert call.option_values(unchecked) == pytest.approx({"no": -1152.5, "yes": -200}, abs=0.05)
    assert len(call) == len(call.to_frame()) == 6
    with pytest.raises(InputError, match="probability 0"):
        call(unchecked | {"SeeSmoke": "yes"})
    with pytest.raises(InputError, match="depends on 'Report'"):
        check()


def test_pig_breeding_has_its_published_value():
    assert pig_breeding(4).solve().expected_utility == pytest.approx(729.2, abs=0.05)


@pytest.fixture(params=["as small", "as large"])
def both_ways(request, monkeypatch):
    """Also put small networks through the code that large ones take."""
    if request.param == "as large":
        monkeypatch.setattr("fpdframe.networks.factors._SMALL", 0)
        monkeypatch.setattr("fpdframe.networks.ordering._ONE_STEP", 0)
        monkeypatch.setattr("fpdframe.networks.ordering.CELLS_PER_PLACEMENT", 2)


@pytest.mark.usefixtures("both_ways")
def test_agrees_with_enumeration():
    for seed in range(200):
        network = small_network(seed)
        solution, expected = network.solve(), oracle.best_value(network.nodes)
        assert solution.expected_utility == pytest.approx(expected), seed
        assert network.expected_utility(solution.policy) == pytest.approx(expected), seed


def test_agrees_with_trying_every_policy():
    network = fire_alarm()
    worlds = list(oracle.worlds(network.nodes))

    def value(check, call):
        def follows(world):
            report, checked, seen = (
                world[n] == "yes" for n in ("Report", "CheckSmoke", "SeeSmoke")
            )
            return (checked, world["Call"] == "yes") == (
                check[report],
                call[4 * report + 2 * checked + seen],
            )

        return oracle.mean([each for each in worlds if follows(each[0])])

    checks, calls = (list(itertools.product([0, 1], repeat=cases)) for cases in (2, 8))
    values = [value(check, call) for check in checks for call in calls]
    assert len(values) == network.count_policies()
    assert max(values) == pytest.approx(network.solve().expected_utility)


@pytest.mark.usefixtures("both_ways")
def test_every_option_is_right_in_every_history():
    for seed in range(120):
        network = small_network(seed)
        policy = network.solve().policy
        left = list(oracle.worlds(network.nodes))
        for name, known in reversed(oracle.knowledge(network.nodes).items()):
            function, groups, rest = policy[name], defaultdict(list), defaultdict(list)
            for each in left:
                groups[tuple(map(each[0].get, known)), each[0][name]].append(each)
            for (history, option), group in groups.items():
                value = function.option_values(dict(zip(known, history, strict=True)))[option]
                assert value == pytest.approx(oracle.mean(group, function.utilities)), seed
                rest[history].append(oracle.mean(group) - value)
            assert all(np.ptp(uncounted) < 1e-9 for uncounted in rest.values()), seed
            left = [each for each in left if function(each[0]) == each[0][name]]


@pytest.mark.usefixtures("both_ways")
def test_evidence_agrees_with_enumeration():
    outcomes = defaultdict(int)
    for seed in range(300):
        network, random = small_network(seed), np.random.default_rng(seed)
        variables = [node for node in network.nodes if not isinstance(node, Utility)]
        chosen = random.choice(len(variables), 2, replace=False)
        evidence = {variables[n].name: random.choice(variables[n].states) for n in chosen}
        try:
            solution = network.solve(evidence)
        except InputError as error:
            outcome = "impossible" if "impossible" in str(error) else "consequence"
        else:
            outcome = "solved"
            assert solution.expected_utility == pytest.approx(
                oracle.best_value(network.nodes, evidence)
            )
            value = network.expected_utility(solution.policy, evidence)
            assert value == pytest.approx(solution.expected_utility)
        if outcome == "impossible":
            assert not list(oracle.worlds(network.nodes, evidence))
        outcomes[outcome] += 1
    assert outcomes["solved"] > 150
    assert outcomes["impossible"] > 10


def test_utility_is_conditional_on_the_evidence():
    assert DecisionNetwork([COIN, PRIZE]).solve({"Coin": "heads"}).expected_utility == 21


def test_evidence_on_a_consequence_needs_its_decision():
    with pytest.raises(InputError, match=r"'SeeSmoke' is a consequence of .*'CheckSmoke'"):
        fire_alarm().solve({"SeeSmoke": "yes"})
    solution = fire_alarm().solve({"CheckSmoke": "yes", "SeeSmoke": "yes"})
    assert (solution.order, solution.expected_utility) == (("Call",), pytest.approx(-220))
    with pytest.raises(InputError, match=r"impossible: 'SeeSmoke'.*'CheckSmoke'"):
        fire_alarm().solve({"CheckSmoke": "no", "SeeSmoke": "yes"})


def test_much_evidence_does_not_underflow():
    table = [[0.002, 0.001, 0.997], [0.001, 0.002, 0.997]]
    hints = [Chance(f"Hint{n}", range(3), ["Coin"], table=table) for n in range(601)]
    evidence = {hint.name: n % 2 for n, hint in enumerate(hints)}
    assert DecisionNetwork([COIN, PRIZE, *hints]).solve(evidence).expected_utility == pytest.approx(
        14
    )


def test_only_observations_that_matter_are_kept():
    guess = Decision("Guess", ["heads", "tails"], ["Noise", "Coin"])
    noise = Chance("Noise", ["a", "b"], ["Coin"], table=[[0.3, 0.7], [0.6, 0.4]])
    network = DecisionNetwork(
        [COIN, noise, guess, Utility("U", ["Coin", "Guess"], table=np.eye(2))]
    )
    assert list(network.solve().policy["Guess"].observed) == ["Coin"]


@pytest.mark.parametrize(("order", "value"), [(("Look", "Guess"), 1), (("Guess", "Look"), 0.5)])
def test_unordered_decisions_are_taken_as_given(order, value):
    decisions = [Decision(name, [0, 1], ["Coin"] if name == "Look" else []) for name in order]
    network = DecisionNetwork([*decisions, COIN, Utility("U", ["Coin", "Guess"], table=np.eye(2))])
    solution = network.solve()
    assert (solution.order, solution.expected_utility) == (order, value)
    assert ", ".join(order) in repr(solution)


def test_a_tie_goes_to_the_first_option():
    nodes = [Decision("D", ["a", "b", "c"]), Utility("U", ["D"], table=[0, 0.3, 0.1 + 0.2])]
    assert DecisionNetwork(nodes).solve().policy["D"]() == "b"


def test_given_policies():
    network = fire_alarm()
    assert network.expected_utility({"CheckSmoke": "no", "Call": "no"}) == pytest.approx(-50)
    rules = {"CheckSmoke": lambda seen: seen["Report"], "Call": lambda seen: seen["SeeSmoke"]}
    assert network.expected_utility(rules) == pytest.approx(-22.598347)
    assert network.expected_utility(rules, {"SeeSmoke": "yes"}) == pytest.approx(-220)
    toss = Chance("Call", ["no", "yes"], table=[0.5, 0.5])
    assert network.expected_utility({"CheckSmoke": "no", "Call": toss}) == pytest.approx(-125)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({}, "no rule for 'Call'"),
        ({"Cal": "no"}, "Did you mean 'Call'"),
        ({"Call": "maybe"}, "state of 'Call'"),
        ({"Call": Chance("Call", ["no", "yes"], ["Fire"], table=np.eye(2))}, "'Fire'.*not known"),
    ],
)
def test_bad_policies(rules, message):
    with pytest.raises(InputError, match=message):
        fire_alarm().expected_utility({"CheckSmoke": "no", **rules})


def watchers(decisions, parents):
    coins = [Chance(f"C{n}", [0, 1], table=[0.5, 0.5]) for n in range(parents)]
    chosen = [Decision(f"D{n}", range(3), [c.name for c in coins]) for n in range(decisions)]
    terms = [Utility(f"U{c.name}", [c.name, "D0"], table=np.eye(2, 3)) for c in coins]
    return DecisionNetwork(coins + chosen + terms)


def test_count_of_policies():
    assert watchers(4, 3).count_policies() == (3**2**3) ** 4
    with pytest.raises(LimitError, match="digits"):
        watchers(1, 2000).count_policies()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: watchers(1, 30), r"'D0' on 30 observations needs 3,221,225,472 cells \(25.8 GB\)"),
        (lambda: pig_breeding(200), r"'d199'.* at least 10\^119 cells"),
        (lambda: random_network(0, 600, 3, parents=6, utilities=40), "Summing out 'c.* needs"),
    ],
)
def test_a_table_past_the_limit_is_refused_before_any_is_built(build, message, monkeypatch):
    network = build()
    monkeypatch.delattr("fpdframe.networks.solver.eliminate")
    with pytest.raises(LimitError, match=message):
        network.solve()


@pytest.mark.parametrize("seed", range(3))
def test_larger_networks_earn_what_their_policy_promises(seed):
    network = random_network(seed, 35, 4, parents=4)
    solution = network.solve()
    assert network.expected_utility(solution.policy) == pytest.approx(solution.expected_utility)


def test_printing_is_short_and_keeps_labels_as_text():
    assert "more rows" in repr(pig_breeding(6).solve())
    nodes = [Decision("<b>", ["<i>"]), Utility("<u>", ["<b>"], table=[1])]
    page = DecisionNetwork(nodes).solve()._repr_html_()
    assert "&lt;i&gt;" in page
    assert not any(tag in page for tag in ("<b>", "<i>", "<u>"))


def test_networks_and_solutions_can_be_sent_to_other_processes():
    network, solution = pickle.loads(pickle.dumps((fire_alarm(), fire_alarm().solve())))
    assert network.expected_utility(solution.policy) == pytest.approx(solution.expected_utility)
