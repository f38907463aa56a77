"""Forests and boosted trees. XGBoost trains, serializes and evaluates them."""

from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import xgboost
from msgspec import Struct, field

from lcmodels.arrays import Array, subsample_rows
from lcmodels.models.tree_validation import validate_trees
from lcmodels.preprocessing.encoder import FeatureMatrix
from lcmodels.progress import ProgressCallback


class TreeEnsemble(Struct, tag="trees", dict=True):
    """A sum of trees."""

    feature_count: int = field(name="width")
    base_margin: float = field(name="base")
    model: bytes  # JSON, as XGBoost wrote it

    def predict(self, features: FeatureMatrix) -> Array:
        """Return each loan's sum of leaf values, plus base_margin."""
        if features.dense.shape[1] != self.feature_count:
            raise ValueError("its trees do not match its features")
        zeros = np.zeros(len(features.dense), dtype=np.float32)
        sums = self._booster.inplace_predict(features.dense, predict_type="margin", base_margin=zeros)
        return sums.astype(float) + self.base_margin

    def get_feature_gains(self) -> Array:
        """Return the total loss reduction of the splits on each feature."""
        gains = self._booster.get_score(importance_type="total_gain")
        return np.array([gains.get(f"f{index}", 0.0) for index in range(self.feature_count)])

    def reindex_features(self, indices: Array, feature_count: int) -> TreeEnsemble:
        """Return the same trees for a matrix of feature_count columns, in which their features are at indices."""
        document = msgspec.json.decode(self.model)
        document["learner"]["learner_model_param"]["num_feature"] = str(feature_count)
        for tree in document["learner"]["gradient_booster"]["model"]["trees"]:
            tree["split_indices"] = indices[tree["split_indices"]].tolist()
            tree["tree_param"]["num_feature"] = str(feature_count)
        return TreeEnsemble(feature_count, self.base_margin, msgspec.json.encode(document))

    @cached_property
    def _booster(self) -> xgboost.Booster:
        validate_trees(self.model, self.feature_count)
        return xgboost.Booster(model_file=bytearray(self.model))


def bin_features(features: FeatureMatrix, bin_count: int = 64) -> xgboost.QuantileDMatrix:
    """Return the dense features in quantile bins, whose edges come from a sample."""
    rows = np.ascontiguousarray(features.dense)  # XGBoost reads row by row.
    sample = xgboost.QuantileDMatrix(subsample_rows(rows, 200 * bin_count), max_bin=bin_count)
    return xgboost.QuantileDMatrix(rows, ref=sample, max_bin=bin_count)


def train_booster(
    bins: xgboost.QuantileDMatrix,
    target: Array,
    base_margin: float,
    rounds: int,
    parameters: dict[str, Any],
    progress: ProgressCallback,
    offset: Array | float = 0.0,
    weight: Array | None = None,
) -> TreeEnsemble:
    """Train trees whose sum, plus base_margin and offset, predicts target on the scale of the objective's link.

    The result includes base_margin but not offset. The labels and weights of bins are overwritten.
    """
    ones = np.ones(len(target))
    bins.set_info(label=target, base_margin=ones * (base_margin + offset), weight=ones if weight is None else weight)

    class ProgressReporter(xgboost.callback.TrainingCallback):
        def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
            progress((epoch + 1) / rounds, "")
            return False

    parameters = {"max_bin": 64, "base_score": 0.5} | parameters
    booster = xgboost.train(parameters, bins, rounds, callbacks=[ProgressReporter()])
    return TreeEnsemble(bins.num_col(), float(base_margin), bytes(booster.save_raw("json")))
