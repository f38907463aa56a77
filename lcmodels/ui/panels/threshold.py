"""The top of the Strategy page: the threshold slider, and the inputs of the strategy and the account."""

from collections.abc import Callable
from typing import Any, cast

import streamlit as st

from lcmodels.evaluation.curves import ThresholdCurve
from lcmodels.portfolio.strategy import Strategy
from lcmodels.portfolio.strategy_backtest import StrategyBacktest
from lcmodels.reports.backtest_tables import describe_interval_coverage
from lcmodels.ui import text
from lcmodels.ui.backtest_data import VINTAGE_RANGE, BacktestData
from lcmodels.ui.cached import LoadedModel
from lcmodels.ui.choices import Choice, bind_widget, persist_widget
from lcmodels.ui.panels import account
from lcmodels.ui.panels.threshold_chart import Measure, build_slider_content
from lcmodels.ui.session_state import STRATEGY
from lcmodels.ui.slider import draw_slider

_MEASURE_CAPTIONS = {
    Measure.ANNUALIZED: "Returns are after fees and losses, with equal amounts in each loan and repayments reinvested.",
    Measure.BY_BALANCE: "Returns are after fees and losses, on whole loans, with repayments reinvested.",
    Measure.MEAN_NAR: f"{text.NAR_DEFINITION} Its unweighted mean understates a portfolio's return.",
    Measure.NOT_REINVESTED: "Returns are over five years, or the loans' life if longer, with repayments kept as cash.",
}
_ACCOUNT_CAPTION = (
    "Returns are after fees and losses. At a high M the account holds idle cash; at a low M it has cash for only the "
    "best of the loans above M."
)
_ACCOUNT_BENCHMARK_HELP = (
    "The account's benchmarks are the same account in each month's average loan, and in 3-year Treasury notes, most "
    "of which it buys in its first month."
)
_TOTALS_HELP = (
    "The account is estimated from the model file's totals for groups of loans. With fewer than 250 notes, its return "
    "can differ from the loan-by-loan result by up to a point."
)
_BENCHMARK_HELP = (
    "The band is the 95% confidence interval of the return. Each benchmark buys as many loans as M does, by its own "
    "rule. The Treasury line is the mean yield at issue, compounded annually."
)


def set_threshold(threshold: float) -> None:
    """Make the current strategy buy the loans that score at least threshold, a fraction."""
    STRATEGY.update(min_return=threshold, top=None)


def get_custom_threshold(column: str) -> Choice[float | None]:
    """Return the stored threshold of a custom score column."""
    return Choice(f"threshold of {column}", float | None, None)


def draw_threshold_input(threshold: float, width: int = 140) -> None:
    """Draw the input that edits the current strategy's threshold, in percent."""
    percent = round(100.0 * threshold, 6)
    bind_widget(st.number_input, percent, _set_threshold_percent)(
        "M, %", value=percent, step=0.5, format="%.2f", width=width, help=text.M_DEFINITION, key="m"
    )


def draw_threshold_panel(
    data: BacktestData, backtest: StrategyBacktest, strategy: Strategy, model: LoadedModel | None
) -> Any:
    """Draw the slider, charts and inputs for strategy. model is None for a custom score.

    Return the container for warnings, which is right below the inputs.
    """
    threshold, currency = backtest.get_threshold(strategy), data.lender.currency
    set_fixed_threshold = set_threshold if model else get_custom_threshold(backtest.by).set

    def move_threshold(m: float) -> None:
        if model and strategy.top is not None:  # A strategy that buys a top share keeps that rule.
            STRATEGY.update(top=max(round(backtest.unfiltered.curve.at(m).share, 4), 0.001))
        else:
            set_fixed_threshold(m)

    chart_container = st.container()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        input_container = st.container(horizontal=True, width="content")
        _draw_vintage_selector(backtest)
        measure_container = st.container(horizontal=True, width="content")
        capital = account.draw_capital_input(currency)
        account_container = st.container(horizontal=True, vertical_alignment="bottom", width="content")
    with measure_container:  # An account's return is comparable only with the annualized return.
        measure, reinvestment_rate = (Measure.ANNUALIZED, 0.0) if capital else _draw_measure_inputs()
    message_container = st.container()

    with chart_container, text.catch_input_errors():  # The controls above stay usable after an error.
        curve = backtest.get_curve(strategy, is_complete=measure == Measure.BY_BALANCE)
        with input_container:
            _draw_selection_inputs(backtest, curve, threshold, move_threshold)
        content = build_slider_content(backtest, curve, measure, reinvestment_rate, currency)
        if capital:
            with message_container, text.catch_input_errors(text.show_warning):
                result = account.load_account_backtest(data, backtest, strategy, model, capital, account_container)
                content = account.add_account(content, result, currency)
                account.draw_suggestion(result, threshold, set_fixed_threshold, currency)
        draw_slider(content, curve.find_index(threshold), move_threshold)
    with st.container(gap="xxsmall"):
        _show_caption(backtest, measure, threshold, has_account=bool(capital))
        text.show_provenance(data.get_provenance(model, backtest.by))
    return message_container


def _set_threshold_percent(percent: float) -> None:
    set_threshold(round(min(max(percent / 100, -1), 1), 6))


def _draw_selection_inputs(
    backtest: StrategyBacktest, curve: ThresholdCurve, threshold: float, on_change: Callable[[float], None]
) -> None:
    if backtest.model_spec:
        draw_threshold_input(threshold, width=125)
    else:
        step = float(f"{(curve.m[0] - curve.m[-1]) / 50 or 1:.0e}")
        bind_widget(st.number_input, threshold, on_change)(
            "M", value=threshold, step=step, format="%g", width=150, help="The lowest score bought.", key="score m"
        )
    percent = round(100 * curve.at(threshold).share, 6)
    bind_widget(st.number_input, percent, lambda percent: on_change(curve.at_share(percent / 100).m))(
        "Share bought, %", 0.0, 100.0, percent, step=5.0, format="%.1f", width=125, key="share"
    )


def _draw_vintage_selector(backtest: StrategyBacktest) -> None:
    if backtest.range_name and (walk_forward := backtest.evaluation.walk_forward):
        bind_widget(
            st.selectbox,
            backtest.range_name,
            lambda name: VINTAGE_RANGE.set(None if name == walk_forward.latest_range_name else name),
        )(
            "Loans issued",
            sorted(walk_forward.ranges, key=lambda name: ("-" in name, name), reverse=True),
            key="years",
            width=130,
            help="The default is the latest three years with at least half of their cash flows realized.",
        )


def _draw_measure_inputs() -> tuple[Measure, float]:
    """Draw the measure's inputs. Return the measure, and the rate that repayments earn if they are not reinvested."""
    measure = cast(Measure, persist_widget(st.selectbox)("Measure", list(Measure), key="measure", width=190))
    if measure != Measure.NOT_REINVESTED:
        return measure, 0.0
    percent = persist_widget(st.number_input)("Rate on cash, %", 0.0, 30.0, 2.0, 0.5, key="parked at", width=130)
    return measure, percent / 100


def _show_caption(backtest: StrategyBacktest, measure: Measure, threshold: float, has_account: bool) -> None:
    sentences = [_ACCOUNT_CAPTION if has_account else _MEASURE_CAPTIONS[measure]]
    if backtest.model_spec and backtest.model_spec.predicts_nar and measure != Measure.MEAN_NAR:
        sentences.append(text.NAR_DEFINITION)
    if backtest.vintage_range and (walk_forward := backtest.evaluation.walk_forward):
        sentences.append(describe_interval_coverage(walk_forward))
    if backtest.scored_loans is None and threshold not in backtest.unfiltered.curve.m:
        sentences.append("The loans' figures are interpolated between two stored values of M.")
    paragraphs = [_BENCHMARK_HELP, *backtest.method_notes]
    if has_account:
        paragraphs += [_ACCOUNT_BENCHMARK_HELP, *([_TOTALS_HELP] if backtest.scored_loans is None else [])]
    text.show_caption(" ".join(sentences), "\n".join(paragraphs))
