"""The fitted cash-flow model: hazards of default and prepayment, from which a projection gives the return."""

from functools import cached_property

import numpy as np
import pandas as pd
from msgspec import Struct, field, structs

from lcmodels.arrays import Array, subsample_rows
from lcmodels.finance.projection import Assumptions, Position, project_cash_flows
from lcmodels.finance.returns import solve_yield
from lcmodels.finance.servicing import Servicing
from lcmodels.loans.dates import get_current_month, to_month_numbers
from lcmodels.loans.survival import compute_survival, find_exit_events
from lcmodels.models.base import Scores, TrainingSet
from lcmodels.models.hazard import Hazard, ReturnShrinkage
from lcmodels.models.hazard_fitting import PRIOR_SLOPE, EventSample, fit_default_hazard, fit_prepayment_hazard
from lcmodels.models.score_interpolation import ScoreInterpolator
from lcmodels.models.vintage_risk import PRIOR_VINTAGE_STD, widen_for_staleness
from lcmodels.preprocessing.encoder import FeatureMatrix
from lcmodels.progress import ProgressCallback, make_range_progress

_VINTAGE_HALF_LIFE = 24  # months, of a loan's training weight
_RECOVERY_HALF_LIFE = 18  # months; collection practice changes faster than borrowers do
_ASSUMED_STALE_MONTHS = 48  # for a stored model that does not record its newest loan
_SHRINKAGE_SHARE = 0.25  # of a predicted excess return, which is attributed to risk that only the lender saw
_SHRINKAGE_RATES = np.linspace(0.02, 0.5, 17)
_SHRINKAGE_RATIOS = np.geomspace(30, 0.03, 20)  # descending, so that the returns ascend
_SHRINKAGE_SAMPLE_SIZE = 2_000
_PROJECTION_BATCH_SIZE = 2_000  # loans, so that a projection fits in the CPU cache


class CompetingRisks(Struct, tag="cashflow", dict=True):
    """The default and prepayment hazards, and the other parameters of a cash-flow projection."""

    default: Hazard
    prepay: Hazard
    recovery_rate: float = field(name="recovery")  # the share of a defaulted balance that is recovered
    forgone_interest_months: float = field(name="forgone")  # a payoff's shortfall, in months of interest on its balance
    servicing: Servicing
    vintage_std: float = PRIOR_VINTAGE_STD  # of the log multiple of the default hazard that a new vintage will have

    def compute_vintage_stds(self, months: Array) -> Array:
        """Return vintage_std for forecasts that are made in these month numbers. NaN means the current month."""
        if self.default.vintages is None:
            return widen_for_staleness(self.vintage_std, np.full(len(months), _ASSUMED_STALE_MONTHS))
        months = np.nan_to_num(months, nan=get_current_month())
        return widen_for_staleness(self.vintage_std, months - self.default.vintages.newest_month)

    def predict_margins(self, features: FeatureMatrix) -> Array:
        """Return the log hazard ratios of default and of prepayment, of shape (2, loans)."""
        return np.array([self.default.predict_margin(features), self.prepay.predict_margin(features)])

    def get_assumptions(self, margins: Array, position: Position) -> Assumptions:
        """Return the inputs of a projection from position, for margins of shape (2, loans)."""
        default = self.default.compute_monthly_hazards(margins[0], position)
        prepay = self.prepay.compute_monthly_hazards(margins[1], position)
        return Assumptions(default, prepay, self.recovery_rate, self.forgone_interest_months)

    def compute_scores(self, margins: Array, features: FeatureMatrix) -> Scores:
        """Return the scores of new loans that are bought at par."""
        return self._interpolator.score(margins, features.variables["int_rate"], features.variables["term"])

    @cached_property
    def _interpolator(self) -> ScoreInterpolator:
        return ScoreInterpolator(self.score_at_par, self.default.terms)

    def score_at_par(self, margins: Array, position: Position) -> Scores:
        """Return each loan's annual yield at par, and its default probability over the remaining term."""
        yields, probabilities = np.empty((2, len(position.rate)))
        for indices in batch_by_remaining_term(position):
            batch = position.take(indices)
            projection = project_cash_flows(batch, self.get_assumptions(margins[:, indices], batch), self.servicing)
            yields[indices], probabilities[indices] = solve_yield(projection.cash, 1.0), projection.default_probability
        return {"expected_return": yields, "default_probability": probabilities}


def batch_by_remaining_term(position: Position) -> list[Array]:
    """Split loan indices into batches of similar remaining term, so that short loans are projected for fewer months."""
    order = np.argsort(position.remaining_term.astype(np.int16), kind="stable")
    return np.array_split(order, len(order) // _PROJECTION_BATCH_SIZE + 1)


def sample_training_loans(
    loans: pd.DataFrame, servicing: Servicing, as_of: float, max_count: int, seed: int
) -> tuple[Array, Array]:
    """Return the indices of up to about max_count loans, and weights that halve with every 24 months of age.

    Defaults carry most of the information, so a larger book oversamples them, with inverse-probability weights.
    """
    issue_months = to_month_numbers(loans["issue_d"])
    weight = 0.5 ** ((issue_months.max() - issue_months) / _VINTAGE_HALF_LIFE)
    weight /= weight.mean()
    if len(loans) <= max_count:
        return np.arange(len(loans)), weight
    months_at_risk, is_default, _ = find_exit_events(loans, servicing, as_of)
    expected_defaults = months_at_risk * (is_default.sum() / months_at_risk.sum())
    importance = weight * np.where(is_default, 1, np.clip(2 * expected_defaults, 0.05, 1))
    probability = np.minimum(importance * max_count / importance.sum(), 1)
    indices = np.flatnonzero(np.random.default_rng(seed).random(len(loans)) < probability)
    weight = weight[indices] / probability[indices]
    # Cap the total weight at 3 * max_count, so the prior is not overwhelmed.
    return indices, weight * min(1, 3 * max_count / weight.sum())


def fit_competing_risks(training: TrainingSet, progress: ProgressCallback) -> CompetingRisks:
    """Fit both hazards, the recovery rate and the interest that a payoff forgoes."""
    loans, servicing, weight = training.loans, training.servicing, training.weight
    assert weight is not None
    survival = compute_survival(loans, servicing, training.as_of)
    defaults = EventSample(training, survival.months_at_risk, survival.defaulted)
    default, vintage_std = fit_default_hazard(defaults, training, make_range_progress(progress, 0, 0.85))
    prepay = fit_prepayment_hazard(EventSample(training, survival.prepayment_months_at_risk, survival.prepaid))
    exit_months = to_month_numbers(loans["issue_d"]) + survival.months_at_risk
    last_default_month = exit_months[survival.defaulted_balance > 0].max(initial=0)
    recency_weight = 0.5 ** ((last_default_month - exit_months).clip(0) / _RECOVERY_HALF_LIFE)
    recovery_rate = survival.estimate_recovery_rate(recency_weight)
    forgone_interest_months = survival.estimate_forgone_interest(weight)
    model = CompetingRisks(default, prepay, recovery_rate, forgone_interest_months, servicing, vintage_std)
    indices = subsample_rows(np.arange(len(weight)), _SHRINKAGE_SAMPLE_SIZE)
    return _add_return_shrinkage(model, training.features.take(indices), weight[indices])


def _add_return_shrinkage(model: CompetingRisks, sample: FeatureMatrix, weight: Array) -> CompetingRisks:
    """Return model with a ReturnShrinkage that is fitted on a sample of its training loans.

    The shrinkage raises the mean hazard slightly. The vintage effects offset that, as those levels were observed.
    """
    default = structs.replace(model.default, shrinkage=_fit_return_shrinkage(model, sample, weight))
    original_risk, shrunk_risk = (weight @ np.exp(hazard.predict_margin(sample)) for hazard in (model.default, default))
    assert default.vintages is not None
    excess = np.add(default.vintages.excess, np.log(original_risk / shrunk_risk)).tolist()
    default.vintages = structs.replace(default.vintages, excess=excess)
    return structs.replace(model, default=default)


def _fit_return_shrinkage(model: CompetingRisks, sample: FeatureMatrix, weight: Array) -> ReturnShrinkage:
    """Find the training loans' average predicted return, and the default hazard ratio that gives it at each rate.

    A loan that looks underpriced was often priced on information that the features lack, so the highest scores are
    too high out of sample. That holds only as far as the lender's rates predict default, which scales the share.
    """
    price_risk = model.default.price_risk
    assert price_risk is not None
    position = Position.at_origination(price_risk.compute_adjusted_rate(sample), sample.variables["term"])
    returns = model.score_at_par(model.predict_margins(sample), position)["expected_return"]
    average_return = np.average(returns, weights=weight)

    terms, rates, ratios = np.meshgrid(model.default.terms, _SHRINKAGE_RATES, _SHRINKAGE_RATIOS, indexing="ij")
    margins = np.array([np.log(ratios.ravel()), np.zeros(ratios.size)])
    grid_returns = model.score_at_par(margins, Position.at_origination(rates.ravel(), terms.ravel()))["expected_return"]
    neutral_ratios = np.apply_along_axis(
        lambda row: np.interp(average_return, row, _SHRINKAGE_RATIOS), -1, grid_returns.reshape(ratios.shape)
    )
    share = _SHRINKAGE_SHARE * float(np.clip(price_risk.slope / PRIOR_SLOPE, 0, 1))
    return ReturnShrinkage(share, _SHRINKAGE_RATES, neutral_ratios)
