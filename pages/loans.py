"""Loans: what is in my files, what was left out, and how is each vintage doing?"""

from enum import StrEnum

import pandas as pd
import streamlit as st

from lcmodels.formatting import capitalize_first, format_count, format_money, format_percent
from lcmodels.loans.book import Book, FileReport, is_in_payment_holiday
from lcmodels.loans.paging import describe_missing_pages
from lcmodels.loans.summary import FULLY_REALIZED_SHARE, build_overview
from lcmodels.training.evaluation import SIMULATED_WARNING
from lcmodels.training.provenance import Provenance
from lcmodels.ui import actions, cached, choices, mapping_questions, text
from lcmodels.ui.choices import persist_widget
from lcmodels.ui.frame import page_frame
from lcmodels.ui.panels import breakdown, history, model_info, vintages
from lcmodels.ui.panels.saved_mappings import draw_saved_mappings
from lcmodels.workspace import data_store
from lcmodels.workspace.books import BookSource


class Tab(StrEnum):
    """The page's tabs, with their labels."""

    BREAKDOWN = "Breakdown"
    BY_AGE = "By loan age"
    LATE = "Late loans"


def draw_page() -> None:
    text.draw_page_heading("Loans", "What is in your files, what was left out, and how is each vintage doing?")
    with mapping_questions.catch_input_errors():
        if source := history.pick_history(for_training=False):
            draw_book(source, cached.get_book(source))
        elif not history.PENDING_UPLOAD.get().source.files:
            text.show_caption(
                "Upload a history from LendingClub, Prosper or any other lender, or a table with a target column."
            )
    draw_saved_mappings()
    if files := data_store.list_data_files():
        with (
            st.expander("Delete a file from the data folder"),
            st.container(horizontal=True, vertical_alignment="bottom"),
        ):
            name = persist_widget(st.selectbox)(
                "File", list(files), index=None, placeholder="Choose a file", key="data file"
            )
            actions.draw_delete_button(
                f"the file {name}", lambda: cached.delete_data(name or ""), "delete file", name is None
            )


def draw_book(source: BookSource, book: Book) -> None:
    """Draw the book's headline figures and breakdowns, and what was read from each file."""
    overview = build_overview(book, summary := cached.get_summary(source))
    lender_suffix = "" if book.target else f" from {book.lender.name}"
    figures = [
        (
            "Simulated loans" if book.simulated else "Loans",
            f"{overview['loans']:,}",
            f"in {book.kind_description}{lender_suffix}",
        )
    ]
    if overview["dollars"]:
        figures.append(
            ("Original amount", format_money(overview["dollars"], book.lender.currency, short=True), "of all loans")
        )
    if overview["default_rate"] is not None:
        population = "of all rows" if book.target else "lifetime, of loans past their full term"
        figures.append(("Default rate", format_percent(overview["default_rate"]), population))
    if overview["annualized_return"] is not None:
        figures.append(
            ("Realized return", format_percent(overview["annualized_return"], 2), "a year, on matured loans only")
        )
    if overview["projected_return"] is not None and overview["cash_share"] < FULLY_REALIZED_SHARE:
        description = f"a year, on all loans; {format_percent(overview['cash_share'], 0)} of cash flows are realized"
        figures.append(("Realized and projected return", format_percent(overview["projected_return"], 2), description))
    if "hardship_flag" in book.loans and (holiday_count := is_in_payment_holiday(book.loans).sum()):
        figures.append(("Payment holidays", f"{holiday_count:,}", "current, but not paying"))
    text.draw_metrics(*figures)
    text.show_provenance(Provenance.from_inputs(book=book))
    if book.simulated:
        text.show_warning(SIMULATED_WARNING)
    for warning in describe_missing_pages(((file.name, file.page) for file in book.files), book.duplicate_count):
        text.show_warning(warning)
    if book.kind == "table":
        text.show_caption("A labelled table has no payment columns, so it has no vintages or returns.")
    if book.kind == "history":
        name, tab = choices.draw_tabs(list(Tab), "loans tab")
        with tab:
            if name == Tab.BREAKDOWN:
                breakdown.draw_breakdown(summary, book.lender.currency)
            elif name == Tab.BY_AGE:
                vintages.draw_vintage_curves(source)
            else:
                vintages.draw_late_loans(source)
    else:
        breakdown.draw_breakdown(summary, book.lender.currency)

    text.draw_section_heading("What was read")
    counts = overview["standing"] | {"left out as repeated loans": book.repeated_count}
    rows = [(capitalize_first(maturity), f"{count:,}") for maturity, count in counts.items() if count]
    text.draw_table(pd.DataFrame(rows, columns=["Maturity", "Loans"]), is_text=True)
    if overview["standing"]:
        text.show_caption(
            "A loan has matured once its full term has passed. Only those have a realized return.",
            "In a younger vintage, the finished loans are the early defaults and early payoffs, a biased sample.",
        )
    for file in book.files:
        as_of = f", as of {file.snapshot}" if file.snapshot else ""
        label = text.escape_markdown(f"{file.name}: {format_count(file.loans, 'loan')}{as_of}")
        with st.expander(label, expanded=len(book.files) == 1):
            draw_file_report(file)


def draw_file_report(file: FileReport) -> None:
    """Draw one file's notes, dropped rows, invalid cells and unused columns."""
    for note in [*file.notes, *map(capitalize_first, file.warnings)]:
        text.show_text(note)
    rows = [(reason.capitalize(), f"{count:,}") for reason, count in file.rows_left_out.items()]
    text.draw_table(pd.DataFrame(rows, columns=["Rows left out", "Count"]), is_text=True)
    if file.bad_cells:
        text.show_text(
            f"{format_count(file.bad_cell_count, 'cell')} could not be read, and counted as blank. The first are:"
        )
        cells = [(cell.row, cell.column or "The whole row", cell.value) for cell in file.bad_cells[:50]]
        text.draw_table(pd.DataFrame(cells, columns=["Row", "Column", "Value"]), is_text=True)
    model_info.draw_unused_columns(file.columns_left_out)


with page_frame("Loans"):
    draw_page()
