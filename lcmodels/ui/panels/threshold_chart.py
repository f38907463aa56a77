"""The content of the threshold slider: a backtest's figures and lines at every threshold M."""

from collections.abc import Callable
from enum import StrEnum

import numpy as np

from lcmodels.arrays import Array
from lcmodels.evaluation.curves import ALL_LOANS, ThresholdCurve
from lcmodels.formatting import (
    format_confidence_interval,
    format_count,
    format_money,
    format_percent,
    format_prediction_interval,
)
from lcmodels.loans.summary import FULLY_REALIZED_SHARE, MIN_GROUP_SIZE
from lcmodels.portfolio.strategy_backtest import StrategyBacktest
from lcmodels.ui.charts.style import PRIMARY_DARK_COLOR
from lcmodels.ui.slider import HeadlineFigure, Line, SliderContent


class Measure(StrEnum):
    """The measure of return on the chart."""

    ANNUALIZED = "Annualized"
    BY_BALANCE = "Weighted by balance"
    MEAN_NAR = "Mean NAR"
    NOT_REINVESTED = "Not reinvested"


def build_slider_content(
    backtest: StrategyBacktest, curve: ThresholdCurve, measure: Measure, reinvestment_rate: float, currency: str
) -> SliderContent:
    """Return the figures and lines of curve, which is backtest's under a strategy's filters."""

    def get_returns(curve: ThresholdCurve) -> Array:
        match measure:
            case Measure.ANNUALIZED:
                return curve.annualized
            case Measure.BY_BALANCE:
                return curve.by_balance
            case Measure.MEAN_NAR:
                return curve.nar
            case Measure.NOT_REINVESTED:
                return curve.compute_horizon_returns(reinvestment_rate)

    margin = {Measure.ANNUALIZED: curve.margin, Measure.BY_BALANCE: curve.by_balance_margin}.get(measure)
    label = {
        Measure.BY_BALANCE: "Return weighted by balance",
        Measure.MEAN_NAR: "Mean NAR",
        Measure.NOT_REINVESTED: f"Return with cash at {format_percent(reinvestment_rate)}",
    }.get(measure, backtest.return_label)
    baseline_return, spec = float(get_returns(backtest.unfiltered.curve)[-1]), backtest.model_spec
    return SliderContent(
        title=backtest.description,
        thresholds=curve.m,
        figures=[
            _build_return_figure(curve, label, get_returns(curve), margin, baseline_return),
            *([_build_predicted_figure(curve, spec.predicts_nar)] if spec else []),
            *_build_selection_figures(backtest, curve, currency),
        ],
        lines=_build_lines(backtest, curve, measure, get_returns),
        margin=margin,
        x_title="Share of loans bought" if curve.share[-1] == 1 else "Share of all loans bought, within the filters",
        y_title="Mean NAR" if measure == Measure.MEAN_NAR else "Annualized return",
        color=spec.color if spec else PRIMARY_DARK_COLOR,
    )


def format_each(values: Array, format_value: Callable[[float], str] = format_percent) -> list[str]:
    """Format a figure's value at each threshold."""
    return list(map(format_value, values.tolist()))


def _build_lines(
    backtest: StrategyBacktest, curve: ThresholdCurve, measure: Measure, get_returns: Callable[[ThresholdCurve], Array]
) -> list[Line]:
    def make_level(name: str, css_class: str, level: float) -> Line:
        return Line(f"{name}, {format_percent(level)}", css_class, np.array([0, curve.share[-1]]), np.full(2, level))

    spec, name = backtest.model_spec, "Realized and projected" if backtest.has_projections else "Realized"
    lines = [Line(name, "realized", curve.share, get_returns(curve), has_marker=True)]
    if spec and measure == (Measure.MEAN_NAR if spec.predicts_nar else Measure.ANNUALIZED):
        lines.append(Line("Predicted", "predicted", curve.share, curve.mean_predicted_return))
    if (training_curve := backtest.training_curve) and curve.share[-1] == 1:
        lines.append(Line("Training loans", "training", training_curve.share, get_returns(training_curve)))
    lines.append(make_level(ALL_LOANS, "all-loans", get_returns(backtest.unfiltered.curve)[-1]))
    if measure == Measure.ANNUALIZED:
        lines += [
            Line(name, f"baseline-{index}", curve.share, returns)
            for index, (name, returns) in enumerate(curve.baseline_returns.items())
        ]
    if np.isfinite(treasury := backtest.unfiltered.effective_treasury) and not backtest.evaluation.simulated:
        lines.append(make_level("Mean 3-year Treasury", "treasury", treasury))
    return lines


def _build_return_figure(
    curve: ThresholdCurve, label: str, returns: Array, margin: Array | None, baseline_return: float
) -> HeadlineFigure:
    def format_note(index: int) -> str:
        if np.isnan(value := returns[index]):
            return f"A return needs at least {MIN_GROUP_SIZE} loans"
        note = f"All loans {format_percent(baseline_return)}"
        if margin is not None and np.isfinite(margin[index]):
            note = format_confidence_interval((value - margin[index], value + margin[index]))
        if curve.cash_share[index] < FULLY_REALIZED_SHARE:
            note += f"\n{format_percent(curve.cash_share[index], 0)} of cash flows realized so far"
        return note

    return HeadlineFigure("return", label, format_each(returns), list(map(format_note, range(len(returns)))), "a year")


def _build_predicted_figure(curve: ThresholdCurve, is_nar: bool) -> HeadlineFigure:
    notes = [
        ("" if np.isnan(low) else f"{format_prediction_interval((low, high))}\n") + "Mean of the loans bought"
        for low, high in zip(curve.predicted_low.tolist(), curve.predicted_high.tolist(), strict=True)
    ]
    label = "Predicted NAR" if is_nar else "Predicted return"
    return HeadlineFigure("predicted", label, format_each(curve.mean_predicted_return), notes, "a year")


def _build_selection_figures(backtest: StrategyBacktest, curve: ThresholdCurve, currency: str) -> list[HeadlineFigure]:
    spec, all_loans = backtest.model_spec, backtest.unfiltered.curve.all_loans
    score_name = ("predicted NAR" if spec.predicts_nar else "predicted return") if spec else "score"
    thresholds = format_each(curve.m, backtest.format_threshold)
    loan_count = format_count(all_loans.loans, "loan")
    share_notes = [
        f"{count:,} of {loan_count}\n{format_money(amount, currency, short=True)} in whole loans"
        for count, amount in zip(curve.loans.tolist(), curve.dollars.tolist(), strict=True)
    ]
    default_notes = [
        ("" if np.isnan(ratio) else f"{ratio:.2f}× as many as predicted\n")
        + f"All loans {format_percent(all_loans.default_rate)}"
        for ratio in curve.actual_over_expected.tolist()
    ]
    default_label = "Defaulted so far" if backtest.has_projections else "Default rate"
    return [
        HeadlineFigure("m", "Threshold M", thresholds, [f"Lowest {score_name} bought"] * len(thresholds)),
        HeadlineFigure("share", "Share bought", format_each(curve.share), share_notes),
        HeadlineFigure("defaults", default_label, format_each(curve.default_rate), default_notes),
    ]
