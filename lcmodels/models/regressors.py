"""Regressors of a loan's net annualized return (NAR) and, for a table with a loss column, of its loss given default."""

import numpy as np
from msgspec import Struct
lazy from sklearn.linear_model import Ridge
lazy from sklearn.neural_network import MLPRegressor

from lcmodels.arrays import Array
from lcmodels.loans.payments import compute_nar
from lcmodels.models.base import Scores, TrainingSet
from lcmodels.models.boosting import make_base_params, make_regularized_plan
from lcmodels.models.forests import fit_forest
from lcmodels.models.networks import Network, fit_linear, fit_network
from lcmodels.models.trees import TreeEnsemble, train_booster
from lcmodels.preprocessing.encoder import FeatureMatrix
from lcmodels.progress import ProgressCallback


class Regressor(Struct, tag="regressor"):
    """A fitted model of the NAR."""

    predictor: Network | TreeEnsemble

    def predict_margins(self, features: FeatureMatrix) -> Array:
        """Return the NAR as a fraction per year, of shape (1, loans)."""
        return np.array([self.predictor.predict(features)])

    def compute_scores(self, margins: Array, features: FeatureMatrix) -> Scores:
        """Return the margins as expected returns."""
        return {"expected_return": margins[0]}


class SeverityModel(Struct, tag="severity"):
    """A fitted model of the loss given default."""

    predictor: TreeEnsemble

    def predict_margins(self, features: FeatureMatrix) -> Array:
        """Return the logarithm of the loss, of shape (1, loans)."""
        return np.array([self.predictor.predict(features)])

    def compute_scores(self, margins: Array, features: FeatureMatrix) -> Scores:
        """Convert margins to losses, in the unit of the table's loss column."""
        return {"loss_given_default": np.exp(margins[0])}


def fit_linear_regressor(training: TrainingSet, progress: ProgressCallback) -> Regressor:
    """Fit least squares, with a penalty that is just large enough to resolve exactly collinear columns."""
    return _fit_ridge(training, 1e-6 * len(training.loans))


def fit_ridge_regressor(training: TrainingSet, progress: ProgressCallback) -> Regressor:
    """Fit a ridge regression."""
    default_penalty = 1 if training.settings.recipe == "li-han" else 1000
    return _fit_ridge(training, training.settings.get_hyperparameters("ridge").penalty or default_penalty)


def fit_network_regressor(training: TrainingSet, progress: ProgressCallback) -> Regressor:
    """Fit a multilayer perceptron on the standardized NAR, and rescale its output layer."""
    nar = compute_nar(training.loans)
    layers = training.settings.get_hyperparameters("network-regressor").layers or (20, 10, 5, 3)
    estimator = MLPRegressor(hidden_layer_sizes=layers, random_state=training.settings.seed)
    network = fit_network(estimator, training.features, (nar - nar.mean()) / nar.std(), progress)
    network.weights[-1] = network.weights[-1] * nar.std()
    network.biases[-1] = network.biases[-1] * nar.std() + nar.mean()
    return Regressor(network)


def fit_forest_regressor(training: TrainingSet, progress: ProgressCallback) -> Regressor:
    """Fit a random forest."""
    nar = compute_nar(training.case_control.loans)
    return Regressor(fit_forest("forest-regressor", training, nar, progress, tree_count=100, min_leaf_size=50))


def fit_xgboost_regressor(training: TrainingSet, progress: ProgressCallback) -> Regressor:
    """Fit boosted trees that are one level shallower than the classifier's."""
    plan = make_regularized_plan(len(training.loans), training.settings.seed, rounds=200)
    plan = plan.with_parameters(max_depth=plan.parameters["max_depth"] - 1)
    parameters, rounds = plan.with_hyperparameters(training.settings.get_hyperparameters("xgboost-regressor"))
    sample = training.case_control
    assert sample.weight is not None
    # A loan is about as informative of its NAR as of its default, so scale its hessian to the logistic loss's.
    nar, weight = compute_nar(sample.loans), 0.1 * sample.weight
    mean = float(np.average(nar, weights=weight))
    return Regressor(train_booster(sample.bins, nar, mean, rounds, parameters, progress, weight=weight))


def fit_severity_model(training: TrainingSet, progress: ProgressCallback) -> SeverityModel:
    """Fit boosted gamma regression on the "loss" column of defaulted loans."""
    loss = training.loans["loss"].to_numpy(float)
    parameters = make_base_params(len(loss), training.settings.seed) | {"objective": "reg:gamma"}
    return SeverityModel(train_booster(training.bins, loss, np.log(loss.mean()), 100, parameters, progress))


def _fit_ridge(training: TrainingSet, penalty: float) -> Regressor:
    matrix = training.features.combined
    solver = "cholesky" if isinstance(matrix, np.ndarray) else "lsqr"
    return Regressor(fit_linear(Ridge(penalty, solver=solver, tol=1e-5), matrix, compute_nar(training.loans)))
