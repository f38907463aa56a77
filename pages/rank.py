"""Rank listings: which of these loans should I buy with my budget, and why?"""

from enum import StrEnum

import numpy as np
import streamlit as st

from lcmodels.evaluation.curves import ThresholdPoint
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_confidence_interval, format_percent
from lcmodels.loans.summary import MIN_GROUP_SIZE
from lcmodels.models.registry import CASHFLOW
from lcmodels.models.vintage_risk import INTERVAL_HELP
from lcmodels.portfolio.ranking import Ranking, rank_loans
from lcmodels.portfolio.strategy import Strategy
from lcmodels.reports.order import build_ranking_figures
from lcmodels.training.bundle import SUGGESTED_SHARE
from lcmodels.ui import backtest_data, cached, choices, filters, pickers, session_state, text, uploads
from lcmodels.ui.cached import LoadedModel
from lcmodels.ui.choices import bind_widget, persist_widget
from lcmodels.ui.frame import page_frame
from lcmodels.ui.panels import order, ranked_loans, saved_strategies, threshold
from lcmodels.ui.panels.treasury import pick_treasury
from lcmodels.ui.session_state import LISTINGS, SELECTED_SHARE, STRATEGY
from lcmodels.workspace.books import BookSource, make_source_for_model

MAX_SHARE_RATIO = 2  # Between the shares that M buys here and in the backtest; above it, the page warns.


class Tab(StrEnum):
    """The page's tabs, with their labels."""

    RANKING = "Ranking"
    ORDER = "Order"
    SAVE = "Save as a strategy"


class BuyRule(StrEnum):
    """How the loans to buy are selected."""

    ABOVE_M = "Above M"
    BEST_SHARE = "Best share"


def draw_page() -> None:
    question = "Which of these loans should you buy, and why?"
    with text.draw_page_heading("Rank listings", question).container(horizontal=True):
        model, by = pickers.pick_model()
    assert isinstance(by, str)
    with st.container():
        source = pick_listings(model)
        book = cached.get_book(source) if source else None
    if source is None or book is None:
        if model.bundle.target:
            return text.show_caption(f"{model.name} ranks rows with the columns of the table that it was trained on.")
        return text.show_caption("A listing needs only each loan's amount, term, rate and grade. One row is enough.")

    with (status := st.container()):
        if not pickers.confirm_other_lender(model, book):
            return None
    with (controls := st.container(horizontal=True, vertical_alignment="bottom")):
        treasury = pick_treasury(book.lender.currency) if CASHFLOW in model.bundle.model_names else None
    with status:
        key = model.key, source.cache_key, by, treasury and treasury.cache_key
        scored = cached.get_or_compute(
            key, lambda progress: rank_loans(model.bundle, book, Strategy(by), progress, True, treasury), is_large=True
        )
    with controls:
        shows_filters = draw_controls(model, scored)
    with st.container():
        if shows_filters:
            with st.container(border=True):
                filters.draw_filter_form(book.loans, book.lender)
    with st.container():
        filters.draw_active_filters(book.lender.currency)
    ranking = scored.with_strategy(STRATEGY.get())
    with status:
        if ranking.warnings:
            text.show_warning(" ".join(ranking.warnings))
    _ = ranking.table  # Raises InputError for a filter on a column that the listing lacks.

    name, tab = choices.draw_tabs(list(Tab), "rank tab")
    with tab, text.catch_input_errors():
        if name == Tab.RANKING:
            draw_summary(ranking, model)
            ranked_loans.draw_ranking(ranking)
        elif name == Tab.ORDER:
            order.draw_order_panel((key, ranking.strategy), ranking, model, source)
        else:
            saved_strategies.draw_save_form(model)
    return None


def pick_listings(model: LoadedModel) -> BookSource | None:
    """Draw the file picker, and return the listings in use, if any."""

    def open_source(names: uploads.FileNames) -> BookSource | None:
        if not (files := session_state.resolve_data_paths(names)):
            return None
        try:
            cached.get_book(source := make_source_for_model(model.bundle, files, to_rank=True))
        except InputError as error:
            raise InputError(f"The model file {model.name} cannot rank this. {error}") from error
        return source

    def select_files(names: uploads.FileNames) -> None:
        open_source(names)
        LISTINGS.set(names)

    if model.bundle.target is None:
        uploads.draw_file_picker(
            "listings", LISTINGS.get(), select_files, uploads.make_simulator(model.bundle.lender, 500, listing=True)
        )
    else:
        uploads.draw_file_picker("rows to rank", LISTINGS.get(), select_files)
    return open_source(LISTINGS.get())


def draw_controls(model: LoadedModel, scored: Ranking) -> bool:
    """Draw the threshold and strategy controls. Return whether the filter form is switched on."""
    strategy = STRATEGY.get()

    def set_rule(rule: str) -> None:
        top = max(round(SELECTED_SHARE.get() or SUGGESTED_SHARE, 3), 0.001)
        STRATEGY.update(min_return=None, top=top if rule == BuyRule.BEST_SHARE else None)

    if scored.is_by_return:
        bind_widget(st.segmented_control, BuyRule.ABOVE_M if strategy.top is None else BuyRule.BEST_SHARE, set_rule)(
            "Select", list(BuyRule), required=True, size="large", key="rule"
        )
    if strategy.min_return is not None:
        threshold.draw_threshold_input(strategy.min_return)
    else:
        share = None if strategy.top is None else round(100 * strategy.top, 6)
        bind_widget(st.number_input, share, lambda percent: set_top_share(percent and round(percent / 100, 8)))(
            "Best share, %", 0.1, 100.0, None, 5.0, "%.1f", placeholder="All", width=160, key="top"
        )
    saved_strategies.pick_saved_strategy(model)
    return persist_widget(st.toggle)("Show filters", key="show filters")


def set_top_share(share: float | None) -> None:
    """Buy this top share of the listing, in place of a threshold. None buys all."""
    STRATEGY.update(min_return=None, top=share)


def draw_summary(ranking: Ranking, model: LoadedModel) -> None:
    """Draw the selection's headline figures, and the same strategy's result in the backtest."""
    figures = build_ranking_figures(ranking)
    if not ranking.is_by_return:
        return text.draw_metrics(*figures)
    try:
        backtest = backtest_data.get_model_backtest_data(model, ranking.by).get_strategy_backtest(ranking.by)
        point, description = backtest.get_point(ranking.strategy), backtest.describe_result(ranking.strategy)
    except InputError as error:
        text.draw_metrics(*figures)
        return text.show_caption(f"This strategy has no backtest. {error}")
    if not np.isnan(point.margin) and (backtest.scored_loans is not None or not ranking.strategy.filters):
        interval = format_confidence_interval((point.annualized - point.margin, point.annualized + point.margin))
        kind = backtest.return_label.removesuffix(" return").lower()
        past_loans = f"the {format_percent(point.share)} of past loans selected"
        caption = f"a year on {past_loans}, {kind}; {interval}"
        figures.append(("Backtest return", format_percent(point.annualized), caption))
    text.draw_metrics(*figures)
    help_lines = [text.M_DEFINITION, INTERVAL_HELP, *([] if ranking.by == CASHFLOW else [text.NAR_DEFINITION])]
    if is_unusual := is_share_unusual(ranking, point):
        description = (
            f"M selects {format_percent(ranking.selected_share)} of this listing, but bought "
            f"{format_percent(point.share)} of the {backtest.loans_description} in the {backtest.title}."
        )
    with st.container(horizontal=True, vertical_alignment="center"):
        text.show_caption(description, "\n".join(help_lines))
        if is_unusual:
            share = round(point.share, 3)
            st.button(f"Select the best {format_percent(share)} instead", on_click=set_top_share, args=[share])
    return None


def is_share_unusual(ranking: Ranking, point: ThresholdPoint) -> bool:
    """Return whether M alone selects a significantly different share of this listing than of the backtest's loans."""
    if point.loans < MIN_GROUP_SIZE or ranking.strategy.top is not None or ranking.strategy.filters:
        return False
    low, high = sorted([ranking.selected_share or 0, point.share])
    sampling_margin = 2 * np.sqrt(point.share * (1 - point.share) / len(ranking.table))
    return bool(round(point.share, 3) and high > MAX_SHARE_RATIO * low and high - low > sampling_margin)


with page_frame("Rank listings"):
    draw_page()
