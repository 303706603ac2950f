"""A design with its simple rules and the assessments of both: what every output shows."""

from collections.abc import Iterator

import attrs

from fpdframe.analysis.assessment import assess, assess_with_rules
from fpdframe.analysis.metrics import Assessment
from fpdframe.analysis.rules.simplification import (
    KEEP,
    MOST_TESTS,
    SimpleRules,
    can_simplify,
    simplify,
)
from fpdframe.core.attributes import Label
from fpdframe.core.errors import InputError
from fpdframe.design.result import Design

#: Each tree costs a solution of the model, so larger models get rules only from ``simplify``.
_MOST_STATES = 60_000


@attrs.frozen(eq=False)
class Summary:
    """What was worked out for a design."""

    design: Design
    start: Label | None
    assessment: Assessment | None
    rules: SimpleRules | None = None
    of_rules: Assessment | None = None
    #: Why there are no rules, if they were looked for.
    why_no_rules: str = ""

    @classmethod
    def of(
        cls,
        design: Design,
        start: Label | None,
        assessed: bool,
        with_rules: bool,
        known: Assessment | None = None,
    ) -> "Summary":
        """Work out what is asked for and not yet ``known``. Rules that fail their test go."""
        is_small = len(design.unfolded.states) <= _MOST_STATES
        rules = simplify(design, start=start) if with_rules and is_small else None
        if known is None and assessed:
            known, of_rules = assess_with_rules(design, rules, start)
        else:
            of_rules = assess(rules.design, start=start) if rules and assessed else None
        if not with_rules or (rules is not None and _holds_up(of_rules, known)):
            return cls(design, start, known, rules, of_rules)
        if rules is not None:
            cause = "On held-out data, simple rules could be much worse than the full strategy"
        elif not is_small:
            cause = f"The model has over {_MOST_STATES:,} states, too many to look for rules"
        elif not can_simplify(design):
            cause = "Simple rules cannot follow a deadline, an order of goals or several memories"
        else:
            cause = f"No {MOST_TESTS} tests were found that keep the limits, each wish and the gain"
        return cls(design, start, known, why_no_rules=cause)

    def simplified(self) -> "Summary":
        """With the simple rules in the design's place."""
        if self.rules is None:
            raise InputError(f"{self.why_no_rules}. Leave out --simple.")
        return Summary(self.rules.design, self.start, self.of_rules, self.rules, self.of_rules)

    def worth_of_rules(self) -> Iterator[str]:
        """Sentences on what the rules achieve, unless they are the strategy itself."""
        if self.rules is None or self.rules.design is self.design:
            return
        gains = self.rules.gain, None if self.assessment is None else self.assessment.gain
        if all(gain is None or gain > 0 for gain in gains):
            worth = f"keep {self.rules.kept:.0%} of the full strategy's gain"
        else:
            worth = "do about as well as the full strategy"
        yield f"On the model, these rules {worth}."
        if self.of_rules is not None and self.of_rules.summary is not None:
            yield (
                "Assessed on their own: "
                f"{self.of_rules.summary[0].lower()}{self.of_rules.summary[1:]}"
            )
        elif self.of_rules is not None and len(self.of_rules.metrics) > 1:
            first = self.of_rules.metrics[0]
            yield f"{first.title} under them: {first.format(first.strategy)}."


def _holds_up(rules: Assessment | None, whole: Assessment | None) -> bool:
    """Whether the least that rules gain on held-out data is near the least that the strategy does.

    They may give up their share of the gain, and the two bounds are themselves as uncertain as
    the strategy's gain is.
    """
    if rules is None or whole is None or not (rules.gain_interval and whole.gain_interval):
        return True
    low, high = whole.gain_interval
    slack = (high - low) / 2 + (1 - KEEP) * abs(whole.gain or 0.0)
    return rules.gain_interval[0] >= low - slack
