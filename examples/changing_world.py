"""Does an agent recover when its world changes? Only if it forgets."""

from fpdframe import Designer, TabularEnvironment
from fpdframe_plugins import Dirichlet, IdealStates, ToyModel

before = ToyModel()
after = TabularEnvironment(before.transitions[:, ::-1], before.states, before.actions)

for forgetting in (1.0, 0.99):
    learner = Dirichlet(before.states, before.actions, forgetting=forgetting)
    agent = Designer(learner, IdealStates([3])).agent(seed=0)
    shares = [agent.run(world, 1000).state_counts[2] / 1000 for world in (before, before, after)]
    print(f"forgetting {forgetting}: in state 3 {shares[1]:.0%} before, {shares[2]:.0%} after")
