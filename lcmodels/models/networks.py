"""Linear models and neural networks. scikit-learn fits them; a linear model is a network with no hidden layer."""

import warnings
from contextlib import AbstractContextManager
from typing import Any, Literal

import numpy as np
from msgspec import Struct
from scipy.special import expit
lazy from sklearn.base import is_classifier
lazy from sklearn.exceptions import ConvergenceWarning

from lcmodels.arrays import Array
from lcmodels.preprocessing.encoder import FeatureMatrix
from lcmodels.progress import ProgressCallback

_EARLY_STOPPING_BATCHES = 1_500  # without a lower validation loss
_MAX_BATCHES = 25_000
_BATCH_SIZE = 200
_INPUT_SCALE = 0.1  # Otherwise the random initial weights of a thousand inputs swamp the few informative ones.


class Network(Struct, tag="network"):
    """A feed-forward network with one linear output."""

    weights: list[Array]  # (inputs, outputs) for each layer
    biases: list[Array]
    activation: Literal["relu", "logistic"] = "relu"

    def predict(self, features: FeatureMatrix) -> Array:
        """Return the output for each loan."""
        values = features.dot(self.weights[0]) + self.biases[0]
        for weights, biases in zip(self.weights[1:], self.biases[1:], strict=True):
            values = (np.maximum(values, 0) if self.activation == "relu" else expit(values)) @ weights + biases
        return values[:, 0].astype(float)


def make_linear_network(weights: Array, intercept: float) -> Network:
    """Return the network that computes `features @ weights + intercept`."""
    return Network([np.reshape(weights, (-1, 1)).astype(np.float32)], [np.array([intercept], dtype=float)])


def ignore_convergence_warnings() -> AbstractContextManager[None]:
    """Suppress scikit-learn's ConvergenceWarning, and no other category.

    Warning filters are process-wide unless sys.flags.context_aware_warnings is set: do not use it in a thread pool.
    """
    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)


def fit_linear(estimator: Any, matrix: Any, target: Array) -> Network:
    """Fit a scikit-learn linear model, and return its coefficients as a Network."""
    with ignore_convergence_warnings():  # Stopping at max_iter is intended.
        estimator.fit(matrix, target)
    return make_linear_network(estimator.coef_, np.ravel(estimator.intercept_)[0])


def fit_network(estimator: Any, features: FeatureMatrix, target: Array, progress: ProgressCallback) -> Network:
    """Train a scikit-learn multilayer perceptron until its loss on a 10% validation split stops falling."""
    # A standardized rare zip code is an input of 50 or more, with which a network memorizes its loans. Train on 0/1.
    scales = np.maximum(features.sparse.max(axis=0).toarray().ravel(), 1) if features.sparse.shape[1] else np.ones(0)
    inputs = FeatureMatrix(features.dense * _INPUT_SCALE, features.sparse.sign() * _INPUT_SCALE, {}, features.sources)
    network = _train_with_early_stopping(estimator, inputs, target.astype(np.float32), progress)
    network.weights[0] *= _INPUT_SCALE
    network.weights[0][features.dense.shape[1] :] /= scales[:, None]
    return network


def _train_with_early_stopping(
    estimator: Any, inputs: FeatureMatrix, target: Array, progress: ProgressCallback
) -> Network:
    """Stop on the loss. scikit-learn's early stopping uses accuracy, which is flat when most loans are repaid."""
    order = np.random.default_rng(estimator.random_state).permutation(len(target))
    validation, train = np.split(order, [min(len(order) // 10, 20_000)])
    validation_inputs, actual, is_binary = inputs.take(validation), target[validation], is_classifier(estimator)
    options = {"classes": [0, 1]} if is_binary else {}
    estimator.set_params(batch_size=min(_BATCH_SIZE, len(train)))
    if estimator.activation == "relu":
        # In narrow layers, units that start below zero never recover, and the best loans then share one score.
        # scikit-learn has no parameter for the initial biases, so overwrite them after one batch.
        estimator.partial_fit(inputs.combined[train[:_BATCH_SIZE]], target[train[:_BATCH_SIZE]], **options)
        for biases in estimator.intercepts_[:-1]:
            biases[:] = 0.5
    chunks = [(inputs.combined[rows], target[rows]) for rows in np.array_split(train, len(train) // 100_000 + 1)]
    max_stale_batches = min(_EARLY_STOPPING_BATCHES, 20 * len(train) // _BATCH_SIZE + 100)
    best_loss, batch_count, best_batch_count = np.inf, 0, 0
    while batch_count < min(best_batch_count + max_stale_batches, _MAX_BATCHES):
        for matrix, labels in chunks:
            estimator.partial_fit(matrix, labels, **options)
            batch_count += len(labels) // _BATCH_SIZE + 1
            weights, biases = ([layer.copy() for layer in part] for part in (estimator.coefs_, estimator.intercepts_))
            network = Network(weights, biases, estimator.activation)
            output = network.predict(validation_inputs)
            loss = np.mean(np.logaddexp(0, output) - output * actual if is_binary else (output - actual) ** 2)
            if loss < best_loss:
                best_network, best_loss, best_batch_count = network, loss, batch_count
            progress(batch_count / (batch_count + max_stale_batches), "")
    return best_network
