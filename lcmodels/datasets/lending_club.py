"""Formatting simulated loans in the layouts of LendingClub's files."""

import polars as pl

from lcmodels.datasets import layouts
from lcmodels.io.parsing.sheet_reader import SIMULATED_PREFIX

_CONSTANT_COLUMNS = {
    "pymnt_plan": "n",
    "policy_code": "1",
    "hardship_flag": "N",
    "debt_settlement_flag": "N",
    "disbursement_method": "Cash",
    "initial_list_status": "f",
    "title": "Simulated loan",
    "emp_title": "Simulated borrower",
    "review_status": "APPROVED",
    "PortfolioId": "1",
    "PortfolioName": "Simulated notes",
    "LoanType": "Personal",
    "NoteType": "1",
}


def format_history(loans: pl.DataFrame) -> pl.DataFrame:
    """Return loans in the layout of the public history."""
    return _apply_layout(loans.with_columns(term=pl.format(" {} months", "term")), layouts.HISTORY.split(), "%b-%Y")


def format_listing(loans: pl.DataFrame) -> pl.DataFrame:
    """Return loans in the layout of the listings download."""
    return _apply_layout(loans, layouts.LISTING.split(), "%m-15-%Y 09:00:00")


def format_holdings(notes: pl.DataFrame) -> pl.DataFrame:
    """Return notes in the layout of an investor's extended notes download."""
    share = pl.col("invested") / pl.col("loan_amnt")
    issue_date = pl.col("issue_d").dt.strftime("%m/15/%Y")
    notes = notes.with_columns(
        *(issue_date.alias(name) for name in ("Note Issue Date", "OrderDate", "Loan Issue Date")),
        LoanId="id",
        OrderId="note_id",
        NoteId="note_id",
        Invested="invested",
        InterestRate=pl.format("{}%", "int_rate"),
        Grade="sub_grade",
        Term="term",
        PrincipalRemaining=(share * pl.col("out_prncp")).round(6),
        PaymentsReceivedToDate=(share * pl.col("total_pymnt")).round(6),
        NextPaymentDate=pl.col("next_pymnt_d").dt.strftime("%m/15/%Y"),
        Status="loan_status",
        list_d="issue_d",
        open_il_6m="open_act_il",
    )
    return _apply_layout(notes, layouts.HOLDINGS.replace("\n", "").split(","), "%Y-%m-15")


def _apply_layout(loans: pl.DataFrame, column_names: list[str], date_format: str) -> pl.DataFrame:
    """Select column_names in order. A column that was not simulated is constant or null."""
    loans = loans.with_columns(
        pl.col(pl.Date).dt.strftime(date_format),
        url=pl.format(SIMULATED_PREFIX + "loans/detail?this_is_not_a_real_loan&loan_id={}", "id"),
    )
    return loans.select(
        name if name in loans else pl.lit(_CONSTANT_COLUMNS.get(name), pl.String).alias(name) for name in column_names
    )
