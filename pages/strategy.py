"""Strategy: if I buy every loan scored above M, how many is that, and what would my account have earned?"""

from enum import StrEnum

import streamlit as st

from lcmodels.models.registry import MODEL_SPECS
from lcmodels.portfolio.strategy import Strategy
from lcmodels.portfolio.strategy_backtest import StrategyBacktest
from lcmodels.training.bundle import SUGGESTED_SHARE
from lcmodels.ui import backtest_data, choices, filters, pickers, text
from lcmodels.ui.cached import LoadedModel
from lcmodels.ui.frame import page_frame
from lcmodels.ui.panels import account, edge, model_info, saved_strategies, selected_loans, threshold
from lcmodels.ui.session_state import STRATEGY, get_history_source


class Tab(StrEnum):
    """The page's tabs, with their labels."""

    EDGE = "Excess return"
    FILTERS = "Filters"
    LOANS = "Selected loans"
    OUTCOMES = "Range of outcomes"
    SAVED = "Saved strategies"
    MODEL = "Model details"


def draw_page() -> None:
    subtitle = "M is the lowest predicted return at which you buy a loan. Drag it to see past results."
    heading = text.draw_page_heading("Strategy", subtitle).container(horizontal=True, vertical_alignment="bottom")
    with heading:
        model, by = pickers.pick_model(for_backtest=True)
    names = model.bundle.get_models_with_output("expected_return")
    if isinstance(by, pickers.ScoreOption):
        with heading if get_history_source() else st.container():  # Without a history, it draws instructions.
            column = pickers.pick_score_column()
        if column is not None:
            draw_custom_score_backtest(column)
    elif by in names:
        with heading:
            pickers.draw_own_loans_toggle()
        with st.container():
            data = backtest_data.get_model_backtest_data(model, by)
        draw_backtest(data, by, STRATEGY.get(), model)
        model_info.show_starter_note(model)
    else:
        remedy = "Choose another model above." if names else "That takes a history with payments, and a return model."
        text.show_info(
            f"{MODEL_SPECS[by].title} in {model.name} predicts no return, so it has no threshold M. {remedy}"
        )
        pickers.draw_page_link("compare", "Compare its models")


def draw_custom_score_backtest(column: str) -> None:
    """Backtest a column of the user's scores. It has its own threshold, but shares the filters."""
    m = threshold.get_custom_threshold(column).get()
    with st.container():
        data = backtest_data.evaluate_on_own_loans(None, (column,))
    strategy = Strategy(column, m, STRATEGY.get().filters, SUGGESTED_SHARE if m is None else None)
    draw_backtest(data, column, strategy, None)


def draw_backtest(data: backtest_data.BacktestData, by: str, strategy: Strategy, model: LoadedModel | None) -> None:
    """Draw the slider and the tabs for the score named by. model is None for a custom score."""
    with st.container():
        backtest = data.get_strategy_backtest(by)
    key, currency = (data.key, by, backtest.range_name), data.lender.currency
    with threshold.draw_threshold_panel(data, backtest, strategy, model):
        draw_notes(data, backtest, strategy, model)

    tabs = [tab for tab in Tab if model or tab not in (Tab.SAVED, Tab.MODEL)]
    name, tab = choices.draw_tabs(tabs, "strategy tab")
    with tab, text.catch_input_errors(text.show_info):
        if name == Tab.EDGE:
            edge.draw_edge_panel(backtest, strategy)
        elif name == Tab.FILTERS and backtest.scored_loans is None:
            pickers.offer_own_loans("A filtered backtest")
        elif name == Tab.FILTERS and backtest.scored_loans is not None:
            filters.draw_filter_form(backtest.scored_loans.loans, data.lender)
        elif name == Tab.LOANS:
            selected_loans.draw_selected_loans(key, backtest, strategy, currency)
        elif name == Tab.OUTCOMES:
            account.draw_range_of_outcomes(key, backtest, strategy)
        elif name == Tab.SAVED and model:
            saved_strategies.draw_saved_strategies(model)
        elif model:
            model_info.draw_model_info(model, by, data)


def draw_notes(
    data: backtest_data.BacktestData, backtest: StrategyBacktest, strategy: Strategy, model: LoadedModel | None
) -> None:
    """Draw the active filters and the warnings that apply to the chart."""
    filters.draw_active_filters(data.lender.currency)
    if strategy.filters and backtest.scored_loans is None:
        text.show_warning(
            "The figures above ignore these filters, as a model file holds no individual loans. See the Filters tab."
        )
    if model:
        pickers.show_own_loans_notes(model, data)
    if data.uses_own_loans:
        model_info.show_own_loans_coverage(backtest, model)
    edge.show_newest_vintage_warning(backtest)


with page_frame("Strategy"):
    draw_page()
