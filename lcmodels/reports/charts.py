"""Charts for the HTML reports, as positions in percent of the plot, so that they read at any width."""

from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.evaluation.curves import ThresholdCurve, ThresholdPoint
from lcmodels.formatting import format_money, format_percent


class CashSeries(StrEnum):
    """A series of the cash-flow chart. The value is its legend label."""

    PRINCIPAL = "Principal"
    INTEREST = "Interest"
    RECOVERIES = "Recoveries"
    LOSSES = "Losses"


CASH_COLORS = dict(zip(CashSeries, ["#8B96A5", "#12A594", "#3E8EF7", "#E5484D"], strict=True))


@dataclass
class Chart:
    """The geometry of an SVG chart. x runs from 0 at the left to 100, and y from 0 at the top to 100."""

    y_min: float
    y_max: float
    x_title: str
    y_title: str
    x_ticks: dict[str, float] = field(default_factory=dict)
    y_ticks: dict[str, float] = field(default_factory=dict)
    lines: dict[str, str] = field(default_factory=dict)  # SVG points, by CSS class.
    bars: list[tuple[float, float, float, float, str]] = field(default_factory=list)  # x, y, width, height, color.
    marker: tuple[float, float] | None = None
    legend: dict[CashSeries, str] = field(default_factory=dict)  # Colors.

    def scale_y(self, value: Array | float) -> Array:
        """Convert data values to y positions, clipped to the axis."""
        return 100 * (self.y_max - np.clip(value, self.y_min, self.y_max)) / (self.y_max - self.y_min)

    def add_line(self, css_class: str, shares: Array, values: Array) -> None:
        """Add a polyline through data values at x positions given as fractions of the width."""
        points = zip(shares, self.scale_y(values), strict=True)
        self.lines[css_class] = " ".join(f"{100 * x:.2f},{y:.2f}" for x, y in points)


def build_threshold_chart(
    curve: ThresholdCurve, point: ThresholdPoint, baseline_return: float, treasury: float
) -> Chart | None:
    """Return the chart of return against share bought, with a marker at point; None if no point has a return.

    baseline_return (that of all loans) and treasury are annual fractions, drawn as horizontal lines.
    """
    has_return = ~np.isnan(curve.annualized)
    if not has_return.any():
        return None
    share, returns, margin = curve.share[has_return], curve.annualized[has_return], curve.margin[has_return]
    ticks = compute_ticks(min(returns.min(), baseline_return, 0), max(returns.max(), baseline_return) + 0.01)
    chart = Chart(ticks[0], ticks[-1], "Share of loans bought", "Annualized return")
    max_share = float(curve.share[-1])  # Below 1 with filters.
    share_ticks = compute_ticks(0, max_share)
    chart.x_ticks = {f"{100 * tick:g}%": 100 * tick / max_share for tick in share_ticks[share_ticks <= max_share]}
    share = share / max_share
    digits = 0 if ticks[1] - ticks[0] > 0.009 else 1
    chart.y_ticks = {format_percent(tick, digits): float(chart.scale_y(tick)) for tick in ticks}
    chart.add_line("band", np.r_[share, share[::-1]], np.r_[returns + margin, (returns - margin)[::-1]])
    for css_class, level in {"baseline": baseline_return, "treasury": treasury}.items():
        if not np.isnan(level):
            chart.add_line(css_class, np.array([0, 1]), np.full(2, level))
    chart.add_line("curve", share, returns)
    if not np.isnan(point.annualized):
        chart.marker = 100 * point.share / max_share, float(chart.scale_y(point.annualized))
    return chart


def split_cash_components(months: pd.DataFrame) -> pd.DataFrame:
    """Convert Valuation.months to one column per CashSeries, with losses negative and the negligible tail dropped."""
    components = [months["principal"], months["interest"] - months["fees"], months["recoveries"], -months["defaults"]]
    bars = pd.DataFrame(dict(zip(CashSeries, components, strict=True))).set_axis(months["month"])
    totals = bars.abs().sum(axis=1).to_numpy()
    return bars[: np.flatnonzero(totals >= totals.max() / 500)[-1] + 1]


def build_cash_chart(months: pd.DataFrame, currency: str) -> Chart:
    """Return the stacked bar chart of Valuation.months."""
    bars = split_cash_components(months)
    ticks = compute_ticks(bars[CashSeries.LOSSES].min(), bars.clip(lower=0).sum(axis=1).max())
    width = 100 / len(bars)
    chart = Chart(ticks[0], ticks[-1], "Month", "Predicted cash flow", legend=CASH_COLORS)
    chart.x_ticks = {
        str(bars.index[index]): (index + 0.5) * width for index in range(0, len(bars) - 2, len(bars) // 4 + 1)
    }
    chart.y_ticks = {format_money(tick, currency, short=True): float(chart.scale_y(tick)) for tick in ticks}
    stack_top = np.zeros(len(bars))
    for series, color in CASH_COLORS.items():
        start = np.zeros(len(bars)) if series is CashSeries.LOSSES else stack_top
        stack_top = start + bars[series].to_numpy()
        top, bottom = np.sort([chart.scale_y(start), chart.scale_y(stack_top)], axis=0)
        chart.bars += [
            (index * width, top[index], 0.8 * width, bottom[index] - top[index], color) for index in range(len(bars))
        ]
    return chart


def compute_ticks(low: float, high: float) -> Array:
    """Return about five round tick values that span low to high."""
    min_step = (high - low) / 6
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(min_step))
    step = steps[steps >= min_step][0]
    return np.arange(np.floor(low / step), np.ceil(high / step) + 1) * step
