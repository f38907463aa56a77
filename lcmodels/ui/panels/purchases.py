"""Marking an order as bought, the list of such orders, and undoing one."""

from collections.abc import Sequence

import streamlit as st

from lcmodels.loans.purchase import Purchase
from lcmodels.portfolio.orders import Order
from lcmodels.reports.purchases import format_purchases
from lcmodels.ui import messages, text
from lcmodels.ui.choices import Choice, persist_widget
from lcmodels.workspace.purchase_store import mark_as_bought, undo_purchase

# The order that this tab marked last. It stays on screen, so that a second click cannot buy the next best loans.
LAST_MARKED: Choice[str | None] = Choice("last marked order", str | None, None)
_MARK_KEY, _UNDO_KEY = "mark as bought", "undo bought order"
_MARKED_KEY = "marked as bought"  # No widget displays it, so it is a toast, even if the order on screen has changed.


def draw_mark_button(order: Order, is_marked: bool) -> None:
    """Draw Mark as bought. Its action is a callback, which receives the order on screen: a rerun may build another."""
    help_text = "Adds the order to your holdings, which later orders skip and Portfolio values."
    st.button(
        "Bought" if is_marked else "Mark as bought",
        type="primary",
        width=160,
        disabled=is_marked or bool(order.purchase_error),
        help=None if is_marked else order.purchase_error or help_text,
        on_click=_mark,
        args=[order],
    )


def draw_purchase_status(purchase: Purchase | None) -> None:
    """Draw the result of Mark as bought. purchase is the order on screen, if it is marked."""
    messages.show_message(_MARK_KEY)
    if purchase:
        with st.container(horizontal=True, vertical_alignment="center"):
            text.show_success(f"This order is in your holdings: {purchase.description}.")
            st.button("Undo", icon=":material/undo:", on_click=_undo, args=[purchase, _MARK_KEY])
            st.button("New order", icon=":material/add:", on_click=LAST_MARKED.set, args=[None])


def draw_purchases(purchases: Sequence[Purchase]) -> None:
    """Draw the table of purchases, newest first, and the controls that undo one."""
    if purchases:
        by_id = {purchase.id: purchase for purchase in reversed(purchases)}
        text.draw_table(format_purchases(list(by_id.values())))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            purchase_id = persist_widget(st.selectbox)(
                "Order to undo",
                list(by_id),
                index=None,
                format_func=lambda option: f"{option}: {by_id[option].description}",
                placeholder="Choose one",
                width=460,
                key="order to undo",
            )
            arguments = [by_id.get(purchase_id or ""), _UNDO_KEY]
            st.button("Undo this order", disabled=purchase_id is None, on_click=_undo, args=arguments)
    messages.show_message(_UNDO_KEY)


def _mark(order: Order) -> None:
    with messages.post_input_errors(_MARK_KEY):
        purchase = mark_as_bought(order)
        LAST_MARKED.set(purchase.id)
        messages.post_message(_MARKED_KEY, f"Marked as bought: {purchase.description}.")


def _undo(purchase: Purchase, message_key: str) -> None:
    with messages.post_input_errors(message_key):
        undo_purchase(purchase)
        messages.post_message(message_key, f"Removed from your holdings: {purchase.description}.")
