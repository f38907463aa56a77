"""Charts of classification quality and of feature effects."""

from pathlib import Path
from typing import Any

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from lcmodels.arrays import Array
from lcmodels.evaluation.metrics import CUTOFFS, ClassificationMetrics, ConfusionMatrix
from lcmodels.evaluation.results import ALWAYS_REPAID, SUB_GRADE, Evaluation
from lcmodels.formatting import format_percent
from lcmodels.loans.columns import get_column_label
from lcmodels.models.score_drivers import ScoreDriver
from lcmodels.reports.tables import format_number, get_model_title
from lcmodels.training.bundle import FeatureStructure
from lcmodels.ui.charts.style import (
    NEGATIVE_COLOR,
    NEUTRAL_COLOR,
    PERCENT_AXIS_FORMAT,
    PRIMARY_COLOR,
    escape_label,
    get_model_color,
    make_axis,
    show_chart,
)

_MATRIX_CSS = Path(__file__).with_name("confusion.css").read_text(encoding="utf-8")


def plot_confusion_matrices(evaluation: Evaluation, cutoff: float) -> None:
    """Draw each classifier's confusion matrix at cutoff, with its AUC and its accuracy beside the baseline's."""
    cards = ""
    for name, metrics in evaluation.test.classifiers.items():
        counts = metrics.get_confusion_at(cutoff)
        baseline = "" if name == ALWAYS_REPAID else f"<br>Always repaid: {format_percent(1 - metrics.default_rate)}"
        cards += (
            f"<div><b>{escape_label(get_model_title(name, evaluation))}</b>{_format_matrix(counts, name)}"
            f"<p>AUC {format_number(metrics.auc)} · accuracy {format_percent(counts.accuracy)}{baseline}</p></div>"
        )
    st.html(f'<div class="lc-matrices">{cards}</div><style>{_MATRIX_CSS}</style>')


def _format_matrix(counts: ConfusionMatrix, name: str) -> str:
    """Return the matrix as HTML in the named model's color, with each cell shaded by its share of its row."""
    rows = ""
    for actual_class, row in zip(("Defaulted", "Repaid"), counts.matrix, strict=True):
        cells = (
            f'<td style="background:{get_model_color(name)}{round(20 + 130 * share):02x}">'
            f"{count:,}<small>{share:.0%}</small></td>"
            for count, share in zip(row, np.divide(row, max(sum(row), 1)), strict=True)
        )
        rows += f"<tr><th>{actual_class}</th>{''.join(cells)}</tr>"
    return f"<table><tr><th></th><th>Predicted default</th><th>Predicted repaid</th></tr>{rows}</table>"


def plot_classifier_curves(results: dict[str, ClassificationMetrics], evaluation: Evaluation) -> None:
    """Draw the ROC, precision-recall, calibration and score distribution curves of each model in results."""
    results = {evaluation.grade_title if name == SUB_GRADE else name: result for name, result in results.items()}
    points = {name: result.compute_curves() for name, result in results.items()}
    calibration = {name: result.compute_calibration() for name, result in results.items()}
    max_rate = max(values.max() for pair in calibration.values() for values in pair)
    cells = [*st.columns(2), *st.columns(2)]
    with cells[0]:
        roc = {name: (np.r_[0, p["false_alarm_rate"]], np.r_[0, p["recall"]]) for name, p in points.items()}
        x, y = (
            make_axis("Repaid loans predicted to default (false positive rate)", **PERCENT_AXIS_FORMAT),
            make_axis("Defaults predicted (recall)", **PERCENT_AXIS_FORMAT),
        )
        show_chart(
            [*_make_line_traces(roc), make_diagonal_trace(1)],
            x,
            y,
            "ROC: the farther above the diagonal, the better the model ranks defaults.",
            400,
        )
    with cells[1]:
        precision = {name: (p["recall"], p["precision"]) for name, p in points.items()}
        x, y = (
            make_axis("Defaults predicted (recall)", **PERCENT_AXIS_FORMAT),
            make_axis("Predicted defaults that defaulted (precision)", **PERCENT_AXIS_FORMAT),
        )
        show_chart(
            _make_line_traces(precision),
            x,
            y,
            "Precision and recall: a lower cut-off finds more defaults, and rejects more good loans.",
            400,
        )
    with cells[2]:
        x, y = (
            make_axis("Predicted lifetime default probability", **PERCENT_AXIS_FORMAT),
            make_axis("Actual default rate", **PERCENT_AXIS_FORMAT),
        )
        caption = "Calibration, by decile. Above the diagonal, more loans defaulted than predicted."
        show_chart(
            [*_make_line_traces(calibration, "lines+markers"), make_diagonal_trace(max_rate)], x, y, caption, 400
        )
    with cells[3]:
        plot_score_distributions({name: result.defaults + result.repaid for name, result in results.items()}, 400)


def plot_score_distributions(counts: dict[str, Any], height: int = 320) -> None:
    """Draw each model's distribution of predicted probabilities, from its loan counts per step of CUTOFFS."""
    binned_counts = {
        name: np.trim_zeros(np.reshape(steps, (-1, 10)).sum(axis=1), "b") for name, steps in counts.items()
    }
    shares = {name: (CUTOFFS[5::10][: len(steps)], steps / steps.sum()) for name, steps in binned_counts.items()}
    show_chart(
        _make_line_traces(shares),
        make_axis("Predicted lifetime default probability", **PERCENT_AXIS_FORMAT),
        make_axis("Share of loans", **PERCENT_AXIS_FORMAT),
        "Predictions, in steps of 2 points. Where few reach 50%, a model nearly always predicts 'repaid'.",
        height,
    )


def plot_feature_importance(shares: dict[str, float], name: str) -> None:
    """Draw the first 12 of the importance shares, which are keyed by column and sorted largest first."""
    top_shares = list(shares.items())[:12]
    bars = go.Bar(
        y=[escape_label(get_column_label(column)) for column, _ in top_shares],
        x=[share for _, share in top_shares],
        orientation="h",
        marker_color=get_model_color(name),
    )
    show_chart(
        [bars],
        make_axis("Share of feature importance", **PERCENT_AXIS_FORMAT),
        make_axis("", autorange="reversed", type="category"),
        "The most important features: how far scores move when each is replaced by its typical value.",
        height=380,
    )


def plot_score_drivers(drivers: list[ScoreDriver], score_name: str) -> None:
    """Draw one loan's score drivers. score_name is used in the caption."""
    drivers = sorted(drivers, key=lambda driver: driver.effect)
    bars = go.Bar(
        y=[escape_label(driver.description) for driver in drivers],
        x=[100 * driver.effect for driver in drivers],
        orientation="h",
        marker_color=[PRIMARY_COLOR if driver.raises_score else NEGATIVE_COLOR for driver in drivers],
    )
    show_chart(
        [bars],
        make_axis("Effect on the score, percentage points", hoverformat="+.2f"),
        make_axis("", type="category"),
        f"Score drivers: how far each feature moves this loan's {score_name}, against a typical value.",
        height=260,
    )


def plot_correlations(structure: FeatureStructure) -> None:
    """Draw a heatmap of the correlations between numeric features."""
    names = [escape_label(name) for name in structure.names]
    scale = [[0, NEGATIVE_COLOR], [0.5, "rgba(139,150,165,0.08)"], [1, PRIMARY_COLOR]]
    cells = go.Heatmap(
        z=structure.correlations, x=names, y=names, zmin=-1, zmax=1, colorscale=scale, zhoverformat=".2f"
    )
    with st.container(key="wide heatmap"):  # On a phone it scrolls horizontally, to keep its labels legible.
        show_chart(
            [cells],
            make_axis("", type="category", tickfont_size=10, dtick=1),
            make_axis("", type="category", autorange="reversed", tickfont_size=10, dtick=1),
            f"Correlations among the training loans' numeric features. Of all {structure.features:,} features, "
            f"{structure.components:,} principal components hold 95% of the variance.",
            height=620,
        )


def _make_line_traces(curves: dict[str, tuple[Array, Array]], mode: str = "lines") -> list[Any]:
    return [
        go.Scatter(x=x, y=y, name=escape_label(get_model_title(name)), mode=mode, line_color=get_model_color(name))
        for name, (x, y) in curves.items()
    ]


def make_diagonal_trace(end: float) -> Any:
    """Return a dotted line from the origin to (end, end)."""
    line = {"color": NEUTRAL_COLOR, "dash": "dot", "width": 1}
    return go.Scatter(x=[0, end], y=[0, end], mode="lines", line=line, showlegend=False, hoverinfo="skip")
