"""Holdings, closed listings, caps and repricing, as each output of an order states them."""

import html
import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec import structs
from pytest import approx

import lcmodels as lc
from lcmodels.cli import main
from lcmodels.cli.arguments import build_parser
from lcmodels.reports.downloads import to_csv, to_excel
from lcmodels.reports.scored_loans import build_loans_table
from samples import make_loan_frame, write_csv

pytestmark = pytest.mark.slow

DOWNLOADS = Path(__file__).parents[1] / "cases" / "downloads"


def test_third_order_skips_both_earlier_orders(listing_file, tmp_path, capfd):
    paths = [tmp_path / f"order{index}.csv" for index in range(3)]
    for index, path in enumerate(paths):
        held_flags = [f"--held={earlier}" for earlier in paths[:index]]
        assert main(["order", str(listing_file), f"--budget={250 + 25 * index}", f"--out={path}", *held_flags]) == 0
    assert pd.concat(map(pd.read_csv, paths))["id"].nunique() == 10 + 11 + 12
    stderr = capfd.readouterr().err
    assert "order0.csv: 10 held loans, of which 10 matched" in stderr
    assert "order1.csv: 11 held loans, of which 11 matched" in stderr


def test_held_accepts_a_mixed_list(starter, listing, tmp_path):
    ranking = lc.rank(starter, listing, lc.Strategy(top=1))
    first = lc.order(ranking, lc.Mandate(250)).table
    held = [str(write_csv(first[:3], tmp_path)), first[3:7], list(first["id"][7:]), 999]
    second = lc.order(ranking, lc.Mandate(250), held)
    assert set(first["id"]).isdisjoint(second.table["id"])
    assert "The list of held loans: 4 held loans, of which 3 matched" in " ".join(second.notes)
    with pytest.raises(lc.InputError, match=r"missing\.csv"):
        lc.order(ranking, lc.Mandate(250), ["missing.csv"])


def test_held_file_reports_missing_pages(starter, listing):
    order = lc.order(lc.rank(starter, listing), lc.Mandate(250), DOWNLOADS / "03_prosper_notes_page_1_of_16.json")
    assert sum("25 of 400" in note for note in order.notes) == 1


@pytest.mark.parametrize(
    "flags",
    [
        "order f --budget=100 --budget=200",
        "order f --budget=100 --note=25 --note=50",
        "order f --budget=100 --max-share=grade=0.3 --max-share=grade=0.5",
        "value f --scenario=base --scenario=recession",
        "train f --out=m --models=ridge --models=logistic",
        "simulate --loans=5 --out=a --out=b",
    ],
)
def test_conflicting_repeated_flag_is_rejected(flags, capsys):
    with pytest.raises(SystemExit, match="2"):
        build_parser().parse_args(flags.split())
    assert "got both" in capsys.readouterr().err


def test_closed_prosper_listings_are_not_bought(starter):
    path = DOWNLOADS / "04_prosper_listings_closed.json"
    ranking = lc.rank(starter, lc.read_loans(path), lc.Strategy(top=1), other_lender=True)
    order = lc.order(ranking, lc.Mandate(150, price=0.8))
    assert set(order.table["id"]) == set(ranking.table.query("selected")["id"]) == {"60000001", "60000002"}
    assert "3 that cannot be bid on, 1 already invested in" in " ".join(ranking.notes)


def test_whole_loan_order_skips_fully_funded_loans(starter):
    rows = make_loan_frame(20, listing=True)
    rows["funded_amnt"] = rows["loan_amnt"].where(rows.index < 15, "0")
    order = lc.order(lc.rank(starter, rows, lc.Strategy(top=1)), lc.Mandate(1e6, whole=True, price=0.8))
    assert order.size_description == "5 whole loans"
    assert order.principal == rows["loan_amnt"][15:].astype(float).sum()
    assert "15 already fully funded" in order.cash_explanation


def test_outputs_report_caps_composition_and_dropped_rows(tmp_path, capfd):
    rows = make_loan_frame(200, listing=True)
    rows.loc[:4, "int_rate"] = "tbd"
    workbook, report = tmp_path / "order.xlsx", tmp_path / "order.html"
    flags = ["--budget=20000", "--max-share=grade=0.125", "--price=1.02", f"--out={workbook}", f"--report={report}"]
    assert main(["order", str(write_csv(rows, tmp_path)), *flags]) == 0
    sheets = pd.read_excel(workbook, sheet_name=None, keep_default_na=False)
    loans, composition = sheets["Loans"], sheets["Composition"].set_index("group")
    costs = loans.groupby(loans["sub_grade"].str[0])["cost"].sum()
    assert composition["cost"].to_dict() == approx(costs.to_dict())
    assert composition["cost"].tolist() == approx((1.02 * composition["principal"]).tolist())
    assert composition["budget_share"].max() <= 0.125 < composition["order_share"].max()
    documents = [" ".join(sheets["Summary"]["value"]), html.unescape(report.read_text())]
    for text in [*documents, capfd.readouterr().err]:
        assert f"{costs.max() / costs.sum():.1%} of the ${costs.sum():,.0f} invested" in text
        assert f"${loans['amount'].sum():,.0f} of principal" in text
        assert text.count("left out 5 rows") == 1
    assert all("at most 12.5% of the budget ($2,500) in any one grade" in text for text in documents)


def test_classifier_means_respect_filters(bundle, listing):
    ranking = lc.rank(bundle, listing, lc.Strategy("logistic", filters=[lc.Filter("grade", "A")]))
    grade_a = ranking.table[ranking.table["sub_grade"].str.startswith("A")]
    for output in ("expected_return", "default_probability"):
        assert ranking.get_mean_score(output) == approx(grade_a[output].mean())


@pytest.mark.parametrize("by", ["ridge", "logistic"])
def test_rows_and_headline_use_the_same_price(bundle, listing, by):
    ranking = lc.rank(bundle, listing, lc.Strategy(by, top=1))
    at_par, at_premium = lc.order(ranking, lc.Mandate(1000)), lc.order(ranking, lc.Mandate(1010, price=1.01))
    assert at_premium.table["id"].tolist() == at_par.table["id"].tolist()
    assert at_premium.table["expected_return"].mean() == approx(at_premium.expected_return, abs=0.005)
    assert at_premium.expected_return < at_par.expected_return - 0.005
    assert set(at_premium.table["expected_return_from"]) == {"cashflow"}
    assert "by XGBoost regressor" not in " ".join(at_premium.notes)


def test_regressor_threshold_applies_at_the_buyers_price(bundle, listing):
    threshold = float(lc.rank(bundle, listing, lc.Strategy("ridge")).table["expected_return"].quantile(0.8))
    ranking = lc.rank(bundle, listing, lc.Strategy("ridge", threshold))
    counts = [len(lc.order(ranking, lc.Mandate(1e5, price=price)).table) for price in (1.1, 1, 0.95)]
    assert counts[0] < counts[1] < counts[2]


def test_downloads_have_no_float32_artifacts(listing):
    amounts = np.resize(np.float32([9000, 1234.56, 17_475, 35_000]), len(listing.loans))
    book = replace(listing, loans=listing.loans.copy().assign(loan_amnt=amounts, int_rate=np.float32(0.1235)))
    table = build_loans_table(book.loans, [])
    for download in (pd.read_csv(io.BytesIO(to_csv(table))), pd.read_excel(io.BytesIO(to_excel(table)))):
        assert set(download["loan_amnt"]) == {9000, 1234.56, 17_475, 35_000}
        assert set(download["int_rate"]) == {0.1235}


@pytest.mark.parametrize("command", ["rank", "order"])
def test_outputs_give_interval_provenance_and_staleness(starter, tmp_path, capfd, command):
    path = write_csv(make_loan_frame(200, listing=True).assign(list_d="2026-06-15"), tmp_path)
    workbook, report = tmp_path / "result.xlsx", tmp_path / "report.html"
    flags = ["--budget=1000", f"--report={report}"] if command == "order" else []
    assert main([command, str(path), "--top=0.5", f"--out={workbook}", *flags]) == 0
    ranking = lc.rank(starter, path, lc.Strategy(top=0.5))
    low, high = lc.order(ranking, lc.Mandate(1000)).return_interval if flags else ranking.predicted_return[1]
    texts = [" ".join(pd.read_excel(workbook, "Summary", keep_default_na=False)["value"]), capfd.readouterr().err]
    for text in texts + ([html.unescape(report.read_text())] if flags else []):
        assert f"80% prediction interval {low:.1%} to {high:.1%}" in text.replace("−", "-")
        assert starter.checksum[:8] in text
        assert "the series' last) stands in for 200 later loans" in text
        assert "years before these loans" in text


def test_selection_has_the_interval_of_equal_notes_in_its_loans(starter, listing):
    unfunded = replace(listing, loans=listing.loans.drop(columns="funded_amnt"))
    ranking = lc.rank(starter, unfunded, lc.Strategy(top=0.2))
    (mean, interval), order = ranking.predicted_return, lc.order(ranking, lc.Mandate(1e6))
    assert mean == approx(order.table["expected_return"].mean())
    assert np.subtract(interval, mean) == approx(np.subtract(order.return_interval, order.expected_return), abs=1e-3)


def test_other_currency_says_that_the_us_yield_stands_in(starter, listing):
    book = replace(listing, lender=structs.replace(listing.lender, currency="EUR"))
    assert "in EUR, and are scored at the US Treasury's" in " ".join(lc.rank(starter, book).notes)
    assert "US Treasury" not in " ".join(lc.rank(starter, book, treasury=0.02).notes + lc.rank(starter, listing).notes)


@pytest.mark.parametrize(
    "flags",
    [
        "--price=0.01",
        "--price=2",
        "--fee=0.2",
        "--max-share=grade=0",
        "--min-return=1",
        "--treasury=0.99",
        "--treasury=-0.99 --defaults=50",
        "--by=logistic --price=2",
    ],
)
def test_extreme_inputs_show_no_nan_or_absurd_figure(listing_file, tmp_path, capfd, flags):
    workbook, report = tmp_path / "order.xlsx", tmp_path / "order.html"
    outputs = [f"--out={workbook}", f"--report={report}"]
    assert main(["order", str(listing_file), "--budget=100", *flags.split(), *outputs]) == 0
    summary = " ".join(pd.read_excel(workbook, "Summary", keep_default_na=False)["value"])
    assert not re.findall(r"\b(?:nan|inf)\b|\d{5}%|\d{5}\.\d+%", summary + report.read_text() + capfd.readouterr().err)
