"""Feature screening for the tree classifiers of a large, wide table.

XGBoost builds a histogram of every feature for every node, even with column sampling. In a table of hundreds of
anonymous columns, most of that time goes to columns with no signal.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from lcmodels.arrays import Array
from lcmodels.models.base import TrainingSet
from lcmodels.models.trees import TreeEnsemble, train_booster
from lcmodels.progress import ignore_progress

_KEPT_FEATURE_COUNT = 100
_MIN_FEATURE_COUNT, _MIN_CELL_COUNT = 200, 10_000_000
_PILOT_ROUNDS = 50
_PILOT_PARAMETERS = {"objective": "binary:logistic", "max_depth": 4, "eta": 0.3, "lambda": 30, "colsample_bynode": 0.5}


class ScreenedSet(NamedTuple):
    """A training set with a subset of the features."""

    training: TrainingSet
    indices: Array  # of its features among the original ones
    original_feature_count: int

    def restore_features(self, trees: TreeEnsemble) -> TreeEnsemble:
        """Convert trees that were fitted on the subset to trees that read the original features."""
        return trees.reindex_features(self.indices, self.original_feature_count)


def screen_features(training: TrainingSet) -> ScreenedSet | None:
    """Return training with only the features that gain most in a short boosting run.

    The result is None unless the table is large and wide and has custom columns.
    """
    features = training.features
    if (
        not training.has_custom_columns
        or features.dense.shape[1] < _MIN_FEATURE_COUNT
        or features.dense.size < _MIN_CELL_COUNT
    ):
        return None
    sample, parameters = training.case_control, _PILOT_PARAMETERS | {"seed": training.settings.seed}
    base_margin = logit(training.labels.mean())
    pilot = train_booster(
        sample.bins, sample.labels, base_margin, _PILOT_ROUNDS, parameters, ignore_progress, weight=sample.weight
    )
    indices = np.sort(np.argsort(-pilot.get_feature_gains(), kind="stable")[:_KEPT_FEATURE_COUNT])
    screened = replace(
        features, dense=features.dense[:, indices], sources=[features.sources[i] for i in indices], levels={}
    )
    return ScreenedSet(replace(training, features=screened), indices, features.dense.shape[1])
