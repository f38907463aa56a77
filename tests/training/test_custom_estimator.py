"""Evaluating custom scores and scikit-learn estimators."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import lcmodels as lc
from lcmodels.cli import main
from lcmodels.evaluation.curves import HIGHEST_RATE
from lcmodels.models.cash_flow_model import CashFlowModel
from lcmodels.preprocessing.loan_encoder import LoanEncoder

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def frame(history_file):
    return pd.read_csv(history_file)


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1, 1e-7, 1e6])
def test_rate_score_matches_highest_rate_benchmark(frame, scale):
    evaluation = lc.evaluate(None, frame.copy().assign(mine=frame["int_rate"] * scale), score=["mine", "int_rate"])
    for name in ("mine", "int_rate"):
        backtest = evaluation.test.results[name].backtest
        assert backtest.over_rivals[HIGHEST_RATE].value == approx(0, abs=1e-9)
        np.testing.assert_allclose(backtest.curve.annualized, backtest.curve.baseline_returns[HIGHEST_RATE], atol=1e-9)
        assert len(np.unique(backtest.curve.loans)) > 50


@pytest.mark.slow
def test_score_and_model_share_exported_test_loans(frame, model_file, bundle, tmp_path):
    frame.copy().assign(**{"my score": -frame["dti"]}).to_csv(file := tmp_path / "scored.csv", index=False)
    assert main(["evaluate", str(file), f"--model={model_file}", "--score=my score", f"--out={tmp_path}/out.csv"]) == 0
    evaluation, loans = lc.evaluate(bundle, file, score="my score"), pd.read_csv(tmp_path / "out.csv")
    assert len(loans) == evaluation.test.loan_count < bundle.evaluation.test.loan_count
    assert "without a score" in " ".join(evaluation.notes)
    point = evaluation.test.results["cashflow"].backtest.curve.at_share(0.3)
    assert loans["defaulted"][loans["cashflow"] >= point.m].eq(1).mean() == approx(point.default_rate)
    assert loans["my score score"].max() <= 0


def test_estimator_uses_builtin_split_and_features(bundle, book):
    builtin_results, custom_results = (
        bundle.evaluation.test.results,
        lc.evaluate(LogisticRegression(alpha=60, max_iter=1000), book).test.results,
    )
    assert custom_results["LogisticRegression"].classification.auc == approx(
        builtin_results["logistic"].classification.auc, abs=0.002
    )
    assert custom_results["LogisticRegression"].backtest.edge is not None
    assert lc.evaluate(Ridge(1000), book).test.results["Ridge"].regression.r2 == approx(
        builtin_results["ridge"].regression.r2, abs=0.001
    )


def test_column_transformer_reads_only_listing_columns(book):
    def make_model(column):
        columns = make_column_transformer((OneHotEncoder(), ["grade"]), (SimpleImputer(), [column]))
        return make_pipeline(columns, LogisticRegression())

    assert 0.55 < lc.evaluate(make_model("dti"), book).summary()["models"]["Pipeline"]["test"]["auc"] < 0.76
    with pytest.raises(ValueError, match="column"):
        lc.evaluate(make_model("recoveries"), book)


def test_loan_encoder_pipeline_matches_implicit_encoding(book):
    settings = lc.Settings(exclude=("dti",))
    explicit = lc.evaluate(make_pipeline(LoanEncoder(), Ridge(1000)), book, settings=settings).test.results["Pipeline"]
    implicit = lc.evaluate(Ridge(1000), book, settings=settings).test.results["Ridge"]
    assert explicit.regression.r2 == approx(implicit.regression.r2, abs=1e-5)


def test_cash_flow_model_matches_the_trained_one(bundle, book):
    result = lc.evaluate(CashFlowModel(trees=bundle.settings.trees), book).test.results["CashFlowModel"]
    np.testing.assert_equal(result.summary(), bundle.evaluation.test.results["cashflow"].summary())


def test_estimator_cannot_be_saved(tmp_path):
    with pytest.raises(lc.InputError, match="pickle"):
        lc.save_model(Ridge(), tmp_path / "mine.lcm")


def test_results_have_compact_notebook_display(bundle, book, listing):
    ranking = lc.rank(bundle, listing)
    for result in (
        book,
        bundle,
        bundle.evaluation,
        ranking,
        lc.order(ranking, lc.Mandate(500)),
        lc.value(bundle, book),
    ):
        assert "<table" in result._repr_html_()
        assert "imulated" in repr(result)
        assert len(repr(result)) < 5_000


def test_small_test_set_is_not_split_by_maturity(book):
    matured = book.loans[book.loans["standing"] == "matured"].sort_values("issue_d")
    subset = pd.concat([matured.head(25), matured.tail(20), book.loans[book.loans["term"] == 60].head(1)])
    subset = replace(book, loans=subset.drop_duplicates("id", ignore_index=True))
    assert lc.evaluate(None, subset, score="int_rate").test.loan_count >= 45
