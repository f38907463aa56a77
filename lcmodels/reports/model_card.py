"""The model card: an HTML summary of a model for reviewers, built from the model file alone."""

from typing import Any

import pandas as pd

from lcmodels.evaluation.splits import SplitMethod
from lcmodels.formatting import capitalize_first, format_percent, format_points, format_truncated_list
from lcmodels.loans.book import group_columns_by_reason
from lcmodels.loans.columns import get_column_label
from lcmodels.models.registry import CASHFLOW, MODEL_SPECS
from lcmodels.models.score_drivers import get_feature_importance
from lcmodels.preprocessing.exclusion import RemovalReason, describe_removal_reason
from lcmodels.preprocessing.extras import EXTRAS
from lcmodels.reports import backtest_tables, html, tables
from lcmodels.training.bundle import ModelBundle
from lcmodels.training.diagnostics import OTHER_GROUP_NAME, SELECTED_SHARE, ModelDiagnostics, compute_margin
from lcmodels.training.provenance import Provenance

_MAX_IMPORTANCE_BARS = 12
_LOCATION_COLUMNS = ("addr_state", "zip_code")
_CALIBRATION_LABELS = {"score": "Quintile by predicted return", "grade": "Grade", "issue_d": "Vintage"}
_GROUP_LABELS = {"Best fifth": "Highest", "Worst fifth": "Lowest"}  # By the name that model files store.
_TARGET_DESCRIPTIONS = {
    "survival": "Each month's probability of default and of prepayment, and from those the annualized return",
    "nar": "A loan's net annualized return (NAR)",
    "default": "A loan's lifetime default probability",
}
_SIMULATED_NOTE = "This model was trained on simulated loans: its figures say nothing about real ones."


def model_card(bundle: ModelBundle, by: str | None = None) -> str:
    """Return an HTML page on a model's data, features, calibration, drift, selection rates and limitations.

    by names one of the bundle's models; by default, the one that ranks.
    """
    name = bundle.resolve_model_name(by)
    diagnostics, pipeline = bundle.diagnostics.get(name), bundle.get_ranking_pipeline(name)
    importances = list(get_feature_importance(pipeline, name).items())[:_MAX_IMPORTANCE_BARS]
    tuning = bundle.tuning and bundle.tuning.select_model(name)
    edge_figures = _build_edge_figures(bundle, name)
    return html.render_template(
        "model_card.html",
        notes=[_SIMULATED_NOTE] if bundle.evaluation.simulated else [],
        command=None,
        model_title=MODEL_SPECS[name].title + (f" ({bundle.file_name})" if bundle.file_name else ""),
        provenance=Provenance.from_inputs(bundle, name),
        figures=[*edge_figures, *_build_metric_figures(bundle, name)],
        edge_definition=backtest_tables.EDGE_DEFINITION if edge_figures else "",
        data=_describe_training_data(bundle, name),
        importances={get_column_label(column): share for column, share in importances},
        columns=list(dict.fromkeys(map(get_column_label, pipeline.encoder.source_columns.values()))),
        features=_describe_features(bundle, name),
        tuning=tuning,
        trials=tuning and tables.build_trials_table(tuning),
        diagnostics=diagnostics,
        limitations=_list_limitations(bundle, name, diagnostics),
        **(_build_diagnostics_context(bundle, name, diagnostics) if diagnostics else {}),
    )


def _build_edge_figures(bundle: ModelBundle, name: str) -> list[tables.Figure]:
    holdout, walk_forward = bundle.evaluation.test.results[name].backtest, bundle.evaluation.walk_forward
    edges = []
    if name == CASHFLOW and walk_forward:
        range_name = walk_forward.latest_range_name
        edges.append(("walk-forward", walk_forward.ranges[range_name].backtest.edge, range_name))
    if holdout:
        edges.append(("holdout test", holdout.edge, bundle.evaluation.test.period))
    return [
        (
            f"Ranking edge, {test_name}",
            format_points(edge.value),
            f"points a year ({format_points(edge.low)} to {format_points(edge.high)}) on loans issued {period}",
        )
        for test_name, edge, period in edges
        if edge
    ]


def _build_metric_figures(bundle: ModelBundle, name: str) -> list[tables.Figure]:
    result, figures = bundle.evaluation.test.results[name], []
    if result.classification:
        figures.append(
            ("AUC, holdout test", tables.format_number(result.classification.auc), "of default; 0.5 is chance")
        )
    if result.regression:
        figures.append(
            ("R², holdout test", tables.format_number(result.regression.r2), "of each loan's net annualized return")
        )
    return [*figures, ("Trained on", f"{bundle.get_ranking_pipeline(name).training_loan_count:,}", "loans")]


def _describe_training_data(bundle: ModelBundle, name: str) -> dict[str, str]:
    evaluation = bundle.evaluation
    entries = {
        "Loan files": format_truncated_list(evaluation.files, 12),
        "Lender": "" if bundle.target else bundle.lender.name,
        "Predicts": _TARGET_DESCRIPTIONS[MODEL_SPECS[name].target],
        "Recipe": f"{bundle.settings.recipe}, seed {bundle.settings.seed}",
        "Model settings": tables.describe_overrides(bundle.settings),
        "Holdout split": capitalize_first(bundle.split),
        "Holdout training loans": evaluation.train.description if evaluation.train else "",
        "Holdout test loans": evaluation.test.description,
        "Notes": " ".join(evaluation.notes),
    }
    if (pipeline := bundle.production_pipeline) and name in pipeline.models:
        entries["Current model"] = (
            f"Retrained after the test on {pipeline.training_loan_count:,} loans issued {bundle.production_period}, "
            "open ones included. This model ranks listings."
        )
    return {label: text for label, text in entries.items() if text}


def _describe_features(bundle: ModelBundle, name: str) -> dict[str, str]:
    encoder = bundle.get_ranking_pipeline(name).encoder
    entries = {}
    for extra in encoder.extras:
        text = extra.vocabulary and f"TF-IDF of these words: {', '.join(extra.vocabulary.words)}"
        entries[EXTRAS[extra.name].title] = text or f"Looked up by {get_column_label(extra.column).lower()}"
    for reason, names in group_columns_by_reason(bundle.left_out).items():
        label = "Excluded" if reason == RemovalReason.EXCLUDED else f"Left out: {describe_removal_reason(reason)}"
        entries[label] = "; ".join(map(get_column_label, names))
    return entries


def _build_diagnostics_context(bundle: ModelBundle, name: str, diagnostics: ModelDiagnostics) -> dict[str, Any]:
    """Return the template variables of the calibration, drift and selection-rate sections."""
    states = diagnostics.groups.get("addr_state", [])
    states = sorted(states, key=lambda state: (state.name == OTHER_GROUP_NAME, -state.selected))
    is_return, walk_forward = MODEL_SPECS[name].target == "nar", bundle.evaluation.walk_forward
    return {
        "default_ratios": backtest_tables.build_default_ratio_table(walk_forward)
        if walk_forward and diagnostics.is_walk_forward
        else None,
        "measure": "Mean NAR" if is_return else "Default rate",
        "calibration": {
            column: _build_calibration_table(name, diagnostics, column)
            for column in _CALIBRATION_LABELS
            if diagnostics.groups.get(column)
        },
        "drift_population": f"the loans issued {bundle.recent_scores.period}"
        if bundle.recent_scores
        else "the test loans",
        "drift": pd.DataFrame(
            {
                "Feature": get_column_label(drift.column),
                "Stability index": f"{drift.stability_index:.2f}",
                "Newest loans are": drift.direction,
            }
            for drift in diagnostics.drift
            if drift.stability_index >= 0.01
        ),
        "states": states,
        "selected_share": SELECTED_SHARE,
        "format_percent": format_percent,
    }


def _build_calibration_table(name: str, diagnostics: ModelDiagnostics, column: str) -> pd.DataFrame:
    groups, header = diagnostics.groups[column], _CALIBRATION_LABELS[column]
    if column == "score" and MODEL_SPECS[name].target == "default":
        header = "Quintile by probability of repayment"
    margins = [compute_margin(name, diagnostics, group) for group in groups]
    return pd.DataFrame(
        {
            header: _GROUP_LABELS.get(group.name, group.name),
            "Loans": f"{group.loans:,}",
            "Predicted": format_percent(group.predicted),
            "Actual": format_percent(group.actual),
            "Actual minus predicted, points": f"{format_points(group.actual - group.predicted)} ± {100 * margin:.1f}",
        }
        for group, margin in zip(groups, margins, strict=True)
    )


def _list_limitations(bundle: ModelBundle, name: str, diagnostics: ModelDiagnostics | None) -> list[str]:
    limitations = [
        "It was trained only on loans that were granted, so it cannot score applicants who would have been declined."
    ]
    if bundle.target:
        limitations.append(
            "The table does not say which columns were known before the outcome. Check the features for leaks."
        )
    else:
        limitations.append(
            f"It was trained on {bundle.lender.name}'s loans of those years. Other lenders and years may differ."
        )
    if bundle.split_method is SplitMethod.RANDOM:
        limitations.append(
            "It was tested on a random split, which overstates its quality: later loans are harder to predict."
        )
    if MODEL_SPECS[name].target == "default":
        limitations.append("It ranks by risk alone. The safest loans are seldom those that return the most.")
    if diagnostics and (vintages := _find_miscalibrated_vintages(name, diagnostics)):
        limitations.append(
            f"Its predictions missed by more than chance for loans of {format_truncated_list(vintages, 12)}."
        )
    source_columns = bundle.get_ranking_pipeline(name).encoder.source_columns.values()
    if locations := [get_column_label(column).lower() for column in _LOCATION_COLUMNS if column in source_columns]:
        limitations.append(f"It reads the borrower's {' and '.join(locations)}, which can be excluded in training.")
    return [
        *limitations,
        "Any feature can be a proxy for a protected trait. This card is no fair-lending review, and the model is not "
        "meant for deciding who gets credit.",
    ]


def _find_miscalibrated_vintages(name: str, diagnostics: ModelDiagnostics) -> list[str]:
    vintages = diagnostics.groups.get("issue_d", [])
    return [
        group.name
        for group in vintages
        if abs(group.actual - group.predicted) > compute_margin(name, diagnostics, group)
    ]
