"""Parsing histories: snapshot dates, selection bias, statuses and units."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import lcmodels as lc
from lcmodels.io.parsing.layout import UnknownTapeError
from lcmodels.loans.dates import to_month_numbers
from lcmodels.loans.maturity import Maturity
from lcmodels.loans.statuses import parse_status
from lcmodels.loans.summary import build_overview
from lcmodels.workspace.books import BookSource
from samples import make_loan_frame, read_as_book, write_csv

pytestmark = pytest.mark.slow

DATE_COLUMNS = ["last_pymnt_d", "last_credit_pull_d"]
COMPONENT_COLUMNS = ["total_rec_prncp", "total_rec_int", "total_rec_late_fee"]
FINISHED_STATUSES = ["Fully Paid", "Charged Off"]
MIXED_VINTAGES_FILE = "history/accepted_2012_2018.csv.gz"


@pytest.fixture(scope="module")
def table():
    return make_loan_frame(1500)


def get_return(book):
    return build_overview(book)["annualized_return"]


def read_text_frame(path):
    table = pd.read_csv(path, dtype=str, skiprows=int("LoanStats" in path.name))
    return table.dropna(subset="loan_amnt").drop(columns="desc", errors="ignore")


@pytest.mark.parametrize("dropped_columns", [[], ["recoveries"], ["total_pymnt", "out_prncp"], COMPONENT_COLUMNS])
def test_payment_dates_are_inferred_from_totals(table, dropped_columns):
    dated, undated = lc.read_loans(table), lc.read_loans(table.drop(columns=[*DATE_COLUMNS, *dropped_columns]))
    differences = to_month_numbers(undated.loans["last_pymnt_d"]) - to_month_numbers(dated.loans["last_pymnt_d"])
    assert np.nanmean(np.abs(differences) <= 1) > 0.97
    assert undated.files[0].snapshot == dated.files[0].snapshot
    for name in ("total_pymnt", "recoveries", "out_prncp"):
        assert undated.loans[name].to_numpy() == approx(dated.loans[name].to_numpy(), abs=0.05)
    assert get_return(undated) == approx(get_return(dated), abs=0.0015)


@pytest.mark.parametrize(
    "name",
    [
        "history/LoanStats3a.csv.zip",
        MIXED_VINTAGES_FILE,
        "history/accepted_2015-12.csv.gz",
        "history_as_of_2016-01/all_columns.csv.gz",
    ],
)
def test_real_inferred_dates_preserve_return(data_directory, name):
    undated = lc.read_loans(read_text_frame(data_directory / name).drop(columns=DATE_COLUMNS))
    assert get_return(undated) == approx(get_return(lc.read_loans(data_directory / name)), abs=0.0015)


def test_real_undated_extracts_merge(data_directory):
    book = lc.read_loans(sorted((data_directory / "history_as_of_2016-01").iterdir()))
    assert [file.snapshot for file in book.files] == ["2016-01"] * 3
    assert (len(book.loans), book.duplicate_count) == (46_464, 843)


@pytest.mark.parametrize("current_share", [0, 0.1])
def test_too_few_current_loans_is_selection_bias(table, current_share):
    keep_mask = np.random.default_rng(0).random(len(table)) < current_share
    maturities = lc.read_loans(table[(table["loan_status"] != "Current") | keep_mask]).loans["standing"]
    assert set(maturities) == {"matured", Maturity.SELECTION_BIASED}


def test_selection_bias_is_detected_per_year(table):
    drop_mask = (table["loan_status"] == "Current") & table["issue_d"].str.endswith("2017")
    loans = lc.read_loans(table[~drop_mask]).loans
    maturities = loans.groupby(loans["issue_d"].dt.year)["standing"].agg(lambda year: "/".join(set(year)))
    assert (maturities[2017], maturities[2018]) == (Maturity.SELECTION_BIASED, Maturity.IMMATURE)


def test_real_file_without_current_loans_is_not_immature(data_directory):
    table = read_text_frame(data_directory / MIXED_VINTAGES_FILE)
    assert Maturity.IMMATURE not in set(lc.read_loans(table[table["loan_status"] != "Current"]).loans["standing"])


@pytest.mark.slow
@pytest.mark.parametrize("column", DATE_COLUMNS)
@pytest.mark.parametrize("month", ["Jun-2020", "Mar-2025"])
@pytest.mark.parametrize("is_finished_only", [True, False])
def test_snapshot_ignores_one_outlier(table, column, month, is_finished_only):
    table = table[table["loan_status"].isin(FINISHED_STATUSES)] if is_finished_only else table
    mistyped = table.copy()
    mistyped.loc[table.index[table["loan_status"] == "Fully Paid"][5], column] = month
    expected, book = lc.read_loans(table), lc.read_loans(mistyped)
    assert book.files[0].snapshot == expected.files[0].snapshot
    assert get_return(book) == approx(get_return(expected), abs=1e-4)


def make_downloads(months_apart):
    earlier = make_loan_frame(900, seed=1)
    for name in ["issue_d", "earliest_cr_line", *DATE_COLUMNS]:
        dates = pd.to_datetime(earlier[name], format="%b-%Y") - pd.DateOffset(months=months_apart)
        earlier[name] = dates.dt.strftime("%b-%Y")
    return earlier, make_loan_frame(1200)


@pytest.mark.slow
@pytest.mark.parametrize("months_apart", [3, 30])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("dropped_columns", [[], DATE_COLUMNS])
def test_concatenated_downloads_match_separate_files(months_apart, order, dropped_columns):
    parts = [part.drop(columns=dropped_columns) for part in make_downloads(months_apart)[::order]]
    separate, concatenated = lc.read_loans(parts), lc.read_loans(pd.concat(parts))
    assert concatenated.loans["snapshot"].nunique() == 2
    assert (
        concatenated.loans["snapshot"] != separate.loans["snapshot"]
    ).sum() <= 10  # long-finished loans at the boundary
    assert get_return(concatenated) == approx(get_return(separate), abs=2e-4)


@pytest.mark.parametrize(
    "names",
    [
        ("history_as_of_2016-01/all_columns.csv.gz", MIXED_VINTAGES_FILE),
        ("history_as_of_2016-01/all_columns.csv.gz", "history/LoanStats3a.csv.zip"),
        (MIXED_VINTAGES_FILE, "history/loan_145_columns.csv"),  # a month separate
        (MIXED_VINTAGES_FILE, "history_as_of_2016-01/extract_b.csv.gz"),  # with no dates
        (MIXED_VINTAGES_FILE, "dialects/ended_by_2015-07.csv.gz"),
    ],
)
def test_real_concatenated_downloads_match_separate_files(data_directory, names):
    parts = [read_text_frame(data_directory / name) for name in names]
    assert get_return(lc.read_loans(pd.concat(parts))) == approx(get_return(lc.read_loans(parts)), abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("finished_only", [(0,), (1,), (0, 1)])
@pytest.mark.parametrize("order", [1, -1])
def test_concatenated_download_may_be_finished_only(finished_only, order):
    parts = [
        part[part["loan_status"].isin(FINISHED_STATUSES)] if index in finished_only else part
        for index, part in enumerate(make_downloads(30))
    ]
    separate, concatenated = lc.read_loans(parts[::order]), lc.read_loans(pd.concat(parts[::order]))
    assert (concatenated.loans["standing"] != separate.loans["standing"]).sum() <= 5
    assert concatenated.loans["snapshot"].nunique() == 2


def test_shuffled_downloads_are_refused():
    with pytest.raises(lc.InputError, match=r"mixes loans as they stood in .* Load each download"):
        lc.read_loans(pd.concat(make_downloads(30)).sample(frac=1, random_state=0))


@pytest.mark.parametrize("sort_column", ["last_pymnt_d", "last_credit_pull_d", "issue_d", "loan_status"])
def test_real_snapshot_is_independent_of_row_order(data_directory, sort_column):
    table = read_text_frame(data_directory / MIXED_VINTAGES_FILE)
    key = None if sort_column == "loan_status" else lambda dates: pd.to_datetime(dates, format="%b-%Y")
    assert set(lc.read_loans(table.sort_values(sort_column, key=key)).loans["snapshot"].astype(str)) == {"2019-03"}


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("PAID", "Fully paid"),
        ("paid_off", "Fully paid"),
        ("Defaulted", "Charged off"),
        ("Written-off", "Charged off"),
        ("Past Due (1-15 days)", "In grace period"),
        ("Late (16-30 days)", "Late 16-30 days"),
        ("30+ DPD", "Late 31-120 days"),
        ("Does not meet the credit policy. Status:Charged Off", "Off policy: Charged off"),
        ("Late", None),
        ("2 months late", None),
        ("Closed", None),
        ("1", None),
    ],
)
def test_parse_status(word, expected):
    assert parse_status(word) == expected


def test_status_aliases_give_same_book(table):
    reworded = table.replace({"loan_status": {"Charged Off": "Defaulted", "Fully Paid": "Paid"}})
    pd.testing.assert_frame_equal(lc.read_loans(reworded).loans, lc.read_loans(table).loans)


@pytest.mark.parametrize(
    "replacements", [{"Charged Off": "Gone"}, {"In Grace Period": "Hm"}, {"Charged Off": "1", "Fully Paid": "0"}]
)
def test_unknown_status_is_refused(table, replacements):
    with pytest.raises(
        UnknownTapeError, match=f"loan_status has an unknown status: .*'{next(iter(replacements.values()))}'"
    ):
        lc.read_loans(table.replace({"loan_status": replacements}))


def test_status_with_missing_payments_is_refused(table):
    with pytest.raises(lc.InputError, match="most loans that are charged off have no readable total_pymnt"):
        lc.read_loans(table.assign(total_pymnt=table["total_pymnt"].mask(table["loan_status"] == "Charged Off")))


def test_single_status_typo_drops_its_row(table):
    book = lc.read_loans(table.assign(loan_status=["Fuly Paid", *table["loan_status"][1:]]))
    assert book.files[0].rows_left_out == {"no readable loan_status": 1}


@pytest.mark.parametrize(
    ("column", "factor", "expected_unit"),
    [("total_pymnt", 100, "cents"), ("total_pymnt", 0.001, "thousands"), ("recoveries", 100, "cents")],
)
@pytest.mark.parametrize("row_count", [60, 1500])
def test_payments_in_another_unit_are_refused(table, column, factor, expected_unit, row_count):
    table = table.sort_values("recoveries", key=lambda cells: -cells.astype(float))[:row_count]
    with pytest.raises(UnknownTapeError, match=f"{column}.* may be in {expected_unit}"):
        lc.read_loans(table.assign(**{column: table[column].astype(float) * factor}))


@pytest.mark.parametrize("row_count", [1, 2, 5, 19])
def test_ratio_unit_is_inferred_from_few_rows(tmp_path, row_count):
    table = make_loan_frame(row_count, listing=True).assign(dti="18.43")
    assert read_as_book(table.assign(dti="0.1843"), tmp_path).loans["dti"].to_numpy() == approx(0.1843)
    assert read_as_book(table[:1].assign(dti="0.84"), tmp_path).loans["dti"][0] == approx(0.0084)


def test_zero_months_means_never_before_2010():
    loans = pd.DataFrame({"issue_d": ["Jan-2008", "Jan-2008", "Jan-2015"], "pub_rec": [0, 1, 1]})
    loans = loans.assign(loan_amnt=1000, term=36, int_rate=9, loan_status="Fully Paid", mths_since_last_record=0)
    assert lc.read_loans(loans).loans["mths_since_last_record"].tolist() == [np.inf, 0, 0]


def test_term_range_and_units():
    loans = pd.DataFrame({"term": ["3", "12 months", "7 years", "120", "121"], "loan_amnt": 900, "int_rate": 9})
    assert lc.read_loans(loans.assign(grade="A")).loans["term"].tolist() == [3, 12, 84, 120]
    with pytest.raises(UnknownTapeError, match=r"months or years"):
        lc.read_loans(loans.assign(grade="A", term=[3, 5, 3, 5, 3]))


def test_free_text_is_read_only_on_demand(table, tmp_path):
    path = str(write_csv(table.assign(emp_title="Pipe fitter"), tmp_path))
    assert "emp_title" not in BookSource((path,)).open().loans
    assert set(BookSource((path,), texts=("emp_title",)).open().loans["emp_title"]) == {"Pipe fitter"}
