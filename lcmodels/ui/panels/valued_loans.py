"""The loan-level view of a valuation."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from lcmodels.formatting import capitalize_first, format_bounds, format_money, format_percent, get_currency_prefix
from lcmodels.models.vintage_risk import INTERVAL_HELP
from lcmodels.portfolio.valuation import Valuation
from lcmodels.reports.valuation_tables import describe_hold_or_sell, format_price
from lcmodels.ui import downloads, loan_grid, text
from lcmodels.ui.charts import models, returns
from lcmodels.ui.charts.style import NEGATIVE_COLOR, PRIMARY_DARK_COLOR
from lcmodels.ui.choices import Choice, persist_widget

_BID: Choice[float | None] = Choice("bid", float | None, None)  # Per 100.
_MAX_DISPLAYED_ROWS = 10_000
_PERCENT_COLUMNS = {
    "lifetime_loss": "Lifetime loss",
    "default_probability": "Lifetime default probability",
    "return_so_far": "Return to date",
    "int_rate": "Interest rate",
}


def _build_column_config(currency: str) -> dict[str, Any]:
    prefix = get_currency_prefix(currency)
    return {
        "id": st.column_config.TextColumn("Loan"),
        "sell": st.column_config.MultiselectColumn(
            "At the bid", options=["Hold", "Sell"], color=[PRIMARY_DARK_COLOR, NEGATIVE_COLOR]
        ),
        "balance": st.column_config.NumberColumn("Balance", format=f"{prefix}%,.2f"),
        "price": st.column_config.NumberColumn("Price", format="%.2f"),
        "value": st.column_config.NumberColumn("Value", format=f"{prefix}%,.2f"),
        "status": st.column_config.TextColumn("Status"),
        **{name: st.column_config.NumberColumn(label, format="%.2f%%") for name, label in _PERCENT_COLUMNS.items()},
        "grade": st.column_config.TextColumn("Grade"),
        "sub_grade": st.column_config.TextColumn("Sub-grade"),
        "age": st.column_config.NumberColumn("Age", format="%d months"),
        "term": st.column_config.NumberColumn("Term", format="%d months"),
    }


def get_bid() -> float | None:
    """Return the bid that was entered, where par is 1."""
    return None if (bid := _BID.get()) is None else round(bid / 100, 8)


def draw_valued_loans(valuation: Valuation) -> None:
    """Draw the bid input, the grid of valued loans, and the detail of the selected loan."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        persist_widget(st.number_input)(
            "Bid, per 100", 1.0, 200.0, None, 0.5, placeholder="None", key=_BID.name, width=160
        )
        if (bid := get_bid()) is None:
            text.show_caption("Enter a buyer's bid to see which loans are worth more to sell than to hold.")
        else:
            with st.container():
                text.show_text(describe_hold_or_sell(valuation.compare_with_bid(bid), valuation.currency))
    table = valuation.table(bid)

    cheapest_rows = table.nsmallest(_MAX_DISPLAYED_ROWS, "price")
    row_numbers = valuation.portfolio.loans["row"].to_numpy()[cheapest_rows.index].astype(str)
    ids = cheapest_rows["id"]
    cheapest_rows = cheapest_rows.assign(id=ids.mask(ids == row_numbers, "row " + ids))  # A loan without an id.
    display_rows = cheapest_rows.assign(
        **{name: 100 * cheapest_rows[name] for name in ["price", *_PERCENT_COLUMNS] if name in cheapest_rows}
    )
    if "sell" in display_rows:
        display_rows["sell"] = display_rows["sell"].map({True: ["Sell"], False: ["Hold"]})
    row_index = loan_grid.pick_loan_row(display_rows, _build_column_config(valuation.currency), "held loan explained")
    with st.container(horizontal=True, vertical_alignment="center"):
        downloads.draw_table_downloads("Loans", lambda progress: valuation.with_reasons(bid, progress))
        caption = "Prices are per 100 of principal. Select a row to see that loan."
        if len(table) > _MAX_DISPLAYED_ROWS:
            caption += f" These are the lowest-priced {_MAX_DISPLAYED_ROWS:,}; a download has all."
        text.show_caption(caption)
    _draw_loan_detail(valuation, cheapest_rows.iloc[[row_index]])


def _draw_loan_detail(valuation: Valuation, row: pd.DataFrame) -> None:
    loan, loan_index = row.iloc[0], row.index[0]
    name = capitalize_first(loan["id"]) if str(loan["id"]).startswith("row ") else f"Loan {loan['id']}"
    text.draw_section_heading(text.escape_markdown(f"{name}: price {format_price(loan['price'])}"))
    interval = format_bounds(valuation.predict_loan_interval(loan_index), format_price)
    text.show_caption(f"80% prediction interval {interval}.", INTERVAL_HELP)
    if roll_rate := valuation.portfolio.forecast.position.roll_rate[loan_index]:
        text.show_text(
            f"Its status is {loan['status']}. The valuation assumes that {format_percent(roll_rate, 0)} of such loans "
            "never pay again."
        )
    left, right = st.columns(2, gap="large")
    with left:
        if score_drivers := valuation.compute_score_drivers(row.index).to_lists()[0]:
            models.plot_score_drivers(score_drivers, "predicted return")
        else:
            text.show_text("No feature of this loan moves its score much.")
    with right:
        cash_flows = loan["balance"] * valuation.outcome.loan_cash[:, loan_index].astype(float)
        balance, receipts = (
            format_money(amount, valuation.currency, digits=2) for amount in (loan["balance"], cash_flows.sum())
        )
        returns.plot_cash_flows(
            np.r_[-loan["value"], cash_flows],
            f"On a balance of {balance}, the model predicts {receipts} after fees, and "
            f"a lifetime default probability of {format_percent(loan['default_probability'])}.",
            valuation.currency,
        )
