"""The month of a valuation, and the fit of the cash-flow model that values loans as of that month."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from lcmodels.evaluation.splits import find_first_fit_month
from lcmodels.evaluation.walk_forward import fit_as_of
from lcmodels.exceptions import InputError, Remedy
from lcmodels.formatting import format_truncated_list
from lcmodels.loans.book import Book, append_columns
from lcmodels.loans.columns import select_listing_columns
from lcmodels.loans.dates import (
    format_month,
    get_current_month,
    parse_month_argument,
    to_month_numbers,
    to_periods,
)
from lcmodels.loans.maturity import is_observed
from lcmodels.loans.payments import (
    RETURN_COLUMNS,
    get_balances,
    is_open,
)
from lcmodels.loans.survival import count_observed_months
from lcmodels.models.pipeline import FittedPipeline
from lcmodels.models.registry import CASHFLOW
from lcmodels.progress import ProgressCallback, make_range_progress
from lcmodels.training.bundle import ModelBundle

MAX_SNAPSHOT_AGE = 3  # Months by which a loan's snapshot may precede the valuation month.


class ValuationFit(NamedTuple):
    """The fit that values a pool."""

    pipeline: FittedPipeline
    files: list[str]  # Of its training loans.
    description: str = ""  # Completes "valued by the model ..."; empty for the current model.
    month: int | None = None  # The first month after its data; None for the current model.
    is_fresh: bool = False  # Whether it was fitted on the pool's own history, and is not in the model file.


def get_fit_as_of(bundle: ModelBundle, book: Book, month: int, progress: ProgressCallback) -> ValuationFit:
    """Return the fit to value a past month with.

    It is the bundle's last fit up to month or, if the book had more loans by then, a new fit on those.
    """
    stored_fit = next((refit for refit in reversed(bundle.walk_forward_fits) if refit.month <= month), None)
    first_month = find_first_fit_month(book)
    if first_month is not None and first_month <= month and not bundle.get_lender_warning(book):
        has_history = count_observed_months(book.loans, book.lender.servicing, month) > 0
        if (
            stored_fit is None
            or np.sum(is_observed(book.loans) & has_history) > stored_fit.pipeline.training_loan_count
        ):
            columns = [name for name in select_listing_columns(book.loans) if name in bundle.columns]
            fit_progress = make_range_progress(progress, 0, 1, f"Fitting as of {format_month(month)}")
            aligned_book = replace(book, loans=bundle.align_loans(book))
            pipeline = fit_as_of(aligned_book, month, columns, bundle.settings, fit_progress)
            return ValuationFit(
                pipeline, book.file_names, "fitted afresh on what this history showed by then", month, True
            )
    if stored_fit is None:
        pipeline = bundle.get_ranking_pipeline(CASHFLOW)
        return ValuationFit(pipeline, bundle.evaluation.files, "as it is now, which may know how they ended")
    description = f"as fitted in {format_month(stored_fit.month)}"
    return ValuationFit(stored_fit.pipeline, bundle.evaluation.files, description, stored_fit.month)


def find_latest_snapshot(loans: pd.DataFrame) -> int | None:
    """Return the latest month as of which a loan is reported; None for a tape without dates."""
    snapshots = to_month_numbers(loans["snapshot"].dropna()) if "snapshot" in loans else np.empty(0)
    return int(snapshots.max()) if len(snapshots) else None


def resolve_month(as_of: str | None, book: Book, last_snapshot: int | None) -> int:
    """Return the valuation month. Raise InputError if the book cannot be valued as of it."""
    if not as_of:
        return get_current_month() if last_snapshot is None else _choose_default_month(book, last_snapshot)
    month = parse_month_argument(str(as_of))
    if last_snapshot is not None and (month > last_snapshot or (month < last_snapshot and book.kind != "history")):
        raise InputError(
            f"{format_truncated_list(book.file_names)} is as of {format_month(last_snapshot)}, so it cannot be valued "
            f"as of {format_month(month)}. Only a history can be rewound, and no file can be valued after its own "
            "date: use a file of that month."
        )
    return month


def _choose_default_month(book: Book, last_snapshot: int) -> int:
    """Return the snapshot at which most of a history's open balance is not stale. Holdings cannot be rewound."""
    loans = book.loans
    if book.kind != "history" or not (mask := is_open(loans) & is_observed(loans)).any():
        return last_snapshot
    open_loans = loans.loc[mask, loans.columns.intersection(RETURN_COLUMNS)]
    totals = pd.Series(get_balances(open_loans)).groupby(to_month_numbers(open_loans["snapshot"])).sum()
    candidates = [last_snapshot, *totals.index[::-1]]
    return int(max(candidates, key=lambda month: totals.loc[month - MAX_SNAPSHOT_AGE : month].sum()))


def replace_snapshot(book: Book, month: int) -> Book:
    """Date undated holdings at month, in place of the estimate from their balances."""
    if (last_issue := np.nanmax(to_month_numbers(book.loans["issue_d"]))) > month:
        raise InputError(
            f"{format_truncated_list(book.file_names)} has loans issued in {format_month(last_issue)}, so it cannot "
            f"be valued as of {format_month(month)}. Give the month in which it was exported.",
            remedies=[Remedy.AS_OF],
        )
    snapshot = to_periods(np.full(len(book.loans), month, dtype=float))
    return replace(book, loans=append_columns(book.loans.drop(columns="snapshot"), {"snapshot": snapshot}))
