"""A design with its simple rules and the assessments of both: what every output shows."""

from collections.abc import Iterator

import attrs

from fpdframe.analysis.assessment import assess, assess_with_rules
from fpdframe.analysis.metrics import Assessment
from fpdframe.analysis.outcomes import needs_course
from fpdframe.analysis.rules.simplification import MOST_TESTS, SimpleRules, simplify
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

    @classmethod
    def of(
        cls,
        design: Design,
        start: Label | None,
        assessed: bool,
        with_rules: bool,
        known: Assessment | None = None,
    ) -> "Summary":
        """Work out what is asked for and not yet ``known``."""
        rules = (
            simplify(design, start=start)
            if with_rules and len(design.states) <= _MOST_STATES
            else None
        )
        if known is not None or not assessed:
            return cls(
                design,
                start,
                known,
                rules,
                assess(rules.design, start=start) if rules and assessed else None,
            )
        whole, of_rules = assess_with_rules(design, rules, start)
        return cls(design, start, whole, rules, of_rules)

    def simplified(self) -> "Summary":
        """With the simple rules in the design's place."""
        if self.rules is None:
            cause = f"No rules of up to {MOST_TESTS} tests keep each wish and 95% of the gain"
            if len(self.design.states) > _MOST_STATES:
                cause = f"The model has over {_MOST_STATES:,} states, too many to look for rules"
            if needs_course(self.design):
                cause = "Simple rules have no memory and no clock, and this strategy needs one"
            raise InputError(f"{cause}. Leave out --simple.")
        return Summary(self.rules.design, self.start, self.of_rules, self.rules, self.of_rules)

    def worth_of_rules(self) -> Iterator[str]:
        """Sentences on what the rules achieve, unless they are the strategy itself."""
        if self.rules is None or self.rules.design is self.design:
            return
        yield (
            f"On the model, these rules keep {min(self.rules.kept, 1):.0%} of the full strategy's "
            "gain."
        )
        if self.of_rules is not None and self.of_rules.summary is not None:
            yield (
                "Assessed on their own: "
                f"{self.of_rules.summary[0].lower()}{self.of_rules.summary[1:]}"
            )
        elif self.of_rules is not None and len(self.of_rules.metrics) > 1:
            first = self.of_rules.metrics[0]
            yield f"{first.title} under them: {first.format(first.strategy)}."
