import numpy as np
import pytest

from fpdframe import Attribute, InputError, LimitError, Space

TEMPERATURE = Attribute.binned("Ti", [17, 18, 20])
HOUSE = Space.product([TEMPERATURE, Attribute("door", ["shut", "open"])])


def test_labels_and_positions_are_inverse():
    for space in (Space.of(4), Space.of(["a", "b"]), Space.of(np.array([5, 3])), HOUSE):
        assert [space.index(label) for label in space] == list(range(len(space)))
        assert space == [space[position] for position in range(len(space))]
        assert list(space.to_index()) == list(space)


def test_the_first_attribute_varies_slowest():
    assert HOUSE[:3] == (("below 17", "shut"), ("below 17", "open"), ("17 to 18", "shut"))
    assert HOUSE.index(["20 and above", "open"]) == 7
    assert HOUSE.parse("17 to 18,open") == ("17 to 18", "open")


def test_where_joins_its_conditions():
    chosen = HOUSE.mask(where={"Ti": {"min": 17, "max": 20}, "door": "open"})
    assert HOUSE.labels(chosen) == [("17 to 18", "open"), ("18 to 20", "open")]
    assert TEMPERATURE.select({"max": 18}).tolist() == [True, True, False, False]
    assert Attribute("n", [1, 2, 3]).select({"min": 2, "max": 3}).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Space.of(["a", "b", "a"]), "state 'a' is repeated"),
        (lambda: Space.of([]), "at least one state"),
        (lambda: Space.of(["cold", "warm"]).index("wram"), "Did you mean 'warm'"),
        (lambda: Space.of(3).index(-1), "Unknown state -1"),
        (lambda: HOUSE.mask(where={"Ti": {"min": 19}}), "nearest edge, 18 or 20"),
        (lambda: HOUSE.mask(where={"Ti": {"minimum": 18}}), "Did you mean 'min'"),
        (lambda: HOUSE.mask(where={"ti": "x"}), "Did you mean 'Ti'"),
        (lambda: HOUSE.mask(where={"door": {"min": 1}}), "need numbers"),
        (lambda: Space.of(2).mask(where={"x": 1}), "no named attributes"),
        (lambda: Attribute.binned("x", [2, 1]), "increasing"),
        (lambda: Attribute.binned("x", [1], ["only"]), "2 bins, but 1 labels"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


def test_a_product_of_many_columns_is_refused_with_advice():
    with pytest.raises(LimitError, match="fewer columns"):
        Space.product(Attribute(f"x{n}", range(10)) for n in range(30))
