"""Target inference, row filtering and feature selection for labelled tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lcmodels as lc
from lcmodels.exceptions import Remedy
from lcmodels.io.parsing.column_names import find_score_columns, is_post_origination_column
from lcmodels.io.parsing.targets import AmbiguousTargetError
from samples import make_loan_frame, read_as_book, write_csv

LOGISTIC = lc.Settings(models=("logistic",))


def get_case_path(number):
    return next((Path(__file__).parents[2] / "cases").glob(f"{number:02}_*"))


def make_table(outcomes, name="y"):
    """Return a table whose target has each value in outcomes (value -> row count), and two random features."""
    values = [value for value, count in outcomes.items() for _ in range(count)]
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.normal(size=(len(values), 2)).round(3), columns=["a", "b"]).assign(**{name: values})


@pytest.mark.parametrize(
    ("number", "target", "default_value", "default_count"), [(1, "default", "2", 121), (2, "loan_status", "0", 95)]
)
def test_majority_positive_target_requires_default_value(number, target, default_value, default_count):
    with pytest.raises(AmbiguousTargetError, match="may well mean repaid") as error:
        lc.read_loans(get_case_path(number), target)
    assert default_value in error.value.values
    assert error.value.remedies == (Remedy.DEFAULT_VALUE,)
    assert lc.read_loans(get_case_path(number), target, default_value).loans["defaulted"].sum() == default_count


@pytest.mark.parametrize(
    ("outcomes", "name", "expected"),
    [
        ({0: 50, 1: 50}, "y", "1"),
        ({-1: 80, 1: 20}, "y", "1"),
        ({2: 80, 1: 20}, "y", "1"),
        ({"good": 20, "bad": 80}, "y", "bad"),
        ({"Fully Paid": 45, "gone": 55}, "y", "gone"),
        ({"low_risk": 80, "high_risk": 20}, "y", "high_risk"),
        ({"None": 80, "Arrears": 20}, "y", "arrears"),
        ({0: 84, 1: 16}, "not.fully.paid", "1"),
        ({"yes": 80, "no": 20}, "y", None),
        ({True: 70, False: 30}, "y", None),
        ({1: 52, 2: 48}, "y", None),
        ({"red": 52, "blue": 48}, "y", None),
        ({0: 50, 1: 50}, "repaid", None),
        ({"Fully Paid": 80, "Current": 20}, "y", None),
    ],
)
def test_default_value_is_inferred_only_if_unambiguous(outcomes, name, expected):
    if expected is None:
        with pytest.raises(AmbiguousTargetError):
            lc.read_loans(make_table(outcomes, name), name)
    else:
        assert lc.read_loans(make_table(outcomes, name), name).target.default_means == expected


def test_stray_target_value_is_dropped_and_counted():
    book = lc.read_loans(get_case_path(3), "Status", 2)
    assert (len(book.loans), book.loans["defaulted"].sum()) == (199, 59)
    assert book.files[0].rows_left_out == {"a stray value of Status (0)": 1}
    with pytest.raises(AmbiguousTargetError):
        lc.read_loans(get_case_path(3), "Status")


@pytest.mark.parametrize("default_value", [None, "Chargedoff", "chargedoff, defaulted"])
def test_statuses_label_closed_loans_only(default_value):
    defaulted = lc.read_loans(get_case_path(9), "LoanStatus", default_value).loans["defaulted"]
    assert ((defaulted == 1).sum(), (defaulted == 0).sum(), defaulted.isna().sum()) == (39, 51, 30)


def test_history_with_open_loans_rejects_target(tmp_path):
    with pytest.raises(lc.InputError, match="Load it with no target"):
        read_as_book(make_loan_frame(300), tmp_path, target="loan_status")


def test_loss_target_tolerates_only_rare_gains():
    loans = lc.read_loans(get_case_path(10), "net_loss").loans
    assert (len(loans), loans["loss"][0], loans["defaulted"].sum()) == (120, 0, 37)
    with pytest.raises(lc.InputError, match="different values"):
        lc.read_loans(make_table({0: 40, -5: 15, -9: 15, 7: 15, 8: 15}), "y")


def test_none_is_category_in_text_and_missing_in_numbers():
    bundle = lc.train(lc.read_loans(get_case_path(4), "bad"), LOGISTIC)
    levels = {variable.name: variable.levels for variable in bundle.pipelines[0].encoder.variables}
    assert levels["table:other_plan"] == ["bank", "none"]
    rows = make_table({0: 30, 1: 10}).assign(c=["None", *range(7, 85, 2)])
    assert lc.read_loans(rows, "y").loans["table:c"].isna().sum() == 1


@pytest.mark.parametrize("number", [11, 14])
def test_space_separator_and_two_cell_rows(number):
    assert len(lc.read_loans(get_case_path(number), "bad").loans) == 30


@pytest.mark.parametrize("footer", ["Total,123456", "Exported on,2024-01-31", "30 rows", "Total,1,2,3,,,,,,,,,"])
def test_footer_is_skipped(tmp_path, footer):
    (tmp_path / "noted.csv").write_text(f"{get_case_path(14).read_text()}{footer}\n")
    book = lc.read_loans(tmp_path / "noted.csv", "bad")
    assert (len(book.loans), book.warnings) == (30, [])


@pytest.mark.parametrize("name", ["LP_CustomerPrincipalPayments", "field_7"])
def test_payment_column_is_excluded_under_any_name(name):
    rows = pd.read_csv(get_case_path(18)).rename(columns={"LP_CustomerPrincipalPayments": name})
    bundle = lc.train(lc.read_loans(rows, "bad"), LOGISTIC)
    assert list(bundle.left_out) == [name]


def test_prior_loan_payments_are_not_post_origination():
    assert all(
        map(
            is_post_origination_column,
            ["Principal Paid", "paid_total", "RecoveryAmount", "ClosedDate", "LP_ServiceFees"],
        )
    )
    prior_columns = [
        "PAY_AMT1",
        "OnTimeProsperPayments",
        "ProsperPrincipalOutstanding",
        "prior_amount_repaid",
        "interest",
    ]
    assert not any(map(is_post_origination_column, prior_columns))


@pytest.mark.parametrize("ids", [None, "same", "fresh"])
def test_duplicate_rows_count_once(ids):
    rows = make_table({0: 400, 1: 100})
    rows = rows.assign(id=rows.index + 70) if ids else rows
    with_duplicates = pd.concat([rows, rows[rows["y"] == 1], rows[:3]], ignore_index=True)
    book = lc.read_loans(with_duplicates.assign(id=with_duplicates.index) if ids == "fresh" else with_duplicates, "y")
    assert (len(book.loans), book.duplicate_count, book.loans["defaulted"].mean()) == (500, 103, 0.2)


def test_repeated_id_is_not_a_feature():
    rows = make_table({0: 80, 1: 20}).assign(customer_id=np.arange(100) * 7)
    book = lc.read_loans(rows.loc[rows.index.repeat(3)], "y")
    assert (len(book.loans), "table:customer_id" in book.loans) == (100, False)


def test_chance_matches_are_not_duplicates():
    rng = np.random.default_rng(1)
    coarse = pd.DataFrame({"a": rng.integers(30, size=2000), "b": rng.integers(40, size=2000)})
    one_hot = pd.get_dummies(coarse["a"], prefix="a", dtype=int).join(
        pd.get_dummies(coarse["b"], prefix="b", dtype=int)
    )
    for rows in (coarse, one_hot):
        assert lc.read_loans(rows.assign(y=rng.random(2000) < 0.2), "y").duplicate_count == 0


def test_user_score_is_not_a_feature(tmp_path):
    rows = make_table({0: 150, 1: 50}).rename(columns={"b": "My score"})
    book = read_as_book(rows, tmp_path, target="y", extra=["my score"])
    np.testing.assert_array_equal(book.loans["score:my score"], rows["My score"])
    assert lc.train(book, LOGISTIC).columns == ["table:a"]
    with pytest.raises(lc.InputError, match="no column named theirs"):
        read_as_book(rows, tmp_path, target="y", extra=["theirs"])


def test_user_score_stays_aligned_with_history(tmp_path):
    rows = make_loan_frame(60).assign(mine=np.arange(60) / 8, remark="x")
    rows.loc[3, "term"] = None
    loans = read_as_book(rows, tmp_path, extra=["mine", "int_rate"]).loans
    np.testing.assert_array_equal(loans["score:mine"], rows["mine"].drop(3))
    np.testing.assert_allclose(loans["score:int_rate"], 100 * loans["int_rate"])
    assert find_score_columns(write_csv(rows, tmp_path)) == ["mine"]


def test_units_row_is_skipped():
    rows = pd.concat([pd.DataFrame({"a": ["years"], "b": [None]}), make_table({0: 30, 1: 10})])
    assert len(lc.read_loans(rows, "y").loans) == 40


def test_column_names_match_case_insensitively():
    rows = make_table({0: 30, 1: 10})
    loans = lc.read_loans([rows[::2], rows[1::2].rename(columns=str.upper)], "y").loans
    assert (list(loans.filter(like="table:")), loans["table:a"].count()) == (["table:a", "table:b"], 40)


def test_conflicting_dtypes_are_rejected():
    rows = make_table({0: 30, 1: 10})
    with pytest.raises(lc.InputError, match="column b holds numbers"):
        lc.read_loans([rows, rows.assign(b="x")], "y")
