import json
from pathlib import Path

import numpy as np
import pytest

from fpdframe import Designer, InputError
from fpdframe_plugins import Dirichlet, Forbidden, IdealStates, LookAhead, ToyModel
from models import room

STORED = Path(__file__).parents[1] / "stored"
WARM = IdealStates("warm")


def designer(wishes=WARM, **settings):
    return Designer(Dirichlet(room().states, room().actions, **settings), wishes)


@pytest.mark.parametrize(
    "designer",
    [
        designer(),
        designer(forgetting=0.95),
        designer(LookAhead(WARM)),
        designer(LookAhead(WARM) + Forbidden("hot"), forgetting=0.95),
        Designer(room(), WARM),
    ],
)
@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937, np.random.Philox])
@pytest.mark.parametrize("world", [room(), room().restricted([[1, 1], [1, 1], [1, 0]])])
def test_resuming_gives_exactly_the_uninterrupted_run(designer, bits, world, tmp_path):
    if isinstance(designer.model, type(world)):
        designer = Designer(world, WARM)
    whole = designer.run(world, 150, seed=np.random.Generator(bits(1)))
    agent, states = designer.agent(np.random.Generator(bits(1))), [0]
    for steps in (0, 1, 30, 59, 3, 57):
        states += agent.run(world, steps, start=world.states[states[-1]]).states[1:].tolist()
        agent.save(tmp_path / "agent")
        rule, agent = agent.rule("cold"), designer.agent(seed=99)
        agent.load(tmp_path / "agent")
        np.testing.assert_array_equal(agent.rule("cold"), rule)
    assert states == whole.states.tolist()
    assert agent.steps == 150


def test_a_resumed_plan_obeys_new_limits(tmp_path):
    agent = designer(LookAhead(WARM)).agent(seed=0)
    agent.run(room(), 100)
    agent.save(tmp_path / "agent")
    stricter = designer(LookAhead(WARM) + Forbidden(actions="on")).agent()
    stricter.load(tmp_path / "agent")
    assert stricter.rule("cold").tolist() == [1, 0]


def test_a_file_of_version_1_opens(tmp_path):
    """The file holds an agent that had taken 200 steps in room() from seed 0."""
    agent = designer(LookAhead(WARM), forgetting=0.99).agent()
    agent.load(STORED / "agent-1.npz")
    expected = json.loads((STORED / "agent-1.json").read_text())
    assert agent.steps == 200
    np.testing.assert_allclose(agent.learner.model().transitions, expected["transitions"])
    agent.save(tmp_path / "again.npz")
    with np.load(STORED / "agent-1.npz") as old, np.load(tmp_path / "again.npz") as new:
        for name in old:
            np.testing.assert_allclose(new[name], old[name], rtol=1e-12, err_msg=name)
    assert (agent.run(room(), 200).states == 1).mean() > 0.55


def test_a_bad_file_is_refused_and_changes_nothing(tmp_path):
    path = tmp_path / "agent.npz"
    agent, twin = designer().agent(seed=0), designer().agent(seed=0)
    agent.run(room(), 50), twin.run(room(), 50)

    def refuses(message):
        with pytest.raises(InputError, match=f"agent.npz: .*{message}"):
            agent.load(path)

    designer().agent(seed=5).save(path)
    whole = path.read_bytes()
    with np.load(path) as archive:
        arrays = dict(archive)
    for length in range(0, len(whole), 37):
        path.write_bytes(whole[:length])
        refuses("truncated")
    header = json.loads(arrays["header"].tobytes()) | {"version": 2}
    np.savez(path, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    refuses("version 2")
    np.savez(path, **arrays | {"learner.rows": np.array([print], dtype=object)})
    refuses("not a saved agent")
    Designer(Dirichlet(ToyModel().states, 2), IdealStates([1])).agent().save(path)
    refuses(r"states \[1, 2, 3\]")
    assert agent.run(room(), 50).states.tolist() == twin.run(room(), 50).states.tolist()
