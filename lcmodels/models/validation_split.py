"""The validation split of the training loans, on which hyperparameters and a blend's weights are selected."""

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.loans.dates import get_listing_months
from lcmodels.models.base import Settings
from lcmodels.preprocessing.recipes import RECIPES

_VALIDATION_SHARE = 0.25
_MIN_CLASS_COUNT = 5


def split_validation_set(loans: pd.DataFrame, settings: Settings) -> tuple[Array, bool]:
    """Return a mask of a quarter of the loans, and whether those are the latest loans.

    They are the latest if the holdout split is by time and both parts get 5 loans of each class. Otherwise they are a
    stratified random sample.
    """
    is_default, months = loans["defaulted"].to_numpy() == 1, get_listing_months(loans)
    order = np.random.default_rng(settings.seed).permutation(len(loans))
    is_by_time = settings.test_from or (settings.split or RECIPES[settings.recipe].split) == "later"
    if is_by_time and np.ptp(months) > 0:
        is_latest = _mask_tail(order[np.argsort(months[order], kind="stable")], len(loans))
        if np.bincount(2 * is_latest + is_default, minlength=4).min() >= _MIN_CLASS_COUNT:
            return is_latest, True
    return _mask_tail(order[is_default[order]], len(loans)) | _mask_tail(order[~is_default[order]], len(loans)), False


def _mask_tail(indices: Array, loan_count: int) -> Array:
    """Return a mask over all loans of the last _VALIDATION_SHARE of indices."""
    return np.isin(np.arange(loan_count), indices[round((1 - _VALIDATION_SHARE) * len(indices)) :])
