"""Controls that save, compare and apply strategies."""

from functools import partial

import pandas as pd
import streamlit as st
from msgspec import structs

from lcmodels.exceptions import InputError
from lcmodels.formatting import format_percent
from lcmodels.reports import tables
from lcmodels.reports.backtest_tables import format_return
from lcmodels.ui import actions, backtest_data, cached, session_state, text
from lcmodels.ui.cached import LoadedModel
from lcmodels.ui.choices import bind_widget, persist_widget
from lcmodels.workspace import model_store, strategy_store
from lcmodels.workspace.strategy_store import SavedStrategy

_COLUMNS = ["Strategy", "Model", "Buys", "Filters", "Bought", "Backtest return", "Defaulted so far"]


def apply_saved_strategy(name: str) -> None:
    """Select the named strategy and its model file."""
    saved = strategy_store.load_strategy(name)
    session_state.MODEL.set(model_store.find_strategy_model(saved))
    session_state.STRATEGY.set(saved.strategy)
    session_state.SELECTED_SHARE.set(None)


def pick_saved_strategy(model: LoadedModel) -> None:
    """Draw a selector that applies a saved strategy. It shows the one that equals the current strategy, if any."""
    if strategies := strategy_store.load_strategies():
        manifest = model_store.load_manifest(model.path)
        current_state = session_state.STRATEGY.get(), manifest.sha256 if manifest else ""
        matching_name = next(
            (name for name, saved in strategies.items() if (saved.strategy, saved.sha256) == current_state), None
        )
        bind_widget(st.selectbox, matching_name, apply_saved_strategy)(
            "Saved strategy", list(strategies), placeholder="Apply one", width=240, key="use strategy"
        )


def draw_save_form(model: LoadedModel) -> None:
    """Draw the controls that save the current strategy with model."""

    def save() -> str:
        return f"Saved the strategy {strategy_store.save_strategy(name, model.path, session_state.STRATEGY.get())}."

    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = persist_widget(st.text_input)("Strategy name", key="strategy name", max_chars=60, width=280)
        actions.draw_action_button("Save this model, M and filters", save)


def draw_saved_strategies(model: LoadedModel) -> None:
    """Draw the save form, each saved strategy's backtest result, and the Use and Delete buttons."""
    draw_save_form(model)
    for error_message in strategy_store.list_strategy_errors():
        text.show_warning(error_message)
    strategies = strategy_store.load_strategies()
    if not strategies:
        return text.show_caption(
            "A saved strategy can be applied to a new listing in a click, or from the command line."
        )
    with st.container():
        rows = [{"Strategy": name} | _build_result_row(saved) for name, saved in strategies.items()]
    text.draw_table(pd.DataFrame([dict.fromkeys(_COLUMNS, tables.BLANK) | row for row in rows]), is_text=True)
    if not session_state.USE_OWN_LOANS.get():
        text.show_caption(
            "Each is backtested on its own model's loans. 'Test on my loans' backtests all on your history."
        )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = persist_widget(st.selectbox)("Saved strategy", list(strategies), key="saved strategy", width=280)
        actions.draw_action_button("Use", partial(apply_saved_strategy, name))
        actions.draw_delete_button(
            f"the strategy {name}", partial(strategy_store.delete_strategy, name), "delete strategy"
        )
    return None


def _build_result_row(saved: SavedStrategy) -> dict[str, str]:
    """Return a strategy's table cells. If it cannot be backtested, the "Bought" cell gives the reason."""
    strategy = saved.strategy
    row = {"Model": saved.model}
    try:
        model = cached.get_model(model_store.find_strategy_model(saved))
        currency = model.bundle.lender.currency
        row["Filters"] = "; ".join(loan_filter.describe(currency) for loan_filter in strategy.filters) or "None"
        model_name = model.bundle.resolve_model_name(strategy.by)
        if strategy.min_return is None and strategy.top is None:
            strategy = structs.replace(strategy, min_return=model.bundle.suggest_threshold(model_name))
        row["Model"] = f"{model.name}, {tables.get_model_title(model_name)}"
        if strategy.min_return is not None:
            row["Buys"] = f"Above M = {format_percent(strategy.min_return, 2)}"
        elif strategy.top is not None:
            row["Buys"] = f"The best {format_percent(strategy.top)}"
        if model_name not in model.bundle.get_models_with_output("expected_return"):
            return row | {"Bought": "This model predicts no return"}
        backtest = backtest_data.get_model_backtest_data(model, model_name).get_strategy_backtest(model_name)
        if strategy.filters and backtest.scored_loans is None:
            return row | {"Bought": "Its filters need a loan history"}
        point = backtest.get_point(strategy)
    except InputError as error:
        return row | {"Bought": str(error)}
    return row | {
        "Bought": f"{point.loans:,} of {backtest.loans_description}",
        "Backtest return": format_return(point.annualized, point.margin),
        "Defaulted so far": format_percent(point.default_rate),
    }
