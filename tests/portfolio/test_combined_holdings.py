"""Bought orders in later orders, in caps and in valuations."""

from dataclasses import replace
from datetime import date

import numpy_financial as npf
import pandas as pd
import pytest
from msgspec import structs
from pytest import approx

import lcmodels as lc
from lcmodels.portfolio.combined_holdings import combine_holdings, includes_purchases_by_default, is_unreported
from lcmodels.portfolio.holdings import resolve_holdings
from lcmodels.reports.downloads import to_csv, to_excel
from samples import make_loan_frame
from tapes_of_purchases import make_tape


@pytest.fixture(scope="module")
def ranking(starter, listing):
    return lc.rank(starter, listing, lc.Strategy(top=1))


@pytest.fixture(scope="module")
def order(ranking):
    return lc.order(ranking, lc.Mandate(1000))


@pytest.fixture(scope="module")
def purchase(order):
    return order.to_purchase(date(2019, 3, 15))


def test_new_purchase_yields_its_predicted_return(starter, order, purchase):
    valuation = lc.value(starter, combine_holdings([purchase], as_of="2019-03"), price=1)
    assert valuation.portfolio.balance == approx(1000)
    assert valuation.yield_ == approx(order.expected_return, abs=1e-6)


def test_unreported_loans_age_on_schedule(starter, purchase):
    portfolio = lc.value(starter, combine_holdings([purchase], as_of="2022-07"), 0.05).portfolio
    loans = purchase.loans.query("term == 60")  # After 40 months, the 36-month loans are repaid.
    rates = loans["int_rate"].to_numpy() / 12
    assert portfolio.balance == approx(npf.pv(rates, 20, npf.pmt(rates, 60, 25)).sum())
    assert set(portfolio.forecast.position.age) == {40}
    with pytest.raises(lc.InputError, match="No order was bought by 2019-02"):
        combine_holdings([purchase], as_of="2019-02")


def test_each_loan_counts_once_over_two_tapes(starter, purchase):
    first_rows, second_rows = make_tape(purchase.loans[:30], "2019-03", 1), make_tape(purchase.loans[:30], "2019-03", 2)
    second_rows.loc[0, ["loan_status", "out_prncp", "total_pymnt"]] = "Fully Paid", 0, 25.5
    tapes = [lc.read_loans(first_rows), lc.read_loans(second_rows[:29])]
    book = combine_holdings([purchase], tapes)
    valuation = lc.value(starter, book, 0.05)
    table, (low, high) = valuation.table().set_index("id"), valuation.portfolio.forecast.predict_price_interval(0.05)
    assert low < valuation.price < high
    ids = purchase.loans["id"]
    assert sorted(table.index) == sorted([*ids[1:29], *ids[30:]])
    assert is_unreported(book.loans).sum() == 10
    assert "1 bought loan that only an earlier tape reports" in " ".join(book.warnings)
    for part in (tapes[1], combine_holdings([replace(purchase, loans=purchase.loans[30:])], as_of="2019-05")):
        alone = lc.value(starter, part, 0.05).table().set_index("id")["value"]
        assert table["value"][alone.index].tolist() == approx(alone.tolist())


def test_earlier_tape_includes_bought_loans_that_only_a_later_tape_reports(starter, purchase):
    frames = [make_tape(purchase.loans[:count], "2019-03", age) for count, age in ((30, 1), (40, 2))]
    book = resolve_holdings(lc.read_loans(frames), [purchase], "2019-04", starter.lender)
    assert sorted(book.loans["id"]) == sorted(purchase.loan_ids)
    assert is_unreported(book.loans).sum() == 10


def test_bought_loans_do_not_hide_the_features_that_the_tape_lacks(starter, purchase):
    tape = lc.read_loans(make_tape(purchase.loans[:5], "2019-03", 1))
    (expected,) = (note for note in lc.value(starter, tape, 0.05).notes if note.startswith("The file lacks"))
    assert expected in lc.value(starter, combine_holdings([purchase], tape), 0.05).notes


def test_history_that_is_rewound_by_default_omits_bought_loans(purchase, data_directory):
    names = ["history/accepted_2015-12.csv.gz", "history_as_of_2016-01/all_columns.csv.gz"]
    history = lc.read_loans([data_directory / name for name in names])
    book = combine_holdings([replace(purchase, simulated=False)], history)
    assert len(book) == len(history)
    assert "left out, as of 2016-01" in " ".join(book.warnings)


def test_order_after_the_tape_is_valued_as_new(starter, order):
    purchase = order.to_purchase(date(2020, 1, 2))
    tape = lc.read_loans(make_tape(purchase.loans[:5].assign(id=list("abcde")), "2019-03", 2))
    assert includes_purchases_by_default([replace(purchase, simulated=False)], tape)
    portfolio = lc.value(starter, combine_holdings([replace(purchase, simulated=False)], tape), 0.05).portfolio
    assert portfolio.balance == approx(1000 + tape.loans["out_prncp"].sum())
    assert portfolio.forecast.position.age.tolist() == [2] * 5 + [0] * 40


def test_tape_without_ids_never_doubles_a_loan(purchase):
    tape = lc.read_loans(make_tape(purchase.loans, "2019-03", 2).drop(columns="LoanId"))
    book = combine_holdings([replace(purchase, simulated=False)], tape)
    assert len(book) == 40
    assert "could count twice" in " ".join(book.warnings)


def test_ids_of_another_lender_do_not_match(ranking, order, purchase):
    foreign = replace(purchase, lender=structs.replace(purchase.lender, name="Acme"))
    assert lc.order(ranking, lc.Mandate(1000), [foreign]).table.equals(order.table)
    book = combine_holdings([foreign], lc.read_loans(make_tape(purchase.loans[:5], "2019-03", 1)))
    assert len(book) == 5
    assert "Left out 40 loans" in " ".join(book.warnings)


def test_listing_without_ids_skips_bought_loans_by_their_features(starter, order, purchase):
    ranking = lc.rank(starter, make_loan_frame(300, listing=True).drop(columns="id"), lc.Strategy(top=1))
    assert lc.order(ranking, lc.Mandate(1000)).table.index.equals(order.table.index)
    assert lc.order(ranking, lc.Mandate(1000), [purchase]).table.index.intersection(order.table.index).empty


@pytest.mark.parametrize("source", ["purchase", "frame", "csv", "xlsx", "tape", "all"])
def test_caps_apply_to_holdings_and_order_together(ranking, order, tmp_path, source):
    purchase = order.to_purchase(date.today())
    (tmp_path / "order.csv").write_bytes(to_csv(order.table))
    (tmp_path / "order.xlsx").write_bytes(to_excel(order.table))
    sources = {"purchase": purchase, "frame": order.table, "tape": make_tape(purchase.loans, "2019-03", 0)}
    sources |= {"csv": tmp_path / "order.csv", "xlsx": tmp_path / "order.xlsx"}
    mandate = lc.Mandate(2000, max_share={"grade": 0.25, "term": 0.6})
    second = lc.order(ranking, mandate, list(sources.values()) if source == "all" else [sources[source]])
    loans = ranking.book.loans.iloc[order.table.index.append(second.table.index)]
    assert loans["id"].is_unique
    assert 25 * loans["grade"].value_counts().max() == 0.25 * 3000
    assert 25 * loans["term"].value_counts().max() <= 0.6 * 3000
    assert second.composition.query("field == 'Grade'")["held"].sum() == approx(1000)


def test_group_above_its_cap_is_not_bought(ranking, order):
    grade_counts = ranking.book.loans["grade"].iloc[order.table.index].value_counts()
    second = lc.order(ranking, lc.Mandate(100, max_share={"grade": 0.2}), order.table)
    assert grade_counts.max() * 25 > 0.2 * 1100
    assert grade_counts.idxmax() not in set(ranking.book.loans["grade"].iloc[second.table.index])
    assert f"Grade {grade_counts.idxmax()} is {grade_counts.max() * 25 / 1100:.1%}" in " ".join(second.warnings)


def test_held_ids_alone_leave_caps_unchanged(ranking):
    mandate = lc.Mandate(1000, max_share={"grade": 0.3})
    order = lc.order(ranking, mandate, pd.DataFrame({"id": ["123456789"]}))
    assert order.table.equals(lc.order(ranking, mandate).table)
    assert "no readable balances" in " ".join(order.notes)


def test_real_notes_count_toward_caps(starter, data_directory):
    path = data_directory / "listings/holdings_notes_ext.csv"
    notes = pd.read_csv(path).query("Status not in ['Charged Off', 'Default', 'Fully Paid']")
    held = notes["PrincipalRemaining"].groupby(notes["Grade"].str[0]).sum()
    ranking = lc.rank(starter, data_directory / "listings/api_2015-12_bare_array.json", lc.Strategy(top=1))
    table = lc.order(ranking, lc.Mandate(10_000, max_share={"grade": 0.25}), path).table
    totals = held.add(table["amount"].groupby(table["sub_grade"].str[0]).sum(), fill_value=0)
    assert 0 <= 0.25 * (10_000 + held.sum()) - totals.max() < 25


def test_undated_tape_keeps_its_value(starter, order):
    rows = make_tape(order.to_purchase(date.today()).loans[:9], "2019-03", 6)
    tape = lc.read_loans(rows.drop(columns=["issue_d", "last_pymnt_d", "last_credit_pull_d"]))
    alone = lc.value(starter, tape, 0.05).table()
    combined = lc.value(starter, combine_holdings([order.to_purchase(date.today())], tape), 0.05)
    assert combined.portfolio.forecast.position.age.tolist() == [6] * 9 + [0] * 31
    assert combined.table().set_index("id")["value"][alone["id"]].tolist() == approx(alone["value"].tolist())
