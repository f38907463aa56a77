"""The Book: the deduplicated loans of one or more files, with a report of what was excluded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from msgspec import Struct, structs

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError, validate_parameter
from lcmodels.formatting import TableDisplayMixin, format_count, format_money, format_truncated_list
from lcmodels.loans.lenders.builtin import LENDING_CLUB
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.maturity import MATURITY_COLUMN, PAYMENT_COLUMNS, has_return
from lcmodels.loans.paging import Page, describe_missing_pages
from lcmodels.loans.statuses import CURRENT
from lcmodels.loans.tape_series import TapeSeries
lazy from lcmodels.loans.payments import RETURN_COLUMNS, build_realized_cash_flows, compute_nar, get_funded_amounts

SCORE_PREFIX = "score:"  # of a column of the user's own scores, which is never a feature
_MIN_COUNT_FOR_BOTH_OUTCOMES = 500  # any unfiltered sample of this many closed loans has defaults and repayments
_CASH_FLOW_BATCH_SIZE = 20_000  # loans

type BookKind = Literal["history", "listing", "holdings", "table"]


class DropReason(StrEnum):
    """The fixed reasons for dropping rows. The value is the key in FileReport.rows_left_out."""

    BLANK = "blank, a title or a total"
    MISALIGNED = "out of line with the header"
    NEVER_ISSUED = "a status of cancelled or not yet issued"
    OFF_POLICY = "a status outside the credit policy"


class OutOfScopeReason(str):
    """A reason for dropping rows that are valid loans of a kind that is not modeled. They may be most of a file."""

    __slots__ = ()


class InvalidCell(Struct, frozen=True):
    """A cell that could not be parsed. The row is numbered as in a spreadsheet."""

    row: int
    column: str
    value: str


class FileReport(Struct):
    """What was read from one file or sheet, and what was excluded. The fields are keys of `inspect --json`."""

    name: str
    loans: int = 0
    rows_before: int = 0  # offset of this file in the book's "row" column, which numbers rows across files
    snapshot: str | None = None  # the month up to which outcomes are known
    simulated: bool = False
    rows_left_out: dict[str, int] = {}  # reason -> row count
    columns_left_out: dict[str, str] = {}  # column name -> reason
    bad_cell_count: int = 0
    bad_cells: list[InvalidCell] = []  # the first few of each column
    notes: list[str] = []
    likely_target: str | None = None  # a column that looks like the outcome of a labelled table
    page: Page | None = None  # set if the file is one page of a longer API response
    warnings: list[str] = []  # notes that every result from this file must show
    is_snapshot_estimated: bool = False  # the file has no report or payment dates
    balances_left_out: dict[str, float] = {}  # reason of rows_left_out -> what those loans owe, if that is known
    has_ids: bool = True  # False if the file has no column of loan ids


class Target(Struct, frozen=True):
    """The definition of default in a labelled table."""

    column: str
    default_means: str  # the value of a defaulted loan
    is_loss: bool  # the column holds loss amounts, not classes
    other: str = "0"  # the value of a repaid loan


@dataclass(frozen=True, repr=False)
class Book(TableDisplayMixin):
    """The result of `read_loans`. `loans` has one row per loan, with the columns and units of loans/columns.py.

    `book[mask]`, `book[10:20]` and `book[indices]` select loans by position and return a Book.
    """

    kind: BookKind
    loans: pd.DataFrame
    files: list[FileReport]
    duplicate_count: int = 0  # rows dropped because their loan is in the book already
    target: Target | None = None
    lender: Lender = LENDING_CLUB
    paths: tuple[str, ...] = ()  # the source files; empty for a book of data frames and for a selection
    is_issued: bool = False  # the files are of issued loans, even if they were read as a listing
    series: TapeSeries | None = None  # set if the files are successive tapes of one pool

    def __len__(self) -> int:
        return len(self.loans)

    def __bool__(self) -> bool:
        """Return True even if the book is empty, so that `if book` only tests for None."""
        return True

    def __getitem__(self, key: Any) -> Self:
        """Return the loans that a slice, a boolean mask or integer positions select, in that order, indexed from 0."""
        if isinstance(key, tuple) and len(key) == 2 and key[1] is Ellipsis:  # scikit-learn indexes as X[key, ...]
            key = key[0]
        rows = key if isinstance(key, slice) else np.asarray(key)
        is_valid = isinstance(rows, slice) or (rows.ndim == 1 and (rows.dtype.kind in "biu" or not rows.size))
        validate_parameter("key", key, is_valid, "a slice, a boolean mask or integer positions; columns are in .loans")
        loans = self.loans.iloc[rows].reset_index(drop=True)
        counts = np.bincount(_find_file_indices(loans, self.files), minlength=len(self.files)).tolist()
        files = [structs.replace(file, loans=count) for file, count in zip(self.files, counts, strict=True)]
        return replace(self, loans=loans, files=files, paths=())

    @property
    def shape(self) -> tuple[int]:
        """(loan_count,), which makes scikit-learn index a book as a one-dimensional array."""
        return (len(self),)

    @property
    def simulated(self) -> bool:
        """Whether the loans come from the simulator."""
        return any(file.simulated for file in self.files)

    @property
    def file_names(self) -> list[str]:
        """The name of each file or sheet."""
        return [file.name for file in self.files]

    @property
    def repeated_count(self) -> int:
        """The duplicate rows that were left out. A loan's rows in earlier tapes are not among them."""
        return self.duplicate_count - (len(self.series.earlier_loans) if self.series else 0)

    @property
    def kind_description(self) -> str:
        """The kind as a noun phrase, such as "a history"."""
        return "a file of holdings" if self.kind == "holdings" else f"a {self.kind}"

    @property
    def warnings(self) -> list[str]:
        """Messages about excluded rows, unreadable cells and incomplete or biased input."""
        messages = describe_missing_pages(((file.name, file.page) for file in self.files), self.duplicate_count)
        for file in self.files:
            messages += [f"{file.name}: {warning}" for warning in file.warnings]
            for reason, row_count in file.rows_left_out.items():
                if reason != DropReason.BLANK:
                    balance = file.balances_left_out.get(reason)
                    balance_text = format_money(balance or 0, self.lender.currency, digits=2)
                    suffix = f" Their balance is {balance_text}." if balance else ""
                    messages.append(f"{file.name}: left out {format_count(row_count, 'row')}: {reason}.{suffix}")
            if file.bad_cell_count:
                cell = file.bad_cells[0]
                messages.append(
                    f"{file.name}: {format_count(file.bad_cell_count, 'unreadable cell')} read as blank, such as "
                    f"'{cell.value}' in row {cell.row}, column {cell.column}."
                )
        if self.repeated_count:
            messages.append(f"Left out {format_count(self.repeated_count, 'repeated loan')}.")
        if self.kind == "history":
            labels = self.loans["defaulted"].dropna()
            if len(labels) >= _MIN_COUNT_FOR_BOTH_OUTCOMES and labels.mean() in (0, 1):
                messages.append(
                    f"No finished loan here {'was repaid' if labels.all() else 'defaulted'}, so the loans were "
                    "probably filtered by status. Their returns say nothing of what a buyer would have earned: use "
                    "the whole file."
                )
        return messages

    def get_rows_by_file(self) -> dict[str, slice | Array]:
        """Return each file's rows of `loans`: a slice or, in a reordered book, a mask. Equal names get a number."""
        names = [
            name if self.file_names.count(name) == 1 else f"{name} {number}"
            for number, name in enumerate(self.file_names, 1)
        ]
        file_indices = _find_file_indices(self.loans, self.files)
        if (np.diff(file_indices) < 0).any():
            return {name: file_indices == index for index, name in enumerate(names)}
        bounds = np.searchsorted(file_indices, np.arange(len(names) + 1)).tolist()
        return {name: slice(start, stop) for name, (start, stop) in zip(names, pairwise(bounds), strict=True)}

    def outcomes(self) -> pd.DataFrame:
        """Return each loan's status, maturity class ("standing"), defaulted and NAR, with the index of `loans`.

        defaulted is 1, 0, or NaN while the loan is open. NAR is a fraction per year, and NaN unless it has matured.
        """
        loans = self.loans
        if "defaulted" not in loans:
            names = format_truncated_list(self.file_names)
            raise InputError(f"{names} is {self.kind_description}, which has no outcomes. Use a history.")
        columns = [name for name in ("id", "loan_status", MATURITY_COLUMN, "defaulted", "loss") if name in loans]
        table = loans[columns].copy()
        if (is_matured := has_return(loans)).any():
            table.loc[is_matured, "nar"] = compute_nar(
                loans.loc[is_matured, loans.columns.intersection(RETURN_COLUMNS)]
            )
        return table

    def cash_flows(self) -> pd.DataFrame:
        """Return the owner's dollars after fees: a row per loan, and a column per month of age (0 is the purchase)."""
        loans = self.loans[self.loans.columns.intersection(RETURN_COLUMNS)]
        if missing_columns := [name for name in PAYMENT_COLUMNS if name not in loans]:
            raise InputError(
                f"{format_truncated_list(self.file_names)} has no {format_truncated_list(missing_columns)}, so its "
                "cash flows are unknown. Use a full history."
            )
        flows = build_realized_cash_flows(loans, self.lender.servicing).scale(get_funded_amounts(loans))
        batches = np.array_split(np.arange(len(loans)), len(loans) // _CASH_FLOW_BATCH_SIZE + 1)
        by_age = np.hstack([flows.take(rows).sum_by_group(np.arange(len(rows)), len(rows)) for rows in batches])
        return pd.DataFrame(by_age.T, loans.index, copy=False).rename_axis(columns="age")

    def get_caption_and_table(self) -> tuple[str, pd.DataFrame]:
        """Return the caption and the table of files that represent the book in a notebook or a terminal."""
        loan_count = format_count(len(self), "simulated loan" if self.simulated else "loan")
        files = pd.DataFrame([(file.loans, file.snapshot) for file in self.files], self.file_names, ["loans", "as of"])
        return f"{self.kind_description.capitalize()} of {loan_count}.", files.dropna(axis=1, how="all")


def _find_file_indices(loans: pd.DataFrame, files: list[FileReport]) -> Array:
    if len(files) == 1:
        return np.zeros(len(loans), dtype=np.intp)
    return np.searchsorted([file.rows_before for file in files], loans["row"]) - 1


def is_in_payment_holiday(loans: pd.DataFrame | Mapping[str, Any]) -> Array:
    """Return a mask of the loans that are reported as current while a hardship plan defers their payments."""
    if "hardship_flag" not in loans:
        return np.zeros(len(loans["loan_status"]), dtype=bool)
    return np.asarray((loans["loan_status"] == CURRENT) & (loans["hardship_flag"] == "Y"))


def make_holdings_error(file_names: list[str]) -> InputError:
    """Return the error for an attempt to train on holdings or to rank them."""
    return InputError(
        f"{format_truncated_list(file_names)} is a file of holdings: loans that are owned already, so they cannot be "
        "trained on or ranked. Value them as a portfolio, or give them to an order, which then skips those loans."
    )


def format_target_hint(column_name: str | None) -> str:
    """Return a sentence that suggests column_name as the target, or "" for None. Raise it with Remedy.TARGET."""
    return f"If {column_name} is the outcome, choose it as the target column. " if column_name else ""


def append_columns(loans: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """Return loans with the columns appended. Unlike DataFrame.assign, this does not warn about fragmentation."""
    return pd.concat([loans, pd.DataFrame(columns, index=loans.index, copy=False)], axis=1)


def group_columns_by_reason(reasons: dict[str, str]) -> dict[str, list[str]]:
    """Invert {column name: exclusion reason} into {exclusion reason: column names}."""
    return {reason: [name for name in reasons if reasons[name] == reason] for reason in dict.fromkeys(reasons.values())}
