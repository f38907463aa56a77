"""Charts of projected cash flows, past valuations and vintage curves."""

from itertools import cycle

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from lcmodels.formatting import get_currency_prefix
from lcmodels.portfolio.valuation_backtest import PastValuation
from lcmodels.reports.charts import CASH_COLORS, split_cash_components
from lcmodels.ui.charts.style import NEUTRAL_COLOR, PERCENT_AXIS_FORMAT, PRIMARY_COLOR, make_axis, show_chart

_ORANGE = "#E5772E"
# Distinct hues, from the newest vintage back. Older vintages repeat them with another dash.
_VINTAGE_COLORS = ["#E5484D", "#3E8EF7", "#C99700", PRIMARY_COLOR, "#A45DE0", NEUTRAL_COLOR]
_VINTAGE_DASHES = ["solid", "dash", "dot", "dashdot"]
_EVENT_LABELS = {
    "defaults": ("Cumulative gross loss", "Defaulted balances before recoveries, as a share of the amount lent."),
    "prepayments": ("Cumulative prepayments", "Balances paid off early, as a share of the amount lent."),
}


def plot_monthly_cash(months: pd.DataFrame, currency: str) -> None:
    """Draw Valuation.months, which is in currency, as stacked bars."""
    components = split_cash_components(months)
    # Plotly puts a prefix before the minus sign, and only its own $ after it.
    ticks = (
        {"tickformat": "$~s"}
        if currency == "USD"
        else {"tickformat": "~s", "tickprefix": get_currency_prefix(currency)}
    )
    show_chart(
        [
            go.Bar(x=components.index, y=components[name], name=name, marker_color=color)
            for name, color in CASH_COLORS.items()
        ],
        make_axis("Month", type="date", hoverformat="%b %Y"),
        make_axis("Predicted cash flow", hoverformat=",.0f", **ticks),
        "Interest is after fees. Losses are before recoveries, and the first month's include loans now late.",
        height=300,
        barmode="relative",
        barcornerradius=0,
        hovermode="x unified",
    )


def plot_past_valuations(valuations: list[PastValuation]) -> None:
    """Draw each past valuation's price, with its prediction interval, and its realized value."""
    dates = [valuation.as_of for valuation in valuations]
    price, low, high, realized = 100 * np.array([(v.price, v.price_low, v.price_high, v.worth) for v in valuations]).T
    traces = [
        go.Scatter(
            x=dates,
            y=price,
            name="Price, with its 80% prediction interval",
            mode="markers",
            marker={"color": PRIMARY_COLOR, "size": 12},
            error_y={"array": high - price, "arrayminus": price - low, "width": 6},
        ),
        go.Scatter(
            x=dates,
            y=realized,
            name="Realized value",
            mode="markers",
            marker={"color": _ORANGE, "symbol": "diamond-open", "size": 13, "line_width": 2},
        ),
    ]
    show_chart(
        traces,
        make_axis("Valuation month", type="category"),
        make_axis("Per 100 of principal", hoverformat=".2f"),
        "The realized value is what the loans went on to pay, discounted at the same yield as the price.",
        height=280,
    )


def plot_actual_and_expected(curves: pd.DataFrame, event: str, vintage: str | None) -> None:
    """Draw the actual and the expected line of an event, "defaults" or "prepayments", of PoolPerformance.curves()."""
    title, caption = _EVENT_LABELS[event]
    styles = {"actual": {"color": PRIMARY_COLOR, "width": 2.5}, "expected": {"color": NEUTRAL_COLOR, "dash": "dash"}}
    lines = [
        go.Scatter(
            x=np.r_[0, curves.index],
            y=np.r_[0, curves[f"{kind}_{event}"]],
            name=kind.capitalize(),
            mode="lines",
            line=style,
        )
        for kind, style in styles.items()
    ]
    x, y = make_axis("Loan age, months"), make_axis(title, rangemode="tozero", **PERCENT_AXIS_FORMAT)
    caption += f" {vintage} only." if vintage else ""
    show_chart(lines, x, y, caption, height=240, hovermode="x unified")


def plot_vintage_curves(curves: pd.DataFrame, title: str, caption: str) -> None:
    """Draw one line per vintage. curves has loan ages as rows and vintages, oldest first, as columns."""
    styles = cycle({"color": color, "dash": dash, "width": 2} for dash in _VINTAGE_DASHES for color in _VINTAGE_COLORS)
    lines = [
        go.Scatter(x=curves.index, y=curves[name], name=str(name), mode="lines", line=style)
        for name, style in zip(curves.columns[::-1], styles, strict=False)
    ][::-1]
    x, y = make_axis("Loan age, months"), make_axis(title, rangemode="tozero", **PERCENT_AXIS_FORMAT)
    show_chart(lines, x, y, caption, height=380, showlegend=True)
