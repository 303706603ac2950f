"""The fire-alarm network."""

import numpy as np
from numpy.typing import ArrayLike

from fpdframe.networks.network import DecisionNetwork
from fpdframe.networks.nodes import Chance, Decision, Utility

_STATES = ("no", "yes")


def fire_alarm() -> DecisionNetwork:
    """The fire-alarm problem of Poole and Mackworth's *Artificial Intelligence*.

    A report says that people are leaving a building. One may check for smoke, which costs 20,
    and call the fire brigade, which costs 200. A fire with no call costs 5000. Every variable
    is ``"no"`` or ``"yes"``.
    """
    check, fire, call = np.indices((2, 2, 2))
    cost = 20 * check + 200 * call + 5000 * fire * (1 - call)
    return DecisionNetwork(
        [
            _event("Tampering", [], 0.02),
            _event("Fire", [], 0.01),
            _event("Alarm", ["Tampering", "Fire"], [[0.0001, 0.99], [0.85, 0.5]]),
            _event("Smoke", ["Fire"], [0.01, 0.9]),
            _event("Leaving", ["Alarm"], [0.001, 0.88]),
            _event("Report", ["Leaving"], [0.01, 0.75]),
            Decision("CheckSmoke", _STATES, ["Report"]),
            _event("SeeSmoke", ["CheckSmoke", "Smoke"], [[0, 0], [0, 1]]),
            Decision("Call", _STATES, ["Report", "CheckSmoke", "SeeSmoke"]),
            Utility("Utility", ["CheckSmoke", "Fire", "Call"], table=-cost),
        ]
    )


def _event(name: str, parents: list[str], chance: ArrayLike) -> Chance:
    yes = np.asarray(chance)
    return Chance(name, _STATES, parents, table=np.stack([1 - yes, yes], axis=-1))
