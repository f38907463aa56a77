"""Classifiers of whether a loan defaults."""

import numpy as np
from msgspec import Struct, field
from scipy.special import expit, logit
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.model_selection import GridSearchCV, StratifiedKFold
lazy from sklearn.neural_network import MLPClassifier

from lcmodels.arrays import Array
from lcmodels.models.base import Scores, TrainingSet
from lcmodels.models.boosting import make_regularized_plan, select_plan_by_cross_validation
from lcmodels.models.forests import fit_forest
from lcmodels.models.neighbors import PrototypeNeighbors, fit_prototype_neighbors
from lcmodels.models.networks import Network, fit_linear, fit_network, ignore_convergence_warnings
from lcmodels.models.trees import TreeEnsemble, bin_features, train_booster
from lcmodels.preprocessing.encoder import FeatureMatrix
from lcmodels.progress import ProgressCallback, make_range_progress

_MAX_SCREENED_ROUNDS = 450


class Classifier(Struct, tag="classifier"):
    """A fitted model of the default probability."""

    predictor: Network | TreeEnsemble | PrototypeNeighbors
    outputs_log_odds: bool = field(name="gives_log_odds", default=True)  # Forests and KNN output a probability.
    cutoff: float = 0.5  # the probability from which it predicts a default

    def predict_margins(self, features: FeatureMatrix) -> Array:
        """Return the log-odds of default, of shape (1, loans)."""
        output = self.predictor.predict(features)
        return np.array([output if self.outputs_log_odds else logit(np.clip(output, 1e-4, 1 - 1e-4))])

    def compute_scores(self, margins: Array, features: FeatureMatrix) -> Scores:
        """Convert margins to default probabilities."""
        return {"default_probability": expit(margins[0])}


def fit_logistic_classifier(training: TrainingSet, progress: ProgressCallback) -> Classifier:
    """Fit an L2-penalized logistic regression, with balanced class weights in Li and Han's recipe."""
    matrix, labels = training.features.combined, training.labels
    penalty = training.settings.get_hyperparameters("logistic").penalty
    if training.settings.recipe != "li-han":
        penalty = penalty or (_select_logistic_penalty(training) if training.has_custom_columns else 60)
        return Classifier(fit_linear(LogisticRegression(alpha=penalty, max_iter=1000), matrix, labels))
    network = fit_linear(LogisticRegression(alpha=penalty or 1, class_weight="balanced", max_iter=1000), matrix, labels)
    # Balanced weights inflate the odds. Undo that and lower the cutoff: the same classes, calibrated probabilities.
    network.biases[0] += logit(labels.mean())
    return Classifier(network, cutoff=float(labels.mean()))


def fit_network_classifier(training: TrainingSet, progress: ProgressCallback) -> Classifier:
    """Fit a multilayer perceptron with sigmoid units, by default with Li and Han's layer sizes."""
    estimator = MLPClassifier(
        training.settings.get_hyperparameters("network-classifier").layers or (10, 10, 5, 3),
        activation="logistic",
        learning_rate_init=0.005,  # At the paper's 0.001, four sigmoid layers barely train on a few thousand loans.
        random_state=training.settings.seed,
    )
    return Classifier(fit_network(estimator, training.features, training.labels, progress))


def fit_forest_classifier(training: TrainingSet, progress: ProgressCallback) -> Classifier:
    """Fit a random forest."""
    tree_count = 200 if training.settings.recipe == "li-han" else 100
    if screened := training.screened:
        training = screened.training
    labels = training.case_control.labels
    forest = fit_forest("forest-classifier", training, labels, progress, tree_count=tree_count, min_leaf_size=25)
    return Classifier(screened.restore_features(forest) if screened else forest, outputs_log_odds=False)


def fit_xgboost_classifier(training: TrainingSet, progress: ProgressCallback) -> Classifier:
    """Fit boosted trees. With custom columns, cross-validation selects their parameters."""
    features, labels, seed = training.features, training.labels, training.settings.seed
    if training.has_custom_columns:
        plan = select_plan_by_cross_validation(features.dense, labels, seed, make_range_progress(progress, 0, 0.8))
        if training.screened:  # The plan is selected first, since screening has seen every fold's labels.
            features, plan = training.screened.training.features, plan.limit_rounds(_MAX_SCREENED_ROUNDS)
        sample, bins = training, bin_features(features, plan.parameters["max_bin"])
        progress = make_range_progress(progress, 0.8, 1)
    else:
        plan = make_regularized_plan(len(labels), seed, rounds=250).with_parameters(objective="binary:logistic")
        sample, bins = training.case_control, training.case_control.bins
    parameters, rounds = plan.with_hyperparameters(training.settings.get_hyperparameters("xgboost-classifier"))
    trees = train_booster(bins, sample.labels, logit(labels.mean()), rounds, parameters, progress, weight=sample.weight)
    return Classifier(training.screened.restore_features(trees) if training.screened else trees)


def fit_knn_classifier(training: TrainingSet, progress: ProgressCallback) -> Classifier:
    """Fit k nearest neighbors on prototypes of the training loans."""
    neighbor_count = training.settings.get_hyperparameters("knn-classifier").neighbours
    predictor = fit_prototype_neighbors(training.features.dense, training.labels, neighbor_count)
    return Classifier(predictor, outputs_log_odds=False)


def _select_logistic_penalty(training: TrainingSet) -> float:
    """Return the L2 penalty with the lowest cross-validated log loss. A large table is insensitive to it."""
    if len(training.loans) > 20_000:
        return 30
    folds = StratifiedKFold(3, shuffle=True, random_state=training.settings.seed)
    grid = {"alpha": [500.0, 50.0, 5.0, 1.0]}
    search = GridSearchCV(LogisticRegression(), grid, scoring="neg_log_loss", cv=folds, refit=False)
    with ignore_convergence_warnings():  # A small alpha may not converge, and then has the higher loss.
        return search.fit(training.features.combined, training.labels).best_params_["alpha"]
