"""Charts of realized and predicted returns."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from lcmodels.arrays import Array
from lcmodels.evaluation.backtest import Decile, SegmentResult
from lcmodels.formatting import get_currency_prefix
from lcmodels.models.registry import ModelSpec
from lcmodels.papers.li_han import SHARES, Reproduction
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


def plot_deciles(deciles: list[Decile], name: str, model: ModelSpec | None, has_projections: bool) -> None:
    """Draw realized and predicted return by score decile. model is None for a custom score, which predicts none."""
    is_nar, positions = model is not None and model.target == "nar", np.arange(1, len(deciles) + 1)
    realized = [decile.nar if is_nar else decile.annualized for decile in deciles]
    bars = [
        go.Bar(
            x=positions,
            y=realized,
            name="Realized and projected" if has_projections else "Realized",
            marker_color=get_model_color(name) if model else PRIMARY_COLOR,
        )
    ]
    caption = "With a score that ranks well, the bars fall from left to right."
    if model:
        bars.insert(
            0,
            go.Bar(
                x=positions,
                y=[decile.mean_predicted_return for decile in deciles],
                name="Predicted",
                marker_color=NEUTRAL_COLOR,
            ),
        )
        caption = "Realized returns should fall from left to right, and match the predicted ones."
    y = make_axis("Mean NAR" if is_nar else "Annualized return", **PERCENT_AXIS_FORMAT)
    show_chart(bars, make_axis("Decile, highest score first", dtick=1), y, caption)


def plot_edges(segments: list[SegmentResult], name: str, definition: str) -> None:
    """Draw each segment's ranking edge with its 95% confidence interval, in the named model's color."""
    values = [100 * segment.edge.value for segment in segments]
    margins = [100 * (segment.edge.high - segment.edge.value) for segment in segments]
    bars = go.Bar(
        y=[escape_label(segment.name) for segment in segments],
        x=values,
        orientation="h",
        error_x={"array": margins, "color": NEUTRAL_COLOR, "thickness": 1.5},
        marker_color=[get_model_color(name) if value >= 0 else NEGATIVE_COLOR for value in values],
    )
    padding = max(6 - len(segments), 0) / 2  # Keeps a few bars from widening to fill the chart.
    show_chart(
        [bars],
        make_axis("Ranking edge, points a year", hoverformat="+.1f"),
        make_axis("Vintage and term", type="category", range=[len(segments) - 0.5 + padding, -0.5 - padding], dtick=1),
        f"{definition} Whiskers are 95% confidence intervals.",
        height=max(300, 22 * len(segments)),
    )


def plot_cash_flows(flows: Array, caption: str, currency: str) -> None:
    """Draw monthly receipts. flows is in currency, and starts with the purchase."""
    received = np.trim_zeros(flows[1:].round(2), "b")
    show_chart(
        [go.Bar(x=np.arange(1, len(received) + 1), y=received, marker_color=PRIMARY_COLOR)],
        make_axis("Month"),
        make_axis("Predicted receipts", tickprefix=get_currency_prefix(currency), hoverformat=",.2f"),
        caption,
        height=260,
    )


def plot_breakdown(summary: pd.DataFrame, column: str, y_title: str, x_title: str, caption: str) -> None:
    """Draw one column of a table from summarize_loans as bars."""
    color = {"loans": NEUTRAL_COLOR, "default_rate": NEGATIVE_COLOR}.get(column, PRIMARY_COLOR)
    axis_format = {"hoverformat": ","} if column == "loans" else PERCENT_AXIS_FORMAT
    bars = go.Bar(x=[escape_label(name) for name in summary.index], y=summary[column], marker_color=color)
    show_chart([bars], make_axis(x_title, type="category"), make_axis(y_title, **axis_format), caption)


def plot_paper_curves(reproduction: Reproduction, owner: str) -> None:
    """Draw mean NAR against the share of loans bought, with and without the leak. owner is "Ours" or "Yours"."""
    has_enough_loans = [reproduction.has_enough_loans(share) for share in SHARES]
    replications = [
        ("With the leak", NEGATIVE_COLOR, reproduction.as_published),
        ("Without the leak", PRIMARY_COLOR, reproduction.listing_time),
    ]
    lines = [
        go.Scatter(
            x=SHARES[has_enough_loans],
            y=np.array(values)[has_enough_loans],
            name=f"{title}, {split}",
            line={"color": color, "dash": dash, "width": width},
        )
        for title, color, replication in replications
        if replication
        for split, dash, width in (("test", "solid", 3), ("train", "dot", 1.5))
        for values in [replication.curves[split]]
    ]
    show_chart(
        lines,
        make_axis("Share of loans bought, best first", **PERCENT_AXIS_FORMAT),
        make_axis("Mean NAR", **PERCENT_AXIS_FORMAT),
        "Mean NAR of the loans that the paper's forest regressor ranks highest, trained on "
        f"{'your' if owner == 'Yours' else 'our'} loans. The gap between the solid lines is the effect of the leak.",
        height=290,
    )
