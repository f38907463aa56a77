"""A blend of classifiers: a weighted mean of their log-odds."""

import numpy as np
from msgspec import Struct
from scipy.special import expit, softmax
lazy from scipy.optimize import minimize

from lcmodels.arrays import Array, subsample_rows
from lcmodels.models import classifiers
from lcmodels.models.base import Scores, TrainingSet
from lcmodels.models.classifiers import Classifier
from lcmodels.models.validation_split import split_validation_set
from lcmodels.preprocessing.encoder import FeatureMatrix
from lcmodels.progress import ProgressCallback, make_range_progress, make_step_progress

MEMBERS = {
    "logistic": classifiers.fit_logistic_classifier,
    "forest-classifier": classifiers.fit_forest_classifier,
    "xgboost-classifier": classifiers.fit_xgboost_classifier,
    "knn-classifier": classifiers.fit_knn_classifier,
}
_MAX_SAMPLE_SIZE = 30_000  # enough loans to fit four weights
_WEIGHT_PENALTY = 1.0  # L2 penalty that shrinks towards equal weights, in units of log-likelihood


class Blend(Struct, tag="blend"):
    """Fitted classifiers, with weights that sum to 1."""

    members: list[Classifier]
    weights: list[float]

    def predict_margins(self, features: FeatureMatrix) -> Array:
        """Return the log-odds of default, of shape (1, loans)."""
        return np.array([self.weights]) @ np.vstack([member.predict_margins(features) for member in self.members])

    def compute_scores(self, margins: Array, features: FeatureMatrix) -> Scores:
        """Convert margins to default probabilities."""
        return {"default_probability": expit(margins[0])}


def fit_blend(training: TrainingSet, progress: ProgressCallback) -> Blend:
    """Fit the weights on a validation split, and then refit the members on all training loans."""
    is_validation, _ = split_validation_set(training.loans, training.settings)
    train = training.take(subsample_rows(np.flatnonzero(~is_validation), _MAX_SAMPLE_SIZE))
    validation = training.take(subsample_rows(np.flatnonzero(is_validation), _MAX_SAMPLE_SIZE))
    members = _fit_members(train, make_range_progress(progress, 0, 0.4))
    margins = np.vstack([member.predict_margins(validation.features) for member in members])
    weights = _fit_weights(margins, validation.labels)
    return Blend(_fit_members(training, make_range_progress(progress, 0.4, 1)), weights.tolist())


def _fit_members(training: TrainingSet, progress: ProgressCallback) -> list[Classifier]:
    return [
        fit_member(training, make_step_progress(progress, index, len(MEMBERS)))
        for index, fit_member in enumerate(MEMBERS.values())
    ]


def _fit_weights(margins: Array, labels: Array) -> Array:
    def compute_loss(weight_logits: Array) -> float:
        margin = softmax(weight_logits) @ margins
        return np.sum(np.logaddexp(0, margin) - labels * margin) + _WEIGHT_PENALTY * weight_logits @ weight_logits / 2

    return softmax(minimize(compute_loss, np.zeros(len(margins))).x)
