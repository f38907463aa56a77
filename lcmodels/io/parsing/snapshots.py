"""Estimating each loan's snapshot (the month up to which its outcome is known) and its last payment month.

Months are month numbers (see loans/dates.py), NaN where unknown.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from lcmodels.arrays import Array, subsample_rows
from lcmodels.formatting import format_count
from lcmodels.io.parsing.layout import Layout
from lcmodels.io.parsing.report_dates import find_repeated_loan_keys, is_dated_by_row, split_stacked_tapes
from lcmodels.io.parsing.snapshot_boundaries import (
    MIN_PAYING_COUNT,
    TOLERANCE_MONTHS,
    find_boundaries_from_closed_loans,
    find_boundaries_from_paying_loans,
    group_by_issue_month,
    reject_mixed_downloads,
)
from lcmodels.io.parsing.totals import Values, estimate_months_paid, has_status
from lcmodels.loans.book import FileReport, InvalidCell, is_in_payment_holiday
from lcmodels.loans.dates import format_month
from lcmodels.loans.statuses import CHARGED_OFF, CURRENT, PAID

_MAX_MISDATED_SHARE = 0.005  # of rows dated by another download than their issue month implies
_DATING_COLUMNS = ("snapshot", "issue_d", "term", "loan_status")  # those that _estimate_download_months reads


def clear_payments_before_issue(values: Values, row_numbers: Array, layout: Layout, report: FileReport) -> None:
    """Set each last_pymnt_d that precedes issue_d to NaN, and report it as an invalid cell."""
    if "last_pymnt_d" not in values or "issue_d" not in values:
        return
    last_payments = values["last_pymnt_d"]
    indices = np.flatnonzero(last_payments < values["issue_d"])
    report.bad_cell_count += len(indices)
    report.bad_cells[:0] = [
        InvalidCell(
            int(row_numbers[index]),
            layout.get_column_name("last_pymnt_d"),
            f"{format_month(last_payments[index])}, before the issue month",
        )
        for index in indices[:5]
    ]
    last_payments[indices] = np.nan


def add_snapshots(values: Values, report: FileReport) -> None:
    """Add snapshot to values, and fill in last_pymnt_d from the payment totals, where the columns allow it."""
    is_paying = has_status(values, CURRENT) & ~is_in_payment_holiday(values)
    missing = np.full(len(values["loan_status"]), np.nan)
    issue_months, last_payments = values.get("issue_d", missing), values.get("last_pymnt_d", missing)
    if "closed_d" in values:  # a charge-off comes months after the last payment, but a payoff is the last payment
        last_payments = np.where(np.isnan(last_payments) & has_status(values, PAID), values["closed_d"], last_payments)
    last_months = np.fmax(last_payments, issue_months + values["age"]) if "age" in values else last_payments
    for name in ("last_credit_pull_d", "closed_d", "snapshot"):
        if name in values:
            last_months = np.fmax(last_months, values[name])

    estimates, is_dated = _estimate_last_payments(values, np.isnan(last_payments)), ~np.isnan(last_months)
    if not is_dated.any() and np.isnan(estimates).all():
        return
    if not is_dated.all():  # a charge-off's estimate is unreliable, since recoveries look like installments
        fallbacks = np.where(has_status(values, CHARGED_OFF), issue_months, estimates)
        last_months = np.where(is_dated, last_months, fallbacks)
    is_reference = is_paying & ~np.isnan(last_months)  # the loans that date their download
    report.is_snapshot_estimated = not is_dated.any()
    keys = None if "snapshot" in values else find_repeated_loan_keys(values)
    tapes = [slice(None)] if keys is None else split_stacked_tapes(keys, last_months, issue_months, is_reference)
    if report.is_snapshot_estimated and not ("total_pymnt" in values and has_status(values, PAID, CHARGED_OFF).any()):
        # In a tape of open balances, a loan behind schedule looks like one from an earlier download.
        download_months = _date_downloads(tapes, last_months, is_reference, is_dated, issue_months)
        is_behind = is_paying & (np.fmax(last_months, issue_months) < download_months - TOLERANCE_MONTHS)
        if behind_count := is_behind.sum():
            report.warnings.append(
                f"{format_count(behind_count, 'current loan')} over {TOLERANCE_MONTHS} months behind schedule, by the "
                "balance or the total received. Each is kept with its stated status."
            )
    elif keys is not None and len(tapes) == 1 and is_dated.all() and is_dated_by_row(keys, last_months):
        download_months = last_months
    else:
        download_months = np.empty(len(last_months))
        for rows in tapes:
            tape = {name: values[name][rows] for name in _DATING_COLUMNS if name in values}
            download_months[rows] = _estimate_download_months(
                tape, last_months[rows], is_reference[rows], is_dated[rows], report.name
            )
    snapshots = _advance_snapshots(values, download_months, last_payments)
    distinct_months = np.unique(snapshots[(snapshots == download_months) | (snapshots == last_payments)])
    if "snapshot" not in values and len(distinct_months) > 1:
        dates = ", ".join(map(format_month, distinct_months))
        report.notes.append(f"It joins downloads of {dates}; each keeps its own date.")

    if (is_future := last_payments > snapshots + TOLERANCE_MONTHS).any():
        last_payments = np.where(is_future, np.nan, last_payments)
        estimates = np.fmax(estimates, _estimate_last_payments(values, is_future))
        report.notes.append(
            f"{format_count(is_future.sum(), 'last payment')} dated after the file came from totals instead."
        )
    if len(indices := np.flatnonzero(~np.isnan(estimates))):
        lower_bounds = np.where(is_paying[indices], snapshots[indices] - 1, 0)
        upper_bounds = np.maximum(snapshots[indices], issue_months[indices])
        last_payments = last_payments.copy()
        last_payments[indices] = np.clip(estimates[indices], lower_bounds, upper_bounds)
    if len(indices) or {"total_pymnt", "issue_d"} <= set(values):
        values["last_pymnt_d"] = last_payments
    values["snapshot"] = snapshots
    report.snapshot = format_month(np.nanmax(snapshots))


def _estimate_last_payments(values: Values, mask: Array) -> Array:
    """Return the last payment month that the totals imply, for the loans in mask that have paid; NaN for the rest."""
    indices, months = np.flatnonzero(mask), np.full(len(mask), np.nan)
    if "issue_d" in values:
        payment_counts = estimate_months_paid(values, indices)
        months[indices] = np.where(payment_counts > 0, values["issue_d"][indices] + payment_counts, np.nan)
    return months


def _estimate_download_months(
    values: Values, last_months: Array, is_paying: Array, is_dated: Array, file_name: str
) -> Array:
    """Split the file into downloads, and return the month of each row's download.

    Args:
        last_months: The latest date in each row.
        is_dated: Whether the file states that date; otherwise it is estimated from payment totals.
    """
    if "snapshot" in values:  # as stated, but with outliers capped
        return np.fmin(values["snapshot"], _compute_robust_max(values["snapshot"]))
    issue_months = values.get("issue_d", np.full(len(last_months), np.nan))

    def date_segments(boundaries: set[int]) -> Array:
        segments = [slice(*bounds) for bounds in pairwise(sorted({0, *boundaries, len(last_months)}))]
        return _date_downloads(segments, last_months, is_paying, is_dated, issue_months)

    is_exact = bool(is_dated[is_paying].all())
    boundaries = find_boundaries_from_paying_loans(last_months, np.flatnonzero(is_paying), is_exact)
    months = date_segments(boundaries)
    is_repaid, maturity_months = has_status(values, PAID), issue_months + values.get("term", np.nan)
    if more_boundaries := find_boundaries_from_closed_loans(last_months, is_paying, is_repaid, maturity_months, months):
        months = date_segments(boundaries | more_boundaries)
    if groups := group_by_issue_month(last_months, np.flatnonzero(is_paying & is_dated), issue_months):
        group_months = _date_downloads(groups, last_months, is_paying, is_dated, issue_months)
        medians = np.array([np.median(last_months[group][is_paying[group]]) for group in groups]).round()
        is_misdated = last_months >= group_months + TOLERANCE_MONTHS
        is_misdated |= is_paying & (last_months <= group_months - TOLERANCE_MONTHS)
        if np.mean(is_misdated & np.isin(last_months, medians[:, None] + [-1, 0, 1])) <= _MAX_MISDATED_SHARE:
            months = group_months
    reject_mixed_downloads(last_months[is_paying], months[is_paying], file_name)
    return months


def _date_downloads(
    downloads: Sequence[slice | Array], last_months: Array, is_paying: Array, is_dated: Array, issue_months: Array
) -> Array:
    """Return the month of each row's download, given the row indices of each download."""
    download_months = np.full(len(last_months), np.nan)
    for rows in downloads:
        months = last_months[rows]
        paying_months, latest_month = months[is_paying[rows]], _compute_robust_max(months)
        is_exact = np.mean(is_dated[rows][is_paying[rows]] if len(paying_months) else is_dated[rows]) > 0.5
        if len(paying_months) >= (MIN_PAYING_COUNT if is_exact else 3):
            # Estimates from totals lag, as not every loan has paid yet in the file's last month.
            quantile = np.quantile(subsample_rows(paying_months, 10_000), 0.5 if is_exact else 0.6, method="higher")
            latest_month = _compute_robust_max(months[months <= quantile + TOLERANCE_MONTHS]) if is_exact else quantile
        if not is_exact:
            latest_month = np.fmax(latest_month, _compute_robust_max(issue_months[rows]))
        download_months[rows] = latest_month
    return download_months


def _advance_snapshots(values: Values, snapshots: Array, last_payments: Array) -> Array:
    """Move each loan's snapshot up to its issue month, and to a later last payment that another column confirms."""
    is_later = last_payments > snapshots + TOLERANCE_MONTHS
    is_confirmed = is_later & (np.abs(_estimate_last_payments(values, is_later) - last_payments) <= 1)
    is_confirmed |= is_later & (np.abs(values.get("last_credit_pull_d", np.nan) - last_payments) <= TOLERANCE_MONTHS)
    lower_bounds = np.fmax(values.get("issue_d", np.nan), np.where(is_confirmed, last_payments, np.nan))
    return np.where(lower_bounds > snapshots, lower_bounds, snapshots)


def _compute_robust_max(months: Array) -> float:
    """Return the latest month, ignoring NaN and the top few values, which could be mistyped."""
    months = months[~np.isnan(months)]
    if len(months) < 10:
        return float(np.fmax.reduce(months, initial=np.nan))
    rank = len(months) - 2 - len(months) // 2_000
    return float(np.partition(months, rank)[rank])
