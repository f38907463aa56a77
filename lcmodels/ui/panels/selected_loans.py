"""The historical loans that a strategy would have bought."""

from typing import Any

import streamlit as st

from lcmodels.evaluation.pool import LoanPool
from lcmodels.formatting import format_count, get_currency_prefix
from lcmodels.loans.summary import summarize_loans
from lcmodels.portfolio.strategy import Strategy
from lcmodels.portfolio.strategy_backtest import StrategyBacktest
from lcmodels.reports.scored_loans import build_selected_loans_table
from lcmodels.ui import cached, downloads, loan_grid, pickers, text
from lcmodels.ui.panels.breakdown import draw_breakdown

_MAX_DISPLAYED_ROWS = 2_000


def draw_selected_loans(cache_key: object, backtest: StrategyBacktest, strategy: Strategy, currency: str) -> None:
    """Draw the breakdown and list of the loans that strategy selects. cache_key identifies backtest."""
    if (pool := backtest.select_loans(strategy)) is None:
        return pickers.offer_own_loans("The list of selected loans")
    if not len(pool):
        return text.show_info("No loan is above this M. Lower it to see which loans it buys.")
    text.show_text(f"This strategy buys {len(pool):,} of the {backtest.loans_description}.")
    draw_breakdown(
        cached.get_or_compute((cache_key, strategy, "chosen"), lambda _: summarize_loans(pool.loans, pool.flows)),
        currency,
    )
    return _draw_loan_list(cache_key, backtest, strategy, pool, currency)


def _draw_loan_list(
    cache_key: object, backtest: StrategyBacktest, strategy: Strategy, pool: LoanPool, currency: str
) -> None:
    text.draw_section_heading(f"The {format_count(len(pool), 'loan')}")
    table = cached.get_or_compute(
        (cache_key, strategy, "listed"),
        lambda _: build_selected_loans_table(pool, backtest.score_column, strategy.filters),
        is_large=True,
    )
    top_rows = table.head(_MAX_DISPLAYED_ROWS).rename(columns={backtest.score_column: "score"})
    columns = _make_column_config(currency)
    if "sub_grade" in top_rows:
        top_rows["grade"] = top_rows["sub_grade"]
    percent_columns = ["int_rate", "received", "still_expected"]
    if spec := backtest.model_spec:
        percent_columns.append("score")
        columns = columns | {
            "score": st.column_config.NumberColumn(
                "Predicted NAR" if spec.predicts_nar else "Predicted return", format="%.2f%%"
            )
        }
    top_rows[percent_columns] *= 100
    loan_grid.draw_loan_grid(top_rows, columns)
    with st.container(horizontal=True, vertical_alignment="center"):
        downloads.draw_table_downloads("Selected loans", lambda _: table)
        if len(table) > _MAX_DISPLAYED_ROWS:
            text.show_caption(f"These are the best {_MAX_DISPLAYED_ROWS:,}; a download has all.")


def _make_column_config(currency: str) -> dict[str, Any]:
    prefix = get_currency_prefix(currency)
    return {
        "id": st.column_config.TextColumn("Loan id"),
        "row": st.column_config.NumberColumn("Row", format="%d", help="Counted through the files, in their order"),
        "score": st.column_config.NumberColumn("Score"),
        "issue_d": st.column_config.TextColumn("Issued"),
        "grade": st.column_config.TextColumn("Grade"),
        "term": st.column_config.NumberColumn("Term", format="%d months"),
        "int_rate": st.column_config.NumberColumn("Interest rate", format="%.2f%%"),
        "loan_amnt": st.column_config.NumberColumn("Loan amount", format=f"{prefix}%,.0f"),
        "loan_status": st.column_config.TextColumn("Status"),
        "received": st.column_config.NumberColumn(
            "Received", format=f"{prefix}%.2f", help=f"For {prefix}100 lent, after fees"
        ),
        "still_expected": st.column_config.NumberColumn(
            "Projected", format=f"{prefix}%.2f", help=f"Remaining cash flows, for {prefix}100 lent"
        ),
    }
