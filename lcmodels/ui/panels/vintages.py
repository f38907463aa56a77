"""Vintage performance by loan age, and the delinquency of open loans."""

import streamlit as st

from lcmodels.loans.columns import format_column_value
from lcmodels.loans.vintages import MEASURES, MIN_LOANS_AT_RISK, compute_vintage_totals, summarize_open_loans
from lcmodels.reports.valuation_tables import format_valuation_table
from lcmodels.ui import cached, text
from lcmodels.ui.charts import pools
from lcmodels.ui.choices import persist_widget
from lcmodels.workspace.books import BookSource

_MEASURE_CAPTIONS = {
    "cumulative_net_loss": "Balances that defaulted, less recoveries, as a share of the amount lent.",
    "cdr": "CDR: the share of the balance that defaults, annualized over three months.",
    "cpr": "CPR: the share of the balance that is prepaid, annualized over three months.",
}


def draw_vintage_curves(source: BookSource) -> None:
    """Draw each vintage's net loss, CDR or CPR by loan age, with grade and term filters."""
    book = cached.get_book(source)
    totals = cached.get_or_compute((source.cache_key, "vintages"), lambda _: compute_vintage_totals(book))
    if totals is None:
        return text.show_info("Curves by loan age need issue dates and payment columns, which these files lack.")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        measure = persist_widget(st.segmented_control)(
            "Curve",
            list(MEASURES),
            default=next(iter(MEASURES)),
            required=True,
            size="large",
            format_func=MEASURES.__getitem__,
            key="curve",
        )
        selections = {
            name: persist_widget(st.multiselect)(
                name.capitalize(),
                totals.groups[name].dropna().sort_values().unique().tolist(),
                format_func=lambda value, name=name: format_column_value(name, value),  # type: ignore[misc]
                placeholder="All",
                select_all=False,
                width=260,
                key=f"curve {name}",
            )
            for name in ("grade", "term")
            if name in totals.groups
        }
    curves = totals.compute_curves(tuple(selections.get("grade", ())), tuple(selections["term"]))[measure]
    if curves.empty:
        return text.show_info(f"No vintage has {MIN_LOANS_AT_RISK} such loans. Choose more grades or terms.")
    cutoff_note = f"A line ends at the last age that {MIN_LOANS_AT_RISK} loans have reached."
    return pools.plot_vintage_curves(curves, MEASURES[measure], f"{_MEASURE_CAPTIONS[measure]} {cutoff_note}")


def draw_late_loans(source: BookSource) -> None:
    """Draw the table of open loans by status."""
    book = cached.get_book(source)
    table = cached.get_or_compute((source.cache_key, "late"), lambda _: summarize_open_loans(book))
    if table.empty:
        return text.show_info("No loan in these files is still open.")
    text.draw_table(
        format_valuation_table(table.rename_axis("status"), book.lender.currency, share="Share of the open balance")
    )
    return text.show_caption("The loans that were open when each file was written. Portfolio values them.")
