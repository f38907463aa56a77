"""Features of custom columns: those of a table or a lender that are not in our column table.

Their meaning is unknown, so a missing value may predict risk, a number such as -9999 may be a missing-value code, and
an outlier may be a million times the median.
"""

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.preprocessing.encoder import (
    MAX_DENSE_LEVELS,
    CategoricalFeature,
    MissingIndicator,
    NumericFeature,
    VariableValues,
)
from lcmodels.preprocessing.variables import Variable, fit_variable

MIN_ROW_COUNT = 5  # for a level, a code or a missing value to get a feature
_LARGE_TABLE_ROW_COUNT = 200_000  # Above this, indicators for hundreds of levels take too much memory.
_MAX_CODES_PER_TAIL = 3  # such as a credit bureau's -7, -8 and -9
_ALL_NINES = [10**digit_count - 1 for digit_count in range(3, 13)]


def fit_custom_variable(sample: pd.DataFrame, name: str, row_count: int) -> Variable:
    """Fit a variable on a sample of a table of row_count rows, with level limits that suit the table's size."""
    min_level_count = int(np.clip(row_count // 500, MIN_ROW_COUNT, 20))
    max_levels = MAX_DENSE_LEVELS if row_count > _LARGE_TABLE_ROW_COUNT else 3 * MAX_DENSE_LEVELS
    return fit_variable(sample, name, min_level_count=min_level_count, max_levels=max_levels, as_age=True)


def fit_custom_numeric_feature(name: str, values: Array) -> NumericFeature:
    """Return a monotonic feature that clips missing-value codes to the valid range and compresses long tails."""
    valid = values[np.isfinite(values) & ~np.isin(values, find_missing_value_codes(values))]
    low, first_decile, median, ninth_decile, high = np.quantile(valid, [0.002, 0.1, 0.5, 0.9, 0.998]).tolist()
    if low == high:  # The column is nearly constant.
        low, high = float(valid.min()), float(valid.max())
    width = ninth_decile - first_decile or high - low or 1.0
    fill_value = float(np.clip(valid, first_decile, ninth_decile).mean())
    return NumericFeature(name, "plain", low, high, [fill_value], mean=0.0, scale=1.0, asinh_params=(median, width))


def fit_custom_categorical_features(variable: Variable) -> list[CategoricalFeature]:
    """Return the levels in groups of at most MAX_DENSE_LEVELS, because trees read only dense indicators."""
    shares = np.array(variable.shares[1:])
    groups = np.split(np.arange(len(shares)), range(MAX_DENSE_LEVELS, len(shares), MAX_DENSE_LEVELS))
    return [CategoricalFeature(variable.name, c.tolist(), shares[c].tolist(), [1.0] * len(c)) for c in groups]


def fit_missing_indicators(variables: list[Variable], values: VariableValues) -> list[MissingIndicator]:
    """Return an indicator for each variable's missing values and for each of its codes, without duplicates."""
    indicators_by_mask: dict[bytes, MissingIndicator] = {}
    for variable in variables:
        codes = find_missing_value_codes(values[variable.name]) if variable.levels is None else []
        for code in [None, *codes]:
            mask = MissingIndicator(variable.name, code, share=0).get_mask(values)
            if MIN_ROW_COUNT <= mask.sum() <= len(mask) - MIN_ROW_COUNT:
                indicator = MissingIndicator(variable.name, code, float(mask.mean()))
                indicators_by_mask.setdefault(np.packbits(mask).tobytes(), indicator)
    return list(indicators_by_mask.values())


def find_missing_value_codes(values: Array) -> list[float]:
    """Return the repeated integers in either tail of a column that are separated from its other values.

    A false positive loses no information, because each code gets an indicator.
    """
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    is_repeated_integer = (counts > 1) & (distinct == np.rint(distinct))
    codes: list[float] = []
    for step in (1, -1):  # the lower tail, then the upper tail
        mask = ~np.isin(distinct, codes)
        ordered, is_candidate = distinct[mask][::step], is_repeated_integer[mask][::step]
        for size in range(min(_MAX_CODES_PER_TAIL, len(ordered) - 2), 0, -1):
            if is_candidate[:size].all() and _is_separated(ordered[:size], ordered[size:]):
                codes += ordered[:size].tolist()
                break
    return sorted(codes)


def _is_separated(tail: Array, body: Array) -> bool:
    """Return whether the tail is far from the body, consists of nines, or holds the only negative values."""
    is_far = abs(tail[-1] - body[0]) > 2 * np.ptp(np.quantile(body, [0.05, 0.95]))
    return bool(is_far or np.isin(np.abs(tail), _ALL_NINES).all() or tail.max() < 0 <= body.min())
