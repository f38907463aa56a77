"""Classification and regression metrics. The positive class is default."""

from typing import Any

import numpy as np
from msgspec import Struct, field
lazy from sklearn.metrics import mean_squared_error, r2_score, roc_auc_score

from lcmodels.arrays import Array
from lcmodels.evaluation.pool import JACKKNIFE_FOLDS

CUTOFF_STEPS = 500
CUTOFFS = np.arange(CUTOFF_STEPS + 1) / CUTOFF_STEPS


class ConfusionMatrix(Struct, frozen=True):
    """Loan counts by actual and predicted class."""

    true_positives: int = field(name="caught")
    false_negatives: int = field(name="missed")
    false_positives: int = field(name="false_alarms")
    true_negatives: int = field(name="cleared")

    @property
    def matrix(self) -> list[list[int]]:
        """Actual classes in rows and predicted classes in columns, default first, as Li and Han print it."""
        return [[self.true_positives, self.false_negatives], [self.false_positives, self.true_negatives]]

    @property
    def accuracy(self) -> float:
        """The share of loans that are classified correctly."""
        return (self.true_positives + self.true_negatives) / max(int(np.sum(self.matrix)), 1)

    def compute_class_metrics(self) -> dict[str, dict[str, float]]:
        """Return the precision, recall, F1 and support of each class, and their means weighted by support."""
        matrix = np.array(self.matrix)
        correct, support, predicted = matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)
        metrics = {
            "precision": correct / np.maximum(predicted, 1),
            "recall": correct / np.maximum(support, 1),
            "f1": 2 * correct / np.maximum(support + predicted, 1),
        }
        weights_by_row = {
            "default": np.array([1, 0]),
            "repaid": np.array([0, 1]),
            "weighted": support / np.maximum(support.sum(), 1),
        }
        return {
            row: {name: float(values @ weights) for name, values in metrics.items()}
            | {"support": int(support @ (weights > 0))}
            for row, weights in weights_by_row.items()
        }


class ClassificationMetrics(Struct):
    """Histograms of the loans by predicted probability, from which any cutoff's metrics can be derived."""

    auc: float  # NaN if the loans have only one class.
    cutoff: float
    confusion: ConfusionMatrix  # At cutoff.
    defaults: Array  # The count in each bin between CUTOFFS.
    repaid: Array
    predicted: Array  # The sum of the probabilities in each bin.

    @property
    def default_rate(self) -> float:
        """The share of the loans that defaulted."""
        return float(self.defaults.sum() / max(self.defaults.sum() + self.repaid.sum(), 1))

    def get_confusion_at(self, cutoff: float) -> ConfusionMatrix:
        """Return the confusion matrix at the nearest of CUTOFFS."""
        index = round(cutoff * CUTOFF_STEPS)
        return ConfusionMatrix(
            true_positives=int(self.defaults[index:].sum()),
            false_negatives=int(self.defaults[:index].sum()),
            false_positives=int(self.repaid[index:].sum()),
            true_negatives=int(self.repaid[:index].sum()),
        )

    def compute_curves(self) -> dict[str, Array]:
        """Return the points of the ROC and precision-recall curves, in descending order of cutoff."""
        has_loans = (self.defaults + self.repaid)[::-1] > 0
        true_positives, false_positives = (counts[::-1].cumsum()[has_loans] for counts in (self.defaults, self.repaid))
        return {
            "recall": true_positives / max(self.defaults.sum(), 1),
            "false_alarm_rate": false_positives / max(self.repaid.sum(), 1),
            "precision": true_positives / (true_positives + false_positives),
        }

    def compute_calibration(self, group_count: int = 10) -> tuple[Array, Array]:
        """Return the predicted and the actual default rates of group_count groups of about equal size."""
        counts = self.defaults + self.repaid
        group = ((counts.cumsum() - counts / 2) / max(counts.sum(), 1) * group_count).astype(int)
        sizes = np.bincount(group, counts)
        predicted, actual = (np.bincount(group, values)[sizes > 0] for values in (self.predicted, self.defaults))
        return predicted / sizes[sizes > 0], actual / sizes[sizes > 0]

    def summary(self) -> dict[str, Any]:
        """Return the metrics under their JSON keys."""
        report = self.confusion.compute_class_metrics()
        loan_count = max(int(self.defaults.sum() + self.repaid.sum()), 1)
        return {
            "auc": self.auc,
            "accuracy": self.confusion.accuracy,
            "always_repaid_accuracy": float(self.repaid.sum() / loan_count),
            **{f"weighted_{name}": report["weighted"][name] for name in ("precision", "recall", "f1")},
            "confusion": self.confusion.matrix,
            "cutoff": self.cutoff,
            "classes": {name: report[name] for name in ("default", "repaid")},
            "predicted_default_rate": float(self.predicted.sum() / loan_count),
            "default_rate": self.default_rate,
        }


class RegressionMetrics(Struct):
    """The mean squared error and R² of predicted NAR."""

    mse: float
    r2: float


def compute_auc(defaulted: Array, risk: Array) -> float:
    """Return the area under the ROC curve, or NaN with only one class. risk has any scale; higher is riskier."""
    return float(roc_auc_score(defaulted, risk)) if 0 < defaulted.sum() < len(defaulted) else np.nan


def compute_auc_replicates(defaulted: Array, risk: Array) -> Array:
    """Return the AUC of all the loans, followed by the AUC without each jackknife fold."""
    levels, level_index = np.unique(risk, return_inverse=True)
    is_default, folds, aucs = defaulted == 1, np.arange(len(risk)) % JACKKNIFE_FOLDS, []
    for fold in range(-1, JACKKNIFE_FOLDS):
        defaults, repaid = (
            np.bincount(level_index, mask & (folds != fold), len(levels)) for mask in (is_default, ~is_default)
        )
        pair_count = defaults.sum() * repaid.sum()
        aucs.append(defaults @ (repaid.cumsum() - repaid / 2) / pair_count if pair_count else np.nan)
    return np.array(aucs)


def compute_classification_metrics(defaulted: Array, probability: Array, cutoff: float = 0.5) -> ClassificationMetrics:
    """Measure predicted default probabilities. Open loans, for which defaulted is NaN, are ignored."""
    is_finished = ~np.isnan(defaulted)
    is_default, probability = defaulted[is_finished] == 1, probability[is_finished]
    is_predicted_default = probability >= cutoff
    bin_index = np.searchsorted(CUTOFFS[1:-1], probability, side="right")
    return ClassificationMetrics(
        auc=compute_auc(is_default, probability),
        cutoff=cutoff,
        confusion=ConfusionMatrix(
            true_positives=int(np.sum(is_default & is_predicted_default)),
            false_negatives=int(np.sum(is_default & ~is_predicted_default)),
            false_positives=int(np.sum(~is_default & is_predicted_default)),
            true_negatives=int(np.sum(~is_default & ~is_predicted_default)),
        ),
        defaults=np.bincount(bin_index[is_default], minlength=CUTOFF_STEPS),
        repaid=np.bincount(bin_index[~is_default], minlength=CUTOFF_STEPS),
        predicted=np.bincount(bin_index, probability, CUTOFF_STEPS),
    )


def compute_regression_metrics(actual: Array, predicted: Array) -> RegressionMetrics:
    """Return the mean squared error and R² of predicted."""
    return RegressionMetrics(float(mean_squared_error(actual, predicted)), float(r2_score(actual, predicted)))
