"""Hashes that identify a model's training loans without storing the loans."""

import numpy as np
import pandas as pd
from msgspec import Struct, field

from lcmodels.arrays import Array
from lcmodels.loans.columns import CUSTOM_PREFIX
from lcmodels.loans.dates import get_listing_months
from lcmodels.loans.identity import UNKNOWN_KEY, compute_fingerprints, hash_ids, hash_rows


class TrainingKeys(Struct):
    """Sorted hashes of the training loans. An array starts with UNKNOWN_KEY if some loan had no such key."""

    ids: Array
    fingerprints: Array = field(name="prints")
    months: Array  # The distinct issue months.
    columns: list[str]  # For a labelled table, the columns that its fingerprints hash.

    def match_loans(self, loans: pd.DataFrame, same_lender: bool = True, exact_only: bool = False) -> Array:
        """Return a mask of the loans that the model trained on.

        Unless exact_only, a loan that no key can identify also matches if it may be from a training month.
        """
        fingerprints = _hash_loans(loans, self.columns)
        if not same_lender:  # Another lender's ids and months are unrelated to the stored ones.
            return _match_keys(fingerprints, self.fingerprints)
        is_match, is_identified = np.zeros(len(loans), dtype=bool), np.zeros(len(loans), dtype=bool)
        for keys, stored_keys in ((hash_ids(loans), self.ids), (fingerprints, self.fingerprints)):
            is_match |= _match_keys(keys, stored_keys)
            is_identified |= (keys != UNKNOWN_KEY) & (UNKNOWN_KEY not in stored_keys[:1])
        months = get_listing_months(loans)
        is_month_possible = np.isin(months, self.months) | np.isnan(months) | np.isnan(self.months).any()
        return is_match if exact_only else is_match | (~is_identified & is_month_possible)

    def compute_overlap(self, other: TrainingKeys) -> float:
        """Return the share of the smaller training set that the other contains; NaN if either has no fingerprints."""
        smaller, larger = sorted((self.fingerprints, other.fingerprints), key=len)
        smaller = smaller[smaller != UNKNOWN_KEY]
        return float(_match_keys(smaller, larger).mean()) if len(smaller) else np.nan


def compute_training_keys(loans: pd.DataFrame, columns: list[str]) -> TrainingKeys:
    """Hash a model's training loans. columns has a labelled table's features, and is empty for a lender's loans."""
    columns = [name for name in columns if name.startswith(CUSTOM_PREFIX)]
    ids = np.array([UNKNOWN_KEY]) if columns else hash_ids(loans)  # A table's ids may be only its row numbers.
    ids, fingerprints, months = (
        np.sort(pd.unique(values)) for values in (ids, _hash_loans(loans, columns), get_listing_months(loans))
    )
    return TrainingKeys(ids, fingerprints, months, columns)


def _match_keys(keys: Array, stored_keys: Array) -> Array:
    return pd.Index(keys).isin(stored_keys) & (keys != UNKNOWN_KEY)  # pandas hashes, which is faster than NumPy's sort.


def _hash_loans(loans: pd.DataFrame, columns: list[str]) -> Array:
    if not columns:
        return compute_fingerprints(loans)
    return hash_rows(loans, columns) if set(columns) <= set(loans) else np.zeros(len(loans), np.uint64)
