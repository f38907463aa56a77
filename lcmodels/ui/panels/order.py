"""The Order tab: budget, concentration caps, price, holdings, scenarios and downloads."""

from enum import StrEnum
from functools import partial
from pathlib import Path

import streamlit as st
from msgspec import structs

from lcmodels.formatting import format_count, format_percent, get_currency_symbol
from lcmodels.io.parsing.held_ids import describe_missing_holdings, held_ids, read_held_loans
from lcmodels.loans.purchase import Purchase
from lcmodels.persistence.model_file import STARTER_NAME
from lcmodels.portfolio.orders import PRICE_RANGE, Mandate, Order, build_order, make_budget_strategy
from lcmodels.portfolio.ranking import Ranking
from lcmodels.portfolio.scenarios import BASE_SCENARIO, Stress
from lcmodels.reports import order as reports
from lcmodels.ui import backtest_data, cached, downloads, text, uploads
from lcmodels.ui.cached import LoadedModel
from lcmodels.ui.charts import returns
from lcmodels.ui.choices import Choice, persist_widget
from lcmodels.ui.panels import purchases as purchase_panel
from lcmodels.ui.panels.ranked_loans import draw_downloads, draw_order_loans, draw_remarks
from lcmodels.ui.panels.scenario import pick_scenario
from lcmodels.workspace.books import BookSource
from lcmodels.workspace.purchase_store import list_purchases

_HELD_FILES: Choice[uploads.FileNames] = Choice("held", uploads.FileNames, ())
_CAP_LABELS = {"grade": "Grade", "term": "Term", "purpose": "Purpose", "addr_state": "State"}


class _PurchaseUnit(StrEnum):
    NOTES = "Notes"
    WHOLE_LOANS = "Whole loans"


def draw_order_panel(cache_key: object, ranking: Ranking, model: LoadedModel, listings: BookSource) -> None:
    """Draw the order form and the order that it builds from ranking. cache_key identifies ranking."""
    if ranking.book.kind == "table":
        return text.show_info(f"{model.name} ranks the rows of a table. An order needs loans with a term and a rate.")
    purchases = list_purchases()
    with (form := st.container(horizontal=True, vertical_alignment="bottom")):
        mandate, held_paths = _draw_mandate_form(ranking)
        is_limited = _pick_threshold_limit(ranking)
    order_ranking = ranking if is_limited else _remove_threshold(ranking)

    def get_order(skipped_purchases: list[Purchase]) -> Order:
        held = [*map(Path, held_paths), *skipped_purchases]
        held_key = BookSource(held_paths).cache_key if held_paths else None, [item.id for item in skipped_purchases]
        return cached.get_or_compute(
            (cache_key, is_limited, mandate, held_key),
            lambda _: build_order(order_ranking, mandate, read_held_loans(held, ranking.book.lender)),
        )

    with st.container():
        purchase = next((item for item in purchases if item.id == purchase_panel.LAST_MARKED.get()), None)
        order = get_order([item for item in purchases if item is not purchase])
        if purchase and (order.purchase_error or order.to_purchase(purchase.bought_on).id != purchase.id):
            order, purchase = get_order(purchases), None
    with form:
        st.space("stretch")
        purchase_panel.draw_mark_button(order, is_marked=purchase is not None)
    with st.container():
        purchase_panel.draw_purchase_status(purchase)
    summary_container = st.container()
    with st.container():
        if order.warnings:
            text.show_warning(" ".join(order.warnings))
        if terms := _describe_terms(order, ranking, is_limited):
            text.show_caption(terms)
    if len(order.table):
        draw_order_loans(order)
    download_container = st.container(horizontal=True)
    text.show_provenance(order.provenance)
    with st.container():
        draw_remarks([*order.selection_notes, *ranking.remarks], "Notes on this order")
        if purchases:
            with persist_widget(st.expander)("Orders marked as bought", key="bought orders"):
                purchase_panel.draw_purchases(purchases)
    if order.table.empty:
        return None
    if len(order.composition):
        text.draw_section_heading("Composition")
        text.draw_table(reports.format_composition(order))
    stress = _draw_scenarios(order) if order.projection else BASE_SCENARIO

    def render_report() -> str:
        model_path = None if model.name == STARTER_NAME else str(model.path)
        data = backtest_data.get_model_backtest_data(model, ranking.by if ranking.is_by_return else None)
        walk_forward, vintage_range = data.evaluated.evaluation.walk_forward, backtest_data.VINTAGE_RANGE.get()
        vintage_range = vintage_range if walk_forward and vintage_range in walk_forward.ranges else None
        backtest_files = backtest_data.get_history_source_for(model).files if data.uses_own_loans else ()
        command = reports.format_order_command(
            order, list(listings.files), model_path, held_paths, stress, None, vintage_range, backtest_files
        )
        return reports.render_order_report(order, data.evaluated, command, stress, vintage_range)

    with summary_container:
        text.draw_metrics(*reports.build_order_figures(order, stress))
    with download_container:
        draw_downloads("Order", lambda _: order.table, partial(reports.build_order_workbook, order, stress))
        downloads.draw_download_button("Report as HTML", "report.html", lambda _: render_report(), icon="description")
    return None


def _draw_mandate_form(ranking: Ranking) -> tuple[Mandate, tuple[str, ...]]:
    """Draw the order's inputs in a horizontal container. Return the mandate and the paths of the held-loan files."""
    symbol, number_input = get_currency_symbol(ranking.currency), persist_widget(st.number_input)
    budget = number_input(f"Budget, {symbol}", 1, 10**10, 2_500, 500, key="budget", width=150)
    unit = persist_widget(st.selectbox)("Buy as", list(_PurchaseUnit), key="notes or loans", width=140)
    note_size, buys_whole_loans = Mandate(budget).note, unit == _PurchaseUnit.WHOLE_LOANS
    if not buys_whole_loans:
        note_size = number_input(f"Note size, {symbol}", 1, 10**6, 25, 25, key="note", width=130)
    with st.popover("Caps, price and holdings", key="order terms"):
        caps = _draw_cap_inputs(ranking)
        with st.container(horizontal=True):
            min_price, max_price = (100.0 * price for price in PRICE_RANGE)
            price = number_input("Price, % of par", min_price, max_price, 100.0, 0.25, key="order price", width=150)
            fee = number_input(
                "My own fee, %",
                0.0,
                20.0,
                None,
                0.25,
                help=text.format_help(f"A yearly rate on the balance, in place of {ranking.book.lender.name}'s fee"),
                placeholder="The lender's",
                key="fee",
                width=190,
            )
        held_paths = uploads.accumulate_files(
            "Other loans that I hold (files of notes, or earlier orders)",
            _HELD_FILES,
            lambda path: held_ids(path, ranking.book.lender),
        )
    mandate = Mandate(
        float(budget),
        float(note_size),
        caps,
        whole=buys_whole_loans,
        price=round(price / 100, 8),
        fee=None if fee is None else round(fee / 100, 8),
    )
    return mandate, held_paths


def _pick_threshold_limit(ranking: Ranking) -> bool:
    """Return whether the order may buy only the selected loans. By default it may, unless M is the model's default."""
    threshold = ranking.strategy.min_return
    if threshold is None:
        return True
    return persist_widget(st.toggle)(
        "Only above M",
        threshold != ranking.bundle.suggest_threshold(ranking.by),
        help="When this is off, the order fills the budget with the best loans inside the filters, also below M.",
        key="order above M",
    )


def _remove_threshold(ranking: Ranking) -> Ranking:
    return ranking.with_strategy(structs.replace(make_budget_strategy(ranking.by), filters=ranking.strategy.filters))


def _describe_terms(order: Order, ranking: Ranking, is_limited: bool) -> str:
    """Return a line with the collapsed settings that apply, and the count of the order's loans below ranking's M."""
    mandate, sentences = order.mandate, []
    if not is_limited and (below_count := (~ranking.table["above_m"][order.table.index]).sum()):
        sentences.append(
            f"To fill the budget, the order includes {format_count(below_count, 'loan')} below "
            f"M = {format_percent(ranking.threshold, 2)}{' at par' if mandate.has_custom_terms else ''}. To leave "
            "them out, turn on Only above M."
        )
    terms = order.caps.describe()
    terms += [f"a price of {mandate.price_description}"] if mandate.price != 1 else []
    terms += [f"a fee of {format_percent(mandate.fee, 2)} a year"] if mandate.fee is not None else []
    if terms:
        sentences.append(f"Terms: {'; '.join(terms)}.")
    if order.held:
        sentences.append(f"It skips {format_count(order.held_count, 'listed loan')} that you hold.")
    return " ".join([*sentences, *describe_missing_holdings(order.held)])


def _draw_cap_inputs(ranking: Ranking) -> dict[str, float]:
    text.show_caption("A cap is the largest share of your holdings plus the budget in any one group.")
    with st.container(horizontal=True):
        caps = {
            column: persist_widget(st.number_input)(f"{label} cap, %", 0, 100, 100, 5, key=f"cap {label}", width=130)
            for column, label in _CAP_LABELS.items()
            if column in ranking.book.loans
        }
    return {column: cap / 100 for column, cap in caps.items() if cap < 100}


def _draw_scenarios(order: Order) -> Stress:
    text.draw_section_heading("Scenarios")
    stress = pick_scenario("order")
    if order.projection and (table := reports.build_scenario_table(order, stress)) is not None:
        text.draw_table(table)
        flows = order.principal * order.projection.under(stress).flows
        caption = f"The order's predicted monthly cash flows. Scenario: {stress.description}."
        returns.plot_cash_flows(flows, caption, order.currency)
    return stress
