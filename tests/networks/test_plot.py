import io
import itertools

import pytest
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse, PathPatch, Rectangle

from fpdframe import LimitError
from fpdframe.networks import Decision, DecisionNetwork, Utility, fire_alarm
from fpdframe.report.network_plot import plot_network
from networks.problems import pig_breeding, random_network


def drawn(network):
    ax = plot_network(network, Figure().add_subplot())
    ax.figure.savefig(io.BytesIO(), format="png")
    return ax


def test_shapes_and_arcs():
    ax = drawn(fire_alarm())
    kinds = [type(patch) for patch in ax.patches]
    assert (kinds.count(Ellipse), kinds.count(Rectangle), kinds.count(PathPatch)) == (7, 2, 14)


def test_names_do_not_overlap():
    boxes = [text.get_window_extent() for text in drawn(random_network(0, 20, 3)).texts]
    assert len(boxes) == 27
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def test_names_are_not_read_as_mathematics():
    name = r"$\nonsense{$"
    ax = drawn(DecisionNetwork([Decision(name, [0]), Utility("U", [name], table=[0])]))
    assert ax.texts[0].get_text() == name


def test_a_huge_network_is_refused():
    with pytest.raises(LimitError, match="to draw"):
        drawn(pig_breeding(200))
