"""Finding listed loans whose fields contradict each other, so that their scores cannot be trusted."""

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.finance.schedule import compute_installment

INSTALLMENT_TOLERANCE = 0.01  # relative to the stated instalment
_RATE_TOLERANCES = {"sub_grade": 0.04, "grade": 0.08}  # distance from the median rate of the same grade
_MIN_GROUP_SIZE = 3  # so that an outlier cannot be its group's median


def matches_installment(expected: Array, stated: Array, rounding: float = 0) -> Array:
    """Return a mask of the stated instalments within INSTALLMENT_TOLERANCE, plus `rounding` dollars, of expected."""
    return np.abs(expected - stated) <= INSTALLMENT_TOLERANCE * stated + rounding


def find_contradictions(loans: pd.DataFrame, is_issued: bool) -> pd.Categorical:
    """Return a description of each loan's first contradiction; missing for a consistent loan."""

    def get_numbers(name: str) -> Array:
        return loans[name].to_numpy(float) if name in loans else np.full(len(loans), np.nan)

    amount, stated = get_numbers("loan_amnt"), get_numbers("installment")
    expected = amount * compute_installment(get_numbers("int_rate"), get_numbers("term"))
    is_mismatch = ~np.isnan(expected) & ~matches_installment(expected, stated, rounding=0.5)  # Some files omit cents.
    income = np.fmax(get_numbers("annual_inc"), get_numbers("annual_inc_joint"))
    # A joint applicant's own income can be small, and not every file identifies joint applicants.
    is_individual = (loans["application_type"] == "individual").to_numpy() if "application_type" in loans else False
    masks = {
        "its instalment does not follow from its rate, term and amount": (stated > 0) & is_mismatch,
        "its income is less than its payments": (income > 0) & (income < np.where(is_individual, 12, 2) * expected),
        "its range of credit scores runs backwards": get_numbers("fico_range_low") > get_numbers("fico_range_high"),
        "more than its amount is funded": get_numbers("funded_amnt") > amount + 1,
    }
    if not is_issued:  # Over the years of a history, a grade's rate changes too much for this check.
        masks["its rate is far from that of its grade"] = _find_rate_outliers(loans)
    codes = np.select(list(masks.values()), list(range(len(masks))), -1)
    return pd.Categorical.from_codes(codes, list(masks)).remove_unused_categories()


def _find_rate_outliers(loans: pd.DataFrame) -> Array:
    """Compare each rate with its finest grade that has enough loans, allowing for the lender's spread in a grade."""
    scaled_distance = pd.Series(np.nan, loans.index)
    for name in (name for name in _RATE_TOLERANCES if name in loans):
        groups = loans["int_rate"].groupby(loans[name], observed=True)
        distance = (loans["int_rate"] - groups.transform("median")).abs()
        distance = distance.where(groups.transform("size") >= _MIN_GROUP_SIZE)
        scaled_distance = scaled_distance.fillna(distance / np.fmax(_RATE_TOLERANCES[name], 8 * distance.median()))
    return (scaled_distance > 1).to_numpy()
