"""Pool-level views of a valuation: cash flows, strata, scenarios, past valuations and the memo."""

import msgspec
import pandas as pd
import streamlit as st

from lcmodels.formatting import format_percent, format_truncated_list
from lcmodels.models.vintage_risk import INTERVAL_HELP
from lcmodels.portfolio.assumptions import describe_recession
from lcmodels.portfolio.valuation import Valuation
from lcmodels.portfolio.valuation_backtest import DEFAULT_YIELD, PastValuation
from lcmodels.reports import memo, valuation_tables
from lcmodels.reports.order import format_break_even
from lcmodels.tasks import PastValuationRequest
from lcmodels.ui import downloads, jobs, pickers, text
from lcmodels.ui.charts import pools
from lcmodels.ui.choices import persist_widget
from lcmodels.workspace.books import BookSource


def draw_cash_and_strata(valuation: Valuation) -> None:
    """Draw the pool's projected monthly cash flows and its stratification table."""
    pools.plot_monthly_cash(valuation.months, valuation.currency)
    text.draw_section_heading("Composition")
    strata = valuation.available_strata
    stratum = persist_widget(st.segmented_control)(
        "By", strata, default=strata[0], required=True, key="pool by", label_visibility="collapsed"
    )
    text.draw_table(valuation_tables.format_valuation_table(valuation.strata(stratum), valuation.currency))
    text.show_caption(
        f"Prices are per 100 of principal, at a yield of {format_percent(valuation.yield_, 2)}. "
        "Means are weighted by balance."
    )


def draw_scenarios(valuation: Valuation) -> None:
    """Draw the scenario table, the yield grid and the break-even default multiple."""
    text.draw_table(valuation_tables.build_scenario_table(valuation))
    text.show_caption(
        "Prices are per 100 of principal. A scenario that you select is added to the table.",
        f"In the recession, defaults follow {describe_recession()}.\nPrediction interval: {INTERVAL_HELP}",
    )
    text.draw_section_heading("Yield by price and by defaults")
    left, right = st.columns([7, 3], gap="medium")
    with left:
        text.draw_table(valuation_tables.build_yield_grid_table(valuation))
        scenario = valuation.stress.description
        text.show_caption(
            f"The annual yield at each price, at multiples of this scenario's defaults ({scenario.lower()})."
        )
    with right:
        label, multiple, caption = format_break_even(valuation.break_even)
        text.draw_metrics(
            (label, multiple, f"{caption}, for a buyer at {valuation_tables.format_price(valuation.price)}")
        )


def draw_past_valuations(history: BookSource | None) -> None:
    """Draw the valuation backtest on history, or the button that starts it."""
    summary = st.empty()
    with summary:
        text.show_text(
            "A backtest of this page: value a loan history at past dates, and compare with what it then paid."
        )
    if history is None or history.target:
        return pickers.draw_page_link("loans", "Load a loan history")
    if (result := jobs.get_or_offer_result(PastValuationRequest(history), "Run the backtest")) is None:
        return None
    files, is_simulated, past_valuations = msgspec.convert(result, tuple[list[str], bool, list[PastValuation]])
    with summary:
        text.show_text(valuation_tables.describe_past_valuations(past_valuations))
    pools.plot_past_valuations(past_valuations)
    text.draw_table(valuation_tables.build_past_valuations_table(past_valuations))
    return text.show_caption(
        f"The {'simulated ' if is_simulated else ''}loans of {format_truncated_list(files)}, per 100 of principal, at "
        f"a yield of {format_percent(DEFAULT_YIELD, 0)}.",
        valuation_tables.PAST_VALUATION_METHOD,
    )


def draw_memo_downloads(valuation: Valuation, command: str, sections: memo.MemoSections) -> None:
    """Draw the memo's download buttons and assumptions. command reproduces the memo."""
    text.show_text("One file for a committee: the value, performance, scenarios, composition and assumptions.")
    with st.container(horizontal=True):
        downloads.draw_download_button(
            "Memo as HTML",
            "valuation.html",
            lambda _: memo.render_memo(valuation, command, sections),
            icon="description",
        )
        downloads.draw_download_button(
            "Memo as Excel",
            "valuation.xlsx",
            lambda progress: memo.build_memo_workbook(valuation, valuation.table(sections.bid), progress, sections),
        )
    text.draw_table(pd.DataFrame(valuation.assumptions.items(), columns=["Assumption", ""]), is_text=True)
