"""Columns that are not features: the reasons for that, and the resolution of those that a user excludes."""

from collections.abc import Collection
from enum import StrEnum

import pandas as pd

from lcmodels.arrays import subsample_rows
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_truncated_list
from lcmodels.loans.aliases import ALIASES
from lcmodels.loans.book import Book
from lcmodels.loans.columns import (
    CUSTOM_PREFIX,
    find_column,
    get_column_label,
    normalize_name,
    select_listing_columns,
    strip_custom_prefix,
)
from lcmodels.loans.summary import MIN_GROUP_SIZE


class RemovalReason(StrEnum):
    """Why a column is not a feature. Model files store the values, so they never change."""

    EXCLUDED = "excluded on request"
    SKIPPED_BY_RECIPE = "not used by this recipe"
    EMPTY = "empty"
    MOSTLY_EMPTY = "mostly empty"
    CONSTANT = "constant"
    COLLINEAR = "VIF above 10"
    TOO_FEW = "too few loans have it"
    LEAKS_TARGET = "alone gives the target away"


# The wording to show for a reason, where it differs from the stored value.
_REASON_DESCRIPTIONS: dict[str, str] = {}
# For a column of the column table, the others that contain it.
_REVEALED_BY = {
    "addr_state": ("zip_code",),
    "grade": ("sub_grade",),
    "fico_range_low": ("fico_range_high",),
    "fico_range_high": ("fico_range_low",),
    "annual_inc": ("annual_inc_joint",),
    "dti": ("dti_joint",),
}
_MAX_SAMPLE_ROWS = 20_000
_MIN_DEPENDENCY = 0.95


def describe_removal_reason(reason: str) -> str:
    """Return the wording of a stored reason. One that is not a RemovalReason, such as the reader's, is unchanged."""
    return _REASON_DESCRIPTIONS.get(reason, str(reason))


def resolve_excluded_columns(book: Book, spellings: Collection[str]) -> list[str]:
    """Return the columns that spellings name (by our name, the lender's or the label), and those that reveal them."""
    candidates = select_listing_columns(book.loans)
    named = {name for spelling in spellings for name in _match_columns(book, spelling, candidates)}
    # A named column need not be in the book: a file may have zip codes and no state.
    canonical = {column.name for spelling in spellings if (column := find_column(spelling))}
    excluded = named.union(*(_REVEALED_BY.get(name, ()) for name in named | canonical))
    sample = subsample_rows(book.loans, _MAX_SAMPLE_ROWS)
    # The meaning of a custom column is unknown, so its dependencies are measured.
    return [
        name
        for name in candidates
        if name in excluded
        or (name.startswith(CUSTOM_PREFIX) and any(_is_determinant(sample[name], sample[target]) for target in named))
    ]


def _is_determinant(source: pd.Series, target: pd.Series) -> bool:
    """Return whether rows with equal source almost always have equal target, beyond the agreement due to chance."""
    pairs = pd.DataFrame({"source": source, "target": target}).dropna()
    repeated = pairs[pairs["source"].duplicated(keep=False)]
    if len(repeated) < max(len(pairs) / 2, MIN_GROUP_SIZE) or repeated["target"].nunique() < 2:
        return False
    source_counts, target_counts, pair_counts = (
        repeated.groupby(keys, observed=True).transform("size") - 1  # Each row is compared with the other rows only.
        for keys in (["source"], ["target"], ["source", "target"])
    )
    agreement, chance_agreement = (pair_counts / source_counts).mean(), target_counts.mean() / (len(repeated) - 1)
    return bool(agreement - chance_agreement >= _MIN_DEPENDENCY * (1 - chance_agreement))


def _match_columns(book: Book, spelling: str, candidates: list[str]) -> list[str]:
    """Return the candidates that spelling names, exact matches first. Raise InputError if book has no such column."""
    if matches := [name for name in candidates if spelling in (name, strip_custom_prefix(name))]:
        return matches
    if matches := [name for name in candidates if normalize_name(spelling) in _get_spellings(book, name)]:
        return matches
    unread_columns = {normalize_name(name) for file in book.files for name in file.columns_left_out}
    if normalize_name(spelling) in unread_columns or (book.kind != "table" and find_column(spelling)):
        return []  # The column exists, but is never a feature.
    raise InputError(
        f"{format_truncated_list(book.file_names)} has no column '{spelling}' to exclude. "
        f"Its columns include {format_truncated_list([strip_custom_prefix(name) for name in candidates], 12)}."
    )


def _get_spellings(book: Book, name: str) -> set[str]:
    aliases = ALIASES[name].strict.split() if name in ALIASES else []
    lender_names = [source.column_name for source in book.lender.get_column_sources(name)]
    return set(map(normalize_name, (strip_custom_prefix(name), get_column_label(name), *aliases, *lender_names))) - {""}
