"""The holdout test of a user's scikit-learn estimator, on the same split and features as the built-in models."""

from typing import Any

lazy from sklearn.base import clone

from lcmodels.arrays import Array
from lcmodels.evaluation.expected_nar import predict_expected_nar
from lcmodels.evaluation.results import fit_baselines
from lcmodels.evaluation.splits import split_book
from lcmodels.loans.book import Book
from lcmodels.models.base import Settings
from lcmodels.models.registry import CASHFLOW
from lcmodels.progress import ProgressCallback, ignore_progress
from lcmodels.training.evaluation import EvaluationWithLoans, Predictions, evaluate_splits
from lcmodels.training.settings import validate_settings
from lcmodels.training.trainer import select_feature_columns
lazy from lcmodels.evaluation.estimator_adapter import EstimatorAdapter, validate_estimator
lazy from lcmodels.models.cash_flow_model import CashFlowModel

UNSAVED_ESTIMATOR_NOTE = "A custom estimator cannot be saved: it requires pickle, which model files do not use."


def evaluate_estimator(
    estimator: Any, book: Book, settings: Settings, name: str, progress: ProgressCallback = ignore_progress
) -> EvaluationWithLoans:
    """Fit a clone of estimator on the split's training loans, and report its metrics under name.

    EstimatorAdapter describes the inputs and the target. A CashFlowModel reads the book itself.
    """
    validate_estimator(estimator)
    validate_settings(settings)
    split = split_book(book, settings)
    is_training = split.train & book.loans["defaulted"].notna().to_numpy()
    training_loans = book.loans[is_training]
    progress(0, f"Training: {name}")
    if isinstance(estimator, CashFlowModel):
        model = clone(estimator).set_params(exclude=(*estimator.exclude, *settings.exclude))
        pipeline = model.fit(book, mask=split.learnable).pipeline_
    else:
        columns = select_feature_columns(book, training_loans, settings)[0]
        adapter = EstimatorAdapter(estimator, book, is_training, columns, settings.recipe)
    baselines = fit_baselines(training_loans)

    def predict(mask: Array, split_progress: ProgressCallback) -> Predictions:
        loans = book.loans[mask]
        if isinstance(estimator, CashFlowModel):
            models = baselines.score(loans) | {name: pipeline.score([CASHFLOW], loans)[CASHFLOW]}
            return Predictions(models, expected_nars={name: predict_expected_nar(pipeline, loans)})
        score, outputs = adapter.predict(loans)
        models = baselines.score(loans) | ({name: outputs} if outputs else {})
        # A model that predicts no return is backtested like a custom score.
        return Predictions(models, {} if "expected_return" in outputs else {name: score})

    result = evaluate_splits(book, split.masks, predict, {}, progress)
    result.evaluation.notes += [f"Split {split.method_description}.", UNSAVED_ESTIMATOR_NOTE]
    return result
