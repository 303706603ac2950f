import numpy as np
import pytest

from fpdframe import Attribute, InputError, Space, TabularEnvironment
from fpdframe_plugins import Forbidden, GradedStates, IdealActions, IdealStates
from models import random_table

TABLE = random_table("random", 6, 2, seed=0)
HOUSE = TabularEnvironment(
    TABLE,
    Space.product([Attribute.binned("Ti", [18, 20]), Attribute("air", ["fresh", "stale"])]),
    Space.product([Attribute("fan", ["off", "on"])]),
)


def test_each_attribute_has_its_own_weight():
    wishes = sum(
        [
            IdealStates(where={"Ti": {"min": 18, "max": 20}}),
            IdealStates(where={"air": "fresh"}, weight=0.5),
            IdealActions(where={"fan": ["off"]}, weight=0.1),
        ]
    )
    expected = TABLE @ [0.5, 0, 1.5, 1, 0.5, 0] + [0.1, 0]
    np.testing.assert_allclose(wishes.desirability(HOUSE), expected)
    assert wishes.describe() == "Ti 18 to 20 + air fresh + fan off"


@pytest.mark.parametrize(
    "wish",
    [
        GradedStates([0, 0, 4, 4, 2, 2]),
        GradedStates([0, 2, 1], weight=2, attribute="Ti"),
        GradedStates({"18 to 20": 4, "20 and above": 2}, attribute="Ti"),
    ],
)
def test_grades_are_given_in_order_or_by_label(wish):
    np.testing.assert_allclose(wish.desirability(HOUSE), TABLE @ [0, 0, 4, 4, 2, 2])


def test_forbidden_finds_out_whether_where_names_states_or_actions():
    on_states, on_actions = Forbidden(where={"air": "stale"}), Forbidden(where={"fan": "on"})
    assert on_states.forbidden_states(HOUSE).tolist() == [False, True] * 3
    assert on_actions.forbidden_actions(HOUSE).tolist() == [[False, True]] * 6
    assert on_states.forbidden_actions(HOUSE) is on_actions.forbidden_states(HOUSE) is None
    for wish in (
        Forbidden(where={"air": "stale", "fan": "on"}),
        Forbidden(actions="on", where={"air": "stale"}),
    ):
        assert wish.forbidden_actions(HOUSE).tolist() == [[False, False], [False, True]] * 3
        assert wish.forbidden_states(HOUSE) is None


def test_a_condition_that_nothing_meets_is_an_error():
    with pytest.raises(InputError, match="empty: none is Ti 20 to 18"):
        IdealStates(where={"Ti": {"min": 20, "max": 18}}).desirability(HOUSE)
