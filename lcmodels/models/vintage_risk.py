"""Vintage risk: the unknown multiple of the default hazard that all loans of a forecast share. It is lognormal."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from lcmodels.arrays import Array

INTERVAL_LEVEL = 0.8
INTERVAL_QUANTILES = ((1 - INTERVAL_LEVEL) / 2, (1 + INTERVAL_LEVEL) / 2)
INTERVAL_Z = NormalDist().inv_cdf(INTERVAL_QUANTILES[1])
INTERVAL_HELP = (
    "The realized figure should fall in this range 8 times in 10. It covers chance in which loans default or prepay, "
    "and the risk that defaults run above or below the model's for all loans at once. It widens with the time since "
    "the model's newest loan."
)

PRIOR_VINTAGE_STD = 0.3  # of the log multiple, for loans issued _REFERENCE_STALE_MONTHS after a model's newest
_PRIOR_VINTAGE_COUNT = 4  # The prior's weight, in precisely measured vintages.
_FULL_WEIGHT_MONTHS = 24
_REFERENCE_STALE_MONTHS = 12
_VARIANCE_DOUBLING_MONTHS = 60


class PredictionInterval(NamedTuple):
    """The bounds of an 80% prediction interval."""

    low: float
    high: float

    def contains(self, value: float) -> bool:
        """Return whether value is within the bounds, inclusive."""
        return bool(self.low <= value <= self.high)


class VintageError(NamedTuple):
    """A past vintage's actual over predicted defaults."""

    ratio: float
    sampling_variance: float  # of ratio
    months_observed: float  # the mean over its loans


def estimate_vintage_std(errors: Sequence[VintageError]) -> float:
    """Return the std of the log of a multiple that has the errors' variance, net of noise and shrunk to the prior.

    Each vintage is weighted by the precision of its squared error, so one with few defaults counts for little. A
    young one counts for less too, as its first months overstate its lifetime error.
    """
    ratios, sampling_variances, months_observed = np.reshape(errors, (-1, 3)).T
    prior_variance = np.expm1(PRIOR_VINTAGE_STD**2)
    weights = (prior_variance / (prior_variance + sampling_variances)) ** 2
    weights *= np.minimum(months_observed / _FULL_WEIGHT_MONTHS, 1)
    total = max(weights @ ((ratios - 1) ** 2 - sampling_variances), 0) + _PRIOR_VINTAGE_COUNT * prior_variance
    return float(np.sqrt(np.log1p(total / (weights.sum() + _PRIOR_VINTAGE_COUNT))))


def compute_default_multiple(vintage_std: Array | float, z_score: Array | float) -> Array:
    """Return the multiple at a standard normal quantile. Its mean is 1, as the model's hazards are expectations."""
    return np.asarray(np.exp(vintage_std * z_score - vintage_std**2 / 2))


def widen_for_staleness(vintage_std: float, stale_months: Array) -> Array:
    """Return the standard deviation of the log multiple, stale_months after the model's newest loan.

    The variance grows linearly, as that of a random walk does.
    """
    extra_months = np.maximum(stale_months, 0) - _REFERENCE_STALE_MONTHS
    return vintage_std * np.sqrt(1 + extra_months / _VARIANCE_DOUBLING_MONTHS)
