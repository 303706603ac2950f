import io

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.figure import Figure

from fpdframe import Designer, InputError, Reachability, TabularEnvironment, report
from fpdframe.analysis import assess, trade_off
from fpdframe.mdp import MDP, Discounted
from fpdframe_plugins import GridWorld, IdealActions, IdealStates, LookAhead, ToyModel
from models import corridor, dense, room

STATES, ACTIONS = ["<b>", "$x$", r"$\broken{$"], ["=1+1", "_$y$"]
ODD = TabularEnvironment(dense(room()), STATES, ACTIONS)


def axes():
    return Figure(layout="constrained").add_subplot()


def every_plot(model, ideal):
    designer = Designer(model, IdealStates([ideal]))
    design, runs = designer.design(), [designer.run(model, 60, seed=seed) for seed in range(3)]
    return [
        report.plot_rule(design, ax=axes()),
        report.plot_transitions(design, model.states[0], model.actions[1], ax=axes()),
        report.plot_counts({"$x$": runs, "one": runs[0]}, ax=axes()),
        report.plot_run(runs[0], ax=axes()),
        report.plot_learning({"$x$": runs}, [ideal], ax=axes()),
        report.plot_reachability(Reachability(design), ax=axes()),
    ]


def svg(ax):
    with rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(picture := io.StringIO(), format="svg")
    return picture.getvalue()


def test_labels_stay_text():
    pictures = [svg(ax) for ax in every_plot(ODD, "$x$")]
    assert all(">$x$<" in picture and "<b>" not in picture for picture in pictures)
    assert ">_$y$<" in pictures[3]


@pytest.mark.parametrize("states", [3, 500, 20_000])
def test_plots_stay_small_at_any_size(states):
    for ax in every_plot(corridor(states), 1):
        assert max(len(ax.get_xticks()), len(ax.get_yticks())) <= 30
        assert len(svg(ax)) < 1_000_000


def test_the_heat_map_is_the_rule():
    design = Designer(room(), IdealStates("warm")).design()
    np.testing.assert_allclose(
        report.plot_rule(design, ax=axes()).images[0].get_array(), design.rule()
    )


@pytest.mark.parametrize("size", [5, 60])
def test_the_arrows_of_a_grid_point_to_the_goal(size):
    design = Designer(GridWorld(size, "plain"), LookAhead(IdealStates([(size, 1)]))).design()
    arrows = report.plot_rule(design, ax=axes()).collections[1:]
    assert sum(each.U.sum() for each in arrows) > 0 > sum(each.V.sum() for each in arrows)


def test_the_bars_are_the_counts():
    run = Designer(room(), IdealStates("warm")).run(room(), 100, seed=0)
    bars = report.plot_counts(run, "actions", axes()).patches
    assert [bar.get_height() for bar in bars] == run.action_counts.tolist()
    with pytest.raises(InputError, match="nothing to plot"):
        report.plot_counts([], ax=axes())


def test_a_trade_off_is_drawn_beside_what_is_possible():
    def designer(weight, nu=1):
        return Designer(ToyModel(), IdealStates([3]) + IdealActions([1], weight), nu=nu)

    front = report.plot_trade_off(trade_off(designer, points=7), ax=axes()).lines[0]
    np.testing.assert_allclose(front.get_xydata(), [[1, 0.05], [0, 0.9]], atol=1e-9)
    best = report.plot_trade_off(trade_off(lambda nu: designer(0, nu), [1, 2]), ax=axes()).lines[0]
    assert best.get_ydata()[0] == pytest.approx(0.9)


def test_results_show_their_labels_as_text_in_a_notebook():
    design = Designer(ODD, IdealStates(["<b>"])).design()
    for result in (design, assess(design), MDP(ODD, [1, 0, 0]).solve(Discounted(0.9))):
        assert "<b>" in repr(result)
        assert "&lt;b&gt;" in result._repr_html_()
        assert "<b>" not in result._repr_html_()
