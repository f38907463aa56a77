"""Column names are matched by whole words, and bare numbers are read in the right unit."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lcmodels as lc
from lcmodels.io.parsing.labelled_tables import parse_labelled_table
from lcmodels.io.parsing.targets import AmbiguousTargetError
from lcmodels.loans.statuses import VERY_LATE, parse_status

STATUS_CODES = Path(__file__).parents[2] / "cases/tapes/09_four_status_codes.csv"


def make_table(**columns):
    return pd.DataFrame({"salary": np.random.default_rng(0).uniform(1, 9, 100), **columns})


def read_employment(column_name, cells):
    listing = pd.DataFrame({"loan_amnt": 5000, "term": 36, "int_rate": 9.5, "grade": "B", column_name: cells})
    return lc.read_loans(listing.assign(id=range(len(cells)))).loans["emp_length"].tolist()


@pytest.mark.parametrize(
    "column_name",
    [
        "account_repaid",
        "note_paid",
        "NotePaid",
        "fund_paid",
        "announced_good",
        "FULLYPAID",
        "no_default",
        "paid_or_not",
    ],
)
def test_target_named_for_repayment_requires_default_value(column_name):
    with pytest.raises(AmbiguousTargetError, match="named as if 1 meant repaid"):
        parse_labelled_table([make_table(**{column_name: [1] * 45 + [0] * 55})], column_name)


@pytest.mark.parametrize(
    "column_name", ["not.fully.paid", "unpaid", "NOTPAID", "isUnpaid", "goods_seized", "default_or_not", "bad_loan"]
)
def test_target_named_for_default_is_a_default_flag(column_name):
    book = parse_labelled_table([make_table(**{column_name: [1] * 45 + [0] * 55})], column_name)
    assert book.loans["defaulted"].sum() == 45


@pytest.mark.parametrize(("default_value", "expected_codes"), [("B,D", ["B", "D"]), ("d", ["D"])])
def test_default_value_selects_among_several_codes(default_value, expected_codes):
    book = parse_labelled_table([STATUS_CODES], "outcome", default_value)
    assert book.loans["defaulted"].tolist() == pd.read_csv(STATUS_CODES)["outcome"].isin(expected_codes).tolist()
    assert "these count as defaults" in book.files[0].notes[0]


def test_default_value_leaves_open_loans_unlabelled():
    book = parse_labelled_table([make_table(y=["X", "A", "C", "Current"] * 25)], "y", "X")
    assert book.loans["defaulted"][:4].tolist() == pytest.approx([1, 0, 0, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("column_name", "divisor"), [("affordability_index", 1), ("Price Index", 7), ("risk_number", 7.5)]
)
def test_measurement_is_a_feature_and_not_the_id(column_name, divisor):
    measurements = np.random.default_rng(1).permutation(1000)[:100] / divisor
    loans = parse_labelled_table([make_table(**{column_name: measurements, "y": [0, 0, 0, 1] * 25})], "y").loans
    assert "id" not in loans and loans[f"table:{column_name}"].tolist() == pytest.approx(measurements)


def test_id_column_is_chosen_by_whole_word():
    numbers = np.random.default_rng(1).permutation(100)
    table = make_table(provider_number=numbers + 500, client_id=numbers, y=[0, 0, 0, 1] * 25)
    assert parse_labelled_table([table], "y").loans["id"].tolist() == numbers.astype(str).tolist()


def test_lateness_is_matched_by_whole_word():
    assert [parse_status(text) for text in ("Escalated 45", "DaysLate45", "45DPD")] == [None, VERY_LATE, VERY_LATE]


@pytest.mark.parametrize(
    ("column_name", "cells"),
    [
        ("emp_length", [1, 3, 5, 10]),
        ("emp_length", ["1.0", "3.0", "5.0", "10+"]),
        ("Employment Length", [1, 3, 5, 10]),
        ("emp_length", [14, 40, 60, 130]),
        ("EMPLOYMENT_LENGTH", [12, 36, 60, 120]),
    ],
)
def test_employment_length_unit_is_inferred(column_name, cells):
    assert read_employment(column_name, cells) == ["1 year", "3 years", "5 years", "10+ years"]


def test_api_employment_length_is_always_months():
    assert read_employment("empLength", [6]) == ["< 1 year"]


def test_ambiguous_employment_length_is_refused():
    with pytest.raises(lc.InputError, match="emp_length has numbers up to 25, which could be months or years"):
        read_employment("emp_length", [1, 3, 14, 25])
