"""Training: from a book and settings to a ModelBundle."""

import numpy as np
import pandas as pd
from msgspec import structs

from lcmodels.arrays import Array, subsample_rows
from lcmodels.evaluation.results import fit_baselines
from lcmodels.evaluation.splits import HoldoutSplit, select_labelled_loans, split_book
from lcmodels.evaluation.walk_forward import (
    compute_par_yield,
    evaluate_walk_forward,
    fit_walk_forward,
    sample_latest_year,
)
from lcmodels.exceptions import InputError, Remedy
from lcmodels.formatting import format_truncated_list
from lcmodels.loans.book import Book
from lcmodels.loans.columns import get_column_label, strip_custom_prefix
from lcmodels.loans.dates import format_issue_period, to_month_numbers
from lcmodels.loans.leakage import find_leaking_columns
from lcmodels.loans.maturity import has_return, is_observed
from lcmodels.models.base import Settings
from lcmodels.models.pipeline import FittedPipeline, fit_pipeline
from lcmodels.models.registry import CASHFLOW, MODEL_SPECS, SELECTABLE_MODELS, SEVERITY
from lcmodels.preprocessing.collinearity import compute_correlations, count_principal_components
from lcmodels.preprocessing.drift import measure_drift
from lcmodels.preprocessing.exclusion import RemovalReason, resolve_excluded_columns
from lcmodels.preprocessing.recipes import RECIPES
from lcmodels.progress import ProgressCallback, ignore_progress, make_range_progress
from lcmodels.training.account_totals import add_monthly_totals
from lcmodels.training.bundle import (
    THRESHOLD_SHARES,
    FeatureStructure,
    ModelBundle,
    RecentScores,
    get_cutoffs,
)
from lcmodels.training.diagnostics import ModelDiagnostics, compute_diagnostics
from lcmodels.training.evaluation import (
    EvaluatedLoans,
    EvaluationWithLoans,
    Predictions,
    evaluate_splits,
    predict_holdout,
)
from lcmodels.training.settings import validate_settings
from lcmodels.training.training_keys import compute_training_keys
from lcmodels.training.tuning import tune_hyperparameters
lazy from lcmodels.evaluation.splitter import VintageWalkForward
lazy from lcmodels.models.cash_flow_model import CashFlowModel
lazy from lcmodels.preprocessing.loan_encoder import LoanEncoder

_MAX_HEATMAP_FEATURES = 30
_MAX_PRODUCTION_KEYS = 100_000  # With more training loans, only their issue months are stored.


def train_bundle(
    book: Book, settings: Settings, progress: ProgressCallback = ignore_progress
) -> tuple[ModelBundle, EvaluationWithLoans]:
    """Fit the models and test them on the holdout split.

    The cash-flow model also gets a walk-forward backtest, and a production pipeline that is fitted on all loans.
    """
    validate_settings(settings)
    split = split_book(book, settings)
    names = select_trainable_models(book, settings)
    training_loans = book.loans[split.train & book.loans["defaulted"].notna().to_numpy()]
    columns, unused_columns = select_feature_columns(book, training_loans, settings)
    tuning = None
    if settings.tune:
        tuning = tune_hyperparameters(names, training_loans, columns, settings, make_range_progress(progress, 0, 0.4))
        settings, progress = structs.replace(settings, tuned=tuning.chosen), make_range_progress(progress, 0.4, 1)

    holdout_share = 0.45 if CASHFLOW in names else 0.98  # Of the progress bar.
    fit_progress = make_range_progress(progress, 0, 0.7 * holdout_share)
    pipelines = _fit_holdout_pipelines(book, split, names, training_loans, columns, settings, fit_progress)
    baselines, encoder = fit_baselines(training_loans), pipelines[0].encoder

    def predict(mask: Array, split_progress: ProgressCallback) -> Predictions:
        return predict_holdout(pipelines, baselines, book.loans[mask], split_progress)

    test_progress = make_range_progress(progress, 0.7 * holdout_share, holdout_share)
    result = evaluate_splits(book, split.masks, predict, get_cutoffs(pipelines), test_progress)
    is_trained_on = split.train | (split.learnable & is_observed(book.loans)) if CASHFLOW in names else split.train
    unused_columns |= {strip_custom_prefix(name): reason for name, reason in encoder.removed_columns.items()}
    bundle = ModelBundle(
        settings=settings,
        split=split.method_description,
        split_method=split.method,
        lender=book.lender,
        target=book.target,
        holdout_pipelines=pipelines,
        baselines=baselines,
        evaluation=result.evaluation,
        training_keys=compute_training_keys(book.loans[is_trained_on], encoder.columns if book.target else []),
        tuning=tuning,
        structure=_compute_feature_structure(pipelines[0], training_loans),
        left_out={},
    )
    if CASHFLOW in names:
        _add_walk_forward_fits(bundle, book, columns, make_range_progress(progress, holdout_share, 0.9))
    if bundle.get_models_with_output("expected_return"):
        bundle.recent_scores = _score_latest_year(bundle, book)
    if bundle.refits:
        bundle.evaluation.walk_forward, result.loans.walk_forward = evaluate_walk_forward(
            bundle.refits, book, bundle.suggest_threshold(CASHFLOW), make_range_progress(progress, 0.9, 1)
        )
    add_monthly_totals(result)
    bundle.diagnostics = _diagnose_models(bundle, book, result.loans)
    used_columns = set(map(strip_custom_prefix, bundle.columns))
    bundle.left_out = {name: reason for name, reason in unused_columns.items() if name not in used_columns}
    return bundle, result


def select_trainable_models(book: Book, settings: Settings) -> list[str]:
    """Return the names of the models to train.

    If the book has no payment columns, a model that needs them is skipped, or raises InputError if settings names it.
    """
    names = list(dict.fromkeys(settings.models or RECIPES[settings.recipe].models))
    if unknown_names := [name for name in names if name not in SELECTABLE_MODELS]:
        raise InputError(
            f"There is no model named {format_truncated_list(unknown_names)}. "
            f"Choose from {', '.join(SELECTABLE_MODELS)}."
        )
    if has_return(book.loans)[select_labelled_loans(book)].all():
        if CASHFLOW in names and {"int_rate", "term"} & set(resolve_excluded_columns(book, settings.exclude)):
            raise InputError(
                "The cash-flow model needs int_rate and term to compute each loan's payments. Keep both columns, or "
                "choose other models.",
                remedies=[Remedy.MODELS],
            )
        return names
    return_models = [name for name in names if MODEL_SPECS[name].target != "default"]
    if settings.models and return_models:
        raise InputError(
            f"{format_truncated_list(return_models)} cannot be trained on {format_truncated_list(book.file_names)}: a "
            "return needs payment columns (total_pymnt, and last_pymnt_d or total_rec_int). Choose classifiers only.",
            remedies=[Remedy.MODELS],
        )
    return [name for name in names if name not in return_models]


def select_feature_columns(
    book: Book, training_loans: pd.DataFrame, settings: Settings
) -> tuple[list[str], dict[str, str]]:
    """Return the columns and extras that may become features, and the reason for each column that may not."""
    columns = LoanEncoder(exclude=settings.exclude, extras=settings.extras).select_columns(book)
    excluded_columns = resolve_excluded_columns(book, settings.exclude)
    reasons = dict.fromkeys(map(strip_custom_prefix, excluded_columns), RemovalReason.EXCLUDED.value)
    if book.kind != "table":
        return columns, reasons
    columns = [name for name in columns if name not in settings.extras]
    leaks = find_leaking_columns(training_loans, columns)
    reasons |= book.files[0].columns_left_out
    reasons |= dict.fromkeys(map(strip_custom_prefix, leaks), RemovalReason.LEAKS_TARGET.value)
    return [name for name in columns if name not in leaks], reasons


def _fit_holdout_pipelines(
    book: Book,
    split: HoldoutSplit,
    names: list[str],
    training_loans: pd.DataFrame,
    columns: list[str],
    settings: Settings,
    progress: ProgressCallback,
) -> list[FittedPipeline]:
    pipelines, other_names = [], [name for name in names if name != CASHFLOW]
    # The cash-flow model takes about as long as two other models.
    other_share = len(other_names) / (len(other_names) + 2) if CASHFLOW in names else 1
    if other_names:
        other_progress = make_range_progress(progress, 0, other_share)
        pipelines.append(fit_pipeline(other_names, training_loans, columns, settings, other_progress))
    if "loss" in training_loans:
        defaults = training_loans[training_loans["defaulted"] == 1]
        pipelines.append(fit_pipeline([SEVERITY], defaults, pipelines[0].encoder.columns, Settings(seed=settings.seed)))
    if CASHFLOW in names:
        model = CashFlowModel.from_settings(settings, columns)
        model.fit(book, mask=split.learnable, progress=make_range_progress(progress, other_share, 1))
        pipelines.append(model.pipeline_)
    return pipelines


def _add_walk_forward_fits(bundle: ModelBundle, book: Book, columns: list[str], progress: ProgressCallback) -> None:
    """Set bundle.refits, and the production pipeline, which is one more refit after the last snapshot."""
    is_usable = is_observed(book.loans)
    bundle.production_month = int(to_month_numbers(book.loans["snapshot"])[is_usable].max()) + 1
    months = [*VintageWalkForward(subset="all").get_months(book), bundle.production_month]
    model, cv = CashFlowModel.from_settings(bundle.settings, columns), VintageWalkForward(months, subset="all")
    *bundle.refits, production_refit = fit_walk_forward(model, book, cv, progress)
    bundle.production_pipeline = production_refit.pipeline
    issue_dates = book.loans.loc[is_usable, ["issue_d"]]
    bundle.production_period = format_issue_period(issue_dates)
    keyed_loans = book.loans[is_usable] if len(issue_dates) <= _MAX_PRODUCTION_KEYS else issue_dates
    bundle.production_keys = compute_training_keys(keyed_loans, [])


def _score_latest_year(bundle: ModelBundle, book: Book) -> RecentScores:
    loans, thresholds = sample_latest_year(book), {}
    for name in bundle.get_models_with_output("expected_return"):
        scores = bundle.get_ranking_pipeline(name).score([name], loans)[name]["expected_return"]
        thresholds[name] = np.quantile(scores, 1 - THRESHOLD_SHARES).tolist()
    pipeline = bundle.production_pipeline
    par_yield = compute_par_yield(pipeline, loans, book.lender.servicing) if pipeline else None
    return RecentScores(format_issue_period(loans), thresholds, par_yield)


def _diagnose_models(bundle: ModelBundle, book: Book, evaluated: EvaluatedLoans) -> dict[str, ModelDiagnostics]:
    if evaluated.holdout is None:
        return {}
    diagnostics: dict[str, ModelDiagnostics] = {}
    newest_loans = sample_latest_year(book) if bundle.recent_scores else evaluated.holdout.loans
    for pipeline in bundle.pipelines:
        selectable_names = (name for name in pipeline.models if name in SELECTABLE_MODELS)
        if names := [name for name in selectable_names if bundle.get_ranking_pipeline(name) is pipeline]:
            scored = evaluated.walk_forward if CASHFLOW in names and evaluated.walk_forward else evaluated.holdout
            drift = measure_drift(pipeline.encoder.variables, newest_loans)
            diagnostics |= {name: compute_diagnostics(name, scored.loans, drift) for name in names}
    return diagnostics


def _compute_feature_structure(pipeline: FittedPipeline, loans: pd.DataFrame) -> FeatureStructure:
    encoder = pipeline.encoder
    features = encoder.encode(encoder.read_variables(subsample_rows(loans, 30_000)))
    correlations = compute_correlations(features.combined)
    # The heatmap shows the first feature of each numeric variable.
    first_indices = {feature.variable: index for index, feature in reversed(list(enumerate(encoder.numeric_features)))}
    indices = sorted(first_indices.values())[:_MAX_HEATMAP_FEATURES]
    return FeatureStructure(
        features=len(correlations),
        components=count_principal_components(correlations),
        names=[get_column_label(features.sources[index]) for index in indices],
        correlations=correlations[np.ix_(indices, indices)].astype(np.float32),
    )
