"""Labels and maturity classes for the loans of a history."""

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.loans.book import FileReport, append_columns
from lcmodels.loans.dates import to_month_numbers, to_periods
from lcmodels.loans.maturity import MATURITY_COLUMN, Maturity
from lcmodels.loans.statuses import CHARGED_OFF, CURRENT, OFF_POLICY, PAID, STATUSES

_MONTHLY_SURVIVAL = 0.97  # a lower bound for consumer loans, counting both prepayments and defaults
_MIN_CURRENT_SHARE = 0.4  # of the expected count of current loans


def strip_policy_prefix(statuses: pd.Categorical) -> pd.Categorical:
    """Return statuses without the credit-policy prefix, with STATUSES as the categories."""
    codes = pd.Index(STATUSES).get_indexer(statuses.categories.str.removeprefix(OFF_POLICY)).astype(np.int8)
    return pd.Categorical.from_codes(codes[statuses.codes], STATUSES)


def add_outcome_columns(loans: pd.DataFrame, report: FileReport) -> pd.DataFrame:
    """Return one file's loans with their maturity class and defaulted (NaN while open). Add notes to report."""
    raw_statuses = loans["loan_status"].array
    is_off_policy = np.asarray(raw_statuses.categories.str.startswith(OFF_POLICY))[raw_statuses.codes]
    statuses = strip_policy_prefix(raw_statuses)
    is_open = ~statuses.isin([PAID, CHARGED_OFF])
    snapshots = loans["snapshot"].array if "snapshot" in loans else to_periods(np.full(len(loans), np.nan))

    masks = {Maturity.OFF_POLICY: is_off_policy}  # the first match applies
    if not {"snapshot", "issue_d", "term"} <= set(loans):
        masks |= {Maturity.UNDATED_OPEN: is_open, Maturity.UNDATED_CLOSED: ~is_open}
        report.notes.append("It has no payment dates, so maturity could not be checked.")
    else:
        issue_months = to_month_numbers(loans["issue_d"])
        ages = to_month_numbers(loans["snapshot"]) - issue_months
        months_left = loans["term"].to_numpy() - ages
        is_immature = months_left > 0
        is_biased = is_immature & _detect_selection_bias(issue_months, ages, months_left >= 6, statuses == CURRENT)
        masks[Maturity.MATURED] = months_left <= 0
        masks |= {Maturity.SELECTION_BIASED: is_biased, Maturity.IMMATURE: is_immature}
        if is_biased.any():
            report.notes.append("It was cut down to finished loans, so only its matured vintages can be used.")
    categories = [maturity.value for maturity in Maturity]
    codes = np.select(list(masks.values()), [np.int8(categories.index(maturity)) for maturity in masks])
    columns = {
        "loan_status": statuses,
        "snapshot": snapshots,
        MATURITY_COLUMN: pd.Categorical.from_codes(codes, categories, ordered=True),
        "defaulted": np.where(is_open, np.nan, statuses == CHARGED_OFF).astype(np.float32),
    }
    return append_columns(loans.drop(columns=["loan_status", "snapshot"], errors="ignore"), columns)


def _detect_selection_bias(issue_months: Array, ages: Array, is_counted: Array, is_current: Array) -> Array:
    """Return a mask of the loans whose vintage year, or whole snapshot, has far fewer current loans than expected."""
    year_indices = (issue_months.astype(np.intp) - int(issue_months.min()) // 12 * 12) // 12
    snapshot_months = (issue_months + ages).astype(np.intp)
    snapshot_indices = snapshot_months - snapshot_months.min()
    shape = (snapshot_indices.max() + 1, year_indices.max() + 1)
    groups = snapshot_indices * shape[1] + year_indices
    expected, actual = (
        np.bincount(groups[is_counted], weights, shape[0] * shape[1]).reshape(shape)
        for weights in (_MONTHLY_SURVIVAL ** ages[is_counted], is_current[is_counted])
    )
    is_biased_snapshot = (expected.sum(axis=1) >= 10) & (actual.sum(axis=1) < _MIN_CURRENT_SHARE * expected.sum(axis=1))
    is_biased_vintage = (expected >= 30) & (actual < _MIN_CURRENT_SHARE * expected)
    return (is_biased_snapshot[:, None] | is_biased_vintage).ravel()[groups]
