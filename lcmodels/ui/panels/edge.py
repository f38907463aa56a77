"""A strategy's excess return over benchmarks, and its score's ranking by decile, vintage and term."""

import numpy as np
import streamlit as st

from lcmodels.evaluation.backtest import MIN_LOANS_FOR_EDGE, SegmentResult, underperforms_pooled
from lcmodels.evaluation.curves import ALL_LOANS
from lcmodels.evaluation.walk_forward_result import RELIABLE_CASH_SHARE, WalkForwardResult
from lcmodels.formatting import format_confidence_interval, format_points
from lcmodels.loans.summary import MIN_GROUP_SIZE
from lcmodels.models.vintage_risk import INTERVAL_HELP
from lcmodels.portfolio.strategy import Strategy
from lcmodels.portfolio.strategy_backtest import StrategyBacktest
from lcmodels.reports import backtest_tables, tables
from lcmodels.ui import text
from lcmodels.ui.charts import returns


def show_newest_vintage_warning(backtest: StrategyBacktest) -> None:
    """Warn if the newest sufficiently realized vintage's ranking edge falls short of the pooled one."""
    # Skip mostly projected vintages: projections do not use the model, so they show little excess return for any model.
    vintages = [vintage for vintage in backtest.results_by_vintage if vintage.cash_share >= RELIABLE_CASH_SHARE]
    pooled_edge = backtest.unfiltered.edge
    if pooled_edge and len(vintages) > 1 and underperforms_pooled(newest := vintages[-1], pooled_edge):
        text.show_warning(
            f"The ranking was weaker in the newest vintage that can be measured. On its {newest.loans:,} loans "
            f"({newest.name}) the ranking edge is {tables.format_interval(newest.edge)} points a year, against "
            f"{format_points(pooled_edge.value)} on all the loans of this backtest."
        )


def draw_edge_panel(backtest: StrategyBacktest, strategy: Strategy) -> None:
    """Draw the excess returns at strategy's M, and then the measures of its score that do not depend on M."""
    result = backtest.get_backtest(strategy)
    _draw_excess_returns(backtest, strategy)
    if result.edge is None:
        return text.show_info(f"Testing the ranking takes at least {MIN_LOANS_FOR_EDGE} loans.")
    text.draw_section_heading("How well the score ranks")
    left, right = st.columns(2, gap="large")
    with left:
        returns.plot_deciles(result.deciles, backtest.by, backtest.model_spec, backtest.has_projections)
    if segments := _get_vintage_results(backtest, strategy) + result.by_term:
        with right:
            returns.plot_edges(segments, backtest.by, backtest_tables.EDGE_DEFINITION)
        with st.expander("Ranking edge by vintage and term"):
            text.draw_table(backtest_tables.build_segment_table(segments, "Vintage and term"))
    if backtest.vintage_range and (walk_forward := backtest.evaluation.walk_forward):
        _draw_walk_forward_tables(walk_forward, " These figures are without the filters." if strategy.filters else "")
    return None


def _draw_excess_returns(backtest: StrategyBacktest, strategy: Strategy) -> None:
    """Draw the gaps between the chart's lines at M."""
    curve, threshold = backtest.get_curve(strategy), backtest.get_threshold(strategy)
    if np.isnan(curve.at(threshold).annualized):
        return text.show_info(f"An excess return needs at least {MIN_GROUP_SIZE} loans above M. Lower M.")
    qualifier = " that pass the filters" if _is_filtered(backtest, strategy) else ""
    text.draw_metrics(
        *(
            (
                f"Excess return over {name.lower()}{qualifier if name == ALL_LOANS else ''}",
                f"{format_points(excess.value)} points",
                "" if np.isnan(excess.low) else format_confidence_interval((excess.low, excess.high), format_points),
            )
            for name, excess in curve.get_excess_returns(threshold).items()
        )
    )
    period_note = " in each period" if backtest.vintage_range and curve.excess_margins else ""
    return text.show_caption(
        f"The annualized return of the loans bought at M = {backtest.format_threshold(threshold)}, less each "
        f"benchmark's. A benchmark buys as many loans{qualifier}{period_note}."
    )


def _draw_walk_forward_tables(walk_forward: WalkForwardResult, filter_note: str) -> None:
    text.draw_section_heading("Predicted against realized return, in all years")
    text.draw_table(backtest_tables.build_best_decile_table(walk_forward))
    text.show_caption(
        "Each row is the M that buys 10% of those years' loans. "
        f"{backtest_tables.describe_interval_coverage(walk_forward)}{filter_note}",
        INTERVAL_HELP,
    )
    with st.expander("Ranking edge and defaults, in all years"):
        text.draw_table(backtest_tables.build_walk_forward_table(walk_forward))
        text.draw_table(backtest_tables.build_default_ratio_table(walk_forward))
        text.show_caption(backtest_tables.EDGE_DEFINITION + filter_note)


def _is_filtered(backtest: StrategyBacktest, strategy: Strategy) -> bool:
    return bool(strategy.filters) and backtest.scored_loans is not None


def _get_vintage_results(backtest: StrategyBacktest, strategy: Strategy) -> list[SegmentResult]:
    return (
        backtest.get_backtest(strategy).by_vintage if _is_filtered(backtest, strategy) else backtest.results_by_vintage
    )
