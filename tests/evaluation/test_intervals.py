"""Margins for groups with few or no defaults."""

import numpy as np
import pandas as pd
import pytest
from msgspec import structs
from pytest import approx
from scipy.stats import binom

import lcmodels as lc
from lcmodels.evaluation.curves import compute_threshold_curve
from lcmodels.evaluation.intervals import compute_default_rate_margin
from lcmodels.training.diagnostics import GroupCalibration, ModelDiagnostics, compute_diagnostics, compute_margin

pytestmark = pytest.mark.slow


def test_margin_of_zero_defaults_comes_from_the_prediction():
    loans = pd.DataFrame(
        {
            "logistic default_probability": np.linspace(0.039, 0.079, 41),
            "defaulted": 0.0,
            "addr_state": pd.Categorical(["NY"] * 41),
        }
    )
    result = compute_diagnostics("logistic", loans, [])
    assert compute_margin("logistic", result, result.groups["addr_state"][0]) == approx(0.072, abs=0.001)


@pytest.mark.parametrize("is_hazard", [False, True])
@pytest.mark.parametrize(("loan_count", "rate"), [(30, 0.003), (41, 0.059), (60, 0.97), (200, 0.01), (2_000, 0.15)])
def test_correct_prediction_is_within_the_margin_95_percent_of_the_time(loan_count, rate, is_hazard):
    distribution = binom(loan_count, rate)
    counts = np.arange(distribution.ppf(1e-5), distribution.ppf(1 - 1e-5) + 1)
    margins = [compute_default_rate_margin(rate, count / loan_count, loan_count, is_hazard) for count in counts]
    assert distribution.pmf(counts)[np.abs(counts / loan_count - rate) <= margins].sum() >= 0.95


def test_margin_of_a_large_group_is_the_normal_approximation():
    assert compute_default_rate_margin(0.1, 0.12, 10_000, is_hazard=False) == approx(0.0059, abs=0.0001)
    assert compute_default_rate_margin(0.1, 0.12, 10_000, is_hazard=True) == approx(0.0062, abs=0.0001)


@pytest.mark.parametrize(
    ("name", "actual", "expected_margin", "is_flagged"),
    [
        ("logistic", 0, "7.2", False),
        ("cashflow", 0, "7.4", False),
        ("ridge", 0.04, "3.3", False),
        ("logistic", 10 / 41, "8.7", True),
    ],
)
def test_model_card_corrects_a_stored_margin(bundle, name, actual, expected_margin, is_flagged):
    group = GroupCalibration("2012", loans=41, predicted=0.059, actual=actual, margin=0.004, selected=0.1)
    stored = ModelDiagnostics(41, "2012", name == "cashflow", {"issue_d": [group]}, [])
    card = lc.model_card(structs.replace(bundle, diagnostics={name: stored}), name)
    assert f"± {expected_margin}" in card
    assert ("missed by more than chance" in card) == is_flagged


def test_return_margin_without_defaults_is_floored(holdout_pool):
    is_selected = np.isin(np.arange(len(holdout_pool)), np.flatnonzero(holdout_pool.loans["defaulted"] == 0)[:41])
    curve = compute_threshold_curve(holdout_pool, is_selected.astype(float), thresholds=np.array([1.0, 0.0]))
    assert (curve.get_point(0).margin, curve.get_point(0).by_balance_margin) == approx((0.0328, 0.0328), abs=1e-4)
    assert curve.all_loans.margin < 0.015
