"""Portfolio: what are the loans I hold worth, what will they pay, and what could I lose?"""

from enum import StrEnum
from functools import partial
from typing import NamedTuple

import streamlit as st

from lcmodels.exceptions import InputError
from lcmodels.formatting import format_truncated_list
from lcmodels.loans.book import Book
from lcmodels.loans.dates import get_current_month
from lcmodels.loans.purchase import Purchase
from lcmodels.loans.tapes import validate_series
from lcmodels.models.registry import CASHFLOW
from lcmodels.persistence.model_file import STARTER_NAME
from lcmodels.portfolio.holdings import NoOpenLoansError, Portfolio, resolve_holdings, validate_for_valuation
from lcmodels.portfolio.monitoring import Monitoring
from lcmodels.portfolio.valuation import Valuation
from lcmodels.progress import ProgressCallback
from lcmodels.reports import memo
from lcmodels.reports.valuation_tables import build_valuation_figures
from lcmodels.ui import cached, choices, pickers, session_state, text, uploads
from lcmodels.ui.cached import LoadedModel
from lcmodels.ui.choices import Choice
from lcmodels.ui.frame import page_frame
from lcmodels.ui.panels import mapping, performance, pool, valued_loans
from lcmodels.ui.panels.monitoring import draw_changes
from lcmodels.ui.panels.scenario import pick_scenario, select_own_multiples
from lcmodels.ui.panels.valuation_terms import Terms, pick_purchases, pick_quote, pick_terms
from lcmodels.workspace.books import BookSource, make_source_for_model
from lcmodels.workspace.purchase_store import list_purchases

HOLDINGS: Choice[uploads.FileNames] = Choice("holdings", uploads.FileNames, ())
UNMAPPED_HOLDINGS: Choice[uploads.FileNames] = Choice("holdings to map", uploads.FileNames, ())


class Tab(StrEnum):
    """The page's tabs, with their labels."""

    CHANGES = "What changed"
    CASH = "Cash flows"
    PERFORMANCE = "Performance"
    LOANS = "Each loan"
    SCENARIOS = "Scenarios"
    PAST = "Past valuations"
    MEMO = "Memo"


class Inputs(NamedTuple):
    """All that selects the loans to value and scores them. A valuation adds a quote and a scenario."""

    model: LoadedModel
    source: BookSource | None
    purchases: list[Purchase]
    terms: Terms

    @property
    def series_book(self) -> Book | None:
        """The book of source, if it has tapes of several dates."""
        book = cached.get_book(self.source) if self.source else None
        return book if book and book.series else None

    @property
    def cache_key(self) -> object:
        """A value whose repr changes with any input, and with the month, by which bought loans age."""
        purchase_ids = [purchase.id for purchase in self.purchases]
        source_key = self.source and self.source.cache_key
        return self.model.key, source_key, purchase_ids, self.terms.cache_key, get_current_month()


def draw_page() -> None:
    question = "What are these loans worth, are they behaving as predicted, and what could you lose?"
    with text.draw_page_heading("Portfolio", question).container(horizontal=True):
        model = pickers.pick_cash_flow_model()
    if CASHFLOW not in model.bundle.model_names:
        return text.show_info(
            f"A valuation needs the cash-flow model, and {model.name} has none. Choose another above."
        )
    source = pick_holdings(model)
    if session_state.resolve_data_paths(UNMAPPED_HOLDINGS.get()):
        return None
    stored_purchases: list[Purchase] = []
    with text.catch_input_errors(text.show_warning):
        stored_purchases = list_purchases()
    if source is None and not stored_purchases:
        return draw_empty_state()
    tape = cached.get_book(source) if source else None
    if tape and not pickers.confirm_other_lender(model, tape):
        return None

    headline = st.container(gap="xsmall")
    side, main = st.columns([2, 5], gap="medium")
    with side:
        quote, scenario_area = pick_quote(), st.container(gap="xsmall")
        purchases = pick_purchases(stored_purchases, tape)
        inputs = Inputs(model, source, purchases, pick_terms(tape, model.bundle.lender))
    with main, text.catch_input_errors():
        book = (
            cached.get_or_compute(
                (inputs.cache_key, "book"),
                lambda _: resolve_holdings(tape, purchases, inputs.terms.as_of, model.bundle.lender),
                is_large=True,
            )
            if purchases or not tape
            else tape
        )
        if not tape and not pickers.confirm_other_lender(model, book):
            return None
        try:
            portfolio = cached.get_or_compute(inputs.cache_key, partial(load_portfolio, inputs, book), is_large=True)
        except NoOpenLoansError as error:
            return draw_closed_pool(inputs, book, error, quote[0])
        with scenario_area:
            own_multiples = portfolio.performance.multiples if portfolio.performance else None
            stress = pick_scenario("portfolio", own_multiples, is_narrow=True)
            performance.draw_verdict(portfolio)
        with text.show_progress() as progress:
            portfolio.forecast.under(stress, progress)
        valuation = Valuation(portfolio, *quote, stress)
        with headline:
            text.draw_metrics(*build_valuation_figures(valuation))
            text.show_provenance(valuation.provenance)
        with side:
            text.show_notes([note for note in valuation.notes if note != valuation.yield_note])
            if valuation.yield_note:
                text.show_caption(valuation.yield_note)
        draw_tabs(valuation, inputs)
    return None


def load_portfolio(inputs: Inputs, book: Book, progress: ProgressCallback) -> Portfolio:
    """Score the book's open loans, and measure its performance while the progress bar shows."""
    as_of, fee, treasury = inputs.terms
    portfolio = Portfolio.from_book(inputs.model.bundle, book, as_of, True, progress, treasury, fee)
    progress(0.7, "Comparing defaults and prepayments with the prediction")
    _ = portfolio.performance
    return portfolio


def get_monitoring(inputs: Inputs) -> Monitoring:
    """Return the cached changes between the tapes of inputs, which must have a series_book."""
    book, (_, fee, treasury) = inputs.series_book, inputs.terms
    assert book is not None
    return cached.get_or_compute(
        (inputs._replace(purchases=[]).cache_key, "monitoring"),
        lambda progress: Monitoring.from_book(inputs.model.bundle, book, True, progress, treasury, fee),
        is_large=True,
    )


def draw_closed_pool(inputs: Inputs, book: Book, error: NoOpenLoansError, yield_: float | None) -> None:
    """Draw what remains to be shown of a pool without open loans: its changes, or its past valuations."""
    if inputs.series_book is None and book.kind != "history":
        raise error
    text.show_info(str(error))
    if inputs.series_book:
        draw_changes(get_monitoring(inputs).at(yield_))
    else:
        text.draw_section_heading(Tab.PAST)
        pool.draw_past_valuations(inputs.source)


def draw_tabs(valuation: Valuation, inputs: Inputs) -> None:
    """Draw the tab bar and the open tab."""
    has_series = inputs.series_book is not None
    tabs = [tab for tab in Tab if tab != Tab.CHANGES or has_series]
    name, tab = choices.draw_tabs(tabs, "portfolio series tab" if has_series else "portfolio tab")
    with tab, text.catch_input_errors():
        if name == Tab.CHANGES:
            draw_changes(get_monitoring(inputs).at(valuation.base_yield))
        elif name == Tab.CASH:
            pool.draw_cash_and_strata(valuation)
        elif name == Tab.PERFORMANCE:
            performance.draw_performance(valuation, on_apply=lambda: select_own_multiples("portfolio"))
        elif name == Tab.LOANS:
            valued_loans.draw_valued_loans(valuation)
        elif name == Tab.SCENARIOS:
            pool.draw_scenarios(valuation)
        elif name == Tab.PAST:
            is_history = valuation.portfolio.book.kind == "history"
            pool.draw_past_valuations(inputs.source if is_history else session_state.get_history_source())
        else:
            sections = memo.MemoSections(valued_loans.get_bid())
            if has_series:
                with text.catch_input_errors(lambda error: text.show_info(f"The memo omits what changed. {error}")):
                    sections = sections._replace(monitoring=get_monitoring(inputs).at(valuation.base_yield))
            command = memo.format_value_command(
                valuation,
                list(inputs.source.files) if inputs.source else [],
                None if inputs.model.name == STARTER_NAME else str(inputs.model.path),
                inputs.terms.as_of,
                sections=sections,
                includes_bought=bool(inputs.purchases),
            )
            pool.draw_memo_downloads(valuation, command, sections)


def pick_holdings(model: LoadedModel) -> BookSource | None:
    """Draw the file picker and, for an unknown tape, the mapping editor. Return the holdings in use, if any."""

    def make_source(names: uploads.FileNames) -> BookSource | None:
        if not (files := session_state.resolve_data_paths(names)):
            return None
        return make_source_for_model(model.bundle, files, to_rank=False)

    def select_files(names: uploads.FileNames) -> bool:
        if source := make_source(names):
            try:
                validate_for_valuation(cached.get_book(source))
            except InputError as error:
                if not mapping.is_unknown_tape(error, names, allow_anonymous=True):
                    raise
                UNMAPPED_HOLDINGS.set(names)
                return False
        HOLDINGS.set(names)
        UNMAPPED_HOLDINGS.set(())
        return True

    def validate_next_tape(names: uploads.FileNames) -> None:
        if source := make_source(names):
            validate_series(cached.get_book(source))

    simulator = uploads.make_simulator(model.bundle.lender, 400, holdings=True)
    uploads.draw_file_picker("holdings", HOLDINGS.get(), select_files, simulator, can_append=validate_next_tape)
    if session_state.resolve_data_paths(names := UNMAPPED_HOLDINGS.get()):
        with st.container(border=True):
            text.draw_section_heading(text.escape_markdown(f"How should {format_truncated_list(list(names))} be read?"))
            mapping.draw_mapping_editor(
                names, on_save=lambda: select_files(names), on_cancel=lambda: UNMAPPED_HOLDINGS.set(())
            )
        return None
    return make_source(HOLDINGS.get())


def draw_empty_state() -> None:
    """Say which files can be valued, and offer the history in use."""
    text.show_caption(
        "Upload your notes (notes_ext.csv, or Prosper's), a history with open loans, or a tape with only each loan's "
        "balance, rate, term, age and grade. Several tapes of one pool show what changed.",
        "Orders that you mark as bought on Rank listings are valued here too, with or without a tape.",
    )
    if (history := session_state.get_history_source()) and not history.target:
        st.button(
            "Value the open loans of my history",
            type="primary",
            on_click=HOLDINGS.set,
            args=[session_state.HISTORY.get().files],
        )


with page_frame("Portfolio"):
    draw_page()
