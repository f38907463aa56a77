import msgspec
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.preprocessing import scale
from statsmodels.stats.outliers_influence import variance_inflation_factor

import lcmodels as lc
from lcmodels.evaluation.splits import split_book
from lcmodels.loans.payments import compute_nar
from lcmodels.preprocessing.collinearity import compute_correlations, count_principal_components, select_by_vif
from lcmodels.preprocessing.recipes import RECIPES
from lcmodels.resources import ARTIFACTS_DIRECTORY

RNG = np.random.default_rng(0)
COLLINEAR = RNG.normal(size=(400, 12)) @ RNG.normal(size=(12, 12)) + 5


def compute_vifs(matrix):
    with_intercept = np.column_stack([matrix, np.ones(len(matrix))])
    return np.array([variance_inflation_factor(with_intercept, index) for index in range(matrix.shape[1])])


def test_vif_selection_matches_iterative_elimination():
    selected = list(range(12))
    while (factors := compute_vifs(COLLINEAR[:, selected])).max() > 10:
        selected.pop(factors.argmax())
    assert np.flatnonzero(select_by_vif(COLLINEAR)).tolist() == selected


def test_vif_selection_with_more_columns_than_rows():
    wide = np.random.default_rng(1).normal(size=(20, 50))
    assert 5 < (selected := select_by_vif(wide)).sum() < 20
    assert compute_vifs(wide[:, selected]).max() <= 10


def test_component_count_matches_scikit_learn():
    assert count_principal_components(compute_correlations(COLLINEAR)) == PCA(0.95).fit(scale(COLLINEAR)).n_components_


@pytest.fixture(scope="module")
def accepted_book(data_directory):
    return lc.read_loans(sorted((data_directory / "history").glob("accepted_*")))


@pytest.mark.slow
def test_li_han_results_require_leaked_columns_and_match_stored_results(accepted_book):
    result = lc.reproduce(accepted_book)
    leaky_metrics, listing_time_metrics = (
        {name: splits["test"] for name, splits in replication.models.items()}
        for replication in (result.as_published, result.listing_time)
    )
    assert result.loans == 4_860
    stored = msgspec.json.decode((ARTIFACTS_DIRECTORY / "li_han.json").read_bytes(), type=lc.Reproduction)
    for variant in ("as_published", "listing_time"):
        for name, scores in getattr(stored, variant).by_seed.items():
            assert getattr(result, variant).by_seed[name] == approx(scores[:1], abs=5e-4), (variant, name)
        assert set(getattr(stored, variant).by_seed) == set(leaky_metrics)
    assert all(0.87 < leaky_metrics["forest-classifier"][f"weighted_{name}"] < 0.92 for name in ("precision", "recall"))
    assert 0.25 < leaky_metrics["forest-regressor"]["r2"] < 0.35
    assert 0.10 < leaky_metrics["forest-regressor"]["top_mean_nar"] < 0.18
    assert leaky_metrics["network-classifier"]["auc"] > 0.85
    assert leaky_metrics["network-regressor"]["r2"] > 0.1
    assert all(metrics.get("auc", 0) < 0.76 and metrics.get("r2", 0) < 0.1 for metrics in listing_time_metrics.values())


@pytest.mark.slow
def test_li_han_forests_match_scikit_learn(accepted_book):
    bundle = lc.train(accepted_book, settings := lc.Settings("li-han"))
    assert set(bundle.model_names) == set(RECIPES["li-han"].models)
    assert "zip_code" in bundle.columns
    assert not {"grade", "sub_grade"} & {
        feature.variable for feature in bundle.holdout_pipelines[0].encoder.numeric_features
    }
    split, encoder = split_book(accepted_book, settings), bundle.holdout_pipelines[0].encoder
    train, test = (accepted_book.loans[mask].dropna(subset="defaulted") for mask in (split.train, split.test))
    train_matrix, test_matrix = (
        encoder.encode(encoder.read_variables(subset)).combined.toarray() for subset in (train, test)
    )
    classifier = RandomForestClassifier(200, max_depth=30, max_features=50, random_state=0).fit(
        train_matrix, train["defaulted"]
    )
    regressor = RandomForestRegressor(40, max_depth=10, random_state=0).fit(train_matrix, compute_nar(train))
    results = bundle.evaluation.test.results
    reference_auc = roc_auc_score(test["defaulted"], classifier.predict_proba(test_matrix)[:, 1])
    assert results["forest-classifier"].classification.auc >= reference_auc - 0.003
    assert (
        results["forest-regressor"].regression.r2 >= r2_score(compute_nar(test), regressor.predict(test_matrix)) - 0.003
    )


def test_li_han_imputation_matches_paper(book):
    bundle = lc.train(book, lc.Settings("li-han", ("ridge",)))
    features = {feature.variable: feature for feature in bundle.holdout_pipelines[0].encoder.numeric_features}
    train = book.loans[split_book(book, bundle.settings).train]
    assert features["mths_since_last_delinq"].high == 5 * train["mths_since_last_delinq"].replace(np.inf, pd.NA).max()
    assert features["dti"].fill_values == approx([train["dti"].mean()])
    assert features["mort_acc"].fill_values == [0]
