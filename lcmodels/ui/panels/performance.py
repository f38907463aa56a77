"""Whether a pool behaves as predicted: the verdict, and actual against expected by loan age and by vintage."""

from collections.abc import Callable

import streamlit as st

from lcmodels.formatting import format_percent
from lcmodels.portfolio.exposure import EVENTS
from lcmodels.portfolio.holdings import Portfolio
from lcmodels.portfolio.performance import MIN_TRAINED_SHARE
from lcmodels.portfolio.valuation import Valuation
from lcmodels.reports import valuation_tables
from lcmodels.ui import text
from lcmodels.ui.charts import pools
from lcmodels.ui.choices import persist_widget

_METHOD = (
    "Expected is the sum of the model's monthly default or prepayment probabilities over the months in which each "
    "loan was open. A gap is beyond chance if the 95% confidence interval of actual over expected excludes 1."
)


def draw_verdict(portfolio: Portfolio) -> None:
    """Draw the verdict, if the pool has one: as a warning if its defaults are higher than predicted beyond chance."""
    if (performance := portfolio.performance) is None:
        return
    verdict = performance.verdict
    if performance.trained_share >= MIN_TRAINED_SHARE:
        share = format_percent(performance.trained_share, 0)
        verdict = f"Not an independent test: the model was trained on {share} of these loans. {verdict}"
    if performance.defaults.interval[0] > 1:
        text.show_warning(verdict)
    else:
        text.show_caption(verdict, "\n".join([performance.scope, _METHOD, *performance.notes]))


def draw_performance(valuation: Valuation, on_apply: Callable[[], None]) -> None:
    """Draw both multiples with their curves, and the table by vintage. on_apply selects the pool's own multiples."""
    if (performance := valuation.performance) is None:
        return text.show_info(valuation.portfolio.performance_error)
    with text.show_progress() as progress:
        valuation.portfolio.forecast.under(performance.multiples, progress)
    columns = st.columns(2, gap="medium")
    with st.container(horizontal=True, vertical_alignment="center"):
        is_applied = valuation.stress == performance.multiples
        st.button("Value at own multiples", type="primary", on_click=on_apply, disabled=is_applied)
        with st.container():
            text.show_text(valuation_tables.describe_own_multiples(valuation))
    text.show_notes(performance.notes)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text.draw_section_heading("By vintage")
        vintage = persist_widget(st.selectbox)(
            "Curves of", performance.vintages, None, placeholder="All vintages", key="pool vintage", width=170
        )
    text.draw_table(valuation_tables.build_performance_table(performance))
    curves, figures = performance.curves(vintage), valuation_tables.build_performance_figures(performance)
    for column, event, (label, multiple, caption) in zip(columns, EVENTS, figures, strict=True):
        with column:
            with st.container(gap=None):
                st.markdown(f"**{text.escape_markdown(f'{label}: {multiple}')}**")
                text.show_caption(caption)
            pools.plot_actual_and_expected(curves, event, vintage)
    return text.show_caption(performance.scope, _METHOD)
