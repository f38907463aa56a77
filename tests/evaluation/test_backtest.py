"""Metrics, threshold curves and edges, against independent computations."""

import numpy as np
import numpy_financial as npf
import pytest
from pytest import approx
from sklearn import metrics

from lcmodels.evaluation.backtest import SegmentResult, underperforms_pooled
from lcmodels.evaluation.curves import ALL_LOANS, HIGHEST_RATE, compute_threshold_curve
from lcmodels.evaluation.metrics import compute_classification_metrics
from lcmodels.evaluation.pool import FIT_MONTH, Estimate, LoanPool
from lcmodels.evaluation.prediction_intervals import compute_interval_bounds
from lcmodels.loans.lenders.builtin import LENDING_CLUB


def make_pool(loans):
    return LoanPool.from_loans(loans.drop(columns="nar"), LENDING_CLUB.servicing)


def compute_irr(loans, dollars=1):
    return (1 + npf.irr(np.trim_zeros(make_pool(loans).flows.scale(dollars).sum_by_group()[:, 0]))) ** 12 - 1


@pytest.mark.parametrize("cutoff", [0.07, 0.16, 0.5])
def test_classification_metrics_match_scikit_learn(cutoff):
    rng = np.random.default_rng(0)
    risk = rng.beta(1, 4, 2_000).round(2)
    defaulted = (rng.random(2_000) < risk) * 1.0
    confusion = compute_classification_metrics(defaulted, risk).get_confusion_at(cutoff)
    assert confusion.matrix == metrics.confusion_matrix(defaulted, risk >= cutoff, labels=[1, 0]).tolist()
    expected = metrics.classification_report(defaulted, (risk >= cutoff) * 1.0, output_dict=True)
    for row, name in {"default": "1.0", "repaid": "0.0", "weighted": "weighted avg"}.items():
        assert list(confusion.compute_class_metrics()[row].values()) == approx(list(expected[name].values()))


@pytest.mark.parametrize("share", [0.1, 0.5, 1])
def test_curve_point_describes_loans_above_threshold(bundle, holdout_pool, share):
    point = bundle.evaluation.test.results["cashflow"].backtest.curve.at_share(share)
    selected = holdout_pool.loans[holdout_pool.loans["cashflow"] >= point.m]
    assert (point.loans, point.dollars) == (len(selected), approx(selected["loan_amnt"].sum()))
    assert point.annualized == approx(compute_irr(selected))
    assert point.by_balance == approx(compute_irr(selected, selected["loan_amnt"].to_numpy(float)))
    assert (point.default_rate, point.nar) == approx((selected["defaulted"].eq(1).mean(), selected["nar"].mean()))


def test_metrics_are_nan_with_too_few_loans(bundle):
    curve = bundle.evaluation.test.results["cashflow"].backtest.curve
    assert (np.isnan(curve.annualized) == (curve.loans < 30)).all()
    assert np.isnan(curve.flows[:, curve.loans < 30]).all()


def test_edge_matches_direct_computation(holdout_pool):
    loans = holdout_pool.loans[:400]
    ranked = loans.sort_values("cashflow", ascending=False)
    expected = np.mean([compute_irr(ranked[:count]) for count in (20, 40, 100)]) - compute_irr(loans)
    assert make_pool(loans).estimate_edge(loans["cashflow"].to_numpy()).value == approx(expected)


def test_edge_ranks_within_each_period(holdout_pool):
    loans = holdout_pool.loans[:400].assign(**{FIT_MONTH: np.arange(400) % 2})
    shifted = (loans["cashflow"] + loans[FIT_MONTH]).to_numpy()
    ranked = loans.sort_values("cashflow", ascending=False).groupby(FIT_MONTH)
    expected = np.mean([compute_irr(ranked.head(count)) for count in (10, 20, 50)]) - compute_irr(loans)
    assert make_pool(loans).estimate_edge(shifted).value == approx(expected)


def test_constant_score_has_zero_edge(holdout_pool):
    assert holdout_pool.estimate_edge(np.zeros(len(holdout_pool))).value == approx(0, abs=1e-9)


def test_jackknife_margin_matches_bootstrap(holdout_pool):
    bootstrap_returns = [
        make_pool(holdout_pool.loans.sample(frac=1, replace=True, random_state=seed)).annualized for seed in range(80)
    ]
    assert compute_threshold_curve(holdout_pool, holdout_pool.loans["cashflow"].to_numpy()).all_loans.margin == approx(
        2 * np.std(bootstrap_returns), rel=0.35
    )


def test_benchmark_buys_as_many_loans_in_each_period(holdout_pool):
    loans = holdout_pool.loans[:400].assign(**{FIT_MONTH: np.arange(400) % 2})
    loans["int_rate"] += np.arange(400) * 1e-7  # Break ties.
    score = np.isin(np.arange(400), [*range(0, 120, 2), *range(1, 21, 2)]) * 1.0
    curve = compute_threshold_curve(make_pool(loans), score, np.array([1.0, 0.0]))
    is_top = loans.groupby(FIT_MONTH)["int_rate"].rank(ascending=False) <= np.where(loans[FIT_MONTH], 10, 60)
    assert curve.baseline_returns[HIGHEST_RATE] == approx([compute_irr(loans[is_top]), compute_irr(loans)])
    excess_returns = curve.get_excess_returns(1.0)
    assert excess_returns[HIGHEST_RATE].value == approx(compute_irr(loans[score == 1]) - compute_irr(loans[is_top]))
    assert excess_returns[ALL_LOANS].value == approx(compute_irr(loans[score == 1]) - compute_irr(loans))


def test_curve_has_prediction_interval_of_selected_loans(training_result):
    bundle, evaluated = training_result
    point, loans = bundle.evaluation.walk_forward.get_best_deciles()["2015"], evaluated.loans.walk_forward.loans
    selected = loans[(loans["issue_d"].dt.year == 2015) & (loans["cashflow"] >= point.m)]
    low, high = compute_interval_bounds(selected, selected["cashflow"].to_numpy(), np.sum)
    assert (point.predicted_low, point.predicted_high) == approx((low, high))
    assert bundle.summary()["record"]["interval_held"]["2015"] == (low <= point.annualized <= high)


def test_excess_margin_is_paired(holdout_pool):
    curve = compute_threshold_curve(holdout_pool, holdout_pool.loans["cashflow"].to_numpy())
    assert curve.margin[-1] > 0.001
    assert [margin[-1] for margin in curve.excess_margins.values()] == approx([0, 0, 0], abs=1e-7)


def test_interpolated_point_is_near_exact_point(holdout_pool):
    score = holdout_pool.loans["cashflow"].to_numpy()
    m = float(np.median(score)) + 1e-5
    point = compute_threshold_curve(holdout_pool, score).interpolate(m).at(m)
    exact = compute_threshold_curve(holdout_pool, score, np.array([m, -1])).at(m)
    assert point.m == m
    assert (point.share, point.annualized) == (approx(exact.share, abs=0.005), approx(exact.annualized, abs=0.002))


@pytest.mark.parametrize(
    ("edge", "is_flagged"),
    [((0.04, 0.02, 0.06), False), ((0.09, 0.08, 0.1), False), ((-0.01, -0.08, 0.06), True), ((0.01, 0, 0.02), True)],
)
def test_only_worse_vintage_is_flagged(edge, is_flagged):
    segment = SegmentResult("2015", 500, 0.05, Estimate(*edge))
    assert underperforms_pooled(segment, Estimate(0.05, 0.04, 0.06)) == is_flagged
