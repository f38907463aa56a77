"""Loan identity: uint64 keys and duplicate detection. Model files store the keys, so the hashes must not change."""

import numpy as np
import pandas as pd

from lcmodels.arrays import Array, subsample_rows
from lcmodels.loans.dates import get_listing_months, to_month_numbers

UNKNOWN_KEY = np.uint64(0)
_FINGERPRINT_COLUMNS = ["loan_amnt", "sub_grade", "annual_inc", "addr_state", "revol_bal"]  # and the listing month
_STATIC_COLUMNS = [
    "loan_amnt",
    "term",
    "int_rate",
    "issue_d",
    "annual_inc",
    "addr_state",
    "revol_bal",
    "dti",
    "purpose",
]


def hash_ids(loans: pd.DataFrame) -> Array:
    """Return a key per loan from its id, or UNKNOWN_KEY. It includes amount and term, as some ids are row numbers."""
    if "id" not in loans:
        return np.zeros(len(loans), dtype=np.uint64)
    parts = [
        _encode_ids(loans["id"]),
        *(_encode_column(loans[name]) for name in ("loan_amnt", "term") if name in loans),
    ]
    return np.where(loans["id"].isna(), UNKNOWN_KEY, _combine_hashes(parts))


def compute_fingerprints(loans: pd.DataFrame) -> Array:
    """Return a key per loan from columns that never change, for files without ids; UNKNOWN_KEY if they are missing."""
    if not set(_FINGERPRINT_COLUMNS) <= set(loans):
        return np.zeros(len(loans), dtype=np.uint64)
    columns = [pd.Series(get_listing_months(loans)), *(loans[name] for name in _FINGERPRINT_COLUMNS)]
    keys = _combine_hashes([_encode_column(column) for column in columns])
    return np.where(loans[["annual_inc", "revol_bal"]].isna().any(axis=1), UNKNOWN_KEY, keys)


def hash_rows(loans: pd.DataFrame, columns: list[str]) -> Array:
    """Return a key per row from those of the columns that loans has."""
    parts = (_encode_column(loans[name]) for name in columns if name in loans)
    return _combine_hashes([np.zeros(len(loans), dtype=np.uint64), *parts])


def find_duplicate_loans(loans: pd.DataFrame) -> Array:
    """Return a mask of every row of a loan except the one with the latest snapshot."""
    return find_latest_rows(loans) != np.arange(len(loans))


def find_latest_rows(loans: pd.DataFrame) -> Array:
    """Return, for each row, the index of the same loan's row with the latest snapshot; the first in a tie."""
    latest_indices = np.arange(len(loans))
    ids = np.zeros(len(loans), dtype=np.uint64)
    if "id" in loans:
        ids = np.where(loans["id"].isna(), UNKNOWN_KEY, _encode_ids(loans["id"]) + 1)
    if np.diff(np.sort(ids), prepend=UNKNOWN_KEY).all():  # every row has a unique id
        return latest_indices
    snapshots = np.nan_to_num(to_month_numbers(loans["snapshot"])) if "snapshot" in loans else np.zeros(len(loans))
    order = np.argsort(-snapshots, kind="stable")
    repeated_indices = order[pd.Index(ids[order]).duplicated(keep=False) & (ids[order] != UNKNOWN_KEY)]
    repeated_ids, static_values = (
        ids[repeated_indices],
        loans.iloc[repeated_indices, loans.columns.isin(_STATIC_COLUMNS)],
    )
    is_collision = _find_id_collisions(repeated_ids, static_values)
    compound_keys = _combine_hashes([repeated_ids, hash_rows(static_values, _STATIC_COLUMNS)])
    keys = np.where(is_collision, compound_keys, repeated_ids)
    latest_indices[repeated_indices] = _find_first_by_key(repeated_indices, keys)
    ids[repeated_indices[is_collision]] = UNKNOWN_KEY
    if (ids == UNKNOWN_KEY).any():  # match these by fingerprint; rows with different ids are always different loans
        order = order[latest_indices[order] == order]
        fingerprints = compute_fingerprints(loans)[order]
        mask = np.isin(fingerprints, fingerprints[ids[order] == UNKNOWN_KEY]) & (fingerprints != UNKNOWN_KEY)
        latest_indices[order[mask]] = _find_first_by_key(order[mask], fingerprints[mask])
    return latest_indices[latest_indices]


def _find_first_by_key(indices: Array, keys: Array) -> Array:
    return pd.Series(indices).groupby(keys, sort=False).transform("first").to_numpy()


def _find_id_collisions(ids: Array, static_values: pd.DataFrame) -> Array:
    """Return a mask of the rows whose id is also that of another loan, as when two files are each numbered from 1."""
    groups, unique_ids = pd.factorize(ids)
    mismatch_scores = np.zeros(len(unique_ids), dtype=int)
    for name, column in static_values.items():
        mask = column.notna().to_numpy()
        values, stated_groups = _encode_column(column)[mask], groups[mask]
        reference_values = np.zeros(len(unique_ids), dtype=np.uint64)
        reference_values[stated_groups] = values  # any one value of each id
        mismatched_groups = np.unique(stated_groups[values != reference_values[stated_groups]])
        mismatch_scores[mismatched_groups] += 2 if name in ("loan_amnt", "term") else 1
    # One mismatch may be a correction between two downloads, unless most other ids collide.
    is_mostly_collisions = np.sum(mismatch_scores >= 2) > len(unique_ids) / 2
    return mismatch_scores[groups] >= (1 if is_mostly_collisions else 2)


def find_duplicate_rows(rows: pd.DataFrame, features: list[str], target: str) -> Array:
    """Return a mask of the rows that repeat an earlier row's features and target, unless chance explains as many."""
    is_duplicate = np.zeros(len(rows), dtype=bool)
    indices = np.flatnonzero(pd.Index(hash_rows(rows, features[:20])).duplicated(keep=False))  # a cheap prefilter
    if not len(indices):
        return is_duplicate
    candidates = rows.iloc[indices]
    feature_keys = pd.util.hash_pandas_object(candidates[features], index=False).to_numpy()
    row_keys = _combine_hashes([feature_keys, _encode_column(candidates[target])])
    if "id" in rows:
        id_keys = _combine_hashes([row_keys, _encode_ids(candidates["id"])])
        is_duplicate[indices] = pd.Index(id_keys).duplicated() & candidates["id"].notna()

    # Mostly blank rows match too easily to count.
    cell_counts = candidates[features].notna().sum(axis=1).to_numpy()
    mask = ~is_duplicate[indices] & (cell_counts >= rows[features].head(1000).notna().sum(axis=1).median() / 2)
    if pair_count := _count_equal_pairs(row_keys[mask]):
        # Two estimates of the chance matches: from independent features, and from pairs that differ only in target.
        target_match = _estimate_match_probability(rows[target])
        feature_match = np.prod([_estimate_match_probability(rows[name]) for name in features])
        discordant_count = _count_equal_pairs(feature_keys[mask]) - pair_count
        chance_count = max(
            feature_match * target_match * len(rows) ** 2 / 2,
            discordant_count * target_match / max(1 - target_match, 1e-9),
        )
        if chance_count < pair_count / (3 if pair_count >= 10 else 100):
            is_duplicate[indices[mask]] = pd.Index(row_keys[mask]).duplicated()
    return is_duplicate


def _count_equal_pairs(keys: Array) -> int:
    counts = np.unique_counts(keys).counts
    return int(np.sum(counts * (counts - 1) // 2))


def _estimate_match_probability(column: pd.Series) -> float:
    """Return the probability that two random rows have the same value."""
    return float((subsample_rows(column, 5000).value_counts(normalize=True, dropna=False) ** 2).sum())


def _encode_ids(ids: pd.Series) -> Array:
    """Return numeric ids as uint64 values, and a hash of any other id."""
    is_numeric = ids.str.isdecimal() & ids.str.isascii() & (ids.str.len() < 19)
    codes = ids.where(is_numeric, "0").astype("uint64[pyarrow]").to_numpy(np.uint64, copy=True)
    is_text = (~is_numeric & ids.notna()).to_numpy()
    codes[is_text] = pd.util.hash_array(ids[is_text].to_numpy(object))
    return codes


def _encode_column(column: pd.Series) -> Array:
    """Return a uint64 per cell: the hash of a category, or the bits of a rounded number."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        categories = column.cat.categories.to_numpy(object)
        # Stored keys treat "none" as missing.
        hashes = np.where(categories == "none", UNKNOWN_KEY, pd.util.hash_array(categories))
        return np.append(hashes, UNKNOWN_KEY)[column.cat.codes]
    values = to_month_numbers(column) if isinstance(column.dtype, pd.PeriodDtype) else column.to_numpy(float)
    rounded = np.where(np.abs(values) >= 100, values.round(), values.round(4))  # some files drop large amounts' cents
    return (np.where(np.isfinite(rounded), rounded, -1.0) + 0.0).view(np.uint64)  # + 0.0 turns -0.0 into 0.0


def _combine_hashes(parts: list[Array]) -> Array:
    keys = np.ones(len(parts[0]), dtype=np.uint64)
    for part in parts:
        keys ^= part
        keys ^= keys >> np.uint64(32)
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys
