"""Where does the demo's log come from? This simulates it, and prints it as CSV."""

from datetime import datetime, timedelta

import numpy as np

WARMING = {"off": 0.0, "low": 0.55, "high": 1.3}  # degrees an hour

random = np.random.default_rng(0)
temperature, heater = 18.0, "off"
print("time,temperature,heater")
for hour in range(60 * 24):
    # The occupant looks at the thermometer now and then, and tends to overdo it.
    if random.random() < 0.45:
        odds = [0.1, 0.3, 0.6] if temperature < 19.5 else [0.55, 0.35, 0.1]
        heater = str(random.choice(list(WARMING), p=odds if temperature < 22 else [0.8, 0.2, 0]))
    print(
        f"{datetime(2024, 1, 1) + timedelta(hours=hour):%Y-%m-%d %H:%M},{temperature:.1f},{heater}"
    )
    outside = 5 + 3 * np.sin(2 * np.pi * (hour - 9) / 24)
    temperature += 0.04 * (outside - temperature) + WARMING[heater] + random.normal(0, 0.12)
