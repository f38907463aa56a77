"""The default models on labelled tables of unknown columns."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

import lcmodels as lc
from lcmodels.evaluation.splits import split_book
from lcmodels.loans.columns import select_listing_columns
from lcmodels.preprocessing.custom_columns import find_missing_value_codes
from samples import read_as_book, write_csv

CASES = Path(__file__).parents[1] / "cases"


def compute_test_auc(book, name, seed=0):
    return lc.train(book, lc.Settings(models=(name,), seed=seed)).evaluation.test.results[name].classification.auc


def compute_gain_over_default_xgboost(book, seed_count):
    matrix = pd.get_dummies(book.loans[select_listing_columns(book.loans)]).to_numpy(float)
    labels = book.loans["defaulted"]
    gains = []
    for seed in range(seed_count):
        split = split_book(book, lc.Settings(seed=seed))
        baseline = XGBClassifier().fit(matrix[split.train], labels[split.train]).predict_proba(matrix[split.test])[:, 1]
        gains.append(compute_test_auc(book, "xgboost-classifier", seed) - roc_auc_score(labels[split.test], baseline))
    return np.mean(gains)


def make_informative_missing_table(row_count=1_500):
    rng = np.random.default_rng(0)
    income = rng.lognormal(10, 0.5, row_count).round()
    labels = rng.random(row_count) < expit(9 - np.log(income))
    ratio = np.where(rng.random(row_count) < np.where(labels, 0.6, 0.1), np.nan, rng.normal(34, 6, row_count))
    job = np.where(rng.random(row_count) < np.where(labels, 0.01, 0.15), None, rng.choice(["a", "b", "c"], row_count))
    return pd.DataFrame({"income": income, "ratio": ratio, "job": job, "bad": labels.astype(int)})


@pytest.mark.slow
@pytest.mark.parametrize("case", ["16_small_table_flat_xgboost.csv", "17_sharp_rules_underfit.csv"])
def test_xgboost_matches_default_xgboost(case):
    assert compute_gain_over_default_xgboost(lc.read_loans(CASES / case, target="bad"), seed_count=3) > -0.005


def test_xgboost_beats_default_xgboost_on_noisy_table(data_directory):
    assert (
        compute_gain_over_default_xgboost(
            lc.read_loans(data_directory / "other/home_credit.tsv", target="TARGET"), seed_count=1
        )
        > 0
    )


def test_missing_indicator_ignores_absent_column(tmp_path):
    table = make_informative_missing_table()
    bundle = lc.train(read_as_book(table, tmp_path, target="bad"))
    for name in bundle.model_names:
        assert bundle.evaluation.test.results[name].classification.auc > 0.78
        ranking = lc.rank(
            bundle, lc.read_listings(write_csv(table.drop(columns="ratio"), tmp_path), bundle), lc.Strategy(name)
        )
        assert ranking.table["default_probability"].mean() < 1.3 * table["bad"].mean()


def test_missing_value_code_matches_blank():
    coded, blanked = (
        lc.read_loans(CASES / f"15_missing_code{suffix}.csv", target="bad") for suffix in ("", "_blanked")
    )
    assert compute_test_auc(coded, "logistic") == pytest.approx(compute_test_auc(blanked, "logistic"), abs=0.015)
    assert compute_test_auc(coded, "logistic") > 0.82


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([-9999, -9999, *range(500, 800)], [-9999]),
        ([-9, -9, -8, -8, -7, -7, *range(100)], [-9, -8, -7]),
        ([96, 96, 98, 98, *range(14)], [96, 98]),
        ([365243, 365243, *range(-9000, 0, 7)], [365243]),
        ([-1, -1, 999, 999, *range(900)], [-1, 999]),
        ([0, 0, 1, 1], []),
        ([*range(-50, 50), *range(-50, 50)], []),
        ([5000, *range(100)], []),  # A single outlier is not a code.
    ],
)
def test_find_missing_value_codes(values, expected):
    assert find_missing_value_codes(np.array(values, dtype=float)) == expected
