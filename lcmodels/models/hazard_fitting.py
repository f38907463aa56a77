"""Fitting the default and prepayment hazards. Each yearly vintage may shift their level and their slope in the rate."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import structs

from lcmodels.arrays import Array
from lcmodels.finance.baseline_hazard import RiskSetTable, TermAgeGrid, fit_baseline_hazard
from lcmodels.loans.dates import to_month_numbers
from lcmodels.models.base import TrainingSet
from lcmodels.models.boosting import BoostingPlan
from lcmodels.models.hazard import Hazard, PriceImpliedRisk, VintageEffects, get_grade_numbers, get_risk_free_rate
from lcmodels.models.networks import Network, make_linear_network
from lcmodels.models.poisson import Prior, compute_linear_predictor, fit_poisson, take_newton_step
from lcmodels.models.priors import make_default_prior, make_prepayment_prior
from lcmodels.models.trees import TreeEnsemble, train_booster
from lcmodels.models.vintage_risk import VintageError, estimate_vintage_std
from lcmodels.preprocessing.encoder import LISTING_MONTH
from lcmodels.progress import ProgressCallback, make_range_progress

# Each penalty is the inverse of a prior variance.
PRIOR_SLOPE, _SLOPE_PENALTY = 1.6, 200  # of the log default hazard in the log spread
_PASS_THROUGH_PENALTY = 25
# On the change between consecutive vintages. The level of prepayments changes faster than that of defaults.
_DEFAULT_LEVEL_PENALTY, _PREPAYMENT_LEVEL_PENALTY, _VINTAGE_SLOPE_PENALTY = 200, 25, 400
_VALIDATION_MONTHS, _CREDIBILITY_PENALTY, _MIN_CREDIBILITY = 24, 20, 0.5
_NEGLIGIBLE_PENALTY = 1e-3
_GRADE_SHARE = 0.25
_MIN_KNOWN_DEFAULTS = 50  # for a vintage's prediction to count towards the vintage risk
_RIDGE_ITERATIONS = 4
_BOOSTING_ROUNDS = 50


class EventSample:
    """The training loans, with their observations of one event: default or prepayment."""

    def __init__(self, training: TrainingSet, months_at_risk: Array, has_event: Array) -> None:
        """Store each loan's months at risk, and whether the event occurred in the last of them."""
        assert training.weight is not None
        self.features, self.weight = training.features, training.weight
        self.months_at_risk, self.has_event, self.weighted_events = months_at_risk, has_event, self.weight * has_event
        self.term, self.rate = self.features.variables["term"], self.features.variables["int_rate"]
        self.grid = TermAgeGrid.from_terms(self.term)
        issue_months = to_month_numbers(training.loans["issue_d"])
        self.newest_month = issue_months.max()
        self.months_before_newest = self.newest_month - issue_months

    @cached_property
    def vintage_columns(self) -> Array:
        """Shape (loans, 2 * years): whether a loan predates each yearly boundary, and that times its rate."""
        is_older = self.months_before_newest[:, None] >= np.arange(12, self.months_before_newest.max() + 1, 12)
        standardized_rate = (self.rate - self.rate.mean()) / max(self.rate.std(), 0.01)
        return np.hstack([is_older, is_older * standardized_rate[:, None]], dtype=np.float32)

    @cached_property
    def term_indicators(self) -> Array:
        """Shape (loans, terms): an indicator for each of the baseline's terms."""
        return self.grid.get_term_indices(self.term)[:, None] == np.arange(len(self.grid.terms))

    @cached_property
    def design_blocks(self) -> list[Array]:
        """The ridge regression's columns: the features, the vintage columns and an intercept."""
        return [self.features.dense, self.vintage_columns, np.ones((len(self.term), 1), np.float32)]

    def compute_exposure(self, margin: Array) -> Array:
        """Fit a baseline given these margins, and return each loan's cumulative baseline hazard."""
        risk = self.weight * np.exp(margin)
        baseline = fit_baseline_hazard(self.grid, self.term, self.months_at_risk, self.weighted_events, risk)
        return self.grid.get_cumulative_hazard(baseline, self.term, self.months_at_risk)

    def make_risk_table(self, margin: Array, vintage_margin: Array) -> RiskSetTable:
        """Return the risk sets, in which the effect of margin decays with age and that of vintage_margin does not."""
        weight = self.weight * np.exp(vintage_margin)
        return RiskSetTable(self.grid, self.term, self.months_at_risk, self.weighted_events, weight, margin)

    def compute_mean(self, values: Array) -> float:
        """Return the weighted mean of one value per loan."""
        return float(np.average(values, weights=self.weight))


class RidgeFit(NamedTuple):
    """A Poisson ridge regression of a sample's events on its design blocks. The last three have a value per loan."""

    prior: Prior
    coefficients: Array
    feature_margin: Array
    vintage_margin: Array
    exposure: Array  # includes the intercept


def fit_prepayment_hazard(sample: EventSample) -> Hazard:
    """Fit a ridge regression only: prepayment affects the return too little to be worth the time that trees take.

    The level of prepayments persists and drifts, so a new loan's is the newest vintage's plus one year of the trend.
    """
    prior, offset = make_prepayment_prior(sample.features), np.zeros(len(sample.term))
    ridge = _fit_ridge(sample, prior, offset, _PREPAYMENT_LEVEL_PENALTY)
    years = np.column_stack([-(sample.months_before_newest // 12), np.ones(len(offset))])
    vintage_margin = ridge.vintage_margin - _solve_least_squares(years, ridge.vintage_margin, sample.weight)[0]
    center = sample.compute_mean(ridge.feature_margin)
    table = sample.make_risk_table(ridge.feature_margin - center, vintage_margin)
    exponents, linear = table.fit_risk_exponents(), _make_linear_model(sample, ridge.coefficients, -center)
    vintages = _average_by_vintage(sample, vintage_margin)
    return Hazard(sample.grid.terms, table.fit_baseline(exponents), exponents, linear, vintages=vintages)


def fit_default_hazard(sample: EventSample, training: TrainingSet, progress: ProgressCallback) -> tuple[Hazard, float]:
    """Return the default hazard, and the standard deviation of a new vintage's log multiple of it.

    The hazard is the price-implied risk, with the mean of a ridge regression and boosted trees for the residual. Both
    are regularized, and so shrink towards the price-implied risk. Shrinking towards the average loan instead would
    treat a high rate as pure gain, and rank the riskiest loans first.
    """
    features, price_risk, prior = sample.features, _fit_price_risk(sample), make_default_prior(sample.features)
    offset = price_risk.predict(features)
    ridge = _fit_ridge(sample, prior, offset, _DEFAULT_LEVEL_PENALTY)
    progress(0.3, "")
    tree_offset = np.log(ridge.exposure) + ridge.vintage_margin + offset
    trees = _fit_trees(sample, training, prior.signs, tree_offset, make_range_progress(progress, 0.3, 1))
    residual = (ridge.feature_margin + trees.predict(features)) / 2

    # Trees overfit early defaults and would overstate the decay with age, so the exponents use the ridge alone.
    ridge_margin = offset + ridge.feature_margin
    table = sample.make_risk_table(ridge_margin - sample.compute_mean(ridge_margin), ridge.vintage_margin)
    exponents = table.fit_risk_exponents()

    # The part of the residual that correlates with the price keeps its full weight. The rest is scaled by credibility.
    price_columns = np.column_stack([price_risk.compute_log_spread(features), sample.term_indicators])
    credibility = _estimate_credibility(sample, ridge, offset, price_columns, exponents)
    is_newest = sample.months_before_newest < 12
    residual_slope = _solve_least_squares(price_columns[is_newest], residual[is_newest], sample.weight[is_newest])[0]
    price_risk = structs.replace(price_risk, slope=float(price_risk.slope + (1 - credibility) * residual_slope))
    margin = price_risk.predict(features) + credibility * residual
    center = sample.compute_mean(margin)

    # Vintage effects do not persist over a new loan's life, so the baseline is the average vintage's, not the newest's.
    vintage_margin = ridge.vintage_margin - np.average(ridge.vintage_margin, weights=sample.weight * ridge.exposure)
    hazard = Hazard(
        terms=sample.grid.terms,
        baseline=sample.make_risk_table(margin - center, vintage_margin).fit_baseline(exponents),
        risk_exponents=exponents,
        linear=_make_linear_model(sample, ridge.coefficients, intercept=0),
        trees=trees,
        price_risk=structs.replace(price_risk, intercept=-center),
        credibility=credibility,
        vintages=_average_by_vintage(sample, vintage_margin),
    )
    errors = _measure_vintage_errors(sample, hazard, margin - center, training.servicing.default_lag)
    return hazard, estimate_vintage_std(errors)


def _fit_price_risk(sample: EventSample) -> PriceImpliedRisk:
    """Fit the slope of the log hazard in the log spread, and how far the lender's rates follow the Treasury yield."""
    features = sample.features
    reference_yield = sample.compute_mean(get_risk_free_rate(features.variables[LISTING_MONTH]))
    floating, fixed = (PriceImpliedRisk(1, share, reference_yield).compute_log_spread(features) for share in (1, 0))
    columns = np.column_stack([floating, fixed - floating, sample.term_indicators])
    prior = _make_padded_prior([PRIOR_SLOPE, 0], [_SLOPE_PENALTY, _PASS_THROUGH_PENALTY], columns.shape[1])
    exposure = sample.weight * sample.compute_exposure(PRIOR_SLOPE * floating)
    slope, fixed_slope = fit_poisson([columns], sample.weighted_events, exposure, prior)[:2]
    pass_through = float(np.clip(1 - fixed_slope / max(slope, 0.1), 0, 1))
    risk = PriceImpliedRisk(float(slope), pass_through, reference_yield)
    grades, weight = get_grade_numbers(features), sample.weight * 0.5 ** (sample.months_before_newest / 24)
    with np.errstate(invalid="ignore"):
        grade_means = np.bincount(grades, weight * risk.compute_log_spread(features)) / np.bincount(grades, weight)
    return structs.replace(risk, grade_log_spreads=grade_means[1:].tolist(), grade_share=_GRADE_SHARE)


def _fit_ridge(sample: EventSample, feature_prior: Prior, offset: Array, level_penalty: float) -> RidgeFit:
    blocks, year_count = sample.design_blocks, sample.vintage_columns.shape[1] // 2
    penalties = np.repeat([level_penalty, _VINTAGE_SLOPE_PENALTY], year_count)
    vintage_prior = Prior(np.zeros(2 * year_count), penalties, np.zeros(2 * year_count))
    intercept_prior = Prior(np.zeros(1), np.array([_NEGLIGIBLE_PENALTY]), np.zeros(1))
    prior = Prior(*map(np.concatenate, zip(feature_prior, vintage_prior, intercept_prior, strict=True)))
    coefficients, margin = prior.means, offset
    for _ in range(_RIDGE_ITERATIONS):  # Alternate, because the baseline and the coefficients depend on each other.
        exposure = sample.compute_exposure(margin)
        expected_events = sample.weight * exposure * np.exp(margin)
        coefficients = take_newton_step(blocks, sample.weighted_events, expected_events, prior, coefficients)
        margin = offset + compute_linear_predictor(blocks, coefficients)
    feature_margin = compute_linear_predictor(blocks[:1], coefficients[: blocks[0].shape[1]])
    vintage_margin = margin - offset - feature_margin - coefficients[-1]
    return RidgeFit(prior, coefficients, feature_margin, vintage_margin, exposure * np.exp(coefficients[-1]))


def _fit_trees(
    sample: EventSample, training: TrainingSet, signs: Array, offset: Array, progress: ProgressCallback
) -> TreeEnsemble:
    """Fit monotonic Poisson trees, strongly regularized as defaults are noisy. More loans allow larger steps."""
    log_size = np.log10(max(len(offset) / 50_000, 1))
    hyperparameters = training.settings.get_hyperparameters("cashflow")
    step_scale = min(_BOOSTING_ROUNDS / (hyperparameters.trees or _BOOSTING_ROUNDS), 1)  # smaller for more trees
    defaults = {
        "objective": "count:poisson",
        "max_delta_step": 0.7,
        "max_depth": 6,
        "eta": 0.2 * 2**log_size * step_scale,
        "subsample": 0.6,
        "colsample_bytree": 0.4,
        "min_child_weight": 3,
        "lambda": max(sample.weight.sum() / 500, 30),
        "monotone_constraints": tuple(signs.tolist()),
        "seed": training.settings.seed,
    }
    parameters, rounds = BoostingPlan(defaults, _BOOSTING_ROUNDS).with_hyperparameters(hyperparameters)
    intercept = np.log((sample.weighted_events.sum() + 0.5) / (sample.weight @ np.exp(offset) + 0.5))
    return train_booster(
        training.bins, sample.has_event, intercept, rounds, parameters, progress, offset, sample.weight
    )


def _estimate_credibility(
    sample: EventSample, ridge: RidgeFit, offset: Array, price_columns: Array, exponents: Array
) -> float:
    """Return the share, from 0.5 to 1, of the unpriced risk fitted on older loans that held in the last two years.

    It falls when the lender starts to price the same features, or when its borrowers change.
    """
    is_recent, dense = sample.months_before_newest < _VALIDATION_MONTHS, sample.features.dense
    events, exposure = sample.weighted_events, sample.weight * ridge.exposure
    expected_events = exposure * np.exp(offset + ridge.feature_margin + ridge.vintage_margin)
    older_coefficients = take_newton_step(
        sample.design_blocks, events * ~is_recent, expected_events * ~is_recent, ridge.prior, ridge.coefficients
    )
    margin = (offset + compute_linear_predictor([dense], older_coefficients[: dense.shape[1]]))[is_recent]
    price_columns = price_columns[is_recent]
    priced_margin = price_columns @ _solve_least_squares(price_columns, margin, sample.weight[is_recent])
    # Differences in risk decay with age, so young loans show more of theirs.
    mean_exponent = (exponents.cumsum()[sample.months_at_risk - 1] / sample.months_at_risk)[is_recent]
    columns = np.column_stack([mean_exponent * (margin - priced_margin), price_columns])
    prior = _make_padded_prior([1], [_CREDIBILITY_PENALTY], columns.shape[1])
    share = fit_poisson([columns], events[is_recent], exposure[is_recent] * np.exp(priced_margin), prior)[0]
    return float(np.clip(share, _MIN_CREDIBILITY, 1))


def _measure_vintage_errors(sample: EventSample, hazard: Hazard, margin: Array, default_lag: int) -> list[VintageError]:
    """Compare each yearly vintage's defaults with the level that the defaults known at its start would have predicted.

    This replays the walk-forward backtest for the level alone, which needs no refit.
    """
    risk, errors = sample.weight * np.exp(margin), []

    def compute_actual_over_expected(mask: Array, months: Array) -> float:
        exposure = sample.grid.get_cumulative_hazard(hazard.baseline, sample.term[mask], months[mask])
        return float(sample.weighted_events[mask & (months == sample.months_at_risk)].sum() / (risk[mask] @ exposure))

    years = sample.months_before_newest // 12
    for year in np.unique(years):
        months_observed = sample.months_before_newest - (12 * year + 11) - default_lag
        months_known = np.clip(months_observed, 0, sample.months_at_risk).astype(int)
        known_default_count = np.sum(sample.has_event & (months_known == sample.months_at_risk))
        events = sample.weighted_events[is_in_year := years == year]
        if known_default_count >= _MIN_KNOWN_DEFAULTS and events.any():
            predicted = compute_actual_over_expected(months_known > 0, months_known)
            ratio = compute_actual_over_expected(is_in_year, sample.months_at_risk) / predicted
            variance = events @ events * (ratio / events.sum()) ** 2
            errors.append(VintageError(ratio, variance, sample.months_at_risk[is_in_year].mean()))
    return errors


def _average_by_vintage(sample: EventSample, vintage_margin: Array) -> VintageEffects:
    midpoints = sample.newest_month - sample.months_before_newest // 12 * 12 - 5.5
    months, years = np.unique(midpoints, return_inverse=True)
    return VintageEffects(months.tolist(), (np.bincount(years, vintage_margin) / np.bincount(years)).tolist())


def _make_padded_prior(means: list[float], penalties: list[float], column_count: int) -> Prior:
    """Return a prior on the leading columns that leaves the others practically unpenalized."""
    padding = (0, column_count - len(means))
    padded_penalties = np.pad(np.array(penalties, dtype=float), padding, constant_values=_NEGLIGIBLE_PENALTY)
    return Prior(np.pad(np.array(means, dtype=float), padding), padded_penalties, np.zeros(column_count))


def _solve_least_squares(columns: Array, values: Array, weight: Array) -> Array:
    """Return weighted least-squares coefficients. A penalty keeps the first near 0 if its column is nearly constant."""
    weighted, penalties = columns.T * weight, np.diag([1] + [_NEGLIGIBLE_PENALTY] * (columns.shape[1] - 1))
    return np.linalg.solve(weighted @ columns + penalties, weighted @ values)


def _make_linear_model(sample: EventSample, coefficients: Array, intercept: float) -> Network:
    dense_count, sparse_count = sample.features.dense.shape[1], sample.features.sparse.shape[1]
    return make_linear_network(np.pad(coefficients[:dense_count], (0, sparse_count)), intercept)
