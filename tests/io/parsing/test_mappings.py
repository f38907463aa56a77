"""Parsing a tape with nonstandard column names through a mapping."""

import pandas as pd
import pytest
from msgspec import structs
from pytest import approx

import lcmodels as lc
from lcmodels.exceptions import Remedy
from lcmodels.io.parsing.layout import UnknownTapeError
from lcmodels.io.parsing.recognition import validate_mapping_columns
from lcmodels.loans.book import DropReason
from lcmodels.loans.columns import select_listing_columns
from lcmodels.loans.lenders.builtin import BUILTIN_LENDERS
from lcmodels.loans.lenders.mapping_file import parse_lender
from lcmodels.loans.summary import build_overview
from lcmodels.workspace.books import BookSource
from samples import make_loan_frame, write_csv

MAPPING = """format = 1
name = "Acme"
grades = ["A+", "A", "A-", "B+", "B", "B-", "C"]

[servicing]
payment_fee = 0.01
free_payoff_months = 12

[columns]
id = "Account"
issue_d = "Booked"
loan_amnt = { heading = "Principal", unit = "thousands" }
term = { heading = "Years", unit = "years" }
int_rate = { heading = "Coupon", unit = "basis points" }
grade = "Tier"
annual_inc = { heading = "Pay", unit = "dollars a month" }
loan_status = "Stage"
total_pymnt = { heading = "Cash", plus = ["Recovered"], unit = "cents" }
recoveries = { heading = "Recovered", unit = "cents" }
collection_recovery_fee = { heading = "Agency", unit = "negative dollars" }
last_pymnt_d = "Last cash"

[statuses]
paid = ["PIF"]
charged_off = ["CO"]
current = ["OK"]
grace = ["D1"]
late = ["D2"]
very_late = ["D3"]

[other_columns]
Channel = "category"
"Bureau score" = "number"
dti = "unused"
"""
STATUS_CODES = {"Fully Paid": "PIF", "Charged Off": "CO", "Current": "OK", "In Grace Period": "D1"}
STATUS_CODES |= {"Late (16-30 days)": "D2", "Late (31-120 days)": "D3"}
OUTCOME_COLUMNS = ["Booked", "Stage", "Cash", "Recovered", "Agency", "Last cash"]


@pytest.fixture(scope="module")
def original():
    return make_loan_frame(900)


@pytest.fixture(scope="module")
def tape(original):
    numbers = original.filter(regex="loan_amnt|int_rate|annual_inc$|total_pymnt$|recover|fico").astype(float)
    columns = {
        "Account": original["id"],
        "Booked": original["issue_d"],
        "Principal": numbers["loan_amnt"] / 1000,
        "Years": original["term"].str[1:3].astype(int) // 12,
        "Coupon": (numbers["int_rate"] * 100).round(),
        "Tier": original["grade"].map(dict(zip("ABCDEFG", ["A+", "A", "A-", "B+", "B", "B-", "C"], strict=True))),
        "Pay": numbers["annual_inc"] / 12,
        "Stage": original["loan_status"].map(STATUS_CODES),
        "Cash": ((numbers["total_pymnt"] - numbers["recoveries"]) * 100).round(),
        "Recovered": (numbers["recoveries"] * 100).round(),
        "Agency": -numbers["collection_recovery_fee"],
        "Last cash": original["last_pymnt_d"],
        "Channel": original["home_ownership"],
        "Bureau score": numbers["fico_range_low"],
        "dti": original["dti"],
        "Collector calls": numbers["recoveries"],
    }
    return pd.DataFrame(columns)


def write_mapping(directory, text=MAPPING, name="acme.toml"):
    directory.mkdir(parents=True, exist_ok=True)
    (directory / name).write_text(text)
    return directory / name


def test_mapped_tape_matches_original(original, tape, tmp_path):
    book, expected = lc.read_loans(write_csv(tape, tmp_path), lender=write_mapping(tmp_path)), lc.read_loans(original)
    compared_columns = [
        "id",
        "issue_d",
        "loan_amnt",
        "term",
        "int_rate",
        "annual_inc",
        "loan_status",
        "total_pymnt",
        "standing",
    ]
    pd.testing.assert_frame_equal(book.loans[compared_columns], expected.loans[compared_columns])
    assert (book.loans["grade"].cat.codes == expected.loans["grade"].cat.codes).all()
    assert build_overview(book)["annualized_return"] == approx(build_overview(expected)["annualized_return"], abs=1e-5)
    features = ["loan_amnt", "term", "int_rate", "grade", "annual_inc", "table:Channel", "table:Bureau score"]
    assert select_listing_columns(book.loans) == features


def test_saved_mapping_is_recognized_and_reloaded(tape, workspace_root, tmp_path, history_file):
    path = write_csv(tape, tmp_path)
    with pytest.raises(UnknownTapeError, match=r"make a mapping") as error:
        lc.read_loans(path)
    assert Remedy.MAPPING in error.value.remedies
    write_mapping(workspace_root / "lenders")
    assert lc.read_loans(path).lender.name == lc.read_loans(path, lender="ACME").lender.name == "Acme"
    assert lc.read_loans(history_file).lender.name == "LendingClub"
    write_mapping(workspace_root / "lenders", MAPPING.replace("payment_fee = 0.01", "payment_fee = 0.02"))
    assert lc.read_loans(path).lender.servicing.payment_fee == 0.02
    with pytest.raises(lc.InputError, match=r"from Acme and .* from LendingClub.* Load them separately"):
        lc.read_loans([path, history_file])
    write_mapping(workspace_root / "lenders", MAPPING.replace("Acme", "Zenith"), "zenith.toml")
    with pytest.raises(lc.InputError, match=r"fits the saved mappings Acme, Zenith alike") as error:
        lc.read_loans(path)
    assert error.value.remedies == (Remedy.LENDER,)


def test_saved_mapping_error_names_the_line(tape, workspace_root):
    write_mapping(workspace_root / "lenders")
    with pytest.raises(lc.InputError, match=r"acme.toml, line 21: .*no column Last cash"):
        lc.read_loans(tape.drop(columns="Last cash"))
    write_mapping(workspace_root / "lenders", MAPPING.replace('"Acme"', "Acme"))
    with pytest.raises(UnknownTapeError, match=r"acme.toml, line 2 is not valid TOML"):
        lc.read_loans(tape)


def test_history_mapping_reads_listings(tape, tmp_path):
    lender, path = parse_lender(MAPPING, "acme"), write_csv(tape.drop(columns=[*OUTCOME_COLUMNS, "Channel"]), tmp_path)
    for source in (BookSource((str(path),), model_lender=lender), BookSource((str(path),), lender=lender)):
        book = source.open()
        assert (book.kind, book.lender, len(book.loans)) == ("listing", lender, len(tape))


def test_custom_column_may_share_standard_name(tape):
    lender = parse_lender(MAPPING.replace("[statuses]", 'age = "MOB"\n[statuses]') + 'age = "number"', "acme")
    assert set(lc.read_loans(tape.assign(MOB=1, age=44), lender=lender).loans["table:age"]) == {44}


def test_grade_is_optional(tape):
    lender = parse_lender(MAPPING.replace('grade = "Tier"', "").replace("grades =", "# "), "acme")
    assert "grade" not in lc.read_loans(tape, lender=lender).loans
    assert lc.read_loans(tape.drop(columns=OUTCOME_COLUMNS), lender=lender).kind == "listing"


def test_never_offered_loans_are_counted(tape):
    lender = parse_lender(MAPPING, "acme")
    lender = structs.replace(lender, statuses=structs.replace(lender.statuses, never_issued=("X",), off_policy=("Y",)))
    book = lc.read_loans(tape.assign(Stage=["X", "Y", "Y", *tape["Stage"][3:]]), lender=lender)
    assert book.files[0].rows_left_out == {DropReason.NEVER_ISSUED: 1, DropReason.OFF_POLICY: 2}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Tier"', '"Tier', "line 15 is not valid TOML.* close every quote"),
        ("format = 1", "", "line 1: .*Put format = 1"),
        ("format = 1", "format = 3", "line 1: .*Upgrade"),
        ("payment_fee = 0.01", "payment_fee = 1", "line 6: .*Write 0.01 for 1%"),
        ("payment_fee", "paymnt_fee", "line 6: there is no setting paymnt_fee"),
        ('"Booked"', '"Boked"', "line 11: .*no column Boked. It has Booked. Correct"),
        ('"Stage"', '"State"', "line 17: .*no column State"),
        ("Channel =", "Chanel =", "line 32: .*no column Chanel"),
        ("int_rate = ", "# ", 'line 9: the interest rate is missing. Add a line int_rate = "its column name"'),
        ('loan_status = "Stage"', "", "line 9: the status is missing"),
        ("annual_inc", "anual_inc", "line 16: .*Did you mean annual_inc"),
        ('"thousands"', '"grand"', "line 12: there is no unit 'grand'"),
        ('"thousands"', '"years"', "line 12: loan_amnt cannot be in years"),
        ('"Account"', "7", "line 10: id has the wrong kind of value"),
        ('["D2"]', "[]", r"line 23: .*column Stage .*'D2'.* Add each to one of the lists under \[statuses\]"),
        ('["D2"]', '["D2", "D3"]', "line 23: the status d3 has two meanings"),
        ('"B-", ', "", "line 3: .*'B-'.* Add each to grades"),
        (', unit = "cents" }\nrec', " }\nrec", "line 18: .*may be in cents"),
        ('dti = "unused"', 'dti = "yes"', 'line 34: a column is "number", "category" or "unused"'),
        ('dti = "unused"', 'Recovered = "number"', "line 34: Recovered is recoveries, which no listing has"),
    ],
)
def test_invalid_mapping_error_names_line_and_remedy(tape, tmp_path, old, new, message):
    with pytest.raises(lc.InputError, match=f"acme.toml, {message}"):
        lc.read_loans(tape, lender=write_mapping(tmp_path, MAPPING.replace(old, new, 1)))


def test_unknown_lender_error_lists_lenders(tape):
    with pytest.raises(lc.InputError, match=r"no lender or mapping file Zopa.* LendingClub, Prosper"):
        lc.read_loans(tape, lender="Zopa")


@pytest.mark.parametrize("lender", BUILTIN_LENDERS, ids=lambda lender: lender.name)
def test_builtin_mappings_are_valid(lender):
    assert validate_mapping_columns(lender) is None
