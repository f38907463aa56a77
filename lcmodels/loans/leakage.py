"""Detecting target leakage in the columns of an arbitrary table."""

import numpy as np
import pandas as pd

from lcmodels.arrays import Array, subsample_rows

_LEAK_AUC = 0.95
_MAX_BIN_COUNT = 50
_MAX_SAMPLE_SIZE = 10_000  # rows
_MIN_ROW_COUNT = 10  # in a bin or a class, for a pattern in it to count


def find_leaking_columns(rows: pd.DataFrame, columns: list[str], min_auc: float = _LEAK_AUC) -> list[str]:
    """Return the columns that leak rows["defaulted"], alone or as a ratio, such as principal paid / loan amount.

    min_auc is the AUC from which a single column counts as a leak.
    """
    rows = subsample_rows(rows, _MAX_SAMPLE_SIZE)
    defaulted = rows["defaulted"].to_numpy() == 1
    direct_leaks = [name for name in columns if _leaks_target(_assign_bins(rows[name]), defaulted, min_auc)]
    numbers = rows[[name for name in columns if name not in direct_leaks]].select_dtypes("number")
    return direct_leaks + _find_payment_columns(numbers, defaulted)


def _find_payment_columns(numbers: pd.DataFrame, defaulted: Array) -> list[str]:
    """Return the columns that track another (the amount lent) among repaid loans, and fall short among defaults."""
    amounts = numbers.loc[:, (numbers.min() >= 0) & ((numbers[~defaulted] > 0).mean() > 0.9)].fillna(0)
    if amounts.shape[1] < 2 or min(defaulted.sum(), (~defaulted).sum()) < _MIN_ROW_COUNT:
        return []
    values, payment_columns = amounts.to_numpy(float), []
    with np.errstate(divide="ignore", invalid="ignore"):
        repaid_correlations, default_correlations = (np.corrcoef(values[mask].T) for mask in (~defaulted, defaulted))
        mean_ratios = values[defaulted].mean(axis=0) / values[~defaulted].mean(axis=0)
        is_candidate = (repaid_correlations > 0.9) & (default_correlations < repaid_correlations - 0.1)
        for paid_index, lent_index in np.argwhere(is_candidate):
            paid_shares = values[:, paid_index] / values[:, lent_index]
            paid_ratio, lent_ratio = mean_ratios[paid_index], mean_ratios[lent_index]
            is_lower_in_defaults = paid_ratio < 1 and abs(np.log(paid_ratio)) > abs(np.log(lent_ratio))
            if is_lower_in_defaults and _compute_auc(-np.nan_to_num(paid_shares), defaulted) >= _LEAK_AUC:
                payment_columns.append(amounts.columns[paid_index])
    return list(dict.fromkeys(payment_columns))


def _assign_bins(column: pd.Series) -> Array:
    """Return bin indices. Missing values, which can leak too, are bin 0; a value equal to an edge has its own bin."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.codes.to_numpy(int) + 1
    values = column.to_numpy(float)
    edges = np.unique(subsample_rows(np.sort(values[~np.isnan(values)]), min(_MAX_BIN_COUNT, len(values) // 25 + 2)))
    edge_offsets = np.where(np.isin(values, edges), len(edges) + 1, 0)
    return np.where(np.isnan(values), 0, 1 + np.searchsorted(edges, values) + edge_offsets)


def _leaks_target(bins: Array, defaulted: Array, min_auc: float) -> bool:
    """Return whether the bins identify half of the defaults with 98% precision, or reach min_auc."""
    default_counts, row_counts = np.bincount(bins, defaulted), np.bincount(bins)
    is_pure = (row_counts >= _MIN_ROW_COUNT) & (default_counts >= 0.98 * row_counts)
    if default_counts[is_pure].sum() >= 0.5 * default_counts.sum():
        return True
    # Leave-one-out default rates, so that tiny bins do not overfit.
    scores = (default_counts[bins] - defaulted + defaulted.mean()) / row_counts[bins]
    return _compute_auc(scores, defaulted) >= min_auc


def _compute_auc(scores: Array, defaulted: Array) -> float:
    """Return the AUC of scores for default, counting ties as errors."""
    repaid_scores = np.sort(scores[~defaulted])
    return float(np.searchsorted(repaid_scores, scores[defaulted]).mean() / len(repaid_scores))
