"""A book's empirical default and prepayment hazards, and the projection of its open loans from them.

The projection uses no model under evaluation, so a model gets credit only for realized outcomes.
"""

import numpy as np
import pandas as pd
from msgspec import Struct

from lcmodels.arrays import Array, subsample_rows
from lcmodels.finance.baseline_hazard import TermAgeGrid, fit_baseline_hazard
from lcmodels.finance.cash_flows import CashFlows, Leg, assign_cohorts
from lcmodels.finance.projection import Assumptions, Position, project_cash_flows
from lcmodels.finance.servicing import Servicing
from lcmodels.loans.dates import to_month_numbers
from lcmodels.loans.maturity import MATURITY_COLUMN, Maturity, is_observed
from lcmodels.loans.payments import (
    RETURN_COLUMNS,
    build_marked_cash_flows,
    build_position,
    get_balances,
    get_funded_amounts,
    get_months_paid,
    is_open,
)
from lcmodels.loans.survival import compute_survival, count_observed_months

_MIN_DEFAULT_COUNT = 20
_MAX_SAMPLE_SIZE = 150_000  # loans
_RATE_BAND_COUNT = 7  # interest rate bands replace grades in a book without them
_PRIOR_EVENT_COUNTS = {"grade": 5, "vintage": 50}  # pseudo-events that shrink a small group's multiplier towards 1


class EmpiricalHazard(Struct):
    """A monthly baseline hazard by term and age, and its multiplier for each grade and year of issue."""

    baseline: list[list[float]]
    grade: list[float]
    vintage: list[float]


class Experience(Struct):
    """The historical default, prepayment and recovery rates of a book. Model files store these fields."""

    terms: list[int]  # months
    first_year: int  # of issue, counted from 1970
    rate_bands: list[float]  # the edges between bands; empty if the loans have grades
    default: EmpiricalHazard
    prepay: EmpiricalHazard
    recovery: float  # share of a defaulted balance
    forgone: float  # months of interest that a prepayment does not pay

    def get_assumptions(self, loans: pd.DataFrame, position: Position) -> Assumptions:
        """Return the future monthly hazards of loans, starting from their ages in position."""
        grid = TermAgeGrid(self.terms, len(self.default.baseline[0]))
        groups = _assign_risk_groups(loans, self.first_year, self.rate_bands)
        ages = grid.get_age_indices(position.age, position.max_remaining_term)
        default, prepay = (
            grid.get_future_hazards(np.array(hazard.baseline), position.term, ages)
            * np.take(hazard.grade, groups["grade"], mode="clip")
            * np.take(hazard.vintage, groups["vintage"], mode="clip")
            for hazard in (self.default, self.prepay)
        )
        return Assumptions(default, prepay, self.recovery, self.forgone)


def estimate_experience(loans: pd.DataFrame, servicing: Servicing) -> Experience | None:
    """Estimate the hazards and recovery rate from the observed loans. Return None if too few have defaulted."""
    if not (mask := is_observed(loans)).any():
        return None
    indices = subsample_rows(np.flatnonzero(mask & (count_observed_months(loans, servicing) > 0)), _MAX_SAMPLE_SIZE)
    loans = loans[loans.columns.intersection(RETURN_COLUMNS)].iloc[indices]
    survival, terms = compute_survival(loans, servicing), loans["term"].to_numpy()
    if survival.defaulted.sum() < _MIN_DEFAULT_COUNT:
        return None
    grid, first_year = TermAgeGrid.from_terms(terms), int(to_month_numbers(loans["issue_d"]).min() // 12)
    quantiles = np.arange(1, _RATE_BAND_COUNT) / _RATE_BAND_COUNT
    rate_bands = [] if "grade" in loans else np.quantile(loans["int_rate"], quantiles).tolist()
    groups, weights = _assign_risk_groups(loans, first_year, rate_bands), np.ones(len(loans))
    return Experience(
        terms=grid.terms,
        first_year=first_year,
        rate_bands=rate_bands,
        default=_fit_hazard(grid, terms, survival.months_at_risk, survival.defaulted, groups),
        prepay=_fit_hazard(grid, terms, survival.prepayment_months_at_risk, survival.prepaid, groups),
        recovery=survival.estimate_recovery_rate(weights),
        forgone=survival.estimate_forgone_interest(weights),
    )


def build_cash_flows(loans: pd.DataFrame, servicing: Servicing, experience: Experience | None = None) -> CashFlows:
    """Return the cash flows per dollar lent, after fees.

    With experience, the open loans of immature vintages are projected to maturity. Any other open loan is marked at
    its balance less a haircut.
    """
    loans = loans[loans.columns.intersection(RETURN_COLUMNS)]
    flows = build_marked_cash_flows(loans, servicing)
    is_projected = is_open(loans) & (loans[MATURITY_COLUMN] == Maturity.IMMATURE).to_numpy()
    if experience is None or not is_projected.any():
        return flows
    # Merge the projected leg into the marked one: its patterns are appended after the single-payment patterns.
    *realized_legs, marked = flows.legs
    projected = _project_open_loans(loans[is_projected], servicing, experience)
    pattern_indices, amounts = marked.pattern_index.astype(np.int32), marked.amount
    pattern_indices[is_projected] = projected.pattern_index + len(marked.patterns)
    amounts[is_projected] = projected.amount
    month_count = max(len(marked.patterns), len(projected.patterns))
    padded_patterns = np.pad(projected.patterns, ((0, month_count - len(projected.patterns)), (0, 0)))
    patterns = np.hstack([np.eye(month_count, len(marked.patterns)), padded_patterns])
    return CashFlows(flows.cost, [*realized_legs, Leg(patterns, pattern_indices, amounts, is_realized=False)])


def _project_open_loans(loans: pd.DataFrame, servicing: Servicing, experience: Experience) -> Leg:
    """Project each cohort of equal grade, vintage, term, age, status and rate once, at its mean rate and term left."""
    position = build_position(loans, servicing)
    groups = _assign_risk_groups(loans, experience.first_year, experience.rate_bands)
    # A current loan continues from its last payment, and a delinquent one from its age.
    start_ages = np.where(position.roll_rate > 0, position.age, get_months_paid(loans))
    status_codes = loans["loan_status"].cat.codes.to_numpy()
    cohorts, representatives = assign_cohorts(
        groups["grade"], groups["vintage"], position.term, start_ages, status_codes, np.rint(position.rate * 50)
    )
    mean_rates, mean_remaining_terms = (
        np.bincount(cohorts, values) / np.bincount(cohorts) for values in (position.rate, position.remaining_term)
    )
    cohort_position = position.take(representatives)._replace(
        rate=mean_rates, age=start_ages[representatives], remaining_term=np.rint(mean_remaining_terms)
    )
    assumptions = experience.get_assumptions(loans.iloc[representatives], cohort_position)
    cash = project_cash_flows(cohort_position, assumptions, servicing).cash
    ages = np.arange(1, len(cash) + 1)[:, None] + cohort_position.age.astype(np.intp)
    patterns = np.zeros((ages.max() + 1, len(representatives)))
    patterns[ages, np.arange(len(representatives))] = cash
    last_age = np.flatnonzero(patterns.any(axis=1))[-1]
    return Leg(patterns[: last_age + 1], cohorts, get_balances(loans) / get_funded_amounts(loans))


def _assign_risk_groups(loans: pd.DataFrame, first_year: int, rate_bands: list[float]) -> dict[str, Array]:
    """Return each loan's index into EmpiricalHazard.grade and EmpiricalHazard.vintage."""
    grades = (
        np.searchsorted(rate_bands, loans["int_rate"]) if rate_bands else loans["grade"].cat.codes.to_numpy(int) + 1
    )
    vintages = np.maximum(to_month_numbers(loans["issue_d"]) // 12 - first_year, 0).astype(int)
    return {"grade": grades, "vintage": vintages}


def _fit_hazard(
    grid: TermAgeGrid, terms: Array, months_at_risk: Array, events: Array, groups: dict[str, Array]
) -> EmpiricalHazard:
    multipliers = {name: np.ones(indices.max() + 1) for name, indices in groups.items()}

    def compute_relative_risk() -> Array:
        return multipliers["grade"][groups["grade"]] * multipliers["vintage"][groups["vintage"]]

    for _ in range(4):  # alternating updates, since the baseline and the multipliers depend on each other
        baseline = fit_baseline_hazard(grid, terms, months_at_risk, events, compute_relative_risk())
        exposure = grid.get_cumulative_hazard(baseline, terms, months_at_risk)
        for name, indices in groups.items():
            expected = np.bincount(indices, exposure * compute_relative_risk()) / multipliers[name]
            prior_count = _PRIOR_EVENT_COUNTS[name]
            multipliers[name] = (np.bincount(indices, events) + prior_count) / (expected + prior_count)
    return EmpiricalHazard(baseline.tolist(), multipliers["grade"].tolist(), multipliers["vintage"].tolist())
