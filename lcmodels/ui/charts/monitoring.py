"""Charts of a pool's changes between tapes: the transition matrix, the value bridge and the rates over time."""

import numpy as np
import plotly.graph_objects as go

from lcmodels.formatting import format_money, get_currency_prefix
from lcmodels.loans.dates import format_month
from lcmodels.portfolio.monitoring import Monitoring
from lcmodels.portfolio.tape_comparison import Period
from lcmodels.reports import monitoring as reports
from lcmodels.ui.charts.style import (
    NEGATIVE_COLOR,
    NEUTRAL_COLOR,
    PERCENT_AXIS_FORMAT,
    PRIMARY_COLOR,
    escape_label,
    make_axis,
    show_chart,
)

# From late or lost, through no balance, to current or paid. Translucent, so that it suits both themes.
_TRANSITION_COLORS = [[0, "rgba(229,72,77,0.6)"], [0.5, "rgba(139,150,165,0.08)"], [1, "rgba(18,165,148,0.6)"]]
_LINE_COLORS = (NEGATIVE_COLOR, "#3E8EF7", "#C99700")


def plot_transitions(period: Period, currency: str) -> None:
    """Draw the transition matrix, with balances that are late or worse in red."""
    shares = reports.compute_transition_shares(period)
    balances, counts = (
        table.loc[shares.index, shares.columns] for table in (period.transitions, period.transition_counts)
    )
    signs = np.array([1 if key in ("current", "paid") else -1 for key in shares.columns])
    heatmap = go.Heatmap(
        z=np.sqrt(shares.to_numpy()) * signs,
        x=[reports.STATUS_LABELS[key].replace(" ", "<br>") for key in shares.columns],
        y=[reports.STATUS_LABELS[key] for key in shares.index],
        customdata=np.dstack([balances.map(format_money, currency=currency), counts]),
        hovertemplate="%{y} to %{x}<br>Opening balance: %{customdata[0]}<br>Loans: %{customdata[1]:,}<extra></extra>",
        colorscale=_TRANSITION_COLORS,
        zmin=-1,
        zmax=1,
        showscale=False,
        xgap=3,
        ygap=3,
    )
    labels = [  # Unlike a heatmap's own text, annotations take the theme's color.
        {"x": column, "y": row, "text": escape_label(reports.format_transition_share(share)), "showarrow": False}
        for (row, column), share in np.ndenumerate(shares)
    ]
    show_chart(
        [heatmap],
        make_axis(f"Status in {format_month(period.end)}", side="top", showgrid=False, tickangle=0),
        make_axis(f"In {format_month(period.start)}", autorange="reversed", showgrid=False),
        reports.describe_transitions(period),
        height=110 + 36 * max(len(shares), 2),
        annotations=labels,
    )


def plot_bridge(monitoring: Monitoring, period: Period) -> None:
    """Draw the value bridge as a waterfall."""
    steps = reports.list_bridge_steps(monitoring.get_bridge(period))
    levels = np.cumsum(list(steps.values())[:-1])
    margin = 0.25 * np.ptp(levels) + 0.01
    waterfall = go.Waterfall(
        x=["Surprise" if "surprise" in label else label.replace(" ", "<br>") for label in steps],
        y=list(steps.values()),
        measure=["absolute", *["relative"] * (len(steps) - 2), "absolute"],
        text=[format_money(amount, monitoring.currency, short=True) for amount in steps.values()],
        textposition="outside",
        hoverinfo="x+text",
        increasing={"marker_color": PRIMARY_COLOR},
        decreasing={"marker_color": NEGATIVE_COLOR},
        totals={"marker_color": NEUTRAL_COLOR},
        connector={"line": {"color": NEUTRAL_COLOR, "width": 1}},
    )
    value_range = [max(levels.min() - margin, 0), levels.max() + margin]
    show_chart(
        [waterfall],
        make_axis("Step", tickangle=0),
        make_axis("Value", tickprefix=get_currency_prefix(monitoring.currency), tickformat="~s", range=value_range),
        reports.describe_bridge(monitoring, period),
    )


def plot_rates(monitoring: Monitoring, names: list[str], y_title: str, caption: str) -> None:
    """Draw the named rates of Period.rates by tape month."""
    months = [format_month(period.end) for period in monitoring.periods]
    lines = [
        go.Scatter(
            x=months,
            y=[period.rates[name] for period in monitoring.periods],
            name=reports.RATE_LABELS[name],
            mode="lines+markers",
            line={"color": color, "width": 2},
        )
        for name, color in zip(names, _LINE_COLORS, strict=False)
    ]
    x_axis, y_axis = make_axis("Tape", type="category"), make_axis(y_title, rangemode="tozero", **PERCENT_AXIS_FORMAT)
    show_chart(lines, x_axis, y_axis, caption, height=260, hovermode="x unified")
