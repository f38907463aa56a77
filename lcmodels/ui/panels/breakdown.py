"""Charts and a table of loans grouped by vintage, grade, term or purpose."""

import pandas as pd
import streamlit as st

from lcmodels.loans.summary import BREAKDOWNS, FULLY_REALIZED_SHARE, MIN_GROUP_SIZE
from lcmodels.reports import tables
from lcmodels.ui import text
from lcmodels.ui.charts import returns
from lcmodels.ui.choices import persist_widget

_CHARTS = {
    "loans": ("Loans", "The number of loans in each group."),
    "default_rate": ("Lifetime default rate", f"Of matured loans, in groups of {MIN_GROUP_SIZE} or more."),
    "annualized_return": ("Realized return a year", "Of matured loans, after fees and losses."),
    "projected_return": (
        "Realized and projected return a year",
        "Of all loans, after fees and losses. Open loans are projected at the files' default and prepayment rates.",
    ),
}


def draw_breakdown(summaries: dict[str, pd.DataFrame], currency: str) -> None:
    """Draw a breakdown selector, and the charts and table of the selected entry of summaries."""
    breakdown_names = [name for name in BREAKDOWNS if name in summaries]
    if not breakdown_names:
        return
    breakdown = persist_widget(st.segmented_control)(
        "Break down by",
        breakdown_names,
        default=breakdown_names[0],
        required=True,
        key="break down by",
        label_visibility="collapsed",
    )
    summary = summaries[breakdown]
    charted_columns = [
        column for column in _CHARTS if column in summary and summary[column].count() >= min(2, len(summary))
    ]
    if "projected_return" in charted_columns:
        omitted_column = (
            "annualized_return" if (summary["cash_share"] < FULLY_REALIZED_SHARE).any() else "projected_return"
        )
        charted_columns = [column for column in charted_columns if column != omitted_column]
    for container, column in zip(st.columns(len(charted_columns) or 1), charted_columns, strict=False):
        with container:
            title, caption = _CHARTS[column]
            returns.plot_breakdown(summary, column, title, breakdown, caption)
    text.draw_table(tables.build_breakdown_table(summary, breakdown, currency))
