"""The baseline hazard by term and loan age, and the decay of a loan's relative risk with age."""

from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import minimize_scalar

from lcmodels.arrays import Array

# Prior standard deviations of the monthly change in log hazard: common to all terms, and specific to one.
_SHARED_STEP_STD = 0.15
_TERM_STEP_STD = 0.04
_DECAY_PRIOR = (0.015, 0.005)  # Mean and standard deviation of the risk exponent's monthly decay rate.
_RISK_BIN_COUNT = 40
_MAX_TERM_COUNT = 4


class TermAgeGrid(NamedTuple):
    """The axes of a baseline hazard, in months. Other terms map to the nearest, and later ages to the last."""

    terms: list[int]
    age_count: int

    @classmethod
    def from_terms(cls, term: Array) -> TermAgeGrid:
        """Build a grid of the most frequent terms, with every age up to the longest term."""
        counts = np.bincount(term.astype(np.intp))
        frequent_terms = np.argsort(-counts, kind="stable")[: min(_MAX_TERM_COUNT, np.count_nonzero(counts))]
        return cls(sorted(frequent_terms.tolist()), len(counts) - 1)

    def get_term_indices(self, term: Array) -> Array:
        """Return each loan's row in the baseline."""
        return np.searchsorted(np.add(self.terms[1:], self.terms[:-1]) / 2, term)

    def get_age_indices(self, age: Array, months: int) -> Array:
        """Return column indices for the next months, with shape (months, loans), or (months, 1) if every age is 0."""
        return np.minimum(np.arange(months)[:, None] + (age.astype(np.intp) if age.any() else 0), self.age_count - 1)

    def get_future_hazards(self, baseline: Array, term: Array, age_indices: Array) -> Array:
        """Look up the baseline at the result of get_age_indices. The shape is (months, loans)."""
        if age_indices.shape[1] == 1:
            return baseline.T[age_indices[:, 0]].take(self.get_term_indices(term), axis=1)
        return baseline.take(self.get_term_indices(term) * self.age_count + age_indices)

    def get_cumulative_hazard(self, baseline: Array, term: Array, months: Array) -> Array:
        """Return the baseline hazard summed over each loan's first `months` months."""
        return np.pad(baseline.cumsum(axis=1), ((0, 0), (1, 0)))[self.get_term_indices(term), months]


def fit_baseline_hazard(grid: TermAgeGrid, term: Array, months: Array, events: Array, risk: Array) -> Array:
    """Return the smoothed monthly hazards of a loan with relative risk 1, with shape (terms, ages).

    Args:
        months: Each loan's months at risk.
        events: The loan's weight if the event occurred in the last of those months, else 0.
        risk: The loan's weight times its relative risk.
    """
    return _fit_smooth_hazard(
        _sum_by_exit_month(grid, term, months, events)[0],
        _accumulate_at_risk(_sum_by_exit_month(grid, term, months, risk))[0],
    )


class RiskSetTable:
    """Weighted counts of events and of loans at risk, by quantile of margin (log relative risk), term and age."""

    def __init__(
        self, grid: TermAgeGrid, term: Array, months: Array, events: Array, weight: Array, margin: Array
    ) -> None:
        bins = np.searchsorted(np.quantile(margin, np.arange(1, _RISK_BIN_COUNT) / _RISK_BIN_COUNT), margin)
        self.margins = np.bincount(bins, margin, _RISK_BIN_COUNT) / np.maximum(
            np.bincount(bins, minlength=_RISK_BIN_COUNT), 1
        )
        self.events = _sum_by_exit_month(grid, term, months, events, bins, _RISK_BIN_COUNT)
        self.at_risk = _accumulate_at_risk(_sum_by_exit_month(grid, term, months, weight, bins, _RISK_BIN_COUNT))
        mean_event_age = (events @ months + 15) / (events.sum() + 1)
        self.centered_ages = np.arange(1, grid.age_count + 1) - mean_event_age

    def fit_baseline(self, exponents: Array) -> Array:
        """Return the baseline hazard, with shape (terms, ages), given the result of fit_risk_exponents."""
        return _fit_smooth_hazard(self.events.sum(axis=0), self._compute_exposure(exponents))

    def fit_risk_exponents(self) -> Array:
        """Return the exponent of a loan's relative risk at each age.

        Listing data loses predictive power over time, so risky and safe loans differ most in their first months.
        """

        def compute_loss(decay_rate: float) -> float:
            """Return the negative log posterior under Cox's partial likelihood, in which the baseline cancels."""
            exponents = np.exp(-decay_rate * self.centered_ages)
            event_term = np.einsum("bta,b,a->", self.events, self.margins, exponents)
            risk_set_term = np.sum(self.events * np.log(self._compute_exposure(exponents) + 1e-9))
            return ((decay_rate - _DECAY_PRIOR[0]) / _DECAY_PRIOR[1]) ** 2 / 2 - event_term + risk_set_term

        return np.exp(-minimize_scalar(compute_loss, bounds=(0, 0.04), method="bounded").x * self.centered_ages)

    def _compute_exposure(self, exponents: Array) -> Array:
        return np.einsum("bta,ba->ta", self.at_risk, np.exp(np.outer(self.margins, exponents)))


def _sum_by_exit_month(
    grid: TermAgeGrid, term: Array, months: Array, values: Array, group: Array | int = 0, group_count: int = 1
) -> Array:
    shape = (group_count, len(grid.terms), grid.age_count + 1)
    flat_index = (group * shape[1] + grid.get_term_indices(term)) * shape[2] + months
    return np.bincount(flat_index, values, np.prod(shape)).reshape(shape)[..., 1:]


def _accumulate_at_risk(by_exit_month: Array) -> Array:
    return by_exit_month[..., ::-1].cumsum(axis=-1)[..., ::-1]


def _fit_smooth_hazard(events: Array, exposure: Array) -> Array:
    """Fit the log hazard as a random walk in age that all terms share, plus a slower one per term.

    This smooths sparse data, and keeps the hazard constant at ages that no loan has reached.
    """
    shape, events, exposure = events.shape, events.ravel(), exposure.ravel()
    terms, ages = np.indices(shape).reshape(2, -1)
    shared_steps = np.minimum.outer(ages, ages)
    is_same_term = np.equal.outer(terms, terms)
    prior_covariance = 4 + _SHARED_STEP_STD**2 * shared_steps + is_same_term * (0.1 + _TERM_STEP_STD**2 * shared_steps)
    precision = np.linalg.inv(prior_covariance)
    mean_log_hazard = np.log((events.sum() + 0.5) / (exposure.sum() + 50))
    deviation = np.zeros(len(ages))
    for _ in range(30):  # Newton's method on the penalized Poisson likelihood.
        expected = exposure * np.exp(mean_log_hazard + deviation)
        step = np.linalg.solve(np.diag(expected) + precision, events - expected - precision @ deviation)
        deviation += np.clip(step, -1, 1)
        if np.abs(step).max() < 1e-6:
            break
    return np.exp(mean_log_hazard + deviation).reshape(shape)
