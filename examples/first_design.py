"""How do I get a strategy from a model that I know?"""

from fpdframe import Designer, TabularEnvironment
from fpdframe.analysis import assess
from fpdframe_plugins import IdealActions, IdealStates, LookAhead

transitions = [  # [state, action, next state]
    [[0.9, 0.1, 0.0], [0.3, 0.7, 0.0]],
    [[0.4, 0.6, 0.0], [0.0, 0.7, 0.3]],
    [[0.0, 0.6, 0.4], [0.0, 0.1, 0.9]],
]
room = TabularEnvironment(transitions, states=["cold", "warm", "hot"], actions=["off", "on"])
wishes = IdealStates(["warm"]) + IdealActions(["off"], weight=0.3)

design = Designer(room, LookAhead(wishes)).design()
print(design, assess(design), sep="\n\n")
