"""A valuation as one memo: an Excel workbook and an HTML report."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec import structs

from lcmodels.formatting import format_percent
from lcmodels.portfolio.monitoring import Monitoring
from lcmodels.portfolio.performance import PoolPerformance
from lcmodels.portfolio.strategy import Strategy
from lcmodels.portfolio.valuation import Valuation
from lcmodels.portfolio.valuation_backtest import PastValuation
from lcmodels.progress import ProgressCallback, ignore_progress, make_range_progress
from lcmodels.reports import html, valuation_tables
from lcmodels.reports.charts import Chart, build_cash_chart, compute_ticks
from lcmodels.reports.commands import format_command, format_filter_json, get_stress_flags
from lcmodels.reports.downloads import NumberFormat, to_workbook
from lcmodels.reports.monitoring import MONITORING_FORMATS, build_monitoring_section, build_monitoring_sheets
from lcmodels.reports.order import build_summary_sheet, format_break_even
from lcmodels.reports.valuation_tables import build_valuation_figures, format_fractional_price


class MemoSections(NamedTuple):
    """The inputs of a memo's optional sections."""

    bid: float | None = None  # Par is 1.
    past_valuations: Sequence[PastValuation] = ()
    monitoring: Monitoring | None = None  # At the valuation's base yield.


NO_SECTIONS = MemoSections()


def format_value_command(
    valuation: Valuation,
    files: list[str],
    model: str | None,
    as_of: str | None,
    lender: str | None = None,
    strategy: Strategy | None = None,
    sections: MemoSections = NO_SECTIONS,
    includes_bought: bool = False,
) -> str:
    """Return the command line that reproduces the valuation.

    Args:
        files: The names of the loan files.
        model: The model file; None for the starter model.
        as_of: The valuation month, if the user gave one.
        lender: The lender or mapping, if the user gave one.
        strategy: The strategy whose backtest the memo shows, if the user asked for one.
        sections: The memo's optional sections.
        includes_bought: Whether the orders that are marked as bought are valued too.
    """
    flags = {
        "model": model,
        "lender": lender,
        "other-lender": bool(valuation.portfolio.bundle.get_lender_warning(valuation.portfolio.book)),
        "yield": valuation.quoted_yield,
        "price": valuation.quoted_price,
        "as-of": as_of,
        "treasury": valuation.portfolio.treasury.argument if valuation.portfolio.treasury else None,
        "fee": valuation.portfolio.fee,
        "bought": includes_bought,
        "bid": sections.bid,
        "past": bool(sections.past_valuations),
    }
    strategy = strategy or Strategy()
    flags |= {"min-return": strategy.min_return, "top": strategy.top}
    # JSON parses without the column, which the backtest's loans have and holdings may lack.
    filters = [("filter", format_filter_json(item)) for item in strategy.filters]
    return format_command("value", files, [*flags.items(), *filters, *get_stress_flags(valuation.stress)])


def render_memo(
    valuation: Valuation,
    command: str,
    sections: MemoSections = NO_SECTIONS,
    backtest: html.BacktestSection | None = None,
) -> str:
    """Return the HTML memo. command reproduces it, and backtest is that of the strategy that bought the loans."""
    performance, currency = valuation.performance, valuation.currency
    return html.render_template(
        "valuation.html",
        tables=valuation_tables,
        valuation=valuation,
        notes=valuation.notes,
        cash_chart=build_cash_chart(valuation.months, currency),
        loss_chart=performance and _build_loss_chart(performance),
        break_even=format_break_even(valuation.break_even),
        sections=sections,
        changes=sections.monitoring and build_monitoring_section(sections.monitoring),
        backtest=backtest,
        provenance=valuation.provenance,
        command=command,
    )


def build_memo_workbook(
    valuation: Valuation,
    loans: pd.DataFrame,
    progress: ProgressCallback = ignore_progress,
    sections: MemoSections = NO_SECTIONS,
) -> bytes:
    """Return the memo as an .xlsx file, with every price as a fraction.

    loans is the valuation's table at the bid of sections, with any added columns.
    """
    strata = {by: valuation.strata(by) for by in valuation.available_strata}
    prepayments, price, yield_ = "of which prepayments", "same-yield price", "same-price yield"
    grid = valuation.grid().rename(columns="yield at {:g}x defaults".format)
    sheets = {
        "Loans": loans,
        "Summary": _build_summary(valuation, sections),
        "Months": valuation.months.rename(columns={"prepayments": prepayments}),
        "Pool": pd.concat(strata, names=["by", "group"]).reset_index(),
        "Scenarios": valuation.scenarios().rename(columns={"price": price, "yield": yield_}).reset_index(),
        "Yield grid": grid.reset_index(),
    }
    formats = {prepayments: NumberFormat.DOLLARS} | dict.fromkeys([yield_, *grid.columns], NumberFormat.PERCENT)
    formats |= dict.fromkeys([price, "price_low", "price_high", "worth"], NumberFormat.PRICE)
    if performance := valuation.performance:
        sheets["Performance"] = performance.by_vintage().round(3).reset_index()
        sheets["Curves"] = curves = performance.curves().add_prefix("cumulative_").reset_index()
        formats |= dict.fromkeys(curves.columns[1:], NumberFormat.PERCENT)
    if sections.monitoring:
        sheets |= build_monitoring_sheets(sections.monitoring)
        formats |= MONITORING_FORMATS
    if sections.past_valuations:
        sheets["Past valuations"] = pd.DataFrame(map(structs.asdict, sections.past_valuations))
    return to_workbook(sheets, make_range_progress(progress, 0, 1, "Writing the workbook"), formats)


def _build_summary(valuation: Valuation, sections: MemoSections) -> pd.DataFrame:
    figures, rows = build_valuation_figures(valuation, format_fractional_price), {"Prices": "Fractions: par is 1"}
    if sections.bid is not None:
        result = valuation.compare_with_bid(sections.bid)
        rows["Hold or sell"] = valuation_tables.describe_hold_or_sell(
            result, valuation.currency, format_fractional_price
        )
    if performance := valuation.performance:
        figures += valuation_tables.build_performance_figures(performance)
        rows["Performance"] = " ".join([performance.verdict, performance.scope, *performance.notes])
        rows["Own multiples"] = valuation_tables.describe_own_multiples(valuation, format_fractional_price)
    else:
        rows["Performance"] = valuation.portfolio.performance_error
    notes = [*valuation.notes, *(sections.monitoring.tape_notes if sections.monitoring else [])]
    return build_summary_sheet(figures, rows | valuation.assumptions | valuation.provenance.block, notes)


def _build_loss_chart(performance: PoolPerformance) -> Chart:
    curves = performance.curves()[["actual_defaults", "expected_defaults"]]
    ticks, ages = compute_ticks(0, curves.to_numpy().max()), np.r_[0, curves.index]
    chart = Chart(ticks[0], ticks[-1], "Loan age, months", "Cumulative gross loss")
    chart.x_ticks = {str(age): 100 * age / ages[-1] for age in range(0, ages[-1] + 1, 6 if ages[-1] > 11 else 1)}
    digits = 0 if ticks[1] > 0.009 else 2
    chart.y_ticks = {format_percent(tick, digits): float(chart.scale_y(tick)) for tick in ticks}
    for css_class, name in {"baseline": "expected_defaults", "curve": "actual_defaults"}.items():
        chart.add_line(css_class, ages / ages[-1], np.r_[0, curves[name]])
    return chart
