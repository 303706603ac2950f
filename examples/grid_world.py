"""How does the best way across the grid world change with the robot's patience?"""

from fpdframe.mdp import MDP, Average, Discounted
from fpdframe_plugins import GridWorld

ARROWS = {"up": "^", "down": "v", "left": "<", "right": ">"}
PAYING = {(9, 8): "A", (8, 3): "B"}

world = GridWorld()
process = MDP(world, world.rewards)
print("Acting in A pays 10 and in B pays 3; either flings the robot to a corner.")

for criterion in (Discounted(0.7), Discounted(0.9), Average()):
    actions = process.solve(criterion).to_frame()["action"]
    marks = {cell: PAYING.get(cell, ARROWS[action]) for cell, action in actions.items()}
    print(f"\n{criterion}")
    for down in range(1, world.size + 1):
        print(*(marks[across, down] for across in range(1, world.size + 1)))
