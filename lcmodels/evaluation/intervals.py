"""95% margins that stay valid with few or no observed defaults, where the sample variance is far too small."""

import numpy as np
lazy from scipy.stats import binom, poisson

from lcmodels.arrays import Array

Z_95 = 1.96
# The return lost per unit of default rate, annualized or NAR: 0.34 to 0.45 on LendingClub's grades A to D.
_RETURN_LOSS_PER_DEFAULT = 0.35


def floor_return_margin(margin: Array | float, loan_count: Array | int) -> Array:
    """Raise the margin of a mean return to at least the cost of Z_95² defaults, Wilson's upper bound for none seen."""
    return np.maximum(margin, Z_95**2 * _RETURN_LOSS_PER_DEFAULT / np.maximum(loan_count, 1))


def compute_default_rate_margin(predicted: float, actual: float, loan_count: int, is_hazard: bool) -> float:
    """Return how far the actual default rate can be from the predicted rate by chance, if the prediction is right.

    If is_hazard, predicted is a mean cumulative hazard, so the default count is Poisson and not binomial.
    """
    default_count = poisson(loan_count * predicted) if is_hazard else binom(loan_count, predicted)
    # With few expected defaults the count is skewed, and its exact quantile lies beyond the normal approximation.
    quantile = default_count.ppf(0.975 if actual > predicted else 0.025)
    return float(max(Z_95 * default_count.std() / loan_count, abs(quantile / loan_count - predicted)))
