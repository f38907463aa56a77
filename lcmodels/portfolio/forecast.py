"""Expected cash flows of new or held loans under any scenario. Orders and valuations both use them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
lazy from scipy.interpolate import make_interp_spline
lazy from scipy.optimize import brentq
lazy from scipy.special import ndtri

from lcmodels.arrays import Array, subsample_rows
from lcmodels.exceptions import validate_parameter
from lcmodels.finance.projection import CASH_FLOW_COMPONENTS, Position, Projection, project_cash_flows
from lcmodels.finance.returns import compute_present_value, solve_yield
from lcmodels.finance.servicing import Servicing
from lcmodels.finance.simulation import simulate_cash_flows
from lcmodels.loans.dates import get_listing_months
from lcmodels.models.competing_risks import CompetingRisks, batch_by_remaining_term
from lcmodels.models.pipeline import FittedPipeline
from lcmodels.models.registry import CASHFLOW
from lcmodels.models.vintage_risk import (
    INTERVAL_QUANTILES,
    INTERVAL_Z,
    PRIOR_VINTAGE_STD,
    PredictionInterval,
    compute_default_multiple,
)
from lcmodels.portfolio.scenarios import BASE_SCENARIO, Stress
from lcmodels.progress import ProgressCallback, ignore_progress

MAX_DEFAULT_MULTIPLE = 50  # The upper bound of the break-even search.
_SENSITIVITY_SAMPLE_SIZE = 4_000  # Loans from which a large pool's sensitivity to defaults is estimated.
_MAX_CACHED_SCENARIOS = 4
_DRAW_COUNT = 4_000
_MAX_SIMULATED_LOANS = 100  # A larger pool's sampling variance is estimated from about this many.
_MULTIPLE_NODES = np.array([-3.7, -INTERVAL_Z, 0, INTERVAL_Z, 2.3, 3.7])  # z-scores that span all draws


@dataclass(frozen=True)
class ScenarioOutcome:
    """The projection of one scenario. Pool amounts are per dollar of total balance; loan amounts, of the loan's."""

    months: pd.DataFrame  # One column for each of CASH_FLOW_COMPONENTS, from next month.
    price: float  # Per dollar of principal.
    default_rate: float  # The expected share of the loans that default.
    loan_cash: Array  # Shape (months, loans).
    loan_loss: Array  # Lifetime loss net of recoveries, of shape (loans,).
    loan_default_probability: Array

    @cached_property
    def cash(self) -> Array:
        """The owner's net receipts, of shape (months,)."""
        components = {name: self.months[name].to_numpy() for name in CASH_FLOW_COMPONENTS}
        return Projection(**components, default_probability=self.loan_default_probability).cash

    @property
    def flows(self) -> Array:
        """The purchase price as a negative flow in month 0, followed by cash."""
        return np.r_[-self.price, self.cash]

    @property
    def annualized(self) -> float:
        """The effective annual return at the purchase price, as a fraction."""
        return float(solve_yield(self.cash, self.price))

    @property
    def loss(self) -> float:
        """The lifetime loss net of recoveries, as a fraction of the balance."""
        return float(self.months["defaults"].sum() - self.months["recoveries"].sum())

    @property
    def average_life(self) -> float:
        """The weighted average life in years; NaN if no principal is repaid."""
        repaid = (self.months["principal"] + self.months["prepayments"]).to_numpy()
        return float(repaid @ np.arange(1, len(repaid) + 1) / repaid.sum() / 12) if repaid.any() else np.nan


@dataclass(frozen=True)
class Forecast:
    """Scored loans in their current state, which can be projected under any scenario."""

    model: CompetingRisks
    margins: Array  # The model's raw scores, of shape (hazards, loans); row 0 is the default hazard's.
    position: Position
    balances: Array  # Dollars owed on each loan.
    price: float = 1.0  # Per dollar of principal.
    vintage_stds: Array | float = PRIOR_VINTAGE_STD  # Of each loan's log default multiple, widened for staleness.
    _outcome_cache: dict[Stress, ScenarioOutcome] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def from_loans(
        cls,
        pipeline: FittedPipeline,
        loans: pd.DataFrame,
        servicing: Servicing,
        position: Position | None = None,
        balances: Array | None = None,
    ) -> Forecast:
        """Score loans with the pipeline's cash-flow model. By default they are new and have equal balances."""
        position = position or Position.at_origination(loans["int_rate"].to_numpy(float), loans["term"].to_numpy(float))
        balances = np.ones(len(loans)) if balances is None else balances
        model, margins = pipeline.get_competing_risks(servicing), pipeline.predict_margins(CASHFLOW, loans)
        listing_months = get_listing_months(loans)
        for margin, hazard in zip(margins, (model.default, model.prepay), strict=True):
            if hazard.vintages:
                margin += hazard.vintages.get_seasoned_excess(listing_months, position.age)
        vintage_stds = model.compute_vintage_stds(listing_months + position.age)
        return cls(model, margins, position, balances, vintage_stds=vintage_stds)

    @property
    def vintage_std(self) -> float:
        """The standard deviation of the log default multiple that the pool's loans share."""
        return float(np.average(np.broadcast_to(self.vintage_stds, self.balances.shape), weights=self.balances))

    def take(self, indices: Array) -> Forecast:
        """Return the forecast of the loans at indices."""
        margins, position = self.margins[:, indices], self.position.take(indices)
        vintage_stds = np.broadcast_to(self.vintage_stds, self.balances.shape)[indices]
        return Forecast(self.model, margins, position, self.balances[indices], self.price, vintage_stds)

    def under(self, stress: Stress = BASE_SCENARIO, progress: ProgressCallback = ignore_progress) -> ScenarioOutcome:
        """Return the outcome of a scenario. The most recent outcomes are cached."""
        validate_parameter("stress", stress, isinstance(stress, Stress), "a Stress")
        stress.validate()
        if (outcome := self._outcome_cache.get(stress)) is None:
            for stale_key in list(self._outcome_cache)[1:-_MAX_CACHED_SCENARIOS]:  # Keep the first, the base scenario.
                self._outcome_cache.pop(stale_key, None)
            outcome = self._outcome_cache[stress] = self._project(stress, progress)
        return outcome

    def project_with_default_multiple(self, stress: Stress, multiple: float) -> Array:
        """Return the pool's monthly cash with the scenario's default hazard scaled by multiple.

        The change from the scenario's own cash is estimated on a sample of the loans.
        """
        if multiple == 1:
            return self.under(stress).cash
        change = self._project_sample(stress._replace(defaults=stress.defaults * multiple)) - self._project_sample(
            stress
        )
        return self.under(stress).cash + np.pad(change, (0, len(self.under(stress).cash) - len(change)))

    def find_break_even(self, stress: Stress = BASE_SCENARIO, price: float | None = None) -> float | None:
        """Return the multiple of the scenario's defaults at which total cash equals price, or None if there is none."""

        def compute_profit(multiple: float) -> float:
            return float(self.project_with_default_multiple(stress, multiple).sum()) - (price or self.price)

        if compute_profit(0) > 0 > compute_profit(MAX_DEFAULT_MULTIPLE):
            return brentq(compute_profit, 0, MAX_DEFAULT_MULTIPLE, xtol=1e-3)
        return None

    def predict_return_interval(self, stress: Stress = BASE_SCENARIO, price: float | None = None) -> PredictionInterval:
        """Return the 80% prediction interval of the pool's annualized return at price, by default self.price."""
        return self._compute_interval(stress, lambda cash: solve_yield(cash, price or self.price))

    def predict_price_interval(self, yield_: float, stress: Stress = BASE_SCENARIO) -> PredictionInterval:
        """Return the 80% prediction interval of the present value at yield_, per dollar of principal."""
        return self._compute_interval(stress, lambda cash: compute_present_value(cash, yield_))

    def _compute_interval(self, stress: Stress, measure: Callable[[Array], Array]) -> PredictionInterval:
        """Return the quantiles of measure over simulated cash flows, extended to include the point prediction.

        Without the extension, a loan that defaults less than 1 time in 10 could have both bounds above its prediction.
        """
        prediction = float(measure(self.under(stress).cash))
        low, high = np.quantile(measure(self._simulate_cached(stress)), INTERVAL_QUANTILES).tolist()
        return PredictionInterval(min(low, prediction), max(high, prediction))

    @cached_property
    def _simulate_cached(self) -> Callable[[Stress], Array]:
        return lru_cache(_MAX_CACHED_SCENARIOS)(self._simulate)

    def _simulate(self, stress: Stress) -> Array:
        """Return draws of the pool's cash per dollar, with shape (months, draws). Each has its own default multiple.

        A draw is the pool's expected cash at that multiple, plus a sample's deviation from its own expected cash.
        """
        multiples = compute_default_multiple(self.vintage_std, ndtri((np.arange(_DRAW_COUNT) + 0.5) / _DRAW_COUNT))
        sample = self._sample_by_variance()
        assumptions = stress.apply_flat_rates(self.model.get_assumptions(sample.margins, sample.position))
        draws = simulate_cash_flows(
            sample.position, assumptions, self.model.servicing, stress.multiples, sample.balances, multiples
        )
        if len(self.balances) <= _MAX_SIMULATED_LOANS:
            return draws
        nodes = compute_default_multiple(max(self.vintage_std, 0.01), _MULTIPLE_NODES)
        deviations = draws - sample.balances.sum() * sample._interpolate_cash(stress, nodes, multiples)
        cash = self._interpolate_cash(stress, nodes, multiples)
        cash[: len(deviations)] += deviations
        return cash

    def _interpolate_cash(self, stress: Stress, nodes: Array, multiples: Array) -> Array:
        """Return the expected cash at default multiples, interpolated between nodes. Shape: (months, multiples)."""
        cash = np.array([self.project_with_default_multiple(stress, node) for node in nodes])
        return make_interp_spline(nodes, cash, k=1)(multiples).T

    def _sample_by_variance(self) -> Forecast:
        """Return a systematic sample, with balances that give its cash the variance of one dollar of the pool.

        A loan's inclusion probability is proportional to its squared balance, so a dominant loan is always included.
        """
        order, weights = self._risk_order, self.balances / self.balances.sum()
        if len(weights) <= _MAX_SIMULATED_LOANS:
            return replace(self, balances=weights)
        probabilities = np.minimum(_MAX_SIMULATED_LOANS * weights**2 / (weights @ weights), 1)
        indices = order[np.diff(np.floor(probabilities[order].cumsum() + 0.5), prepend=0) > 0]
        return replace(self.take(indices), balances=weights[indices] / np.sqrt(probabilities[indices]))

    @cached_property
    def _risk_order(self) -> Array:
        """The loans' indices by remaining term and then default margin, for stratified samples."""
        return np.lexsort([self.margins[0], self.position.remaining_term])

    @cached_property
    def _project_sample(self) -> Callable[[Stress], Array]:
        """A cached function from a scenario to the monthly cash of a stratified sample of the loans."""
        sample = self.take(subsample_rows(self._risk_order, _SENSITIVITY_SAMPLE_SIZE))
        return lru_cache(100)(lambda stress: sample._project(stress, ignore_progress).cash)

    def _project(self, stress: Stress, progress: ProgressCallback) -> ScenarioOutcome:
        servicing, weights = self.model.servicing, self.balances / self.balances.sum()
        batches = batch_by_remaining_term(self.position)
        months = np.zeros((self.position.max_remaining_term + servicing.recovery_lag + 1, len(CASH_FLOW_COMPONENTS)))
        cash = np.zeros((len(weights), len(months)), np.float32)
        loss, default_probability = np.empty((2, len(weights)))

        def project_batch(indices: Array) -> Array:
            """Fill in a batch's per-loan results, and return its weighted totals, of shape (months, components)."""
            position = self.position.take(indices)
            assumptions = stress.apply_flat_rates(self.model.get_assumptions(self.margins[:, indices], position))
            projection = project_cash_flows(position, assumptions, servicing, stress.multiples)
            cash[indices, : len(projection.fees)] = projection.cash.T
            loss[indices], default_probability[indices] = projection.loss, projection.default_probability
            return np.column_stack(
                [np.einsum("ml,l->m", amounts, weights[indices]) for amounts in projection[: len(CASH_FLOW_COMPONENTS)]]
            )

        parallel = Parallel(-1 if len(batches) > 4 else 1, prefer="threads", return_as="generator")
        for done_count, totals in enumerate(parallel(map(delayed(project_batch), batches)), 1):
            months[: len(totals)] += totals
            progress(done_count / len(batches), "Projecting loans")
        return ScenarioOutcome(
            months=pd.DataFrame(months, columns=CASH_FLOW_COMPONENTS),
            price=self.price,
            default_rate=float(default_probability.mean()),
            loan_cash=cash.T,
            loan_loss=loss,
            loan_default_probability=default_probability,
        )
