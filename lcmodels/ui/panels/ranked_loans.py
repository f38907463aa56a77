"""The ranked list, its downloads, and the detail of one loan."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import streamlit as st

from lcmodels.formatting import capitalize_first, format_money, format_percent, get_currency_prefix
from lcmodels.loans.columns import format_column_value, get_column_label, select_listing_columns
from lcmodels.models.registry import MODEL_SPECS
from lcmodels.portfolio.orders import Order
from lcmodels.portfolio.ranking import Ranking
from lcmodels.progress import ProgressCallback, make_range_progress
from lcmodels.reports.downloads import to_csv
from lcmodels.reports.order import build_ranking_workbook
from lcmodels.ui import downloads, loan_grid, text
from lcmodels.ui.charts import models, returns
from lcmodels.ui.charts.style import PRIMARY_DARK_COLOR

_MAX_DISPLAYED_ROWS = 10_000
_PERCENT_COLUMNS = {
    "expected_return": "Predicted return",
    "default_probability": "Lifetime default probability",
    "int_rate": "Interest rate",
}


def _build_base_columns(currency: str) -> dict[str, Any]:
    prefix = get_currency_prefix(currency)
    return {
        "rank": st.column_config.NumberColumn("Rank", width=55),
        "selected": st.column_config.MultiselectColumn(
            "Selected", width=75, options=["Yes"], color=PRIMARY_DARK_COLOR, help="Above M, and inside the filters"
        ),
        "in_filters": st.column_config.MultiselectColumn(
            "Filters", width=70, options=["Passes"], color=PRIMARY_DARK_COLOR
        ),
        "id": st.column_config.TextColumn("Loan"),
        "amount": st.column_config.NumberColumn("Principal bought", format=f"{prefix}%,.0f"),
        "cost": st.column_config.NumberColumn("Cost", format=f"{prefix}%,.2f"),
        **{name: st.column_config.NumberColumn(label, format="%.2f%%") for name, label in _PERCENT_COLUMNS.items()},
        "expected_loss": st.column_config.NumberColumn("Predicted loss", format="%.3f"),
        "loss_given_default": st.column_config.NumberColumn("Loss given default", format="%.3f"),
        "grade": st.column_config.TextColumn("Grade"),
        "sub_grade": st.column_config.TextColumn("Sub-grade"),
        "term": st.column_config.NumberColumn("Term", format="%d months"),
        "loan_amnt": st.column_config.NumberColumn("Loan amount", format=f"{prefix}%,.0f"),
        "purpose": st.column_config.TextColumn("Purpose"),
        "addr_state": st.column_config.TextColumn("State", width=55),
        "contradiction": st.column_config.TextColumn("Excluded because"),
    }


def draw_order_loans(order: Order) -> None:
    """Draw the grid of the loans in order."""
    ranking, columns = order.ranking, _build_column_config(order.ranking)
    if order.is_repriced:
        columns["expected_return"] = st.column_config.NumberColumn(
            "Predicted return at your price", format="%.2f%%", help=order.describe_score("expected_return")
        )
    if "score_at_par" in order.table:
        columns["score_at_par"] = st.column_config.NumberColumn(
            "Predicted NAR at par", format="%.2f%%", help=ranking.describe_output("expected_return")
        )
    table = order.table if order.mandate.price != 1 else order.table.drop(columns="cost")
    loan_grid.draw_loan_grid(_format_for_display(table, ranking), columns)


def draw_downloads(
    title: str,
    build_table: Callable[[ProgressCallback], pd.DataFrame],
    build_workbook: Callable[[ProgressCallback], bytes],
) -> None:
    """Draw a CSV button for a table, and an Excel button for a workbook that also has its assumptions and notes."""
    downloads.draw_download_button(
        f"{title} as CSV", f"{title.lower()}.csv", lambda progress: to_csv(build_table(progress))
    )
    downloads.draw_download_button(f"{title} as Excel", f"{title.lower()}.xlsx", build_workbook)


def draw_remarks(remarks: list[str], title: str) -> None:
    """Draw notes that do not change a decision, in a collapsed section with their count."""
    if remarks:
        with st.expander(f"{title} ({len(remarks)})", icon=":material/info:"):
            for remark in remarks:
                text.show_text(remark)


def _format_for_display(table: pd.DataFrame, ranking: Ranking) -> pd.DataFrame:
    table = table.head(_MAX_DISPLAYED_ROWS).dropna(axis=1, how="all")
    table["id"] = ranking.get_display_ids(table.index).array
    table = table.assign(**{name: 100 * table[name] for name in [*_PERCENT_COLUMNS, "score_at_par"] if name in table})
    if "purpose" in table:
        table["purpose"] = table["purpose"].map(lambda purpose: format_column_value("purpose", purpose))
    for name, badge in {"selected": "Yes", "in_filters": "Passes"}.items():
        if name in table:
            table[name] = [[badge] if is_set else [] for is_set in table[name]]
    return table


def _build_column_config(ranking: Ranking) -> dict[str, Any]:
    """Return the grid's columns, with the lender's name for grade and the source of any other model's score."""
    lender = ranking.book.lender
    grade = st.column_config.TextColumn(capitalize_first(lender.grade_label))
    columns = _build_base_columns(ranking.currency) | {"sub_grade" if lender.sub_grades else "grade": grade}
    for output in ("expected_return", "default_probability"):
        if output in ranking.sources:
            title, source = _PERCENT_COLUMNS[output], MODEL_SPECS[ranking.sources[output]]
            title = "Predicted NAR" if output == "expected_return" and source.target == "nar" else title
            title += "" if ranking.sources[output] == ranking.by else f" ({source.title})"
            columns[output] = st.column_config.NumberColumn(
                title, format="%.2f%%", help=ranking.describe_output(output)
            )
    return columns


def draw_ranking(ranking: Ranking) -> None:
    """Draw the grid of ranked loans, its downloads, and the detail of the selected loan."""
    table = ranking.table
    rows = _format_for_display(table, ranking)
    row_index = loan_grid.pick_loan_row(rows, _build_column_config(ranking), "loan explained")
    with st.container(horizontal=True, vertical_alignment="center"):
        draw_downloads(
            "Ranking",
            ranking.with_reasons,
            lambda progress: build_ranking_workbook(
                ranking,
                ranking.with_reasons(make_range_progress(progress, 0, 0.4)),
                make_range_progress(progress, 0.4, 1),
            ),
        )
        caption = "Tick a row to see that loan's score drivers."
        if len(table) > _MAX_DISPLAYED_ROWS:
            caption += f" These are the best {_MAX_DISPLAYED_ROWS:,}; a download has all."
        text.show_caption(caption)
    text.show_provenance(ranking.provenance)
    draw_remarks(ranking.remarks, "Notes on this listing")
    _draw_loan_detail(ranking, table.iloc[[row_index]])


def _draw_loan_detail(ranking: Ranking, row: pd.DataFrame) -> None:
    loan, ranked_row = ranking.book.loans.iloc[row.index], row.iloc[0]
    loan_id = ranking.get_display_ids(row.index).iloc[0]
    name = f"loan {loan_id}" if loan_id == ranked_row["id"] else f"the loan in {loan_id}"
    text.draw_section_heading(text.escape_markdown(f"Rank {ranked_row['rank']:,}: {name}"))
    projection = ranking.build_forecast(row.index)
    left, right = st.columns(2, gap="large")
    with left:
        if score_drivers := ranking.compute_score_drivers(row.index)[0]:
            models.plot_score_drivers(
                score_drivers, "predicted return" if ranking.is_by_return else "repayment probability"
            )
        else:
            text.show_text("No feature of this loan moves its score far from the average.")
    if projection:
        outcome = projection.under()
        receipts = format_money(100 * outcome.flows[1:].sum(), ranking.currency, digits=2)
        with right:
            returns.plot_cash_flows(
                100 * outcome.flows,
                f"For {format_money(100, ranking.currency)} lent, the cash-flow model predicts {receipts} back "
                f"after fees, and a lifetime default probability of {format_percent(outcome.default_rate)}.",
                ranking.currency,
            )
    with st.expander("All features of this loan"):
        column_names = select_listing_columns(loan.columns)
        features = pd.DataFrame(
            [
                (get_column_label(name), format_column_value(name, loan[name].iloc[0], ranking.currency))
                for name in column_names
            ],
            columns=["Feature", "Value"],
        )
        middle = len(features) // 2
        for container, feature_rows in zip(
            st.columns(2, gap="large"), (features[:middle], features[middle:]), strict=True
        ):
            with container:
                text.draw_table(feature_rows)
