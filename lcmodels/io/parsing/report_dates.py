"""Finding the date of each row of a file that has a row per loan and month."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl

from lcmodels.arrays import Array, subsample_rows
from lcmodels.io.parsing.layout import ColumnLocation, Layout
from lcmodels.io.parsing.totals import Values
from lcmodels.loans.aliases import ALIASES
from lcmodels.loans.columns import normalize_name
from lcmodels.loans.dates import parse_month

_REPORT_DATE_NAMES = {
    normalize_name(f"{stem} {suffix}")
    for stem in [*ALIASES["snapshot"].bare_tape.split(), "report", "reporting", "tape", "cutoff", "statement"]
    for suffix in ("", "date", "d", "month", "period")
} | {"month", "period"}
_SAMPLE_SIZE = 100  # ids, from which a file is found to repeat its loans
_MIN_REPEATED_SHARE = 0.2  # of the rows of a file with several tapes
_MAX_DUPLICATE_SHARE = 0.005  # of the rows of one tape
_WINDOW_SIZE = 10  # rows, half of which repeat earlier loans where a tape starts


def add_report_date(layout: Layout, head: pl.DataFrame) -> Layout:
    """Return a built-in lender's layout with snapshot located, if an unread column's name and dates fit a report date.

    Such a date is well after most issue months, which that of a credit report or a first payment is not.
    """
    locations = layout.locations
    if not layout.lender.layouts_vary or "snapshot" in locations or not {"loan_status", "issue_d"} <= set(locations):
        return layout
    for name in (name for name in layout.unknown_columns if normalize_name(name) in _REPORT_DATE_NAMES):
        index = str(layout.header.index(name))
        months, issue_months = _parse_months(head[index]), _parse_months(head[locations["issue_d"].column_index])
        ages = (months - issue_months)[~np.isnan(issue_months)]
        is_certain = normalize_name(name).startswith(("asof", "snapshot", "tape"))
        if len(ages) and np.mean(ages >= 0) > 0.9 and (is_certain or np.mean(ages > 1) > 0.2):
            return replace(layout, locations=locations | {"snapshot": ColumnLocation(index)})
    return layout


def _parse_months(cells: pl.Series) -> Array:
    return np.array([parse_month(text or "") for text in cells], dtype=float)


def find_repeated_loan_keys(values: Values) -> Array | None:
    """Return a key for each row's loan or note, if many have several rows; otherwise None."""
    if "id" not in values:
        return None
    ids = pd.Series(values["id"])
    sample = subsample_rows(ids, _SAMPLE_SIZE).dropna().unique()
    if ids.isin(sample).sum() < 1.2 * max(len(sample), 1):
        return None
    rows = pd.DataFrame({name: values[name] for name in ("id", "note_id") if name in values})
    keys = rows.groupby(list(rows), dropna=False, sort=False).ngroup().to_numpy()
    return keys if keys.max() < (1 - _MIN_REPEATED_SHARE) * len(keys) else None


def is_dated_by_row(keys: Array, last_months: Array) -> bool:
    """Return whether each of a loan's rows has a latest date of its own, which is then the row's report date.

    That date can be a credit pull, or the issue month plus the age.
    """
    return bool(pd.DataFrame({"key": keys, "month": last_months}).duplicated().mean() < _MAX_DUPLICATE_SHARE)


def split_stacked_tapes(keys: Array, last_months: Array, issue_months: Array, is_paying: Array) -> list[slice]:
    """Return the rows of each tape, if the file has one below another; otherwise one slice of all rows.

    A tape ends where its loans start to repeat. The loans just above are the next tape's if issued after this one.
    """
    previous_rows = pd.Series(np.arange(len(keys))).groupby(keys).shift(fill_value=-1).to_numpy()
    starts = [0]
    while (is_repeat := previous_rows[starts[-1] :] >= starts[-1]).any():
        repeat_shares = pd.Series(is_repeat[::-1]).rolling(_WINDOW_SIZE, min_periods=1).mean().to_numpy()[::-1]
        if not len(offsets := np.flatnonzero(is_repeat & (repeat_shares >= 0.5))):
            break
        if (row_count := offsets[0]) < _WINDOW_SIZE:  # Sorted by loan.
            return [slice(None)]
        start = starts[-1]
        first_half = slice(start, start + row_count // 2)  # The rest may include the next tape's rows.
        month = pd.Series(np.fmax(last_months, issue_months)[first_half][is_paying[first_half]]).quantile(0.9)
        is_later = is_repeat[:row_count] | (issue_months[start : start + row_count] > month)
        row_count = 1 + np.argmin(np.cumsum(np.where(is_later, 1, -1)))  # The split that misplaces the fewest rows.
        if row_count < _WINDOW_SIZE or is_repeat[:row_count].mean() > _MAX_DUPLICATE_SHARE:  # Shuffled.
            return [slice(None)]
        starts.append(start + int(row_count))
    return [slice(start, stop) for start, stop in pairwise([*starts, len(keys)])]
