"""A monthly hazard of default or of prepayment: a baseline by term and age, times each loan's hazard ratio."""

import numpy as np
import pandas as pd
from msgspec import Struct, field

from lcmodels.arrays import Array
from lcmodels.finance.baseline_hazard import TermAgeGrid
from lcmodels.finance.projection import Position
from lcmodels.finance.series.rates import get_treasury_yield, load_series
from lcmodels.loans.book import append_columns
from lcmodels.models.networks import Network
from lcmodels.models.trees import TreeEnsemble
from lcmodels.preprocessing.encoder import LISTING_MONTH, TREASURY_YIELD, FeatureMatrix

_REFERENCE_SPREAD, _MIN_SPREAD = 0.10, 0.02


class PriceImpliedRisk(Struct):
    """The log hazard ratio that a loan's rate implies. It is linear in the log of the spread over Treasuries.

    Attributes:
        pass_through: The share of a change in the Treasury yield that the lender's rates follow.
        reference_yield: The training loans' weighted mean Treasury yield, also used for an undated loan.
        grade_log_spreads: The mean log spread of each sub-grade, or grade; NaN if no training loan had it.
        grade_share: The weight of that mean in a loan's log spread. A rate cut does not reduce a grade's risk as much.
    """

    slope: float
    pass_through: float
    reference_yield: float = field(name="usual_yield")
    grade_log_spreads: list[float] = field(name="by_grade", default_factory=list)
    grade_share: float = 0.0
    intercept: float = 0.0

    def compute_adjusted_rate(self, features: FeatureMatrix) -> Array:
        """Return the rate that each loan would have had at reference_yield."""
        if (yields := features.variables.get(TREASURY_YIELD)) is None:
            yields = get_risk_free_rate(features.variables[LISTING_MONTH])
        return features.variables["int_rate"] - self.pass_through * np.nan_to_num(yields - self.reference_yield)

    def compute_log_spread(self, features: FeatureMatrix) -> Array:
        """Return each loan's log(spread / 10%), shrunk towards its grade's mean."""
        spread = self.compute_adjusted_rate(features) - self.reference_yield
        log_spread = np.log(np.maximum(spread, _MIN_SPREAD) / _REFERENCE_SPREAD)
        grade_mean = np.take([np.nan, *self.grade_log_spreads, np.nan], get_grade_numbers(features), mode="clip")
        return log_spread + self.grade_share * np.nan_to_num(grade_mean - log_spread)

    def predict(self, features: FeatureMatrix) -> Array:
        """Return each loan's log hazard ratio."""
        return self.intercept + self.slope * self.compute_log_spread(features)


class VintageEffects(Struct):
    """The log hazard ratio of each yearly vintage, relative to the level that is predicted for a new loan."""

    months: list[float]  # the month number of each year's midpoint, ascending
    excess: list[float]

    @property
    def newest_month(self) -> float:
        """The issue month of the newest training loan, which ends the last 12-month vintage."""
        return self.months[-1] + 5.5

    def get_seasoned_excess(self, listing_months: Array, age: Array) -> Array:
        """Return each loan's vintage effect. It is 0 at age 0, and decays to 0 two years after the last vintage."""
        months, excess = [*self.months, self.months[-1] + 12, self.months[-1] + 24], [*self.excess, self.excess[-1], 0]
        return np.where(age > 0, np.nan_to_num(np.interp(listing_months, months, excess)), 0)


class ReturnShrinkage(Struct):
    """Moves each default hazard ratio towards the one at which the loan would earn the average return.

    A return is nearly linear in that ratio, so scores move towards their mean by about `share`, in similar order.
    """

    share: float
    rates: Array  # ascending, at the reference Treasury yield
    neutral_ratios: Array  # (terms, rates): the hazard ratio that gives the average return

    def apply(self, margin: Array, price_margin: Array, rate: Array, term_indices: Array) -> Array:
        """Return the shrunk margins. The target is at least the lesser of the loan's and its price-implied ratio.

        Without that floor, a loan whose rate is below the average return would have a target of no defaults.
        """
        by_term = np.array([np.interp(rate, self.rates, ratios) for ratios in self.neutral_ratios])
        target = np.maximum(by_term[term_indices, np.arange(len(rate))], np.exp(np.minimum(margin, price_margin)))
        return np.log((1 - self.share) * np.exp(margin) + self.share * target)


class Hazard(Struct):
    """The hazard `baseline[term, age] * exp(risk_exponents[age] * margin)`: loans' risks converge as they age."""

    terms: list[int]
    baseline: Array  # (terms, ages)
    risk_exponents: Array = field(name="powers")  # (ages,)
    linear: Network
    trees: TreeEnsemble | None = None
    price_risk: PriceImpliedRisk | None = field(name="priced", default=None)
    credibility: float = 1.0  # the weight of the features' contribution to the margin
    vintages: VintageEffects | None = None  # for seasoned loans; the margin is that of a new loan
    shrinkage: ReturnShrinkage | None = None  # requires price_risk

    @property
    def grid(self) -> TermAgeGrid:
        """The axes of the baseline."""
        return TermAgeGrid(self.terms, len(self.risk_exponents))

    def predict_margin(self, features: FeatureMatrix) -> Array:
        """Return each loan's log hazard ratio: the price-implied part plus the features' contribution, shrunk."""
        margin = self.linear.predict(features)
        if self.trees:  # The two models' errors differ, so their mean is more accurate than either.
            margin = (margin + self.trees.predict(features)) / 2
        if self.price_risk is None:
            return self.credibility * margin
        price_margin = self.price_risk.predict(features)
        margin = self.credibility * margin + price_margin
        if self.shrinkage is None:
            return margin
        term_indices = self.grid.get_term_indices(features.variables["term"])
        return self.shrinkage.apply(margin, price_margin, self.price_risk.compute_adjusted_rate(features), term_indices)

    def compute_monthly_hazards(self, margin: Array, position: Position) -> Array:
        """Return the event's probability in each future month, given survival until then. Shape: (months, loans)."""
        ages = self.grid.get_age_indices(position.age, position.max_remaining_term)
        hazards = self.grid.get_future_hazards(self.baseline, position.term, ages)
        hazards *= np.exp(self.risk_exponents[ages] * margin, dtype=np.float32)  # 5 times as fast; 7 digits suffice
        return hazards


def get_grade_numbers(features: FeatureMatrix) -> Array:
    """Return each loan's sub-grade, or else grade, numbered from 1 for the safest; 0 if it is missing."""
    indices = features.variables.get("sub_grade", features.variables.get("grade", np.nan))
    return np.nan_to_num(indices + np.ones(len(features.dense))).astype(np.intp)


def assign_treasury_yields(loans: pd.DataFrame, yields: Array | float) -> pd.DataFrame:
    """Return loans that are scored at these 3-year yields, as fractions, regardless of their dates."""
    return append_columns(loans, {TREASURY_YIELD: yields})


def get_risk_free_rate(listing_months: Array | float) -> Array:
    """Return the last 3-year Treasury yield published before each month, as a fraction; NaN for a NaN month."""
    series_months = load_series("treasury_3y")[0]
    return get_treasury_yield(np.clip(listing_months - 1, series_months[0], series_months[-1]))
