import numpy as np
from pytest import approx

from lcmodels.preprocessing.imputer import Imputer, fit_imputer


def test_fill_uses_conditional_mean():
    covariance = np.array([[4, 1, 0], [1, 1, 0], [0, 0, 1.0]])
    features = np.array([[np.nan, 12, np.nan, 7], [3, np.nan, np.nan, 8], [9, 9, np.nan, 9]])
    Imputer(np.array([10, 1, 5.0]), np.linalg.inv(covariance)).fill(features)
    assert features == approx(np.array([[12, 12, 10, 7], [3, 1.5, 1, 8], [9, 9, 5, 9]]))


def test_fit_uses_pairwise_complete_loans():
    rng = np.random.default_rng(0)
    predictor = rng.normal(3, 2, 5_000)
    expected = np.array([predictor, 10 * predictor + rng.normal(0, 5, 5_000), np.ones(5_000)], dtype=np.float32)
    features = expected.copy()
    features[1, 1_000:] = np.nan
    fit_imputer(features).fill(features)
    assert np.polyfit(predictor[1_000:], features[1, 1_000:], 1)[0] == approx(10, rel=0.2)
    assert (features[:, :1_000] == expected[:, :1_000]).all()
