"""Strategy backtests, default thresholds and account sizing."""

import numpy as np
import pytest
from pytest import approx

import lcmodels as lc
from lcmodels.datasets.simulator import simulate_batches
from lcmodels.evaluation.backtest import run_backtest
from lcmodels.evaluation.curves import compute_threshold_curve
from lcmodels.evaluation.walk_forward import sample_latest_year
from lcmodels.portfolio.filters import parse_filter
from lcmodels.portfolio.sizing import simulate_return_distributions
from lcmodels.portfolio.strategy_backtest import StrategyBacktest
from lcmodels.training import evaluation
from samples import QUICK_SETTINGS, make_loan_frame, read_as_book


@pytest.fixture(scope="module")
def strategy_backtest(training_result):
    return StrategyBacktest.from_evaluation(training_result[1], "cashflow")


@pytest.mark.slow
def test_default_range_is_latest_mostly_realized(bundle, strategy_backtest):
    all_loans = strategy_backtest.unfiltered.curve.all_loans
    assert strategy_backtest.range_name == "2016-2018"
    assert 0.5 <= all_loans.cash_share < 0.7
    assert all_loans.actual_over_expected == approx(1, abs=0.15)
    assert strategy_backtest.unfiltered.treasury == approx(0.019, abs=0.002)
    other_backtest = StrategyBacktest.from_evaluation(
        evaluation.evaluate_bundle(bundle, lc.read_loans(make_loan_frame(3_000, seed=3))), "cashflow", "2017"
    )
    assert "simulated loans issued 2017-01 to 2017-12" in other_backtest.description


def test_ranking_pipeline_is_last_walk_forward_fit(bundle):
    assert bundle.walk_forward_fits[-1].pipeline is bundle.get_ranking_pipeline("cashflow")
    assert np.all(np.diff([refit.month for refit in bundle.walk_forward_fits]) > 0)


@pytest.mark.slow
def test_loaded_model_reproduces_walk_forward(bundle, model_file, book):
    recomputed = lc.evaluate(lc.load_model(model_file), book).summary()["record"]
    np.testing.assert_equal(recomputed, bundle.summary()["record"])


@pytest.mark.slow
def test_walk_forward_matches_purchase_backtest(book):
    ranges, purchases = (
        lc.train(book, lc.Settings(models=("cashflow",))).evaluation.walk_forward.ranges,
        lc.walk_forward(book),
    )
    full_backtest = max(
        ranges.values(), key=lambda vintage_range: vintage_range.last_year - vintage_range.first_year
    ).backtest
    assert (purchases.edge, purchases.everything) == (
        full_backtest.edge,
        approx(full_backtest.curve.all_loans.annualized),
    )


@pytest.mark.slow
def test_short_history_falls_back_to_holdout(tmp_path):
    table = make_loan_frame(30_000)
    bundle = lc.train(
        read_as_book(table[table["issue_d"].isin(["Jan-2014", "Feb-2014", "Mar-2014"])], tmp_path), QUICK_SETTINGS
    )
    assert bundle.evaluation.walk_forward is None
    assert (
        "Holdout test"
        in StrategyBacktest.from_evaluation(
            evaluation.EvaluationWithLoans(bundle.evaluation, evaluation.EvaluatedLoans()), "cashflow"
        ).description
    )


@pytest.mark.parametrize("by", ["cashflow", "ridge"])
def test_default_threshold_selects_top_decile(bundle, book, by):
    scores = bundle.get_ranking_pipeline(by).score([by], sample_latest_year(book))[by]["expected_return"]
    assert np.mean(scores >= bundle.suggest_threshold(by)) == approx(0.1, abs=0.01)
    assert 0.05 < lc.rank(bundle, make_loan_frame(2_000, listing=True), lc.Strategy(by)).selected_share < 0.2


def test_top_share_sets_threshold(bundle, listing):
    ranking = lc.rank(bundle, listing, lc.Strategy(top=0.25))
    assert ranking.table["selected"].tolist() == [True] * 75 + [False] * 225
    assert ranking.threshold == ranking.table["expected_return"].iloc[74]


def test_filtered_backtest_matches_manual_subset(strategy_backtest):
    pool, loans = strategy_backtest.pool, strategy_backtest.pool.loans
    strategy = lc.Strategy("cashflow", 0.0512, tuple(parse_filter(text, loans) for text in ["grade<E", "dti<=0.3"]))
    subset = pool.take(((loans["grade"] < "E") & (loans["dti"] <= 0.3)).to_numpy())
    score = subset.loans["cashflow"].to_numpy()
    expected = run_backtest(subset, score, compute_threshold_curve(subset, score, np.array([0.0512, -1]), len(pool)))
    point, selected = strategy_backtest.get_point(strategy), strategy_backtest.select_loans(strategy)
    assert strategy_backtest.get_backtest(strategy).edge == expected.edge is not None
    assert point == approx(expected.curve.at(0.0512))
    assert (point.loans, point.share, point.annualized) == approx(
        (len(selected), len(selected) / len(pool), selected.annualized)
    )


def test_return_range_shrinks_with_square_root_of_note_count(holdout_pool):
    distributions = simulate_return_distributions(holdout_pool, note_count=4_000)
    assert [distribution.note_count for distribution in distributions] == [25, 100, 250, 1_000, 4_000]
    assert distributions[0].high - distributions[0].low == approx(
        2 * (distributions[1].high - distributions[1].low), rel=0.2
    )
    assert distributions[-1].median == approx(holdout_pool.annualized, abs=0.002)


@pytest.mark.slow
def test_walk_forward_keeps_other_lenders_grades(bundle):
    prosper_book = lc.read_loans(next(simulate_batches(4_000, lender="Prosper")).rows)
    scored = evaluation.evaluate_bundle(bundle, prosper_book, other_lender=True).loans.walk_forward.loans.set_index(
        "id"
    )
    assert scored["grade"].tolist() == prosper_book.loans.set_index("id")["grade"][scored.index].tolist()
    assert "HR" in set(scored["grade"])
