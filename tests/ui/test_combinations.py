"""Interactions between features: score columns and exports, mapped lenders and holdings, prices and scenarios."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import lcmodels as lc
from lcmodels.cli import main
from lcmodels.loans.dates import format_issue_period

RENAMED_COLUMNS = {
    "id": "Acct",
    "loan_amnt": "Orig Bal",
    "int_rate": "Coupon",
    "term": "Tenor",
    "installment": "Pmt",
    "issue_d": "Booked",
    "loan_status": "Stat",
    "total_pymnt": "Total Paid",
    "out_prncp": "Curr Bal",
    "last_pymnt_d": "Last Paid",
}


@pytest.fixture(scope="module")
def history_frame(history_file):
    return pd.read_csv(history_file).copy()


@pytest.fixture(scope="module")
def tape(history_frame, tmp_path_factory):
    """A history with renamed columns, and the lender mapping proposed for it."""
    renamed = history_frame[list(RENAMED_COLUMNS)].rename(columns=RENAMED_COLUMNS)
    renamed.to_csv(path := tmp_path_factory.mktemp("tape") / "acme.csv", index=False)
    return renamed, lc.propose_mapping(path, name="Acme").lender


def test_rate_score_has_no_excess_return_over_rate_baseline(history_file, capsys):
    assert main(["evaluate", str(history_file), "--score", "int_rate"]) == 0
    header, row = next(
        pair for pair in pairwise(capsys.readouterr().out.splitlines()) if "Over highest rate first" in pair[0]
    )
    assert header.endswith("Over highest rate first, points a year")
    assert row.endswith("+0.0 (+0.0 to +0.0)")


def test_score_column_export_has_unique_names(history_file, tmp_path):
    assert main(["evaluate", str(history_file), "--score", "int_rate", "--out", str(tmp_path / "out.csv")]) == 0
    table = pd.read_csv(tmp_path / "out.csv")
    assert table.columns.is_unique
    assert table["int_rate score"].corr(table["int_rate"]) == pytest.approx(1)


def test_score_named_as_model_is_rejected(bundle, history_frame):
    with pytest.raises(lc.InputError, match="name of a model"):
        lc.evaluate(bundle, history_frame.assign(cashflow=history_frame["dti"]), score="cashflow")


def test_text_score_is_rejected_and_leaky_score_is_noted(history_frame):
    with pytest.raises(lc.InputError, match="has no numbers"):
        lc.evaluate(None, history_frame.assign(mine="high"), score="mine")
    assert any("known only after" in note for note in lc.evaluate(None, history_frame, score="total_pymnt").notes)


def test_other_lender_does_not_match_training_loans(bundle, tape):
    other_book = lc.read_loans(tape[0], lender=tape[1])
    assert bundle.training_keys.match_loans(other_book.loans).any()
    assert not bundle.match_training_loans(other_book).any()


def test_history_mapping_reads_pool_without_status(tape):
    loans, lender = tape
    pool = loans.loc[loans["Stat"] == "Current", ["Acct", "Orig Bal", "Coupon", "Tenor", "Booked", "Curr Bal"]]
    book = lc.read_loans(pool, lender=lender)
    assert book.kind == "holdings"
    assert book.loans["out_prncp"].sum() == pytest.approx(pool["Curr Bal"].sum(), rel=1e-5)
    with pytest.raises(lc.InputError):  # The unmapped column may be the status.
        lc.read_loans(pool.assign(Standing="Late"), lender=lender)


def test_held_ids_from_mapped_frame_or_book(tape):
    loans, lender = tape[0].head(50), tape[1]
    ids = set(loans["Acct"].astype(str))
    assert lc.held_ids(loans, lender) == lc.held_ids(lc.read_loans(loans, lender=lender)) == ids
    assert lc.held_ids(None) == set()


def test_scenarios_at_distressed_price(bundle, book):
    valuation = lc.value(bundle, book, price=0.2)
    assert valuation.yield_ > 1
    assert valuation.scenarios().loc["Base", "price"] == pytest.approx(0.2)


def test_value_accepts_timestamp_and_rejects_model_path(bundle, book):
    assert lc.value(bundle, book, as_of=pd.Timestamp("2016-06-30")).summary()["as_of"] == "2016-06"
    with pytest.raises(lc.InputError, match="load_model"):
        lc.value("mine.lcm", book)


def test_issue_period_ignores_listing_date():
    loans = pd.DataFrame({"list_d": pd.PeriodIndex(["2008-04"], "M"), "issue_d": pd.PeriodIndex(["2010-07"], "M")})
    assert format_issue_period(loans) == "2010-07"


@pytest.mark.parametrize(("due_date", "expected_month"), [("07/29/2016", "2016-05"), ("29/07/2016", "2016-03")])
def test_unused_date_column_resolves_day_month_order(due_date, expected_month):
    pool = pd.DataFrame([{"balance": 70, "rate": 0.1, "term": 36, "issue_d": "05/03/2016", "next due": due_date}])
    assert format_issue_period(lc.read_loans(pool).loans) == expected_month


def test_trailing_period_creates_no_category():
    jobs = ["admin.", "clerk"] * 19 + ["admin", "Clerk."]
    table = pd.DataFrame({"job": jobs, "income": np.arange(40) % 37 * 1.5, "bad": [0, 0, 0, 0, 1] * 8})
    loans = lc.read_loans(table, target="bad").loans
    assert loans.filter(like="job").iloc[:, 0].value_counts().to_dict() == {"admin.": 20, "clerk": 20}


def test_excel_error_cells_are_reported(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "table.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(2, 1, ["income", "debt", "bad"])
        for row in range(3, 43):
            sheet.write_row(row, 1, [row * 1.5, row % 7, int(row % 5 == 0)])
        sheet.write_formula(9, 2, "=1/0", None, "#DIV/0!")
    (warning,) = lc.read_loans(path, target="bad").warnings
    assert "'#DIV/0!' in row 10, column debt" in warning


def test_invalid_json_error_has_line_number(tmp_path):
    (path := tmp_path / "loans.json").write_text(json.dumps([{"id": 1}, {"id": 2}], indent=1).replace("},", "}"))
    with pytest.raises(lc.InputError, match="not valid JSON at line 5"):
        lc.read_loans(path)


@pytest.mark.parametrize("scale", [0, 0.001])
def test_balances_inconsistent_with_payments_are_rejected(history_frame, scale):
    with pytest.raises(lc.InputError, match="owe far less"):
        lc.read_loans(history_frame.assign(out_prncp=history_frame["out_prncp"] * scale))


@pytest.mark.parametrize(
    ("status", "expected_warning"), [("Fully Paid", "here defaulted"), ("Charged Off", "here was repaid")]
)
def test_single_outcome_history_warns(history_frame, book, status, expected_warning):
    assert expected_warning in " ".join(
        lc.read_loans(history_frame[history_frame["loan_status"].isin([status, "Current"])]).warnings
    )
    assert "filtered" not in " ".join(book.warnings)


def test_training_overlap_note_is_uncertain_without_ids(bundle, history_frame):
    assert "The model trained on" in " ".join(lc.rank(bundle, history_frame.head(300)).notes)
    assert "may have trained on" in " ".join(
        lc.rank(bundle, history_frame.head(300).drop(columns=["id", "addr_state"])).notes
    )


def test_short_term_with_unit_needs_no_installment():
    listing = pd.DataFrame({"loan_amnt": [900, 800], "term": "3 months", "int_rate": 12.5, "grade": "B"})
    assert lc.read_loans(listing).loans["term"].tolist() == [3, 3]
    with pytest.raises(lc.InputError, match="months or years"):
        lc.read_loans(listing.assign(term=3))


def test_order_without_cashflow_model_reports_price_and_scenario(listing_file, capsys):
    model = str(Path(__file__).parents[1] / "frozen" / "li-han.lcm")
    order = lc.order(lc.rank(lc.load_model(model), listing_file), lc.Mandate(500, price=1.05))
    assert "before your price" in order.return_description
    assert main(["order", str(listing_file), "--model", model, "--budget", "500", "--scenario", "recession"]) == 2
    assert "needs the cash-flow model" in capsys.readouterr().err


def test_empty_grade_column_equals_missing_column(bundle):
    pool = pd.DataFrame({"Current Balance": [700, 900], "Coupon": 11.5, "Original Term": 36, "Loan Age": [4, 9]})
    assert lc.value(bundle, pool.assign(Grade=None), 0.08).price == lc.value(bundle, pool, 0.08).price
