"""Can the slippery lake be crossed with no risk at all? Needs the gymnasium extra."""

from fpdframe import Designer
from fpdframe.analysis import assess
from fpdframe_plugins import Forbidden, GymnasiumModel, IdealStates, LookAhead

lake = GymnasiumModel("FrozenLake-v1", {"map_name": "8x8"})
holes = [19, 29, 35, 41, 42, 46, 49, 52, 54, 59]

design = Designer(lake, LookAhead(IdealStates([63])) + Forbidden(states=holes)).design()
print(assess(design, start=0))
print("No strategy is safe from:", [state for state in design.risky_states if state not in holes])
