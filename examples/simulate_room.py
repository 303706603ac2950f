"""Where does the demo's log come from? This simulates it, and prints it as CSV."""

from datetime import datetime, timedelta

import numpy as np

WARMING = {"off": 0.0, "low": 0.55, "high": 1.3}  # degrees an hour
ENERGY = {"off": 0.0, "low": 1.0, "high": 2.8}  # kWh an hour

random = np.random.default_rng(0)
indoor, weather, heater = 18.0, 0.0, "off"
print("time,indoor,outdoor,heater,kWh")
for hour in range(60 * 24):
    outdoor = 7 + weather + 3 * np.sin(2 * np.pi * (hour - 9) / 24)
    # The occupant looks at the thermometer now and then, and tends to overdo it.
    if random.random() < 0.45:
        odds = [0.1, 0.3, 0.6] if indoor < 19.5 else [0.55, 0.35, 0.1]
        heater = str(random.choice(list(WARMING), p=odds if indoor < 22 else [0.8, 0.2, 0]))
    time, energy = (
        datetime(2024, 1, 1) + timedelta(hours=hour),
        ENERGY[heater] * random.normal(1, 0.05),
    )
    print(f"{time:%Y-%m-%d %H:%M},{indoor:.1f},{outdoor:.1f},{heater},{energy:.2f}")
    indoor += 0.04 * (outdoor - indoor) + WARMING[heater] + random.normal(0, 0.12)
    weather = 0.98 * weather + random.normal(0, 0.8)
