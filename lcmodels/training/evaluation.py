"""Evaluating trained models and custom scores on loans that the models did not train on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec import Struct

from lcmodels.arrays import Array
from lcmodels.evaluation.expected_nar import predict_expected_nar
from lcmodels.evaluation.pool import LoanPool
from lcmodels.evaluation.results import BASELINES, Evaluation, GradeBaselines, SplitMetrics, compute_metrics
from lcmodels.evaluation.splits import MIN_TEST_LOANS, select_fully_matured_vintages, select_labelled_loans
from lcmodels.evaluation.walk_forward import evaluate_walk_forward
from lcmodels.evaluation.walk_forward_result import ScoredLoans, get_probability_column
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_count, format_truncated_list
from lcmodels.loans.book import SCORE_PREFIX, Book, append_columns
from lcmodels.loans.columns import CUSTOM_PREFIX, Role, find_column
from lcmodels.loans.maturity import MATURITY_COLUMN, Maturity, has_return
from lcmodels.models.base import Scores
from lcmodels.models.pipeline import FittedPipeline
from lcmodels.models.registry import CASHFLOW
from lcmodels.progress import ProgressCallback, ignore_progress, make_range_progress, make_step_progress
from lcmodels.training.bundle import ModelBundle, get_cutoffs, score_with_pipelines

SIMULATED_WARNING = "These loans are simulated: the figures say nothing about real ones."


class EvaluatedLoans(Struct):
    """The scored loans of an evaluation. The workspace stores them; a model file does not."""

    holdout: ScoredLoans | None = None  # See get_score_columns for the added columns.
    walk_forward: ScoredLoans | None = None


class EvaluationWithLoans(NamedTuple):
    """An evaluation and the loans that it was computed on."""

    evaluation: Evaluation
    loans: EvaluatedLoans

    @classmethod
    def from_bundle(cls, bundle: ModelBundle) -> EvaluationWithLoans:
        """Wrap the evaluation that bundle stores, which has no loans."""
        return cls(bundle.evaluation, EvaluatedLoans())


class Predictions(NamedTuple):
    """The models' outputs and the user's scores for the same loans, by name."""

    models: dict[str, Scores]
    custom_scores: Mapping[str, Array] = {}  # On any scale; higher is better.
    expected_nars: Mapping[str, Array] = {}  # Of a cash-flow model, whose expected_return is a yield.


def predict_holdout(
    pipelines: Sequence[FittedPipeline], baselines: GradeBaselines, loans: pd.DataFrame, progress: ProgressCallback
) -> Predictions:
    """Return the predictions of every model in pipelines, and of the baselines."""
    models = score_with_pipelines(pipelines, loans, progress) | baselines.score(loans)
    pipeline = next((pipeline for pipeline in pipelines if CASHFLOW in pipeline.models), None)
    return Predictions(models, expected_nars={CASHFLOW: predict_expected_nar(pipeline, loans)} if pipeline else {})


def evaluate_bundle(
    bundle: ModelBundle | None,
    book: Book,
    progress: ProgressCallback = ignore_progress,
    scores: Sequence[str] = (),
    other_lender: bool = False,
) -> EvaluationWithLoans:
    """Evaluate a bundle, custom scores or both on the matured loans that the bundle did not train on.

    For a cash-flow model, also run its walk-forward backtest on all of the book's loans.

    Args:
        scores: The names of the columns that hold custom scores.
        other_lender: Whether to accept a bundle that was trained on another lender's loans.
    """
    aligned_loans = bundle.align_loans(book, other_lender) if bundle else book.loans
    if bundle:
        validate_pricing_columns(book)
    if conflicts := [name for name in scores if name in BASELINES or (bundle and name in bundle.model_names)]:
        raise InputError(f"Your score {conflicts[0]} has the name of a model that it is compared with. Rename it.")
    custom_scores = {name: get_custom_score(book, name) for name in scores}
    walk_forward, walk_forward_loans = None, None
    if bundle and CASHFLOW in bundle.model_names:
        threshold, stage_progress = bundle.suggest_threshold(CASHFLOW), make_range_progress(progress, 0, 0.4)
        walk_forward, walk_forward_loans = evaluate_walk_forward(
            bundle.walk_forward_fits, book, threshold, stage_progress, aligned_loans
        )
    try:
        is_unseen, trained_on_count, notes = _select_unseen_loans(bundle, book, custom_scores)
    except InputError as error:
        if walk_forward is None or custom_scores:
            raise
        is_unseen, trained_on_count = np.zeros(len(book.loans), dtype=bool), 0
        notes = [f"There is a walk-forward backtest, but no holdout test. {error}"]
    pipelines = [item.with_servicing(book.lender.servicing) for item in bundle.holdout_pipelines] if bundle else []

    def predict(mask: Array, split_progress: ProgressCallback) -> Predictions:
        predictions = Predictions({})
        if bundle:
            predictions = predict_holdout(pipelines, bundle.baselines, aligned_loans[mask], split_progress)
        return predictions._replace(custom_scores={name: values[mask] for name, values in custom_scores.items()})

    is_test = select_fully_matured_vintages(book.loans, is_unseen)
    masks = {"test": is_test, "later": is_unseen & ~is_test}
    result = evaluate_splits(book, masks, predict, get_cutoffs(pipelines), make_range_progress(progress, 0.4, 1))
    result.evaluation.trained_on_count = trained_on_count
    result.evaluation.walk_forward, result.loans.walk_forward = walk_forward, walk_forward_loans
    result.evaluation.notes += [*notes, *(bundle.get_lender_notes(book) if bundle else [])]
    return result


def evaluate_splits(
    book: Book,
    masks: dict[str, Array],
    predict: Callable[[Array, ProgressCallback], Predictions],
    cutoffs: dict[str, float],
    progress: ProgressCallback = ignore_progress,
) -> EvaluationWithLoans:
    """Compute the metrics of each split that has enough loans.

    Args:
        masks: Masks over the book's loans, keyed by "train", "test" or "later".
        predict: Returns the predictions for the loans in a mask.
        cutoffs: The probability from which each classifier predicts default.
    """
    masks = {name: mask for name, mask in masks.items() if mask.sum() >= MIN_TEST_LOANS}
    metrics, evaluated_loans, servicing = {}, EvaluatedLoans(), book.lender.servicing
    for index, (name, mask) in enumerate(masks.items()):
        predictions = predict(mask, make_step_progress(progress, index, len(masks), "Measuring the models"))
        loans = book.loans[mask].reset_index(drop=True)
        pool = LoanPool.from_loans(loans, servicing) if has_return(loans).all() else None
        metrics[name] = compute_metrics(
            loans, pool, predictions.models, cutoffs, predictions.custom_scores, predictions.expected_nars
        )
        if name == "test":
            evaluated_loans.holdout = ScoredLoans(append_columns(loans, _to_columns(predictions)), servicing)
    evaluation = Evaluation(
        files=book.file_names,
        simulated=book.simulated,
        test=metrics.get("test", SplitMetrics(0, "", {})),
        train=metrics.get("train"),
        later=metrics.get("later"),
        notes=_describe_limitations(book, masks.get("test")),
        grade_title=book.lender.grade_title,
    )
    return EvaluationWithLoans(evaluation, evaluated_loans)


def get_score_columns(name: str) -> list[str]:
    """Return the columns of ScoredLoans.loans that the named model or custom score may have. A baseline has none."""
    return [] if name in BASELINES else [name, get_probability_column(name), get_custom_score_column(name)]


def get_custom_score_column(name: str) -> str:
    """Return the column of ScoredLoans.loans that holds the named custom score."""
    return f"{name} score"


def validate_pricing_columns(book: Book) -> None:
    """Raise InputError if a lender's loans lack the term or the rate, without which no model can be tested."""
    if not book.target and (missing_columns := [name for name in ("term", "int_rate") if name not in book.loans]):
        raise InputError(
            f"{format_truncated_list(book.file_names)} has no {format_truncated_list(missing_columns)}. "
            "Export it with those columns."
        )


@contextmanager
def name_model_in_errors(name: str) -> Iterator[None]:
    """Prefix the message of an InputError from the block with the name of the model file that caused it."""
    try:
        yield
    except InputError as error:
        error.args = (f"Model file {name}: {error}",)
        raise


def get_custom_score(book: Book, name: str) -> Array:
    """Return the values of the numeric column that the file calls name."""
    standard_column = find_column(name)
    candidates = [SCORE_PREFIX + name, CUSTOM_PREFIX + name, *([standard_column.name] if standard_column else []), name]
    values = next((book.loans[candidate] for candidate in candidates if candidate in book.loans), None)
    if values is None or not pd.api.types.is_numeric_dtype(values):
        raise InputError(
            f"{format_truncated_list(book.file_names)} has no column of numbers named {name}. "
            "Choose the column of your scores."
        )
    return values.to_numpy(float)


def _to_columns(predictions: Predictions) -> dict[str, Array]:
    columns = {}
    for name, outputs in predictions.models.items():
        if "expected_return" in outputs:
            columns[name] = outputs["expected_return"]
        if "default_probability" in outputs:
            columns[get_probability_column(name)] = outputs["default_probability"]
    return columns | {get_custom_score_column(name): values for name, values in predictions.custom_scores.items()}


def _select_unseen_loans(
    bundle: ModelBundle | None, book: Book, custom_scores: dict[str, Array]
) -> tuple[Array, int, list[str]]:
    """Return a mask of the scored, labelled loans that bundle did not train on, how many it did, and notes."""
    is_labeled = select_labelled_loans(book, MIN_TEST_LOANS)
    is_trained_on = is_labeled & (bundle.match_training_loans(book) if bundle else False)
    has_missing_score = np.any([~np.isfinite(values) for values in custom_scores.values()], axis=0)
    is_unscored = is_labeled & ~is_trained_on & has_missing_score
    notes = []
    if bundle and is_trained_on.any():
        model_name = f"the model {bundle.file_name}".rstrip()
        notes.append(f"Left out {format_count(is_trained_on.sum(), 'loan')} that {model_name} was trained on.")
    for name in custom_scores:
        if (column := find_column(name)) and column.role is Role.OUTCOME:
            notes.append(f"{name} is known only after a loan is issued, so no buyer could have ranked by it.")
    if is_unscored.any():
        score_names = format_truncated_list(list(custom_scores))
        notes.append(f"Left out {format_count(is_unscored.sum(), 'loan')} without a score in {score_names}.")
    is_unseen = is_labeled & ~is_trained_on & ~is_unscored
    if is_unseen.sum() < MIN_TEST_LOANS:
        raise InputError(
            f"Too few of the {is_labeled.sum():,} matured loans in {format_truncated_list(book.file_names)} make a "
            f"fair test. {' '.join(notes)} Use other loans."
        )
    return is_unseen, int(is_trained_on.sum()), notes


def _describe_limitations(book: Book, is_test: Array | None) -> list[str]:
    notes = [SIMULATED_WARNING] if book.simulated else []
    if book.target:
        return [*notes, f"A default is a row whose {book.target.column} is {book.target.default_means}."]
    maturity = book.loans[MATURITY_COLUMN]
    if off_policy_count := int((maturity == Maturity.OFF_POLICY).sum()):
        notes.append(f"Left out {format_count(off_policy_count, 'loan')} that {Maturity.OFF_POLICY}.")
    if is_test is None:
        return notes
    if (maturity[is_test] == Maturity.UNDATED_CLOSED).any():
        notes.append("Without payment dates, maturity could not be checked: young vintages may bias these figures.")
    elif "term" in book.loans and (max_term := book.loans["term"][is_test].max()) < book.loans["term"].max():
        notes.append(f"Only loans of up to {max_term:.0f} months are tested, as longer ones have not matured.")
    return notes
