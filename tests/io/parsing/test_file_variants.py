"""The book and the scores do not depend on a file's format."""

import gzip
import json
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lcmodels as lc
from lcmodels.io.tabular.cells import parse_numbers
from lcmodels.loans.aliases import ALIASES
from lcmodels.loans.columns import LISTING_TIME_COLUMNS
from lcmodels.loans.dates import format_month, parse_month
from samples import make_loan_frame, score_in_file_order, write_csv

DATE_COLUMNS = ["issue_d", "earliest_cr_line", "last_pymnt_d", "last_credit_pull_d"]
PURPOSE_LABELS = {"credit_card": "Credit card refinancing", "car": "Car financing", "small_business": "Business"}


def assert_same_book(actual_path, expected_path):
    pd.testing.assert_frame_equal(lc.read_loans(actual_path).loans, lc.read_loans(expected_path).loans, check_like=True)


def restyle_table(table, date_format, rate_format, has_dollar_signs, decimal_comma):
    table = table.copy()
    for name in DATE_COLUMNS:
        table[name] = pd.to_datetime(table[name], format="%b-%Y").dt.strftime(date_format)
    for name in ("int_rate", "revol_util"):
        formatters = {"plain": "{:g}".format, "sign": " {:.2f}%".format, "fraction": lambda value: f"{value / 100:.6g}"}
        table[name] = table[name].astype(float).map(formatters[rate_format], na_action="ignore")
    for name in ("loan_amnt", "annual_inc", "total_pymnt") if has_dollar_signs else ():
        table[name] = table[name].astype(float).map("${:,.2f}".format, na_action="ignore")
    for name in table.columns.difference(["url", *DATE_COLUMNS]) if decimal_comma else ():
        table[name] = table[name].str.translate(str.maketrans(",.", ".,"))
    return table


@pytest.mark.slow
@given(
    seed=st.integers(0, 1000),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    case=st.sampled_from([str, str.upper, str.title]),
    date_format=st.sampled_from(["%b-%Y", "%b-%y", "%y-%b", "%Y-%m-%d", "%m/%d/%Y", "%d.%m.%Y", "%B %Y"]),
    rate_format=st.sampled_from(["plain", "sign", "fraction"]),
    flags=st.fixed_dictionaries(dict.fromkeys(["dollars", "comma", "title", "blanks", "index"], st.booleans())),
)
def test_history_is_invariant_to_spreadsheet_formatting(
    tmp_path_factory, seed, separator, encoding, line_end, case, date_format, rate_format, flags
):
    directory, clean = (
        tmp_path_factory.mktemp("forms"),
        make_loan_frame(40, seed=seed).assign(desc='Café, "quoted"; <br>'),
    )
    table = restyle_table(clean, date_format, rate_format, flags["dollars"], flags["comma"])
    for name in ("loan_status", "purpose", "home_ownership", "grade", "addr_state", "term"):
        table[name] = table[name].map(case)
    lines = table.rename(columns=case).to_csv(sep=separator, index=flags["index"]).splitlines()
    if flags["blanks"]:
        lines = [*lines[:5], "", separator * 150, *lines[5:], "", "Total amount funded in policy code 1: 460296150"]
    lines = ["Notes offered by Prospectus", ""] * flags["title"] + lines
    (directory / "variant.csv").write_bytes(line_end.join(lines).encode(encoding))
    assert_same_book(directory / "variant.csv", write_csv(clean, directory))


@pytest.mark.parametrize("extension", ["gz", "zip", "xlsx", "parquet"])
def test_container_formats(tmp_path, extension):
    csv_path, path = write_csv(make_loan_frame(60), tmp_path), tmp_path / f"loans.{extension}"
    if extension == "gz":
        path.write_bytes(gzip.compress(csv_path.read_bytes()))
    elif extension == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, part in {"a.csv": make_loan_frame(60)[:25], "b.csv": make_loan_frame(60)[25:]}.items():
                archive.writestr(name, part.to_csv(index=False))
            archive.writestr("README.txt", "Loans, in two parts.")
    else:
        typed = pd.read_csv(csv_path, parse_dates=DATE_COLUMNS, date_format="%b-%Y")
        typed.to_excel(path, index=False) if extension == "xlsx" else typed.to_parquet(path)
    assert_same_book(path, csv_path)


def to_camel_case(name):
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


@pytest.mark.slow
@given(seed=st.integers(0, 1000), loan_count=st.sampled_from([1, 3, 30]))
def test_scores_match_across_listing_formats(tmp_path_factory, starter, seed, loan_count):
    directory, history = tmp_path_factory.mktemp("listing"), make_loan_frame(loan_count, seed=seed)
    listing = history[["id", *LISTING_TIME_COLUMNS, "installment"]].assign(
        list_d=history["issue_d"], term=history["term"].str[1:3]
    )

    def format_dates(date_format):
        names = ["list_d", "earliest_cr_line"]
        return listing.assign(
            **{name: pd.to_datetime(listing[name], format="%b-%Y").dt.strftime(date_format) for name in names}
        )

    website = (
        format_dates("%m-28-%Y 23:30:00")
        .replace({"purpose": PURPOSE_LABELS})
        .fillna("null")
        .to_csv(index=False)
        .splitlines()
    )
    (directory / "site.csv").write_text("\n".join([website[0], *(line + "," for line in website[1:])]))
    api = format_dates("%Y-%m-28T23:30:00.000-08:00")
    years = api["emp_length"].str.replace("< 1", "0").str.extract(r"(\d+)")[0].astype("Int64")
    api["emp_length"] = years * 12
    records = api.rename(columns={"loan_amnt": "loan_amount", "zip_code": "addr_zip"}).rename(columns=to_camel_case)
    (directory / "api.json").write_text(json.dumps({"loans": json.loads(records.to_json(orient="records"))}))
    aliases = {"emp_length": "employment_length"} | {
        name: entry.strict.split()[0] for name, entry in ALIASES.items() if name in api and entry.strict
    }
    write_csv(api.rename(columns=aliases).rename(columns=str.upper), directory, "api.csv")

    expected = score_in_file_order(starter, write_csv(history, directory))
    for name in ("site.csv", "api.json", "api.csv"):
        np.testing.assert_allclose(score_in_file_order(starter, directory / name), expected, atol=2e-6, err_msg=name)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dec-2011", "2011-12"),
        ("11-Dec", "2011-12"),
        ("3-Aug", "2003-08"),
        ("Dec-99", "1999-12"),
        ("Jan-68", "1968-01"),
        ("10-11-1987 15:03:40", "1987-10"),
        ("2015-12-31T23:00:00.000-08:00", "2015-12"),
        ("40878", "2011-12"),
    ],
)
def test_date_formats(text, expected):
    assert format_month(parse_month(text)) == expected


def test_formatted_number_after_sample_rows(tmp_path):
    table = make_loan_frame(900)
    variant = table.copy()
    variant.loc[880, "annual_inc"] = f"${float(table.loc[880, 'annual_inc']):,.0f}"
    variant.loc[881, "loan_amnt"] = f" {table.loc[881, 'loan_amnt']} "
    assert_same_book(write_csv(variant, tmp_path, "variant.csv"), write_csv(table, tmp_path))


@pytest.mark.parametrize(
    ("text", "decimal_comma", "expected"),
    [
        ("$1,000", False, 1000),
        ("1,000", True, 1),
        ("1.000", True, 1000),
        ("10.0", True, 10),
        ("1\u00a0234,5 €", True, 1234.5),
        ("(12.5)", False, -12.5),
        ("12-", False, -12),
        ("–3", False, -3),
        ("1,2,3", False, None),
    ],
)
def test_number_formats(text, decimal_comma, expected):
    assert parse_numbers(pl.Series([text]), decimal_comma)[0] == expected


def test_ids_formatted_as_numbers_and_nan_in_json(tmp_path):
    table = make_loan_frame(20, listing=True)
    csv_path = write_csv(table, tmp_path)
    assert_same_book(
        write_csv(table.assign(id=table["id"].astype(int).map("{:,}".format)), tmp_path, "ids.csv"), csv_path
    )
    (tmp_path / "api.json").write_text(json.dumps(pd.read_csv(csv_path).to_dict("records")))
    assert_same_book(tmp_path / "api.json", csv_path)


def test_utf_8_with_only_symbols_is_detected(tmp_path):
    rows = "".join(f"Cash loans,Higher education,−{days * 37 % 900},{days % 2}\n" for days in range(1, 300))
    (tmp_path / "table.csv").write_text("kind,school,days,y\n" + rows, encoding="utf-8")
    assert lc.read_loans(tmp_path / "table.csv", "y").loans["table:days"][0] == -37


def test_cp1252_character_after_sample_rows(tmp_path):
    table = make_loan_frame(900)
    csv_path = write_csv(table, tmp_path)
    table.loc[880, "emp_title"] = "Café owner"
    assert_same_book(write_csv(table, tmp_path, "variant.csv", encoding="cp1252"), csv_path)
