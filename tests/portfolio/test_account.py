"""The account engine, against hand calculations, a loan-by-loan oracle and invariants."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

import lcmodels as lc
from lcmodels.evaluation import account_totals
from lcmodels.evaluation.carrying_values import build_carrying_values
from lcmodels.evaluation.walk_forward_result import ScoredLoans
from lcmodels.loans.dates import to_month_numbers
from lcmodels.loans.experience import estimate_experience
from lcmodels.loans.maturity import has_return, is_observed
from lcmodels.loans.payments import get_balances, get_months_paid
from lcmodels.portfolio.account import Account, AccountBacktest
from lcmodels.portfolio.account_supply import LoanSupply
from lcmodels.portfolio.filters import apply_filters, parse_filter
from lcmodels.reports.account import describe_suggestion

THRESHOLDS = np.linspace(0.3, -0.2, 11)


@pytest.fixture(scope="module")
def scored(book):
    """Simulated loans, open ones included, with a noisy score on the scale of a return."""
    loans = book.loans[is_observed(book.loans)].copy()
    loans["score"] = loans["int_rate"] - 0.1 + np.random.default_rng(0).normal(0, 0.04, len(loans))
    return ScoredLoans(loans, book.lender.servicing, estimate_experience(loans, book.lender.servicing))


@pytest.fixture(scope="module")
def supply(scored):
    return LoanSupply.from_loans(scored, "score", is_predicted_return=True)


def make_random_account(seed):
    rng = np.random.default_rng(seed)
    note = float(rng.choice([25, 33.3, 1000]))
    loans_per_month = rng.uniform(10, 5000) if seed % 2 else None
    return Account(note * 10 ** rng.uniform(0, 4.5), note, loans_per_month, rng.choice([0, 0.03]))


def list_oracle_payments(loan):
    """Return a finished LendingClub loan's (age, payment per dollar lent) pairs, after fees."""
    last_age = 1 if pd.isna(loan.last_pymnt_d) else max((loan.last_pymnt_d - loan.issue_d).n, 1)
    paid = loan.total_pymnt - loan.recoveries
    level = min(loan.installment, paid / last_age)
    payments = [(age, level * 0.99) for age in range(1, last_age + 1)]
    payments.append((last_age, (paid - level * last_age) * (1 if last_age <= 12 else 0.99)))
    payments.append((last_age + 8, loan.recoveries - loan.collection_recovery_fee))
    return [(age, float(amount) / loan.funded_amnt) for age, amount in payments]


def run_oracle(loans, is_passing, account, threshold):
    """Buy one note at a time. Return the annualized return, the total payout and the note count."""
    months = pd.period_range(loans["issue_d"].min(), loans["issue_d"].max())
    copies = round(account.loans_per_month * len(months) / len(loans)) if account.loans_per_month else 1
    cash, receipts, note_count = account.capital, [0.0] * (len(months) + 100), 0
    for index, month in enumerate(months):
        cash = cash * (1 + account.cash_rate) ** (1 / 12 if index else 0) + receipts[index]
        offered = loans[is_passing & (loans["issue_d"] == month) & (loans["score"] >= threshold)]
        for loan in sorted(offered.itertuples(), key=lambda loan: -loan.score):
            for _ in range(copies):
                if cash >= account.note:
                    cash, note_count = cash - account.note, note_count + 1
                    for age, amount in list_oracle_payments(loan):
                        receipts[index + age] += amount * account.note
    payouts = [0.0] * (len(months) - 1) + [cash] + receipts[len(months) :]

    def get_net_present_value(rate):
        return sum(payout / (1 + rate) ** (index / 12) for index, payout in enumerate(payouts)) - account.capital

    return brentq(get_net_present_value, -0.5, 0.5), sum(payouts), note_count


@pytest.mark.parametrize(
    ("capital", "note", "copies", "cash_rate", "filters"),
    [(20_000, 100, None, 0, []), (5_000, 25, None, 0.03, ["grade=C,D"]), (300_000, 250, 3, 0.01, ["term=36"])],
)
def test_account_matches_oracle(scored, capital, note, copies, cash_rate, filters):
    loans = scored.loans[has_return(scored.loans) & scored.loans["defaulted"].notna()]
    loans = loans[loans["issue_d"] < loans["issue_d"].min() + 48]
    filters = [parse_filter(text, loans) for text in filters]
    supply = LoanSupply.from_loans(ScoredLoans(loans, scored.servicing), "score", filters)
    account = Account(capital, note, copies and copies * len(loans) / len(supply.months), cash_rate)
    curve = AccountBacktest(supply, account).simulate([0.1, 0.04, -1])
    for index, threshold in enumerate(curve.m):
        annualized, payout, note_count = run_oracle(loans, apply_filters(loans, filters), account, threshold)
        assert curve.annualized_return[index] == pytest.approx(annualized, abs=1e-6)
        assert curve.total_payout[index] == pytest.approx(payout, rel=1e-6)
        assert curve.note_count[index] == pytest.approx(note_count)


@pytest.mark.parametrize("seed", range(20))
def test_cash_is_conserved_every_month(supply, seed):
    account = make_random_account(seed)
    curve = AccountBacktest(supply, account).simulate(THRESHOLDS)
    opening_cash = np.vstack([np.full(len(THRESHOLDS), account.capital), curve.cash[:-1]])
    closing_cash = opening_cash + curve.receipts + curve.interest - curve.purchases - curve.payouts
    np.testing.assert_allclose(curve.cash, closing_cash, atol=1e-9 * account.capital)
    assert curve.cash.min() >= -1e-6 * account.capital
    assert not curve.payouts[: curve.purchase_month_count - 1].any()
    np.testing.assert_allclose(curve.purchases.sum(axis=0), curve.note_count * account.note)
    np.testing.assert_allclose(curve.total_value[0], account.capital, rtol=1e-6)
    np.testing.assert_allclose(curve.total_value[-1], curve.total_payout)


def test_account_that_buys_every_loan_receives_all_their_cash(scored, supply):
    curve = AccountBacktest(supply, Account(1e9, 10)).simulate([-1])
    assert curve.note_count[0] == len(scored.loans)
    assert curve.receipts.sum() == pytest.approx(10 * scored.pool.flows.sum_by_loan().sum(), rel=1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_purchases_ignore_later_months(scored, supply, seed):
    """Replace the later loans' scores, and every payment after a month, and compare the purchases up to it."""
    rng, loans = np.random.default_rng(seed), scored.loans.copy()
    cutoff = int(rng.integers(12, len(supply.months) - 12))
    issue_indices = to_month_numbers(loans["issue_d"]) - supply.months.start
    loans["score"] = np.where(issue_indices > cutoff, rng.permutation(loans["score"]), loans["score"])
    # Recoveries arrive after the last payment, and a larger payoff changes only that payment.
    is_paying_later = issue_indices + get_months_paid(loans) > cutoff
    is_paid_later = is_paying_later & (
        loans["total_pymnt"] >= loans["installment"] * get_months_paid(loans) + loans["recoveries"]
    )
    loans.loc[is_paid_later, "total_pymnt"] *= 2
    loans.loc[is_paying_later, ["total_pymnt", "recoveries"]] += 512
    changed = LoanSupply.from_loans(ScoredLoans(loans, scored.servicing, scored.experience), "score")
    account = make_random_account(seed)
    before, after = (AccountBacktest(item, account).simulate(THRESHOLDS) for item in (supply, changed))
    np.testing.assert_allclose(before.purchases[: cutoff + 1], after.purchases[: cutoff + 1])
    np.testing.assert_allclose(before.cash[: cutoff + 1], after.cash[: cutoff + 1], atol=1e-6 * account.capital)
    assert not np.allclose(before.receipts[cutoff + 1 :], after.receipts[cutoff + 1 :])


def test_idle_account_earns_the_cash_rate(supply):
    backtest = AccountBacktest(supply, Account(1000, cash_rate=0.04))
    curve = backtest.simulate([5])
    assert (curve.annualized_return[0], curve.idle_cash_share[0]) == pytest.approx((0.04, 1))
    assert "holds only cash" in backtest.get_warnings(5)[0]


def get_values_by_age(scored, mask):
    pool = scored.pool.take(np.asarray(mask) & (np.cumsum(mask) == 1))
    return pool.loans.iloc[0], build_carrying_values(pool, scored.servicing).sum_by_group()[:, 0]


def test_defaulted_loan_is_written_down_by_status(scored):
    loans = scored.loans
    loan, values = get_values_by_age(scored, (loans["defaulted"] == 1) & (get_months_paid(loans) == 10))
    growth = 1 + loan.int_rate / 12
    balance = (growth**loan.term - growth**10) / (growth**loan.term - 1)
    assert values[0] == pytest.approx(1)
    assert values[10:15] == pytest.approx(balance * np.array([1, 0.5, 0.25, 0.25, 0.25]), abs=0.002)
    assert not values[15:].any()


def test_open_loan_amortizes_from_its_balance(scored):
    loans = scored.loans
    mask = (loans["loan_status"] == "Current") & ~has_return(loans) & (get_months_paid(loans) == 10)
    loan, values = get_values_by_age(scored, mask)
    assert values[10] == pytest.approx(get_balances(loans[mask])[0] / loan.funded_amnt)
    assert (np.diff(values[: int(loan.term)]) < 0).all()
    assert values[-1] == 0


def test_drawdown_is_the_largest_fall_from_a_peak(supply):
    curve = AccountBacktest(supply, Account(200, 25)).simulate([-1])
    values = curve.total_value[:, 0]
    expected = max(1 - later / value for index, value in enumerate(values) for later in values[index:])
    assert curve.max_drawdown[0] == pytest.approx(expected)
    assert expected > 0.01


def test_unselected_account_ignores_scores_and_filters(scored, supply):
    filtered = LoanSupply.from_loans(scored, "int_rate", [parse_filter("grade=A", scored.loans)])
    first, second = (AccountBacktest(item, Account(1e9, 10)) for item in (supply, filtered))
    np.testing.assert_allclose(first.unselected.total_value, second.unselected.total_value)
    assert first.unselected.receipts.sum() == pytest.approx(first.simulate([-1]).receipts.sum(), rel=1e-6)


def test_treasury_account_earns_the_yield(supply, monkeypatch):
    monkeypatch.setattr("lcmodels.portfolio.account.get_treasury_yield", lambda months: np.full(len(months), 0.04))
    backtest = AccountBacktest(supply, Account(10_000))
    assert backtest.treasuries.annualized_return[0] == pytest.approx(1.02**2 - 1, abs=1e-6)
    assert list(backtest.treasuries.months) == list(backtest.simulate([0]).months)


def test_suggested_threshold_is_the_highest_that_stays_invested(supply):
    backtest = AccountBacktest(supply, Account(3_000))
    suggested = backtest.suggestion.min_return
    assert backtest.simulate([suggested]).idle_cash_share[0] <= 0.1
    assert (backtest.simulate(supply.thresholds[supply.thresholds > suggested]).idle_cash_share > 0.1).all()


def test_suggestion_never_allows_predicted_losses(scored):
    loans = scored.loans.assign(score=scored.loans["score"] - 0.08)
    supply = LoanSupply.from_loans(ScoredLoans(loans, scored.servicing), "score", is_predicted_return=True)
    backtest = AccountBacktest(supply, Account(3_000))
    suggestion = backtest.suggestion
    assert backtest.simulate([-1]).idle_cash_share[0] < 0.1
    assert suggestion.min_return is None
    assert f"{suggestion.loans_per_month:,.0f} loans a month or notes of $" in describe_suggestion(backtest)
    for account in (Account(3_000, 25, suggestion.loans_per_month), Account(3_000, suggestion.note)):
        assert AccountBacktest(supply, account).suggestion.min_return >= 0


def test_sampled_backtest_stands_for_the_whole_book(scored, supply):
    sampled = LoanSupply.from_loans(scored, "score", sampled_share=0.25)
    assert sampled.loans_per_month == pytest.approx(4 * supply.loans_per_month)
    actual = AccountBacktest(sampled, Account(100_000)).simulate(THRESHOLDS)
    expected = AccountBacktest(supply, Account(100_000, 25, sampled.loans_per_month)).simulate(THRESHOLDS)
    np.testing.assert_allclose(actual.total_payout, expected.total_payout)


def test_large_book_groups_keep_the_return(scored, monkeypatch):
    loans = scored.loans
    loans = pd.concat([loans[loans["issue_d"] > loans["issue_d"].max() - 12]] * 8, ignore_index=True)
    loans["score"] += np.random.default_rng(0).normal(0, 0.02, len(loans))  # So that the copies are not adjacent.
    large = ScoredLoans(loans, scored.servicing, scored.experience)
    exact = LoanSupply.from_loans(large, "score")
    monkeypatch.setattr(account_totals, "MAX_UNGROUPED_LOANS", 1_000)
    grouped = LoanSupply.from_loans(large, "score")
    assert sum(len(month.bounds) for month in grouped.passing.values()) < len(loans)
    expected, actual = (AccountBacktest(item, Account(80_000)).simulate(THRESHOLDS) for item in (exact, grouped))
    np.testing.assert_allclose(actual.annualized_return, expected.annualized_return, atol=1e-4)


def test_stored_totals_hold_no_single_loan(scored):
    months = to_month_numbers(scored.loans["issue_d"])
    is_last = months == months.max()
    pool = scored.pool.take(~is_last | (is_last.cumsum() == 1))  # The last month has one loan.
    *totals, last = account_totals.compute_stored_totals(pool, pool.loans["score"].to_numpy(), scored.servicing)
    large_months = [month for month in totals if month.group_sizes.sum() >= 5]
    assert min(month.group_sizes.min() for month in large_months) >= 5
    assert sum(month.group_sizes.sum() for month in totals) == len(pool) - 1
    np.testing.assert_allclose(last.cash[0, 1:], pool.flows.sum_by_group()[1:, 0] / len(pool), atol=1e-4)


@pytest.mark.parametrize(
    "arguments",
    [(0,), (math.nan,), (math.inf,), ("100",), (100, 0), (100, 101), (100, 25, 0), (100, 25, None, 2)],
)
def test_invalid_account_is_rejected(arguments):
    with pytest.raises(lc.InputError, match="expected"):
        Account(*arguments)
