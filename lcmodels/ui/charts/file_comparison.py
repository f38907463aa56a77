"""Charts that compare two model files."""

import plotly.graph_objects as go

from lcmodels.portfolio.comparison_result import CURVE_SHARES, ModelComparison
from lcmodels.ui.charts.models import make_diagonal_trace
from lcmodels.ui.charts.style import PERCENT_AXIS_FORMAT, PRIMARY_COLOR, escape_label, make_axis, show_chart

_LINES = [{"color": "#E5772E", "dash": "dash"}, {"color": PRIMARY_COLOR}]  # Of the old file and of the new one.
_HEIGHT = 235


def plot_returns(comparison: ModelComparison) -> None:
    """Draw each file's return against the share of loans bought, if the loans have returns."""
    lines = [
        go.Scatter(x=CURVE_SHARES, y=model.returns, name=escape_label(name), mode="lines", line=line)
        for (name, model), line in zip(comparison.models.items(), _LINES, strict=True)
        if model.returns
    ]
    if lines:
        x_axis = make_axis("Share of each period's loans bought, best first", **PERCENT_AXIS_FORMAT)
        caption = "Realized and projected return, after fees and losses. The higher line picks better loans."
        show_chart(lines, x_axis, make_axis("Annualized return", **PERCENT_AXIS_FORMAT), caption, _HEIGHT)


def plot_calibration(comparison: ModelComparison) -> None:
    """Draw actual against predicted default rates, for each file that predicts them."""
    lines = [
        go.Scatter(x=model.calibration.predicted, y=model.calibration.actual, name=escape_label(name), line=line)
        for (name, model), line in zip(comparison.models.items(), _LINES, strict=True)
        if model.calibration
    ]
    if lines:
        show_chart(
            [*lines, make_diagonal_trace(max(max(*line.x, *line.y) for line in lines))],
            make_axis("Predicted default rate to date", **PERCENT_AXIS_FORMAT),
            make_axis("Actual default rate", **PERCENT_AXIS_FORMAT),
            "Calibration, by quintile. Above the diagonal, more loans defaulted than predicted.",
            _HEIGHT,
        )
