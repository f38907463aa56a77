"""Variables: the columns that a model reads, each as one number per loan, with NaN for a missing value."""

import numpy as np
import pandas as pd
from msgspec import Struct, field, structs

from lcmodels.arrays import Array, subsample_rows
from lcmodels.loans.columns import CUSTOM_PREFIX
from lcmodels.loans.dates import get_listing_months, to_month_numbers

GRADE_COLUMNS = ("grade", "sub_grade")  # ordered categories, which are read as numbers
_UNSEEN_CODE = -1  # the code of a level that was absent or too rare in training


class Variable(Struct):
    """A column, and its distribution among the training loans."""

    name: str
    levels: list[str] | None  # A category's value is its index in this list. None for a number.
    edges: list[float]  # of the bins: a number's deciles, or a category's codes
    shares: list[float]  # of the non-missing values in each bin
    missing_share: float = field(name="blank_share")
    is_age: bool = False  # a date that is read as months before the listing
    sub_grades_per_grade: int = field(name="steps", default=1)  # set for sub_grade only

    def __post_init__(self) -> None:
        if len(self.shares) != len(self.edges) + 1:
            raise ValueError(f"the bin edges and shares of {self.name} do not match")

    @property
    def median(self) -> float:
        """The training median, to the nearest bin edge."""
        index = int(np.searchsorted(np.cumsum(self.shares), 0.5))
        return self.edges[min(index, len(self.edges) - 1)] if self.edges else np.nan

    @property
    def reference_value(self) -> float:
        """An uninformative value: a number's median, or a category's majority level or else its average."""
        if self.levels is None:
            return self.median
        return int(np.argmax(self.shares)) - 1 if max(self.shares) > 0.5 else _UNSEEN_CODE

    def read(self, loans: pd.DataFrame) -> Array:
        """Return one float per loan. All are NaN if loans lacks the column."""
        if self.name in GRADE_COLUMNS:
            return get_sub_grade_indices(loans, self.sub_grades_per_grade)
        if self.name not in loans:
            return np.full(len(loans), np.nan)
        column = loans[self.name]
        if self.levels is not None:
            # The reader spells a custom column's missing value "none". It is a level only if training had it.
            code_by_level: dict[str, float] = {"none": np.nan} if self.name.startswith(CUSTOM_PREFIX) else {}
            code_by_level |= {level: code for code, level in enumerate(self.levels)}
            codes = [code_by_level.get(level, _UNSEEN_CODE) for level in column.dtype.categories.tolist()]
            return np.take([*codes, np.nan], column.array.codes)
        if isinstance(column.dtype, pd.PeriodDtype):
            months = to_month_numbers(column)
            return np.maximum(get_listing_months(loans) - months, 0) if self.is_age else months
        return column.to_numpy(float)

    def compute_bin_shares(self, values: Array) -> Array:
        """Return the share of the non-missing values in each bin."""
        return _compute_bin_shares(_sample_observed(values), self.edges)


def fit_variable(loans: pd.DataFrame, name: str, *, min_level_count: int, max_levels: int, as_age: bool) -> Variable:
    """Learn a column's levels and distribution.

    Args:
        loans: The training loans.
        name: The column.
        min_level_count: The number of loans that a level needs.
        max_levels: The number of most frequent levels to keep.
        as_age: Whether to read a date as months before the listing.
    """
    column, levels = loans[name], None
    if isinstance(column.dtype, pd.CategoricalDtype) and name not in GRADE_COLUMNS:
        counts = column.value_counts()
        levels = sorted(counts[counts >= min_level_count].index[:max_levels])
    is_age = as_age and isinstance(column.dtype, pd.PeriodDtype)
    sub_grade_count = count_sub_grades_per_grade(loans) if name == "sub_grade" else 1
    unbinned = Variable(name, levels, [], [1.0], 0.0, is_age, sub_grade_count)
    values = unbinned.read(loans)
    sample = _sample_observed(values)
    if levels is not None:
        edges = [float(code) for code in range(_UNSEEN_CODE, len(levels) - 1)]
    else:
        edges = np.unique(np.quantile(sample, np.arange(1, 10) / 10, method="lower")).tolist() if len(sample) else []
    shares = _compute_bin_shares(sample, edges).tolist()
    return structs.replace(unbinned, edges=edges, shares=shares, missing_share=float(np.isnan(values).mean()))


def count_sub_grades_per_grade(loans: pd.DataFrame) -> int:
    """Return the number of sub-grades in a grade, or 1 if loans has no sub-grades."""
    if not {"grade", "sub_grade"} <= set(loans):
        return 1
    return len(loans["sub_grade"].cat.categories) // len(loans["grade"].cat.categories)


def get_sub_grade_indices(loans: pd.DataFrame, sub_grades_per_grade: int | None = None) -> Array:
    """Return each loan's sub-grade index, 0 for the safest. A loan with only a grade gets its middle sub-grade."""
    indices, sub_grade_count = np.full(len(loans), np.nan), sub_grades_per_grade or count_sub_grades_per_grade(loans)
    for name, width in {"grade": sub_grade_count, "sub_grade": 1}.items():
        if name in loans and (name == "grade" or sub_grade_count > 1):
            codes = loans[name].cat.codes.to_numpy(np.int16)
            indices = np.where(codes >= 0, codes * width + width // 2, indices)
    return indices


def _compute_bin_shares(sample: Array, edges: list[float]) -> Array:
    return np.bincount(np.searchsorted(edges, sample), minlength=len(edges) + 1) / max(len(sample), 1)


def _sample_observed(values: Array) -> Array:
    return subsample_rows(values[~np.isnan(values)], 50_000)
