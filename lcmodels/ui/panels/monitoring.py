"""What changed between a pool's tapes."""

import streamlit as st

from lcmodels.portfolio.monitoring import COMPARED_AMOUNTS, Monitoring
from lcmodels.portfolio.tape_comparison import Period
from lcmodels.reports import monitoring as reports
from lcmodels.ui import downloads, text
from lcmodels.ui.charts import monitoring as charts
from lcmodels.ui.choices import persist_widget


def draw_changes(monitoring: Monitoring) -> None:
    """Draw one period's transitions, payments, value bridge and newly late loans, and the rates of all periods."""
    currency, assumptions = monitoring.currency, monitoring.assumptions
    left, right = st.columns([5, 4], gap="medium")
    with right:
        comparison_area = st.container()
        period = _pick_period(monitoring.periods)
    with left:
        charts.plot_transitions(period, currency)
    with comparison_area:
        text.draw_table(reports.build_comparison_table(period, currency, short=True))
        labels = ["Expected", *(name.capitalize() for name in COMPARED_AMOUNTS)]
        text.show_caption(
            "Expected is projected from the earlier tape. Defaults include part of late loans' balances.",
            "\n".join(f"{label}: {assumptions[label]}" for label in labels),
        )
    text.show_notes(monitoring.tape_notes)

    text.draw_section_heading("Value bridge")
    left, right = st.columns([5, 4], gap="medium")
    with left:
        charts.plot_bridge(monitoring, period)
    with right:
        text.draw_table(reports.build_bridge_table(monitoring.get_bridge(period), currency))
        text.show_caption(
            "The surprise is the value gained or lost because loans did not pay as projected.",
            assumptions["Value bridge"],
        )
    if len(monitoring.periods) > 1:
        _draw_rates(monitoring)
    _draw_newly_late(period, currency)
    downloads.draw_download_button(
        "All periods as Excel",
        "monitoring.xlsx",
        lambda progress: reports.build_monitoring_workbook(monitoring, progress),
    )


def _pick_period(periods: list[Period]) -> Period:
    periods_by_label = {reports.format_period(period): period for period in reversed(periods)}
    if len(periods) == 1:
        return periods[0]
    key = f"period to {next(iter(periods_by_label))}"  # A newer tape resets the choice.
    label = persist_widget(st.selectbox)(
        "Period", list(periods_by_label), key=key, label_visibility="collapsed", width=220
    )
    return periods_by_label[label]


def _draw_rates(monitoring: Monitoring) -> None:
    text.draw_section_heading("Delinquency, CDR, CPR and roll rates")
    left, right = st.columns(2, gap="medium")
    with left:
        names = ["delinquency_over_30_days", "delinquency"]
        charts.plot_rates(monitoring, names, "Share of the balance", "Late loans in each tape.")
    with right:
        charts.plot_rates(monitoring, ["cdr", "cpr"], "Annualized rate", "Charge-offs (CDR) and early payoffs (CPR).")
    text.draw_table(reports.build_rates_table(monitoring))
    text.show_caption(monitoring.assumptions["Rates"])


def _draw_newly_late(period: Period, currency: str) -> None:
    text.draw_section_heading("Loans that newly fell late")
    text.show_text(reports.describe_newly_late(period, currency))
    text.draw_table(table := reports.build_newly_late_table(period, currency))
    if len(table) < len(period.newly_late):
        text.show_caption(f"These are the largest {len(table)}; the workbook has all.")
