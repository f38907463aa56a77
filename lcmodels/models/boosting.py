"""XGBoost parameters: fixed and regularized for known loan columns, and cross-validated for custom columns."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import xgboost
lazy from sklearn.model_selection import StratifiedKFold

from lcmodels.arrays import Array, subsample_rows
from lcmodels.models.base import Hyperparameters
from lcmodels.progress import ProgressCallback

type BoosterParams = dict[str, Any]

_WIDE_FEATURE_COUNT = 100  # Above this, fine bins are slow, and sharp thresholds are unlikely.
_MIN_ROUNDS, _MAX_ROUNDS = 50, 600
_MIN_AUC_GAIN, _MAX_AUC_LOSS = 0.001, 0.002  # of deeper trees over the best so far: to select them, and to go on
_EARLY_STOPPING_ROUNDS = 25
_FOLD_COUNT = 5
_TARGET_VALIDATION_ROWS = 8_000  # over all folds, so a large table uses fewer folds
_MAX_TOTAL_CELLS = 5_000_000  # rows times features over all folds, so a wide table uses fewer folds
_SEARCH_CELLS, _MIN_SEARCH_ROWS, _MAX_SEARCH_ROWS = 2_000_000, 12_000, 40_000


class BoostingPlan(NamedTuple):
    """XGBoost parameters and a number of boosting rounds."""

    parameters: BoosterParams
    rounds: int

    def with_parameters(self, **changes: Any) -> BoostingPlan:
        """Return a copy with these XGBoost parameters replaced."""
        return BoostingPlan(self.parameters | changes, self.rounds)

    def limit_rounds(self, max_rounds: int) -> BoostingPlan:
        """Return a copy of at most max_rounds rounds, with a higher learning rate to make up for the others."""
        speedup = max(self.rounds / max_rounds, 1)
        eta = self.parameters["eta"] * speedup**0.5
        return BoostingPlan(self.parameters | {"eta": eta}, round(self.rounds / speedup))

    def with_hyperparameters(self, hyperparameters: Hyperparameters) -> BoostingPlan:
        """Return a copy with depth, leaf and trees applied, where they are set."""
        changes = {
            "max_depth": hyperparameters.depth or self.parameters["max_depth"],
            "min_child_weight": (hyperparameters.leaf or 1) * self.parameters["min_child_weight"],
        }
        return BoostingPlan(self.parameters | changes, hyperparameters.trees or self.rounds)


def make_base_params(loan_count: int, seed: int) -> BoosterParams:
    """Return parameters for shallow, strongly regularized trees, as defaults are noisy. More loans allow more depth."""
    log_size = np.log10(max(loan_count, 20_000) / 20_000)
    return {
        "max_depth": 4 + int(log_size),
        "eta": 0.03 * 2**log_size,
        "subsample": 0.6,
        "colsample_bytree": 0.4,
        "min_child_weight": min(10 * 3**log_size, loan_count / 200),  # The cap lets a small book make splits.
        "lambda": 30 * 3**log_size,
        "seed": seed,
    }


def make_regularized_plan(loan_count: int, seed: int, rounds: int) -> BoostingPlan:
    """Return a plan of `rounds` rounds. Above 50,000 loans, gradients are less noisy: use fewer and larger steps."""
    parameters, speedup = make_base_params(loan_count, seed), float(np.clip(loan_count / 50_000, 1, 2.2))
    if speedup > 1:
        parameters |= {"eta": parameters["eta"] * speedup**0.75, "subsample": 0.8}
    return BoostingPlan(parameters, round(rounds / speedup))


def select_plan_by_cross_validation(
    matrix: Array, labels: Array, seed: int, progress: ProgressCallback
) -> BoostingPlan:
    """Return the deepest of three plans that still gains cross-validated AUC. matrix has shape (rows, features)."""
    max_rows = int(np.clip(_SEARCH_CELLS // matrix.shape[1], _MIN_SEARCH_ROWS, _MAX_SEARCH_ROWS))
    # Each class is subsampled separately, so that rare defaults are kept.
    indices = np.concatenate([subsample_rows(np.flatnonzero(labels == label), max_rows * 3 // 4) for label in (0, 1)])
    sample, sample_labels = matrix[indices], labels[indices]
    splits = StratifiedKFold(_FOLD_COUNT, shuffle=True, random_state=seed).split(sample, sample_labels)
    fold_count = min(_FOLD_COUNT * _TARGET_VALIDATION_ROWS / len(sample), _MAX_TOTAL_CELLS / sample.size)
    folds = list(islice(splits, max(round(fold_count), 1)))
    data = xgboost.DMatrix(sample, sample_labels)
    grid = [parameters | {"seed": seed} for parameters in _make_param_grid(*sample.shape)]
    best_plan, best_auc = BoostingPlan(grid[0], 1), -np.inf
    for index, parameters in enumerate(grid):
        history: Any = xgboost.cv(
            parameters,
            data,
            _MAX_ROUNDS,
            folds=folds,
            metrics=["auc", "logloss"],
            early_stopping_rounds=_EARLY_STOPPING_ROUNDS,
            as_pandas=False,
        )
        progress((index + 1) / len(grid), "")
        aucs = history["test-auc-mean"]
        if aucs[-1] < best_auc - _MAX_AUC_LOSS:
            break
        if aucs[-1] < best_auc + _MIN_AUC_GAIN:
            continue
        # The final model has more training rows than a fold, so it supports more rounds.
        rounds = round(len(aucs) * np.sqrt(len(labels) / len(folds[0][0])))
        best_plan, best_auc = BoostingPlan(parameters, max(rounds, _MIN_ROUNDS)), aucs[-1]
    return best_plan


def _make_param_grid(row_count: int, feature_count: int) -> list[BoosterParams]:
    """Return parameters from shallow, for a weak and smooth signal, to deep, for sharp thresholds and interactions."""
    shared = {"objective": "binary:logistic", "max_bin": 64 if feature_count > _WIDE_FEATURE_COUNT else 256}
    shallow = {"max_depth": 3, "eta": 0.06, "subsample": 0.6, "colsample_bynode": 0.4}
    medium = {"max_depth": 6, "eta": 0.08, "subsample": 0.8, "colsample_bynode": 0.6}
    deep = {"max_depth": 10, "eta": 0.1, "subsample": 0.9, "colsample_bynode": 0.8}
    return [
        shared | shallow | {"lambda": min(30, row_count / 100), "min_child_weight": min(5, row_count / 500)},
        shared | medium | {"lambda": 3, "min_child_weight": 0.5},
        shared | deep | {"lambda": 1, "min_child_weight": 0.1},
    ]
