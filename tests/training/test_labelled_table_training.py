"""Training on a labelled table that is no lender's loan history."""

import numpy as np
import pytest

import lcmodels as lc
from lcmodels.datasets.loss_table import GROUP_SIZE, simulate_loss_table
from lcmodels.preprocessing.exclusion import RemovalReason
from samples import make_loan_frame, read_as_book, write_csv

WU_SETTINGS = lc.Settings("wu", trees=20)


@pytest.fixture(scope="module")
def table():
    return simulate_loss_table(3_000, 60).to_pandas()


def test_wu_keeps_one_column_per_collinear_group(table, tmp_path):
    bundle = lc.train(read_as_book(table.assign(blank=None), tmp_path, target="loss"), WU_SETTINGS)
    feature_indices = [int(name[1:]) - 1 for name in bundle.summary()["features"]]
    assert [index // GROUP_SIZE for index in feature_indices if index < 36] == list(range(9))
    assert [bundle.left_out[name] for name in ("id", "f2", "f60", "blank")] == [
        "an identifier",
        "VIF above 10",
        "constant",
        "empty",
    ]


@pytest.mark.slow
def test_loss_target_predicts_expected_loss(table, tmp_path):
    bundle = lc.train(read_as_book(table, tmp_path, target="loss"), WU_SETTINGS)
    assert bundle.target.is_loss
    assert bundle.evaluation.test.results["always-repaid"].loss_mae == pytest.approx(table["loss"].mean(), rel=0.35)
    lc.save_model(bundle, tmp_path / "table.lcm")
    bundle = lc.load_model(tmp_path / "table.lcm")
    ranked = lc.rank(bundle, lc.read_listings(write_csv(table.drop(columns="loss")[:50], tmp_path), bundle)).table
    assert ranked["default_probability"].is_monotonic_increasing
    np.testing.assert_allclose(
        ranked["expected_loss"], ranked["default_probability"] * ranked["loss_given_default"], atol=1e-4
    )
    with pytest.raises(lc.InputError, match="payment"):
        lc.train(read_as_book(table, tmp_path, target="loss"), lc.Settings(models=("cashflow",)))


@pytest.mark.slow
def test_leaking_and_post_issue_columns_are_excluded(table, tmp_path):
    is_default = table["loss"] > 0
    rows = table.drop(columns="loss").assign(
        y=is_default * 1, sent=np.where(is_default, "agency", None), recoveries=table["f1"]
    )
    bundle = lc.train(read_as_book(rows, tmp_path, target="y"), WU_SETTINGS)
    assert bundle.left_out["sent"] == RemovalReason.LEAKS_TARGET
    assert bundle.left_out["recoveries"] == "known only after the loan was issued"


@pytest.mark.parametrize(
    ("values", "default_value", "expected"), [((0, 1), None, "1"), ((0, 1), "0", "0"), (("good", "bad"), None, "bad")]
)
def test_default_value_selects_positive_class(table, tmp_path, values, default_value, expected):
    rows = table.assign(loss=np.where(table["loss"] > 0, values[1], values[0]))
    book = read_as_book(rows, tmp_path, target="loss", default_value=default_value)
    assert book.target.default_means == expected
    assert book.loans["defaulted"].sum() == (rows["loss"].astype(str) == expected).sum()


def test_history_without_payments_trains_only_classifiers(tmp_path):
    columns = ["loan_amnt", "term", "int_rate", "grade", "annual_inc", "loan_status"]
    bundle = lc.train(read_as_book(make_loan_frame(2_000)[columns], tmp_path), lc.Settings(trees=10))
    assert bundle.model_names == ["xgboost-classifier", "forest-classifier", "logistic"]
    assert "maturity could not be checked" in " ".join(bundle.evaluation.notes)
