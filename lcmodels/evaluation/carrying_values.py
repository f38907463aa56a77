"""Each loan's carrying value by month of age: its balance, less the haircut of its delinquency status at that age."""

import numpy as np

from lcmodels.arrays import Array
from lcmodels.evaluation.pool import LoanPool
from lcmodels.finance.cash_flows import CashFlows, Leg, assign_cohorts
from lcmodels.finance.returns import solve_yield
from lcmodels.finance.schedule import compute_scheduled_balance
from lcmodels.finance.servicing import Servicing
from lcmodels.loans.payments import HAIRCUTS, get_months_paid, is_open
from lcmodels.loans.statuses import CURRENT, LATE, PAID, VERY_LATE

_RATE_STEPS = 200  # Loans whose rates round to the same half point share one balance schedule.


def build_carrying_values(pool: LoanPool, servicing: Servicing) -> CashFlows:
    """Return each loan's value per dollar lent after each month's payment, in the representation of cash flows.

    A loan follows its schedule until its last payment. A defaulted loan is then delinquent until its charge-off, as in
    loans/rewind.py. An open loan amortizes with its projected cash flows.
    """
    loans = pool.loans
    rates, terms = loans["int_rate"].to_numpy(float), loans["term"].to_numpy(float)
    is_defaulted = ~is_open(loans) & (loans["loan_status"] != PAID).to_numpy()
    last_ages = np.minimum(get_months_paid(loans), pool.flows.legs[0].pattern_index).astype(np.intp)
    last_ages = np.where(is_defaulted, last_ages, np.maximum(last_ages, 1))
    ages = np.arange(last_ages.max() + servicing.default_lag + 1)[:, None]

    cohorts, representatives = assign_cohorts(np.rint(rates * _RATE_STEPS), terms, last_ages, is_defaulted)
    cohort_rates = np.rint(rates[representatives] * _RATE_STEPS) / _RATE_STEPS
    months_late = ages - last_ages[representatives]
    balances = compute_scheduled_balance(cohort_rates, terms[representatives], ages - np.maximum(months_late, 0))
    haircuts = np.select(
        [months_late < 0, ~is_defaulted[representatives], months_late == 0, months_late == 1],
        [HAIRCUTS[CURRENT], 1.0, HAIRCUTS[CURRENT], HAIRCUTS[LATE]],
        np.where(months_late <= servicing.default_lag, HAIRCUTS[VERY_LATE], 1.0),
    )
    legs = [Leg(balances * (1 - haircuts), cohorts, np.ones(len(loans)))]
    haircut_now = loans["loan_status"].map(HAIRCUTS).to_numpy(float, na_value=0.0)
    legs += [_amortize(leg, last_ages, haircut_now) for leg in pool.flows.legs if not leg.is_realized]
    return CashFlows(np.zeros(len(loans)), legs)


def _amortize(leg: Leg, last_ages: Array, haircuts: Array) -> Leg:
    """Value a projected leg from last_ages on, at the yield at which it is first worth its amount less the haircut."""
    cohorts, representatives = assign_cohorts(leg.pattern_index, last_ages, np.rint(haircuts * 100))
    cash = leg.patterns[:, leg.pattern_index[representatives]]
    ages, first_ages = np.arange(len(cash))[:, None], (cash != 0).argmax(axis=0)
    future_cash = np.take_along_axis(np.pad(cash, ((0, len(cash)), (0, 0))), ages + first_ages, axis=0)
    yields = solve_yield(future_cash, 1 - haircuts[representatives])
    discounts = np.where(yields > -1, 1 + yields, 1.0) ** (-1 / 12)
    values = np.zeros_like(cash)
    for age in range(len(cash) - 2, -1, -1):
        values[age] = (values[age + 1] + cash[age + 1]) * np.where(age + 1 >= first_ages, discounts, 1.0)
    return Leg(values * (ages >= last_ages[representatives]), cohorts, leg.amount)
