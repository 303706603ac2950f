"""People are reported to be leaving a building. Should one call the fire brigade?"""

from fpdframe.networks import fire_alarm

network = fire_alarm()
print(network.solve(), end="\n\n")

sensor = network.value_of_information("Smoke", "Call")
print(f"A smoke sensor is worth up to {sensor:.2f}.", end="\n\n")

print(network.rank_variables())
