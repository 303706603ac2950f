"""The checker of Gaussian wishes."""

import numpy as np

from fpdframe.analysis.gaussian import figures
from fpdframe.core.wishes import WishSet
from fpdframe.gaussian import GaussianDesigner, GaussianIdeal, GaussianModel, GaussianWish
from fpdframe.testing.assertions import checking, require, same


def check_gaussian_wish(wish: GaussianWish | WishSet, model: GaussianModel) -> None:
    """Check that a wish chooses one sound ideal, and that no nearby rule comes closer to it."""
    with checking(wish, WishSet if isinstance(wish, WishSet) else GaussianWish):
        designer = GaussianDesigner(model, wish, horizon=None)
        ideal = designer.wishes.ideal(model)
        require(isinstance(ideal, GaussianIdeal), "ideal must return a GaussianIdeal.")
        design, again = designer.design(), designer.design()
        unsteady = "two designs differ. Keep no state between calls, and seed any randomness."
        same(again.gain(), design.gain(), unsteady)
        same(again.offset(), design.offset(), unsteady)
        random, rules = np.random.default_rng(0), design.applied
        best = (figures(model, ideal, rules) or [np.inf])[-1]
        for _ in range(10):
            nudged = [
                x._replace(
                    offset=x.offset
                    + np.sqrt(x.covariance.diagonal()) * random.normal(size=len(x.offset)) / 10
                )
                for x in rules
            ]
            cost = (figures(model, ideal, nudged) or [np.inf])[-1]
            require(
                cost >= best * (1 - 1e-9), "another rule is nearer to its ideal than the design."
            )
