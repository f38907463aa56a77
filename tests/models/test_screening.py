import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from lcmodels.evaluation.metrics import compute_auc
from lcmodels.loans.columns import CUSTOM_PREFIX
from lcmodels.models import screening
from lcmodels.models.base import Settings, TrainingSet
from lcmodels.models.classifiers import fit_forest_classifier, fit_xgboost_classifier
from lcmodels.preprocessing.encoder import FeatureMatrix
from lcmodels.progress import ignore_progress

pytestmark = pytest.mark.slow

FEATURE_COUNT, SIGNAL_INDICES = 30, [7, 29]


def make_training_set(seed, prefix=CUSTOM_PREFIX):
    dense = np.random.default_rng(seed).normal(size=(1_000, FEATURE_COUNT)).astype(np.float32)
    features = FeatureMatrix(dense, scipy.sparse.csr_array((1_000, 0)), {}, [f"{prefix}f"] * FEATURE_COUNT)
    loans = pd.DataFrame({"defaulted": (dense[:, SIGNAL_INDICES] > 0).all(axis=1)})
    return TrainingSet(loans, features, Settings(trees=30))


@pytest.fixture
def small_limits(monkeypatch):
    for name, limit in {"_KEPT_FEATURE_COUNT": 4, "_MIN_FEATURE_COUNT": 8, "_MIN_CELL_COUNT": 1}.items():
        monkeypatch.setattr(screening, name, limit)


@pytest.mark.usefixtures("small_limits")
@pytest.mark.parametrize("fit", [fit_forest_classifier, fit_xgboost_classifier])
def test_screened_trees_read_the_original_columns(fit):
    training, holdout = make_training_set(0), make_training_set(1)
    model = fit(training, ignore_progress)
    assert set(SIGNAL_INDICES) <= set(np.flatnonzero(model.predictor.get_feature_gains()))
    assert set(np.flatnonzero(model.predictor.get_feature_gains())) <= set(training.screened.indices)
    assert compute_auc(holdout.labels, model.predict_margins(holdout.features)[0]) > 0.98


@pytest.mark.usefixtures("small_limits")
def test_known_loan_columns_are_not_screened():
    assert make_training_set(0, prefix="").screened is None


def test_small_table_is_not_screened():
    assert make_training_set(0).screened is None
