"""What weight gives "action 1 at least 60% of the time, and otherwise state 3"?"""

from fpdframe import Designer
from fpdframe.analysis import find_weight, trade_off
from fpdframe_plugins import IdealActions, IdealStates, LookAhead, ToyModel


def designer(weight):
    return Designer(ToyModel(), LookAhead(IdealStates([3]) + IdealActions([1], weight)))


print(trade_off(designer, points=10))
print(find_weight(designer, target=0.6))
