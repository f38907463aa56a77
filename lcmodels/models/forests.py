"""Random forests, trained in XGBoost's forest mode. Squared error on a 0/1 label selects the same splits as Gini."""

import numpy as np

from lcmodels.arrays import Array
from lcmodels.models.base import TrainingSet
from lcmodels.models.trees import TreeEnsemble, train_booster
from lcmodels.progress import ProgressCallback

_LARGE_LOAN_COUNT = 100_000  # Above this, each tree's variance is low enough for fewer trees.


def fit_forest(
    name: str, training: TrainingSet, target: Array, progress: ProgressCallback, *, tree_count: int, min_leaf_size: int
) -> TreeEnsemble:
    """Fit the named model's forest on `training.case_control`, for whose loans target has one value each.

    tree_count and min_leaf_size are the defaults for 20,000 loans, and are scaled to the size of the training set.
    """
    loan_count, sample = len(training.loans), training.case_control
    hyperparameters = training.settings.get_hyperparameters(name)
    default_tree_count = round(0.6 * tree_count) if loan_count > _LARGE_LOAN_COUNT else tree_count
    default_leaf_size = max(5, min_leaf_size * np.sqrt(min(loan_count, 300_000) / 20_000))
    parameters = {
        "num_parallel_tree": hyperparameters.trees or default_tree_count,
        "eta": 1,
        "lambda": 0,
        "subsample": min(0.632, 200_000 / len(target)),  # A bootstrap sample contains 63.2% of the rows.
        "colsample_bynode": min(1.0, 3 / np.sqrt(sample.features.dense.shape[1])),
        "max_depth": hyperparameters.depth or 10,
        "min_child_weight": (hyperparameters.leaf or 1) * default_leaf_size,
        "seed": training.settings.seed,
    }
    mean = float(np.average(target, weights=sample.weight))
    return train_booster(sample.bins, target, mean, 1, parameters, progress, weight=sample.weight)
