"""The schedule and the projection at every rate from 0, against a month-by-month calculation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from lcmodels.finance.projection import Assumptions, Position, project_cash_flows
from lcmodels.finance.realized import PaymentTotals, reconstruct_cash_flows
from lcmodels.finance.returns import compute_annualized_return
from lcmodels.finance.schedule import compute_installment, compute_scheduled_balance, count_remaining_installments
from lcmodels.finance.servicing import Servicing

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
RATES, TERMS = st.sampled_from([0.0, 1e-300, 1e-12, 1.2]) | st.floats(0, 1.5), st.integers(3, 120)


@given(TERMS)
def test_zero_rate_repays_equal_parts(term):
    payment_counts = np.arange(term + 1)
    assert compute_installment(0.0, term) == approx(1 / term, rel=1e-14)
    assert compute_scheduled_balance(0.0, term, payment_counts) == approx(1 - payment_counts / term, abs=1e-14)


@given(RATES, TERMS)
def test_balance_follows_monthly_recurrence(rate, term):
    balances = compute_scheduled_balance(rate, term, np.arange(term + 1))
    assert (balances[0], balances[-1]) == (1, 0)
    assert balances[1:] == approx(balances[:-1] * (1 + rate / 12) - compute_installment(rate, term), abs=1e-12)
    assert count_remaining_installments(rate, term, balances[:-1]).tolist() == list(range(term, 0, -1))


@given(RATES, TERMS, st.floats(0, 0.2))
def test_projection_without_defaults_yields_the_rate(rate, term, prepay):
    hazards = Assumptions(np.zeros((term, 1)), np.full((term, 1), prepay), recovery_rate=0.1)
    cash = project_cash_flows(Position.at_origination(np.array([rate]), np.array([term])), hazards, Servicing()).cash
    assert compute_annualized_return(np.vstack([[-1], cash])) == approx((1 + rate / 12) ** 12 - 1, abs=1e-6)


@given(TERMS)
def test_zero_rate_loan_loses_the_balance_fee(term):
    totals = PaymentTotals(*(np.array([float(value)]) for value in (0, term, 1, term, 0)))
    flows = reconstruct_cash_flows(totals, Servicing(balance_fee=0.01)).sum_by_group()
    assert compute_annualized_return(flows) == approx((1 - 0.01 / 12) ** 12 - 1, abs=1e-6)


def test_unknown_rate_stays_unknown():
    assert np.isnan(
        [
            compute_installment(np.nan, 36),
            compute_scheduled_balance(np.nan, 36, 3),
            count_remaining_installments(np.nan, 36, 0.5),
        ]
    ).all()
