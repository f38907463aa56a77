"""Volume, default rate, and realized and projected return by group of loans."""

from typing import Any

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.finance.cash_flows import CashFlows
from lcmodels.finance.returns import compute_annualized_return
from lcmodels.loans.book import Book, append_columns
from lcmodels.loans.columns import COLUMNS, CUSTOM_PREFIX, format_column_value, strip_custom_prefix
from lcmodels.loans.dates import assign_vintages
from lcmodels.loans.experience import build_cash_flows, estimate_experience
from lcmodels.loans.maturity import MATURITY_COLUMN, Maturity, has_return, is_observed
from lcmodels.loans.payments import RETURN_COLUMNS

MIN_GROUP_SIZE = 30  # loans; a smaller group's return is noise, and could disclose one borrower's payments
FULLY_REALIZED_SHARE = 0.995  # from this realized share of cash flows, the projected part is not mentioned
ALL_LOANS = "All"
BREAKDOWNS = {"Vintage": "issue_d", "Grade": "grade", "Term": "term", "Purpose": "purpose"}  # title -> column

type Summary = dict[str, pd.DataFrame]  # ALL_LOANS or a breakdown's title -> a table with one row per group


def assign_groups(loans: pd.DataFrame, column: str) -> pd.Categorical:
    """Return each loan's group label: the column's formatted value or, for issue_d, the vintage."""
    if column == "issue_d":
        return assign_vintages(loans[column])
    return pd.Categorical(loans[column]).rename_categories(lambda value: format_column_value(column, value))


def summarize_book(book: Book, breakdowns: dict[str, str] = BREAKDOWNS) -> Summary:
    """Summarize a book. Immature vintages get a projected return if it has enough defaults to estimate hazards."""
    loans, servicing = book.loans, book.lender.servicing
    if book.kind == "holdings":  # its volume is the investor's balances, not the whole loans
        loans = append_columns(loans.drop(columns="loan_amnt", errors="ignore"), {"loan_amnt": loans["out_prncp"]})
    experience = estimate_experience(loans, servicing)
    mask = is_observed(loans) if experience else has_return(loans)
    flows = None
    if mask.any():
        flows = build_cash_flows(loans.loc[mask, loans.columns.intersection(RETURN_COLUMNS)], servicing, experience)
    return summarize_loans(loans, flows, mask, breakdowns)


def summarize_loans(
    loans: pd.DataFrame, flows: CashFlows | None, mask: Array | None = None, breakdowns: dict[str, str] = BREAKDOWNS
) -> Summary:
    """Summarize loans in total and by each breakdown. default_rate and annualized_return count matured loans only.

    Args:
        flows: The cash flows of the loans in mask; None to omit returns.
        mask: The loans that flows covers; None for all.
        breakdowns: The column to group by, for each table's title.
    """
    groupings = {ALL_LOANS: pd.Categorical.from_codes(np.zeros(len(loans), np.int8), [ALL_LOANS])}
    groupings |= {title: assign_groups(loans, column) for title, column in breakdowns.items() if column in loans}
    tables = {title: _summarize_volumes(loans, groups) for title, groups in groupings.items()}
    if flows is not None:
        rows = slice(None) if mask is None else mask
        is_matured = has_return(loans)[rows]
        for title, groups in groupings.items():
            columns = _summarize_returns(flows, groups.codes[rows] + 1, len(tables[title]), is_matured)
            tables[title] = tables[title].assign(**columns)
    return {title: table[table["loans"] > 0] for title, table in tables.items()}


def _summarize_volumes(loans: pd.DataFrame, groups: pd.Categorical) -> pd.DataFrame:
    codes, group_count = groups.codes.astype(np.intp) + 1, len(groups.categories) + 1  # group 0 is missing values
    table = pd.DataFrame({"loans": np.bincount(codes, minlength=group_count)}, index=["not stated", *groups.categories])
    if "loan_amnt" in loans:
        table["dollars"] = np.bincount(codes, np.nan_to_num(loans["loan_amnt"].to_numpy()), group_count)
    if MATURITY_COLUMN in loans:
        is_matured = (loans[MATURITY_COLUMN] == Maturity.MATURED).to_numpy()
        table["matured"] = np.bincount(codes[is_matured], minlength=group_count)
        default_counts = np.bincount(codes[is_matured & (loans["defaulted"].to_numpy() == 1)], minlength=group_count)
        table["default_rate"] = default_counts / table["matured"].where(table["matured"] >= MIN_GROUP_SIZE)
    return table


def _summarize_returns(flows: CashFlows, codes: Array, group_count: int, is_matured: Array) -> dict[str, Array]:
    subgroups = 2 * codes.astype(np.intp) + is_matured  # even: a group's immature loans; odd: its matured loans
    counts, cash = np.bincount(subgroups, minlength=2 * group_count), flows.sum_by_group(subgroups, 2 * group_count)
    matured_cash, group_cash = cash[:, 1::2], cash[:, ::2] + cash[:, 1::2]
    is_large = counts[::2] + counts[1::2] >= MIN_GROUP_SIZE
    inflows = group_cash[1:].sum(axis=0)
    projected_inflows = np.bincount(codes, flows.sum_projected_by_loan(), group_count)
    projected_shares = np.divide(projected_inflows, inflows, out=np.zeros(group_count), where=inflows != 0)
    return {
        "annualized_return": np.where(counts[1::2] >= MIN_GROUP_SIZE, compute_annualized_return(matured_cash), np.nan),
        "projected_return": np.where(is_large, compute_annualized_return(group_cash), np.nan),
        "cash_share": np.where(is_large, 1 - projected_shares, np.nan),
    }


def build_overview(book: Book, summary: Summary | None = None) -> dict[str, Any]:
    """Return the document that `inspect --json` prints. Pass the book's summary to avoid computing it again."""
    loans, totals = book.loans, (summary or summarize_book(book, {}))[ALL_LOANS].iloc[0].dropna().to_dict()
    if book.target:
        totals["default_rate"] = float(loans["defaulted"].mean())
    maturity_counts = loans[MATURITY_COLUMN].value_counts(sort=False) if MATURITY_COLUMN in loans else {}
    metric_names = ("dollars", "default_rate", "annualized_return", "projected_return", "cash_share")
    return {
        "kind": book.kind,
        "lender": None if book.kind == "table" else book.lender.name,
        "loans": len(loans),
        "simulated": book.simulated,
        "repeated": book.duplicate_count,
        MATURITY_COLUMN: {maturity: int(count) for maturity, count in maturity_counts.items() if count},
        **{name: totals.get(name) for name in metric_names},
        "columns": [strip_custom_prefix(name) for name in loans if name in COLUMNS or name.startswith(CUSTOM_PREFIX)],
        "target": book.target,
        "files": book.files,
    }
