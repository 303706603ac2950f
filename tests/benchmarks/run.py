"""Run the benchmarks beside their peers, and print the table of the manual's performance page.

python tests/benchmarks/run.py              everything
python tests/benchmarks/run.py mdp design   only bench_mdp.py and bench_design.py

Each bench_*.py has a one-line docstring, which heads its table, and a generator rows().
"""

import importlib
import sys
from pathlib import Path

HERE = Path(__file__).parent
ORDER = (
    "advice",
    "plants",
    "handover",
    "design",
    "time",
    "gaussian",
    "inference",
    "loop",
    "logs",
    "mdp",
    "prism",
    "networks",
    "analysis",
)
VERDICTS = {True: "met", False: "**missed**", None: ""}


def main(names):
    sys.path.append(str(HERE.parent))
    for name in names or ORDER:
        module = importlib.import_module(f"bench_{name}")
        print(f"### {module.__doc__.splitlines()[0].rstrip('.')}\n")
        print("| Workload | fpdframe | Beside | Result | Target | |\n|---|---|---|---|---|---|")
        for row in module.rows():
            print("|", " | ".join([*row[:5], VERDICTS[row.met]]), "|", flush=True)
        print()


if __name__ == "__main__":
    main(sys.argv[1:])
