import dataclasses

import numpy as np
import pandas as pd
import pytest
from msgspec import structs
from pytest import approx

import lcmodels as lc
from lcmodels.datasets.payments import RECOVERY_RATE
from lcmodels.datasets.simulator import simulate_batches
from lcmodels.finance.projection import Assumptions, Position, project_cash_flows
from lcmodels.finance.returns import solve_yield
from lcmodels.finance.series.rates import get_treasury_yield
from lcmodels.models.cash_flow_model import CashFlowModel
from lcmodels.models.hazard import VintageEffects, get_risk_free_rate

pytestmark = pytest.mark.slow

LOAN_COUNT = 40_000
IS_TRAINING = np.arange(LOAN_COUNT) % 8 > 0


@pytest.fixture(scope="module")
def ground_truth(tmp_path_factory):
    """A book, and the projection default probability and expected return of its holdout loans."""
    batch, path = next(simulate_batches(LOAN_COUNT, seed=5)), tmp_path_factory.mktemp("truth") / "loans.csv"
    batch.rows.write_csv(path)
    book = lc.read_loans(path)
    position = Position.at_origination(book.loans["int_rate"].to_numpy(), book.loans["term"].to_numpy())
    projection = project_cash_flows(
        position, Assumptions(batch.default_hazard, batch.prepay_hazard, RECOVERY_RATE), book.lender.servicing
    )
    return book, projection.default_probability[~IS_TRAINING], solve_yield(projection.cash[:, ~IS_TRAINING], 1.0)


def fit_cash_flow_model(book, **options):
    return CashFlowModel(**options).fit(book, mask=IS_TRAINING).pipeline_


@pytest.fixture(scope="module")
def pipeline(ground_truth):
    return fit_cash_flow_model(ground_truth[0])


def score_holdout(pipeline, loans):
    actual = pipeline.score(["cashflow"], loans[~IS_TRAINING])["cashflow"]
    return actual["default_probability"], actual["expected_return"]


@pytest.mark.parametrize("max_loans", [None, 12_000], ids=["all loans", "weighted sample"])
def test_recovers_true_risk_from_censored_loans(ground_truth, pipeline, max_loans):
    book, true_risk, true_return = ground_truth
    assert book.loans["defaulted"].isna().mean() > 0.35
    risk, predicted_return = score_holdout(
        fit_cash_flow_model(book, max_loans=max_loans) if max_loans else pipeline, book.loans
    )
    assert risk.mean() == approx(true_risk.mean(), abs=0.01)
    assert predicted_return.mean() == approx(true_return.mean(), abs=0.005)
    assert np.corrcoef(risk, true_risk)[0, 1] > 0.9
    is_top_decile = predicted_return >= np.quantile(predicted_return, 0.9)
    assert predicted_return[is_top_decile].mean() == approx(
        true_return[is_top_decile].mean(), abs=0.015
    )  # It varies by 0.01 between seeds.


@pytest.mark.parametrize("grade_columns", [["grade"], []], ids=["rate, term and grade", "rate and term"])
def test_pricing_columns_alone_are_calibrated(ground_truth, pipeline, grade_columns):
    book, true_risk, _ = ground_truth
    risk, _ = score_holdout(pipeline, book.loans[["int_rate", "term", *grade_columns]])
    assert risk.mean() == approx(true_risk.mean(), abs=0.012)
    for tercile in np.array_split(np.argsort(book.loans["int_rate"].to_numpy()[~IS_TRAINING]), 3):
        assert risk[tercile].mean() == approx(true_risk[tercile].mean(), rel=0.15)


@pytest.mark.slow
def test_uninformative_rate_is_ignored(ground_truth):
    book, true_risk, _ = ground_truth
    rate = np.random.default_rng(0).uniform(0.01, 0.36, LOAN_COUNT)
    loans = book.loans.drop(columns=["grade", "sub_grade"]).assign(int_rate=rate)
    risk, _ = score_holdout(fit_cash_flow_model(dataclasses.replace(book, loans=loans)), loans)
    for tercile in np.array_split(np.argsort(rate[~IS_TRAINING]), 3):
        assert risk[tercile].mean() == approx(true_risk[tercile].mean(), rel=0.2)


def test_shrinkage_narrows_scores_and_nearly_keeps_their_order(ground_truth, pipeline):
    model, features = pipeline.models["cashflow"].model, pipeline.encoder.transform(ground_truth[0].loans[~IS_TRAINING])
    unshrunk_model = structs.replace(model, default=structs.replace(model.default, shrinkage=None))
    shrunk, unshrunk = (
        item.compute_scores(item.predict_margins(features), features)["expected_return"]
        for item in (model, unshrunk_model)
    )
    is_top_decile = unshrunk >= np.quantile(unshrunk, 0.9)
    retained_share = (shrunk[is_top_decile].mean() - unshrunk.mean()) / (
        unshrunk[is_top_decile].mean() - unshrunk.mean()
    )
    assert 0.15 < model.default.shrinkage.share <= 0.25
    assert retained_share == approx(1 - model.default.shrinkage.share, abs=0.05)
    assert np.mean(shrunk[is_top_decile] >= np.quantile(shrunk, 0.9)) > 0.9
    assert shrunk.mean() == approx(unshrunk.mean(), abs=0.003)


def test_risk_free_rate_is_last_published():
    march, far_future = pd.Period("2015-03").ordinal, pd.Period("2040-01").ordinal
    actual = get_risk_free_rate(np.array([march, far_future, np.nan]))
    np.testing.assert_equal(actual, get_treasury_yield(np.array([march - 1, pd.Period("2025-07").ordinal, np.nan])))


def test_bundle_has_holdout_and_production_pipelines(bundle):
    assert bundle.get_ranking_pipeline("cashflow") is bundle.production_pipeline
    assert bundle.production_pipeline.training_loan_count > 5 * bundle.holdout_pipelines[-1].training_loan_count
    assert bundle.evaluation.test.results["cashflow"].regression.r2 < 0.1  # More would indicate a leak.


def test_real_loans_beat_baselines(data_directory):
    book = lc.read_loans(data_directory / "history/LoanStats3a.csv.zip")
    models = ("cashflow", "logistic", "xgboost-classifier")
    results = lc.train(book, lc.Settings(models=models, test_from="2011-05")).evaluation.test.results
    auc = {name: result.classification.auc for name, result in results.items()}
    assert auc["sub-grade"] == approx(0.664, abs=0.001)
    assert max(auc["logistic"], auc["xgboost-classifier"]) >= 0.695
    assert auc["sub-grade"] + 0.035 <= auc["cashflow"] < 0.76
    assert results["cashflow"].backtest.edge.value > 0.045
    assert all(edge.low > 0 for edge in results["cashflow"].backtest.over_rivals.values())


def test_vintage_effect_applies_to_seasoned_loans_only():
    vintages = VintageEffects(months=[100, 112], excess=[0.2, -0.1])
    listing_months, age = np.array([106, 120, 120, 130, 200, np.nan]), np.array([20, 5, 0, 5, 5, 5])
    assert vintages.get_seasoned_excess(listing_months, age) == approx([0.05, -0.1, 0, -0.05, 0, 0])
