"""``fpdframe simulate``."""

from pathlib import Path
from typing import Annotated

import typer

from fpdframe.cli.output import (
    JsonFlag,
    ProblemArgument,
    check_outputs,
    note,
    print_json,
    print_table,
    say,
)
from fpdframe.core.files import write_csv

StepsOption = Annotated[int, typer.Option(min=1, help="The length of a run.")]
StartOption = Annotated[
    str | None, typer.Option(metavar="STATE", help="The first state, as tables show it.")
]
LearnOption = Annotated[
    bool | None,
    typer.Option(
        "--learn/--no-learn",
        help="Whether the agent learns as it goes; by default, if the file has a [learner].",
        show_default=False,
    ),
]


def simulate(
    problem: ProblemArgument,
    steps: StepsOption = 500,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same run.")] = 0,
    start: StartOption = None,
    learn: LearnOption = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write each step: .csv.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the closed loop once, in the given model or the one learnt from the log."""
    import attrs

    from fpdframe.cli.scenario import Scenario
    from fpdframe.core.attributes import label_text
    from fpdframe.io.problem.gaussian import GaussianProblem
    from fpdframe.io.problem.problem import read_problem

    if isinstance(stated := read_problem(problem), GaussianProblem):
        from fpdframe.cli import gaussian

        gaussian.refuse(start=start)
        check_outputs([(output, (".csv",))], [problem])
        gaussian.simulate(stated, steps, seed, learn, output, as_json)
        return
    check_outputs([(output, (".csv",))], stated.inputs)
    scenario = Scenario.of(stated if start is None else stated.varied({"start": start}), learn)
    run = scenario.run(steps, seed)
    outcomes = scenario.outcomes(run)
    if output is not None:
        write_csv(output, run.to_frame().astype(object).map(label_text).reset_index())
        note(f"Wrote {output}")
    if as_json:
        print_json(
            {
                "states": list(run.state_space),
                "actions": list(run.action_space),
                "state_counts": run.state_counts,
                "action_counts": run.action_counts,
                "counts": run.counts,
                "outcomes": outcomes,
                "trajectory": {"states": run.states, "actions": run.actions},
            }
        )
        return
    log = scenario.world.source_log()
    if log is not None and (ends := log.is_final[run.states[1:]]).any():
        steps = int(ends.argmax()) + 1
        run = attrs.evolve(run, states=run.states[: steps + 1], actions=run.actions[:steps])
        last = label_text(run.state_space[run.states[-1]])
        say(f"The episode ended after {steps:,} simulated steps, in {last}.")
    else:
        print(f"{steps:,} simulated steps\n")
        print_table(["wish", "mean"], [(name, f"{mean:.3f}") for name, mean in outcomes.items()])
    for space, counts in (
        (run.state_space, run.state_counts),
        (run.action_space, run.action_counts),
    ):
        seen = counts.nonzero()[0]
        rows = ((label_text(space[i]), f"{counts[i]:,}", f"{counts[i] / steps:.1%}") for i in seen)
        print()
        print_table([space.kind, "times", "share"], rows, total=len(seen))
