import numpy as np
import numpy_financial as npf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from lcmodels.finance.projection import Assumptions, Multiples, Position, project_cash_flows
from lcmodels.finance.realized import PaymentTotals, reconstruct_cash_flows
from lcmodels.finance.returns import (
    annualize_net_return,
    compute_annualized_return,
    compute_horizon_return,
    compute_present_value,
    get_horizon_years,
    solve_yield,
)
from lcmodels.finance.schedule import compute_installment, compute_scheduled_balance, count_remaining_installments
from lcmodels.finance.servicing import Servicing

RATES, TERMS = st.floats(0.01, 0.36), st.integers(3, 120)
ON_PAYMENTS, ON_BALANCE = Servicing(payment_fee=0.01, free_payoff_months=12), Servicing(balance_fee=0.01)
FEES = st.sampled_from([ON_PAYMENTS, ON_BALANCE])
INSTALLMENT = compute_installment(0.12, 36)


def make_realized_flows(paid, months, recovered=0.0, rate=0.12, term=36, servicing=ON_PAYMENTS):
    totals = PaymentTotals(*(np.array([float(x)]) for x in (rate, term, paid, months, recovered)))
    result = reconstruct_cash_flows(totals, servicing).sum_by_group()[:, 0]
    return np.pad(result, (0, 160 - len(result)))


def project_loan(rate, term, default, prepay, age=0, roll_rate=0.0, servicing=ON_PAYMENTS, **multiples):
    position = Position(*(np.array([x]) for x in (rate, term, age, term - age, roll_rate)))
    hazards = (np.full((term - age, 1), float(probability)) for probability in (default, prepay))
    return project_cash_flows(position, Assumptions(*hazards, recovery_rate=0.1), servicing, Multiples(**multiples))


@given(RATES, TERMS, st.floats(0, 0.99))
def test_schedule_matches_numpy_financial(rate, term, age_fraction):
    installment, payments = compute_installment(rate, term), int(age_fraction * term)
    assert installment == approx(-npf.pmt(rate / 12, term, 1))
    assert compute_scheduled_balance(rate, term, payments) == approx(
        npf.fv(rate / 12, payments, installment, -1), abs=1e-9
    )
    assert count_remaining_installments(rate, term, compute_scheduled_balance(rate, term, payments)) == term - payments


def test_payment_fee_on_scheduled_payments():
    assert make_realized_flows(36 * INSTALLMENT, 36)[:38] == approx([-1, *[0.99 * INSTALLMENT] * 36, 0])


@given(RATES, TERMS)
def test_balance_fee_reduces_rate_one_for_one(rate, term):
    cash = make_realized_flows(term * compute_installment(rate, term), term, rate=rate, term=term, servicing=ON_BALANCE)
    assert compute_annualized_return(cash) == approx((1 + (rate - 0.01) / 12) ** 12 - 1, abs=1e-9)


@pytest.mark.parametrize(("months", "net_share"), [(12, 1.0), (13, 0.99)])
def test_payoff_is_fee_free_for_12_months(months, net_share):
    assert make_realized_flows(INSTALLMENT * months + 0.7, months)[months] == approx(
        0.99 * INSTALLMENT + 0.7 * net_share
    )


def test_underpayment_is_spread_and_recovery_is_lagged():
    assert make_realized_flows(0.08, 4, recovered=0.1)[:14] == approx([-1, *[0.0198] * 4, *[0] * 7, 0.1, 0])


def test_return_without_payments_is_minus_one():
    assert compute_annualized_return(make_realized_flows(0, 0)) == -1


@given(st.floats(0.05, 1.6), st.integers(1, 66), st.floats(0, 0.3))
def test_annualized_return_matches_numpy_financial(paid, months, recovered):
    cash = make_realized_flows(paid, months, round(recovered, 4))
    assert compute_annualized_return(cash) == approx((1 + npf.irr(np.trim_zeros(cash))) ** 12 - 1, rel=1e-6, abs=1e-7)


@given(st.floats(0, 1.6), st.integers(0, 90), st.floats(0, 0.3))
def test_reconstruction_conserves_cash_net_of_fees(paid, months, recovered):
    assert 0.99 * paid - 1e-9 <= make_realized_flows(paid, months, recovered)[1:].sum() - recovered <= paid + 1e-9


def test_nar_matches_hand_calculation():
    assert annualize_net_return(36 * compute_installment(0.12, 36), 1096) == approx(
        1.19572 ** (365 / 1126) - 1, abs=1e-5
    )


def test_horizon_return_matches_hand_calculation():
    cash = np.zeros(85)
    cash[[0, 12]] = -1, 1.1
    assert compute_horizon_return(cash, 0.02) == approx((1.1 * 1.02**4) ** 0.2 - 1)


@pytest.mark.parametrize(("term", "years"), [(36, 5), (60, 5), (84, 7), (120, 10)])
def test_horizon_extends_to_loan_term(term, years):
    cash = np.r_[-1, np.full(term, 1.5 / term), np.full(24, 1e-4)]  # The tail is small recoveries.
    assert compute_horizon_return(cash, 0, get_horizon_years(cash)) == approx(1.5024 ** (1 / years) - 1)


@given(RATES, TERMS, st.floats(0, 0.99))
def test_zero_hazards_give_amortization_schedule(rate, term, age_fraction):
    remaining_term = term - int(age_fraction * term)
    result, month = project_loan(rate, term, 0, 0, age=term - remaining_term), np.arange(1, remaining_term + 1)
    assert result.interest[:remaining_term, 0] == approx(-npf.ipmt(rate / 12, month, remaining_term, 1))
    assert result.principal[:remaining_term, 0] == approx(-npf.ppmt(rate / 12, month, remaining_term, 1))
    assert not result.cash[remaining_term:].any()


@pytest.mark.slow
@given(RATES, TERMS, st.floats(0.001, 0.05), st.floats(0, 0.05), FEES)
def test_projection_equals_mean_over_outcomes(rate, term, default, prepay, servicing):
    installment, mean, surviving, defaults, loan = compute_installment(rate, term), 0, 1.0, 0, (rate, term, servicing)
    for month in range(1, term + 1):
        defaulting, surviving = surviving * default, surviving * (1 - default)
        ending = surviving * (prepay if month < term else 1)
        mean += defaulting * make_realized_flows(
            installment * (month - 1), month - 1, 0.1 * compute_scheduled_balance(rate, term, month - 1), *loan
        )
        mean += ending * make_realized_flows(
            installment * month + compute_scheduled_balance(rate, term, month), month, 0, *loan
        )
        surviving, defaults = surviving - ending, defaults + defaulting
    result = project_loan(rate, term, default, prepay, servicing=servicing)
    assert result.cash[:, 0] == approx(mean[1 : len(result.cash) + 1], abs=1e-9)
    assert result.default_probability[0] == approx(defaults)


@given(RATES, TERMS, st.floats(0, 0.99), st.floats(0, 0.3), st.floats(0, 1), st.floats(0, 20), FEES)
def test_principal_and_defaults_sum_to_balance(rate, term, age_fraction, hazard, roll_rate, multiple, servicing):
    result = project_loan(
        rate, term, hazard, hazard / 2, int(age_fraction * term), roll_rate, servicing, defaults=multiple
    )
    assert (result.principal + result.prepayments + result.defaults).sum() == approx(1)


@given(RATES, TERMS, st.floats(0.3, 1.3))
def test_price_and_yield_round_trip(rate, term, price):
    cash = project_loan(rate, term, 0.01, 0.02).cash[:, 0]
    assert compute_present_value(cash, float(solve_yield(cash, price))) == approx(price)


def test_late_loan_loss_is_weighted_by_roll_rate():
    paying, late = (project_loan(0.12, 36, 0.01, 0.02, 10, roll_rate) for roll_rate in (0, 0.8))
    assert late.loss[0] == approx(0.2 * paying.loss[0] + 0.8 * 0.9)


def test_monthly_multiples_repeat_last_value():
    result = project_loan(0.12, 36, 0.01, 0, defaults=np.array([0, 0, 3, 0]))
    assert result.defaults[:, 0].nonzero()[0].tolist() == [2]
    assert result.defaults[2, 0] == approx(0.03 * compute_scheduled_balance(0.12, 36, 2))
