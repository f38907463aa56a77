"""Finding the boundaries in a file that concatenates downloads of different dates.

Months are month numbers (see loans/dates.py). `last_months` holds the latest date in each row, and `paying_indices`
the rows of the loans that pay every month.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from lcmodels.arrays import Array, subsample_rows
from lcmodels.exceptions import InputError
from lcmodels.loans.dates import format_month

MIN_PAYING_COUNT = 20  # paying loans needed for their median date to be a download's date
TOLERANCE_MONTHS = 2  # by which a paying loan's dates can lag its download, or lead the median
_BLOCK_SIZE = 100  # rows
_WINDOW_SIZE = 11  # paying loans in the running median
_MIN_LATER_COUNT, _MIN_EARLIER_COUNT = 3, 10  # paying loans in one month; an earlier date may just be arrears
_MAX_OUTLIER_SHARE = 0.05  # of paying loans in one month far from their snapshot; more means mixed downloads


def find_boundaries_from_paying_loans(last_months: Array, paying_indices: Array, is_exact: bool) -> set[int]:
    """Return the row indices at which a download starts, from steps in the running median of paying loans' dates.

    is_exact: the dates are stated in the file, not estimated from payment totals.
    """
    months = last_months[paying_indices].astype(np.int16)
    if len(months) < MIN_PAYING_COUNT:
        return set()
    is_median = months == np.quantile(subsample_rows(months, 10_000), 0.5, method="higher")
    if np.diff(np.flatnonzero(is_median), prepend=0, append=len(months)).max() < _WINDOW_SIZE // 2:  # fast path
        return set()
    windows = sliding_window_view(np.pad(months, _WINDOW_SIZE // 2, mode="reflect"), _WINDOW_SIZE)
    medians = np.partition(windows, _WINDOW_SIZE // 2)[:, _WINDOW_SIZE // 2]  # unlike a mean, this preserves steps
    steps = np.flatnonzero(np.diff(medians))
    # A one-month step is a boundary only between long runs of exact dates, in a file that is not sorted by date.
    is_unsorted = min(np.mean(np.diff(last_months) > 0), np.mean(np.diff(last_months) < 0)) > 0.02
    if not (is_exact and is_unsorted and np.diff(steps, prepend=0, append=len(months)).min() >= 3 * _WINDOW_SIZE):
        steps = np.flatnonzero(np.abs(np.diff(medians)) >= TOLERANCE_MONTHS)
    if len(steps) > len(months) / MIN_PAYING_COUNT:  # shuffled, not concatenated
        return set()
    return {
        _locate_boundary(
            last_months,
            start=paying_indices[step],
            stop=paying_indices[step + 1] + 1,
            earlier_month=int(medians[step : step + 2].min()),
            is_rising=medians[step] < medians[step + 1],
        )
        for step in steps
    }


def find_boundaries_from_closed_loans(
    last_months: Array, is_paying: Array, is_repaid: Array, maturity_months: Array, snapshots: Array
) -> set[int]:
    """Return the boundaries of downloads without paying loans, from blocks of rows whose dates end in another month.

    Args:
        maturity_months: The month in which each loan's term ends.
        snapshots: Each row's snapshot, as estimated from the paying loans.
    """

    def split_blocks(column: Array) -> Array:
        return column[: len(column) // _BLOCK_SIZE * _BLOCK_SIZE].reshape(-1, _BLOCK_SIZE)

    has_no_paying = ~split_blocks(is_paying).any(axis=1)
    if not has_no_paying.any():
        return set()
    months = np.sort(split_blocks(np.nan_to_num(last_months).astype(np.int16)))
    block_snapshots = split_blocks(snapshots)[:, 0]
    block_maxima = months[:, -3]  # the third latest, as a cell or two can be mistyped
    offsets = block_maxima - block_snapshots
    signs = np.sign(offsets) * (has_no_paying & (np.abs(offsets) > TOLERANCE_MONTHS))
    boundaries = set()
    for first, end in pairwise(np.flatnonzero(np.diff(signs, prepend=0, append=0)).tolist()):
        blocks, is_later = slice(first, end), signs[first] > 0
        latest_month = np.sort(months[blocks], axis=None)[-3]
        # Dates also end early in a file sorted by date, by maturity or by status. The last three tests exclude those.
        is_earlier = (
            end - first >= 3
            and latest_month < block_snapshots[first] - TOLERANCE_MONTHS
            and np.ptp(block_maxima[blocks]) <= TOLERANCE_MONTHS
            and np.mean(split_blocks(maturity_months)[blocks] > latest_month + 6) > 0.2
            and 0.1 < np.mean(split_blocks(is_repaid)[blocks]) < 1
        )
        if signs[first] and (is_later or is_earlier):
            earlier_month = block_snapshots[first] if is_later else latest_month
            for block, is_rising in ((first, is_later), (end, not is_later)):
                start, stop = (block - 1) * _BLOCK_SIZE, (block + 1) * _BLOCK_SIZE
                is_interior = 0 < block < len(signs)
                boundaries.add(
                    _locate_boundary(last_months, start, stop, earlier_month, is_rising) if is_interior else 0
                )
    return boundaries


def group_by_issue_month(last_months: Array, paying_indices: Array, issue_months: Array) -> list[Array]:
    """Return each download's row indices if the issue month determines the download, in any row order; else []."""
    paying_indices = paying_indices[~np.isnan(issue_months[paying_indices])]
    if len(paying_indices) < MIN_PAYING_COUNT:
        return []
    months = pd.Series(last_months[paying_indices])
    medians = months.groupby(issue_months[paying_indices]).quantile(0.5, interpolation="higher")
    counts = months[months == medians[issue_months[paying_indices]].to_numpy()].value_counts()
    download_months = [counts.index[0]]
    for month, count in counts.items():
        min_count = _MIN_LATER_COUNT if month > download_months[0] else _MIN_EARLIER_COUNT
        if count >= min_count and all(abs(month - other) >= TOLERANCE_MONTHS for other in download_months):
            download_months.append(month)
    if len(download_months) == 1:
        return []
    distances = np.abs(medians.to_numpy()[:, None] - download_months)
    is_dated = distances.min(axis=1) <= TOLERANCE_MONTHS
    # An issue month without paying loans belongs to the download of the month before it.
    cohorts = np.maximum(np.searchsorted(medians.index[is_dated], issue_months, side="right") - 1, 0)
    downloads = distances.argmin(axis=1)[is_dated][cohorts]
    return [np.flatnonzero(downloads == index) for index in np.unique(downloads)]


def _locate_boundary(last_months: Array, start: int, stop: int, earlier_month: float, is_rising: bool) -> int:
    """Return the boundary in rows start:stop that puts every date after earlier_month + 1 in the later download.

    is_rising: the later download follows the earlier one.
    """
    later_indices = start + np.flatnonzero(last_months[start:stop] > earlier_month + 1)
    if not len(later_indices):
        return min(stop, len(last_months)) if is_rising else start
    return int(later_indices[0] if is_rising else later_indices[-1] + 1)


def reject_mixed_downloads(paying_months: Array, snapshots: Array, file_name: str) -> None:
    """Raise InputError if many paying loans share one date far from their snapshots, which shows another download.

    Scattered dates are normal, as some borrowers pay ahead.
    """
    is_outlier = np.abs(paying_months - snapshots) > TOLERANCE_MONTHS + 1
    outlier_months, counts = np.unique(paying_months[is_outlier], return_counts=True)
    if counts.max(initial=0) >= max(10, _MAX_OUTLIER_SHARE * len(paying_months)):
        month = outlier_months[counts.argmax()]
        first, second = map(format_month, sorted([month, snapshots[is_outlier & (paying_months == month)][0]]))
        raise InputError(
            f"{file_name} mixes loans as they stood in {first} and in {second}, in no order, so its finished loans "
            "cannot be dated. Load each download as a file of its own, or add its date as a column named as_of."
        )
