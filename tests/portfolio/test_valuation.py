import re
from pathlib import Path

import numpy as np
import numpy_financial as npf
import pandas as pd
import pytest
from pytest import approx

import lcmodels as lc
from lcmodels.datasets.simulator import simulate_batches
from lcmodels.exceptions import Remedy
from lcmodels.portfolio.scenarios import get_recession_multiples
from samples import make_loan_frame

TAPE = pd.DataFrame(
    {"balance": [5_000, 12_000], "rate": [12.0, 18.5], "term": [36, 60], "age": [10, 24], "grade": ["B", "E"]}
)


@pytest.fixture(scope="module")
def valuation(bundle, book):
    return lc.value(bundle, book, 0.08)


def test_totals_are_consistent(valuation, book):
    loans, months = valuation.table(), valuation.months
    assert len(loans) == book.loans["defaulted"].isna().sum()
    assert valuation.balance == approx(book.loans["out_prncp"].sum()) == approx(loans["balance"].sum())
    assert (
        valuation.value == approx(loans["value"].sum()) == approx(npf.npv(1.08 ** (1 / 12) - 1, [0, *months["cash"]]))
    )
    assert (months["principal"] + months["defaults"]).sum() == approx(valuation.balance)
    assert months["cash"].tolist() == approx(months.eval("interest + principal + recoveries - fees").tolist())
    assert (months["month"][0], months["balance"].iloc[-1]) == ("2019-04", approx(0, abs=0.01))
    assert valuation.lifetime_loss == approx(np.average(loans["lifetime_loss"], weights=loans["balance"]), abs=1e-6)
    for by in valuation.available_strata:
        assert valuation.strata(by).eval("balance * price").sum() == approx(valuation.value)


def test_price_and_yield_round_trip(valuation):
    assert valuation.at(price=valuation.price).yield_ == approx(0.08)
    assert valuation.at(yield_=valuation.at(price=0.9).yield_).price == approx(0.9)


def test_new_loan_yield_at_par_equals_score(bundle):
    new_loans = make_loan_frame(40).assign(
        loan_status="Current", issue_d="Mar-2019", last_credit_pull_d="Mar-2019", last_pymnt_d=None
    )
    payment_columns = [
        name for name in new_loans if name.startswith(("total_pymnt", "total_rec", "recoveries", "collection_rec"))
    ]
    new_loans = new_loans.assign(out_prncp=new_loans["loan_amnt"], **dict.fromkeys(payment_columns, "0"))
    scores, book = lc.rank(bundle, new_loans).table.sort_index()["expected_return"], lc.read_loans(new_loans)
    for index in range(5):
        assert lc.value(bundle, book[index : index + 1], price=1).yield_ == approx(scores[index], abs=1e-6)


def test_default_yield_prices_new_loans_at_par(bundle, book):
    valuation = lc.value(bundle, book)
    assert valuation.yield_ == approx(
        lc.rank(bundle, make_loan_frame(3_000, listing=True)).table["expected_return"].mean(), abs=0.005
    )
    assert "latest new loans" in valuation.yield_note


def test_zero_hazards_give_amortization_schedule(bundle):
    valuation = lc.value(bundle, TAPE, 0.05, scenario=lc.Stress(cdr=0, cpr=0), as_of="2020-01")
    for name, compute_payment in {"interest": npf.ipmt, "principal": npf.ppmt}.items():
        first, second = (
            -compute_payment(rate / 1200, np.arange(1, term + 1), term, balance)
            for balance, rate, term in [(5000, 12, 26), (12000, 18.5, 36)]
        )
        assert valuation.months[name].tolist() == approx(np.pad(first, (0, 10)) + second)
    assert 0.012 < valuation.treasury < 0.017
    assert np.isnan(lc.value(bundle, TAPE).treasury)
    assert lc.value(bundle, TAPE, 0.07, treasury=0.04).summary()["spread"] == approx(2 * (1.07**0.5 - 1) - 0.04)


def test_flat_rates_match_closed_form(bundle):
    months = lc.value(bundle, TAPE, scenario=lc.Stress(cdr=0.12, cpr=0, severity=0.75)).months
    assert months["defaults"][0] == approx(17_000 * (1 - 0.88 ** (1 / 12)))
    assert months["recoveries"].sum() == approx(0.25 * months["defaults"].sum())


def test_scenarios_grid_and_break_even_agree(valuation):
    assert (get_recession_multiples().max(), get_recession_multiples().argmax(), get_recession_multiples()[-1]) == (
        approx(2.6, abs=0.1),
        approx(24, abs=6),
        1,
    )
    table, grid = valuation.scenarios(), valuation.grid()
    assert table.loc["Base", ["price", "yield"]].tolist() == approx([valuation.price, 0.08])
    assert table.loc["Recession", "price"] == approx(valuation.with_stress(lc.Stress(recession=True)).price)
    assert table.loc["Recession", "lifetime_loss"] > 1.4 * valuation.lifetime_loss
    assert grid.iloc[2][1.0] == approx(0.08)
    assert grid.iloc[2][2.0] == approx(valuation.with_stress(lc.Stress(2)).at(price=valuation.price).yield_, abs=0.002)
    assert valuation.with_stress(lc.Stress(valuation.break_even)).at(price=valuation.price).yield_ == approx(
        0, abs=0.002
    )


@pytest.mark.slow
def test_lifetime_loss_is_unbiased_on_simulated_loans():
    batch = next(simulate_batches(50_000, seed=11))
    book = lc.read_loans(batch.rows)
    table = lc.value(lc.train(book, lc.Settings(models=("cashflow",))), book, 0.08).table()
    truth = pd.Series(batch.truth.defaulted_balance - batch.truth.recovery, batch.truth.id.astype(str))
    table = table.assign(real=truth[table["id"]].to_numpy(), expected=table.eval("lifetime_loss * balance"))
    totals = table.groupby(table["status"] == "Current")[["expected", "real"]].sum()
    assert (totals["expected"] / totals["real"]).tolist() == approx([1, 1], abs=0.07)


def test_holdings_use_investor_balances(data_directory, starter):
    file = data_directory / "listings/holdings_notes_ext.csv"
    notes, valuation = pd.read_csv(file), lc.value(starter, file, 0.06)
    assert valuation.balance == approx(notes["PrincipalRemaining"].sum(), abs=0.01)
    assert valuation.summary()["as_of"] == "2016-07"
    assert 0.05 < valuation.summary()["return_so_far"] < 0.2
    assert valuation.table(bid=0.9).query("sell")["status"].tolist() == ["In grace period"]


def test_past_valuations_match_realized_values(data_directory):
    past = lc.past_valuations(data_directory / "history/LoanStats3a.csv.zip", 0.08, ["2011-06", "2011-12", "2012-12"])
    assert past["loans"].min() > 17_000
    assert past["price"].tolist() == approx(past["worth"].tolist(), abs=0.005)
    assert past["first_year_cash"].tolist() == approx([1, 1, 1], abs=0.03)
    assert (past["dearest_fifth_worth"] - past["cheapest_fifth_worth"]).min() >= 0.065
    assert past["interval_held"].all()
    page = (Path(__file__).parents[2] / "docs" / "valuation.md").read_text("utf-8")
    for row in past.itertuples():
        cells = re.search(rf"\| {row.Index} \| {row.loans:,} \| (\S+) \| (\S+) to (\S+) \| (\S+) ", page).groups()
        expected = [100 * price for price in (row.price, row.price_low, row.price_high, row.worth)]
        assert list(map(float, cells)) == approx(expected, abs=0.05)


def test_rewound_history_uses_point_in_time_fit(data_directory, starter, bundle):
    valuation = lc.value(starter, data_directory / "history/LoanStats3a.csv.zip", 0.08, as_of="2011-06")
    assert "fitted afresh" in valuation.notes[0]
    assert valuation.strata("Status").loc["Current", "price"] == approx(0.9797, abs=0.005)
    assert "as fitted in 2016-01" in " ".join(lc.value(bundle, make_loan_frame(500, seed=9), as_of="2016-09").notes)


def test_history_without_open_loans_suggests_as_of(bundle):
    table = make_loan_frame(400)
    with pytest.raises(lc.InputError) as error:
        lc.value(bundle, table[table["loan_status"] == "Fully Paid"])
    assert error.value.remedies == (Remedy.AS_OF,)


def test_invalid_valuation_input_is_rejected(bundle, listing, history_file):
    table = make_loan_frame(400)
    cases = {
        "is a listing": (listing, {}),
        "no open loan": (table[table["loan_status"] == "Fully Paid"], {}),
        "above the amount lent": (TAPE.assign(amount=[4_000, 10_000]), {}),
        r"0\.98 for 98": (TAPE, {"price": 98}),
        r"0\.08 for 8%": (TAPE, {"yield_": 8}),
        "no file can be valued after": (history_file, {"as_of": "2021-01"}),
    }
    for pattern, (loans, options) in cases.items():
        with pytest.raises(lc.InputError, match=pattern):
            lc.value(bundle, loans, **options)
