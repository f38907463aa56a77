"""Prediction intervals, against hand calculations and a month-by-month simulation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from lcmodels.evaluation.prediction_intervals import compute_interval_bounds, compute_interval_columns
from lcmodels.finance.projection import Position, project_cash_flows
from lcmodels.finance.returns import solve_yield
from lcmodels.finance.servicing import NO_FEES
from lcmodels.models.competing_risks import CompetingRisks
from lcmodels.models.hazard import Hazard, VintageEffects
from lcmodels.models.networks import make_linear_network
from lcmodels.models.vintage_risk import VintageError, estimate_vintage_std
from lcmodels.portfolio.forecast import Forecast
from lcmodels.portfolio.scenarios import Stress

RATE, TERM, DEFAULT_HAZARD, PREPAYMENT_HAZARD = 0.12, 36, 0.006, 0.015
INSTALLMENT, PAR_YIELD = 0.01 / (1 - 1.01**-TERM), 1.01**12 - 1


def make_model(vintages=None):
    default, prepay = (
        Hazard(
            [TERM], np.full((1, TERM), hazard), np.ones(TERM), make_linear_network(np.zeros(1), 0), vintages=vintages
        )
        for hazard in (DEFAULT_HAZARD, PREPAYMENT_HAZARD)
    )
    return CompetingRisks(default, prepay, recovery_rate=0.0, forgone_interest_months=0.0, servicing=NO_FEES)


def make_forecast(balances, vintage_std=0.3):
    count = len(balances)
    position = Position.at_origination(np.full(count, RATE), np.full(count, float(TERM)))
    return Forecast(make_model(), np.zeros((2, count)), position, np.array(balances, float), vintage_stds=vintage_std)


def simulate_cash(balances, vintage_std, draw_count=6_000):
    """Return each draw's monthly cash per dollar, from one Bernoulli trial per loan, month and event."""
    rng, owed = np.random.default_rng(1), np.tile(balances / balances.sum(), (draw_count, 1))
    multiples, cash = rng.lognormal(-(vintage_std**2) / 2, vintage_std, (draw_count, 1)), []
    installments = owed * INSTALLMENT
    for _ in range(TERM):
        owed *= rng.random(owed.shape) > DEFAULT_HAZARD * multiples
        payments = np.where(rng.random(owed.shape) < PREPAYMENT_HAZARD, 1.01 * owed, installments * (owed > 1e-12))
        owed = 1.01 * owed - payments
        cash.append(payments.sum(axis=1))
    return np.array(cash)


@pytest.mark.parametrize(
    "balances",
    [np.ones(20), np.ones(150), np.geomspace(1, 100, 150), np.r_[40, np.ones(149)]],
    ids=["small", "sampled", "unequal", "concentrated"],
)
def test_intervals_cover_80_percent_of_independent_simulations(balances):
    forecast, cash = make_forecast(balances), simulate_cash(balances, vintage_std=0.3)
    prices = 1.08 ** -(np.arange(1, TERM + 1) / 12) @ cash
    for values, (low, high) in [
        (prices, forecast.predict_price_interval(0.08)),
        (solve_yield(cash, 0.98), forecast.predict_return_interval(price=0.98)),
    ]:
        assert [np.mean(values < low), np.mean(values > high)] == approx([0.1, 0.1], abs=0.02)


def test_single_loan_bounds_are_its_outcomes():
    # 0.994 ** 17 > 0.9 > 0.994 ** 18, so the 10th percentile is a default after 17 instalments.
    forecast, stress = make_forecast([1], vintage_std=0.0), Stress(prepayments=0)
    assert forecast.predict_price_interval(0.0, stress) == approx((17 * INSTALLMENT, TERM * INSTALLMENT))
    assert forecast.predict_return_interval(stress).high == approx(PAR_YIELD)


def test_interval_of_a_safe_loan_contains_its_prediction():
    forecast, stress = make_forecast([1]), Stress(defaults=0.1)
    assert forecast.predict_return_interval(stress) == approx((forecast.under(stress).annualized, PAR_YIELD))


def test_late_loan_can_pay_nothing():
    forecast = make_forecast([1])
    late = replace(forecast, position=forecast.position._replace(roll_rate=np.array([0.5])))
    assert late.predict_price_interval(PAR_YIELD) == approx((0, 1))


def test_large_pool_keeps_only_the_vintage_risk():
    forecast = make_forecast(np.ones(50_000))
    multiples = np.exp(0.3 * np.array([1.2816, -1.2816]) - 0.045)
    expected = [make_forecast([1]).under(Stress(defaults=2 * multiple)).annualized for multiple in multiples]
    assert forecast.predict_return_interval(Stress(defaults=2)) == approx(expected, abs=0.001)


@pytest.mark.parametrize("balances", [np.ones(60), np.geomspace(1, 30, 2_000)], ids=["equal", "weighted"])
def test_backtest_interval_agrees_with_the_forecast(balances):
    forecast = make_forecast(balances)
    assumptions = forecast.model.get_assumptions(forecast.margins, forecast.position)
    projection = project_cash_flows(forecast.position, assumptions, NO_FEES)
    yields = solve_yield(projection.cash, 1.0)
    loans = pd.DataFrame(compute_interval_columns(projection, forecast.position, yields, np.full(len(yields), 0.3)))
    bounds = compute_interval_bounds(loans, yields, np.sum, balances)
    assert bounds == approx(forecast.predict_return_interval(), abs=0.003)
    assert np.isnan(compute_interval_bounds(loans[[]], yields, np.sum)).all()


def test_vintage_variance_doubles_in_five_years():
    model = make_model(VintageEffects(months=[494.5], excess=[0.0]))  # The newest loan is from month 500.
    assert model.compute_vintage_stds(np.array([512, 572, 500, 400])) ** 2 == approx([0.09, 0.18, 0.072, 0.072])
    current_month = pd.Timestamp.now().to_period("M").ordinal
    assert model.compute_vintage_stds(np.array([np.nan])) == model.compute_vintage_stds(np.array([current_month]))


def test_vintage_std_moves_from_the_prior_to_the_errors():
    assert estimate_vintage_std([]) == approx(0.3)
    errors = [VintageError(ratio, sampling_variance=0, months_observed=24) for ratio in (0.5, 1.5, 0.5, 1.5)]
    assert np.expm1(estimate_vintage_std(errors) ** 2) == approx((np.expm1(0.09) + 0.25) / 2)
    assert estimate_vintage_std([VintageError(1.1, 0, 24)] * 10_000) == approx(0.1, abs=0.001)
    assert estimate_vintage_std([VintageError(3, sampling_variance=4, months_observed=24)]) == approx(0.3, abs=0.001)
