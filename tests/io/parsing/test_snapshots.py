"""Snapshot dates of joined downloads and undated tapes, and merging several rows of one loan."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec import structs
from pytest import approx

import lcmodels as lc
from lcmodels.io.reader import ReadOptions, read_book
from lcmodels.loans.columns import select_listing_columns
from lcmodels.loans.lenders.mapping_file import load_lender
from lcmodels.loans.rewind import rewind_book
from lcmodels.loans.summary import build_overview
from lcmodels.workspace.mappings import list_mapping_files
from samples import make_loan_frame, read_csv_as_text

CASES = Path(__file__).parents[2] / "cases"
JOINED = CASES / "downloads/05_lc_2020q3_two_dates.csv"
PANEL = CASES / "tapes/10_closed_loan_revived.csv"


def parse_months(column):
    return pd.to_datetime(column, format="%b-%Y").dt.to_period("M")


def sample_downloads(early_count, late_count):
    table = read_csv_as_text(JOINED)
    is_late = table["last_credit_pull_d"] == "Oct-2020"
    return pd.concat([table[~is_late][:early_count], table[is_late][:late_count]], ignore_index=True)


def reorder_rows(table, order):
    if order == "shuffled":
        return table.sample(frac=1, random_state=0)
    return table.sort_values(order, key=parse_months if order.endswith("_d") else None, kind="stable")


@pytest.mark.slow
@pytest.mark.parametrize("order", ["id", "shuffled", "issue_d", "last_pymnt_d", "loan_status", "grade"])
@pytest.mark.parametrize(("early_count", "late_count"), [(460, 40), (460, 12), (460, 5), (460, 1), (50, 40)])
@pytest.mark.parametrize("dropped_columns", [[], ["last_credit_pull_d"]])
def test_joined_download_snapshots_ignore_row_order(order, early_count, late_count, dropped_columns):
    table = reorder_rows(sample_downloads(early_count, late_count), order).reset_index(drop=True)
    loans = lc.read_loans(table.drop(columns=dropped_columns)).loans
    is_late = table["last_credit_pull_d"] == "Oct-2020"
    assert list(loans["snapshot"].astype(str)) == list(np.where(is_late, "2020-10", "2020-05"))
    assert (loans["snapshot"] >= loans["issue_d"]).all()
    assert loans["last_pymnt_d"].equals(parse_months(table["last_pymnt_d"]))


def test_shuffled_sample_has_two_snapshots():
    loans = lc.read_loans(CASES / "downloads/06_lc_2020q3_shuffled.csv").loans
    assert loans["snapshot"].astype(str).value_counts().to_dict() == {"2020-05": 460, "2020-10": 40}


def test_default_month_has_most_of_the_open_balance(bundle):
    default, explicit = lc.value(bundle, JOINED).portfolio, lc.value(bundle, JOINED, as_of="2020-05").portfolio
    assert (default.as_of, default.balance, len(default.loans)) == (explicit.as_of, explicit.balance, 291)
    assert "Left out open loans issued after 2020-05: 21." in default.notes
    later = lc.value(bundle, sample_downloads(20, 40)).portfolio
    assert (later.as_of, len(later.loans)) == (default.as_of + 5, 38)


def test_payment_holidays_are_counted_and_not_paying(bundle):
    table = sample_downloads(460, 0).drop(columns="last_credit_pull_d").assign(hardship_flag="N")
    rows = table.index[(table["loan_status"] == "Current") & (parse_months(table["issue_d"]) < "2019-12")][:90]
    flagged = table.copy()
    flagged.loc[rows, ["hardship_flag", "last_pymnt_d"]] = "Y", "Jan-2020"
    book = lc.read_loans(flagged)
    assert set(book.loans["snapshot"].astype(str)) == {"2020-05"}
    assert set(book.loans["last_pymnt_d"][rows].astype(str)) == {"2020-01"}
    assert "90 current loans in a payment holiday" in " ".join(book.files[0].notes)
    assert "hardship_flag" not in select_listing_columns(book.loans)
    assert rewind_book(book, pd.Period("2019-12").ordinal).loans["hardship_flag"].isna().all()
    deferred, paying = lc.value(bundle, book, yield_=0.08), lc.value(bundle, table, yield_=0.08)
    assert "90 current loans in a payment holiday" in " ".join(deferred.notes)
    assert deferred.portfolio.balance == paying.portfolio.balance
    assert deferred.value < paying.value


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("name", "as_of", "loan_count", "balance"),
    [("06_undated_holdings_refused", "2024-06", 60, 245_583.88), ("17_undated_loans_left_out", None, 100, 158_015.98)],
)
def test_loans_behind_schedule_are_valued(bundle, name, as_of, loan_count, balance, order):
    portfolio = lc.value(bundle, read_csv_as_text(CASES / f"tapes/{name}.csv")[::order], as_of=as_of).portfolio
    assert (len(portfolio.loans), portfolio.balance) == (loan_count, approx(balance, abs=0.05))
    assert portfolio.as_of == pd.Period("2024-06").ordinal
    assert as_of or "10 current loans over 2 months behind schedule" in " ".join(portfolio.book.warnings)


def test_undated_tape_rejects_as_of_before_issue(bundle):
    with pytest.raises(lc.InputError, match="has loans issued in 2024-05"):
        lc.value(bundle, CASES / "tapes/06_undated_holdings_refused.csv", as_of="2024-01")


@pytest.mark.parametrize("is_split", [False, True])
def test_dropped_latest_row_excludes_loan(is_split):
    table = read_csv_as_text(PANEL).drop(columns="State")
    lender = load_lender(PANEL.with_suffix(".toml"))
    book = lc.read_loans([part for _, part in table.groupby("AsOf")] if is_split else table, lender=lender)
    assert (len(book.loans), book.loans["out_prncp"].sum()) == (26, approx(201_542.93, abs=0.05))
    assert "stale, as a later row of the same loan (A000" in " ".join(book.warnings)


def test_last_payment_before_issue_is_invalid():
    book = lc.read_loans(CASES / "tapes/13_last_payment_before_issue.csv")
    assert [(cell.row, cell.column) for cell in book.files[0].bad_cells] == [(row, "last_pymnt_d") for row in (2, 3, 4)]
    assert build_overview(book)["annualized_return"] == approx(0.0282, abs=5e-5)


def test_saved_mapping_overrides_the_models_fee(workspace_root):
    text = PANEL.with_suffix(".toml").read_text()
    (workspace_root / "lenders").mkdir(parents=True)
    (workspace_root / "lenders/case.toml").write_text(text)
    current = load_lender(workspace_root / "lenders/case.toml")
    trained = structs.replace(current, servicing=structs.replace(current.servicing, default_lag=9))
    table = read_csv_as_text(PANEL).drop(columns="State")
    assert read_book([table], ReadOptions(model_lender=trained), list_mapping_files()).lender == current
    (workspace_root / "lenders/case.toml").write_text(
        text.replace('"Lent"', '"Principal"').replace('"Months"', '"Tenor"')
    )
    assert (
        read_book([table], ReadOptions(model_lender=trained), list_mapping_files()).lender.servicing
        == current.servicing
    )


@pytest.mark.slow
@pytest.mark.parametrize("dropped_columns", [[], ["id"]])
def test_last_file_with_a_score_wins(dropped_columns):
    table = make_loan_frame(300).drop(columns=dropped_columns)
    old, new = table.assign(score=1.0), table[100:].assign(score=2.0)
    book = lc.read_loans([old, new[::-1], table], extra=["score"])
    assert book.loans["score:score"].value_counts().to_dict() == {2.0: 200, 1.0: 100}
    assert "its score replaces that of an earlier file for 200 loans" in " ".join(book.warnings)
    assert lc.read_loans([table, new], extra=["score"]).loans["score:score"].notna().sum() == 200
    with pytest.raises(lc.InputError, match="no column named other"):
        lc.read_loans([table, new], extra=["other"])


def test_last_labelled_table_with_a_score_wins():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"income": rng.random(300), "debt": rng.random(300), "bad": rng.random(300) < 0.2})
    book = lc.read_loans([table.assign(score=1.0), table.assign(score=2.0)], target="bad", extra=["score"])
    assert list(book.loans["score:score"]) == [2.0] * 300
