"""Classifying a table's columns by their names and first rows."""

import re

import polars as pl

from lcmodels.io.parsing.unsupported_formats import open_loan_sheets
from lcmodels.io.tabular.cells import has_decimal_commas, is_blank, parse_numbers, read_sample_rows
from lcmodels.io.tabular.opener import TableInput
from lcmodels.loans.columns import (
    UnusedReason,
    find_column,
    get_unused_reason,
    is_known_after_issue,
    normalize_name,
    split_words,
)

ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|uuid|no|number|row)$|^(sk[\W_])?id[\W_]|^unnamed|^$)|[a-z](Id|ID|Key|Number)$"
    r"|(?i:^((row|record|loan)[\W_]?)?index$)"  # After any other word, an index is a measurement.
)

# The normalized names of any lender's servicing records. Only whole names match, since the same words after
# "previous" or "prior" describe the borrower's earlier loans.
_MONEY = "(total|cumulative|amount|amt|principal|interest|(late|service)?fees?|payments?|cash|gross|net)"
_SERVICING_NAME = re.compile(
    rf"(loan)?({_MONEY}+(paid|repaid|received|collected|recovered)|(paid|repaid|received|collected){_MONEY}+)(todate)?"
    rf"|paidtodate|{_MONEY}*(recover(y|ies|ed)|chargedoff|writeoff|writtenoff){_MONEY}*|{_MONEY}+loss"
    rf"|(closed|payoff|paidoff|default|chargeoff|chargedoff|writeoff|lastpayment)(date|reason|amount)"
    r"|(outstanding|remaining)principal|principal(outstanding|remaining|balance)|loanstatus(description)?"
    r"|loan(currentdaysdelinquent|firstdefaulted.*|monthssinceorigination)|lp(customer|gross|net|non|interest).*"
    r"|lp(service|collection)fees|percentfunded|investors|investmentfromfriends.*"
)


def read_column_names(table: TableInput) -> list[str]:
    """Return the column names of a file's first sheet."""
    with open_loan_sheets(table, find_column) as sheets:
        return [name for name in sheets[0].header if name]


def find_score_columns(table: TableInput) -> list[str]:
    """Return the columns of a file's first sheet that could be the user's own score: unrecognized numeric ones."""
    with open_loan_sheets(table, find_column) as sheets:
        header, head = sheets[0].header, read_sample_rows(sheets[0])
    decimal_comma = has_decimal_commas(head.head(50))

    def may_be_score(name: str, cells: pl.Series) -> bool:
        is_recognized = find_column(name) or get_unused_reason(name) is not UnusedReason.UNRECOGNIZED
        if is_recognized or is_post_origination_column(name):
            return False
        is_integer = cells.cast(pl.Int64, strict=False).null_count() == cells.null_count()
        is_id = not name or (is_integer and is_identifier(name, cells))
        return cells.filter(~is_blank(cells)).n_unique() > 1 and not is_id and not is_text(cells, decimal_comma)

    return [name for index, name in enumerate(header) if may_be_score(name, head[str(index)])]


def is_post_origination_column(column_name: str) -> bool:
    """Return whether column_name, in any lender's file, denotes something known only after the loan is issued."""
    return is_known_after_issue(column_name) or bool(_SERVICING_NAME.fullmatch(normalize_name(column_name)))


def is_identifier(column_name: str, cells: pl.Series) -> bool:
    """Return whether a column is named like an id and is mostly distinct, or is a row counter."""
    cells = cells.drop_nulls()
    if not column_name or normalize_name(column_name) == "id":
        return True
    if ID_NAME.search(column_name) and cells.n_unique() > 0.5 * len(cells):
        fractional_count = (cells.cast(pl.Float64, strict=False) % 1 > 0).sum()
        return "id" in split_words(column_name).split() or fractional_count <= 0.5 * len(cells)
    steps = cells.cast(pl.Int64, strict=False).diff().slice(1)
    return len(steps) >= 20 and not steps.has_nulls() and bool((steps == 1).all())


def is_text(cells: pl.Series, decimal_comma: bool) -> bool:
    """Return whether over a tenth of the non-blank cells are not numbers."""
    cells = cells.filter(~is_blank(cells))
    if not cells.cast(pl.Float64, strict=False).has_nulls():
        return False
    return parse_numbers(cells, decimal_comma).null_count() > 0.1 * len(cells)
