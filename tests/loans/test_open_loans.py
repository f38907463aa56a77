"""Projected returns, rewinding and vintage curves."""

import numpy as np
import numpy_financial as npf
import pandas as pd
import pytest
from pytest import approx

import lcmodels as lc
from lcmodels.datasets.simulator import simulate_batches
from lcmodels.evaluation.pool import LoanPool
from lcmodels.evaluation.walk_forward import fit_as_of
from lcmodels.loans.columns import select_listing_columns
from lcmodels.loans.experience import estimate_experience
from lcmodels.loans.maturity import has_return
from lcmodels.loans.rewind import rewind_book
from lcmodels.loans.summary import build_overview
from lcmodels.loans.vintages import compute_vintage_totals, summarize_open_loans


def compute_true_return(rows, truth, fee):
    """Return the annual IRR of the simulated payments, by numpy-financial. fee is an annual rate on the balance."""
    flows = np.zeros(140)
    for amount, rate, term, pays, defaults, recovery in zip(
        *rows, truth.total_payment_count, truth.is_default, truth.recovery, strict=True
    ):
        balances = -npf.fv(rate / 12, np.arange(pays + 1), npf.pmt(rate / 12, term, 1), 1)
        flows[0] -= 1
        flows[1 : pays + 1] += -npf.pmt(rate / 12, term, 1) - fee / 12 * balances[:-1]
        flows[max(pays, 1) + 8 * defaults] += recovery / amount if defaults else balances[-1]
    return (1 + npf.irr(np.trim_zeros(flows))) ** 12 - 1


@pytest.mark.parametrize("term", [12, 48, 84])
def test_return_with_balance_fee_matches_reference_irr(term):
    batch = next(
        simulate_batches(1_500, seed=term, lender="Prosper", terms=(term,), last_issue_month=(2011 - 1970) * 12)
    )
    rows = [batch.rows[name].to_numpy() for name in ("LoanOriginalAmount", "BorrowerRate", "Term")]
    book = lc.read_loans(batch.rows)
    assert has_return(book.loans).all()
    assert build_overview(book)["annualized_return"] == approx(compute_true_return(rows, batch.truth, 0.01), abs=2e-4)


@pytest.mark.slow
def test_projection_of_open_loans_matches_true_return():
    batch = next(simulate_batches(20_000, seed=2, lender="Prosper", terms=(12, 48, 84)))
    rows = [batch.rows[name].to_numpy() for name in ("LoanOriginalAmount", "BorrowerRate", "Term")]
    overview = build_overview(lc.read_loans(batch.rows))
    assert overview["cash_share"] < 0.8
    assert overview["projected_return"] == approx(compute_true_return(rows, batch.truth, 0.01), abs=0.004)


def test_rewound_book_projects_final_and_excess_return(data_directory):
    book = lc.read_loans(data_directory / "history/LoanStats3a.csv.zip")
    rewound, servicing = rewind_book(book, pd.Period("2012-12").ordinal), book.lender.servicing
    assert build_overview(rewound)["projected_return"] == approx(0.0615, abs=0.006)
    loans = rewound.loans[rewound.loans["issue_d"].dt.year == 2011]
    pipeline = fit_as_of(book, pd.Period("2011-01").ordinal, select_listing_columns(loans), lc.Settings())
    score = pipeline.score(["cashflow"], loans)["cashflow"]["expected_return"]
    projected, final = (
        LoanPool.from_loans(loans, servicing, estimate_experience(rewound.loans, servicing)),
        LoanPool.from_loans(book.loans.loc[loans.index], servicing),
    )
    assert projected.annualized == approx(final.annualized, abs=0.006)
    assert projected.estimate_edge(score).value == approx(final.estimate_edge(score).value, abs=0.01)


def test_vintage_curves_match_manual_calculation():
    """Of 100 loans of $1,000, ten stop after 5 payments and recover $50 each, and twenty pay off in month 12."""
    installment = -npf.pmt(0.01, 36, 1000)
    balances = -npf.fv(0.01, np.arange(37), -installment, 1000)
    rows = [("Charged Off", "Jun-2012", 5 * installment + 50, 50)] * 10
    rows += [("Fully Paid", "Jan-2013", 12 * installment + balances[12], 0)] * 20
    rows += [("Fully Paid", "Jan-2015", 36 * installment, 0)] * 70
    table = pd.DataFrame(rows, columns=["loan_status", "last_pymnt_d", "total_pymnt", "recoveries"])
    book = lc.read_loans(
        table.assign(
            id=range(5000, 5100),
            loan_amnt=1000,
            term=36,
            int_rate=12,
            issue_d="Jan-2012",
            last_credit_pull_d="Jan-2016",
        )
    )
    curves = {
        name: curve.iloc[:, 0] for name, curve in compute_vintage_totals(book).compute_curves(terms=(36,)).items()
    }
    assert curves["cumulative_net_loss"][[5, 6, 36]].tolist() == approx([0, *[(balances[5] - 50) / 10_000] * 2])
    assert curves["cdr"][6] == approx(1 - (1 - 10 * balances[5] / (100 * balances[3:6].sum())) ** 12)
    assert curves["cpr"][12] == approx(1 - (1 - 20 * balances[12] / (90 * balances[10:13].sum())) ** 12)


def test_open_balances_by_status(book):
    table, loans = summarize_open_loans(book), book.loans
    assert table["balance"].to_dict() == approx(
        loans[loans["defaulted"].isna()].groupby("loan_status")["out_prncp"].sum().to_dict()
    )


def test_book_outcomes_and_cash_flows(book):
    outcomes, flows, loans = book.outcomes(), book.cash_flows(), book.loans
    assert outcomes["nar"].notna().tolist() == has_return(loans).tolist()
    assert flows[0].tolist() == (-loans["funded_amnt"]).tolist()
    received = loans["total_pymnt"] - loans["collection_recovery_fee"]
    assert flows.loc[:, 1:].sum(axis=1).between(0.99 * received - 0.01, received + 0.01).all()
    assert "9,000 simulated loans" in book._repr_html_()
