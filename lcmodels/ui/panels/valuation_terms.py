"""The inputs of a valuation: its yield or price, and its month, fee and Treasury yield."""

from enum import StrEnum
from typing import NamedTuple

import streamlit as st

from lcmodels.finance.servicing import MAX_FEE
from lcmodels.formatting import format_count
from lcmodels.io.treasury import TreasuryQuote
from lcmodels.loans.book import Book
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.payments import is_open
from lcmodels.loans.purchase import Purchase
from lcmodels.portfolio.combined_holdings import includes_purchases_by_default
from lcmodels.ui import text
from lcmodels.ui.choices import persist_widget
from lcmodels.ui.panels.treasury import pick_treasury


class _QuoteKind(StrEnum):
    YIELD = "Yield"
    PRICE = "Price"


class Terms(NamedTuple):
    """The optional inputs of Portfolio.from_book."""

    as_of: str | None
    fee: float | None
    treasury: TreasuryQuote | None

    @property
    def cache_key(self) -> object:
        """A value whose repr changes with any of the terms."""
        return self.as_of, self.fee, self.treasury and self.treasury.cache_key


def pick_quote() -> tuple[float | None, float | None]:
    """Return (yield, price) as fractions. At most one is set."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        quote_kind = persist_widget(st.segmented_control)(
            "Value at a", list(_QuoteKind), default=_QuoteKind.YIELD, required=True, size="large", key="quote"
        )
        if quote_kind == _QuoteKind.PRICE:
            price = persist_widget(st.number_input)(
                "Price, per 100", 1.0, 200.0, 100.0, 0.5, key="pool price", width=150
            )
            return None, round(price / 100, 8)
        help_text = "The annual return that a buyer requires. By default, that of the latest new loans at par."
        percent = persist_widget(st.number_input)(
            "Yield, %", -50.0, 99.0, None, 0.5, help=help_text, placeholder="Automatic", key="pool yield", width=160
        )
    return _to_fraction(percent), None


def pick_purchases(purchases: list[Purchase], tape: Book | None) -> list[Purchase]:
    """Return the orders marked as bought that are to be valued. With a tape, a toggle includes them."""
    if not purchases or tape is None:
        return purchases
    is_included = persist_widget(st.toggle)(
        f"Include {format_count(len(purchases), 'bought order')}",
        includes_purchases_by_default(purchases, tape),
        help="Adds the loans of the orders marked as bought that the tape does not report. Each loan counts once.",
        key=f"include bought with {', '.join(tape.file_names)}",
    )
    return purchases if is_included else []


def pick_terms(tape: Book | None, default_lender: Lender) -> Terms:
    """Draw the folded inputs of the valuation month, the buyer's fee and the Treasury yield."""
    lender = tape.lender if tape else default_lender
    needs_month = tape is not None and tape.kind == "history" and not is_open(tape.loans).any()
    with (
        persist_widget(st.expander)("Month, fee and Treasury yield", needs_month, key=f"pool terms {needs_month}"),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        as_of = _pick_month(tape)
        help_text = text.format_help(f"An annual rate on the balance, in place of {lender.name}'s fees.")
        fee = persist_widget(st.number_input)(
            "My own fee, %",
            0.0,
            100 * MAX_FEE,
            None,
            0.25,
            help=help_text,
            placeholder="The lender's",
            key="pool fee",
            width=160,
        )
        return Terms(as_of, _to_fraction(fee), pick_treasury(lender.currency))


def _pick_month(tape: Book | None) -> str | None:
    """Return the valuation month entered, if any. A single dated tape of holdings takes none."""
    if (
        tape
        and tape.kind != "history"
        and not tape.series
        and any(file.snapshot and not file.is_snapshot_estimated for file in tape.files)
    ):
        return None
    help_text = "A month such as 2012-12. It rewinds a history, selects one of several tapes, or dates an undated tape."
    key = f"as of {', '.join(tape.file_names if tape else [])}"
    month = persist_widget(st.text_input)("As of", placeholder="Automatic", help=help_text, key=key, width=110)
    return month.strip() or None


def _to_fraction(percent: float | None) -> float | None:
    return None if percent is None else round(percent / 100, 8)
