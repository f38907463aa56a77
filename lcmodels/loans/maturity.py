"""Maturity classes, which determine the analyses that a loan is eligible for."""

from enum import StrEnum

import numpy as np
import pandas as pd

from lcmodels.arrays import Array

MATURITY_COLUMN = "standing"  # the documented name of the column and of the JSON key
PAYMENT_COLUMNS = ["issue_d", "term", "int_rate", "loan_amnt", "total_pymnt", "last_pymnt_d"]


class Maturity(StrEnum):
    """A loan's maturity class. The values are documented output; the order is that of the column's categories."""

    MATURED = "matured"  # the vintage has run its term: the loan has a label and a realized return
    IMMATURE = "not yet matured"  # right-censored: only the months observed so far count
    UNDATED_CLOSED = "finished, maturity unknown"  # the file has no payment dates: a label, but no return
    UNDATED_OPEN = "open, in a file without payment dates"
    SELECTION_BIASED = "not yet matured, in a file cut down to finished loans"
    OFF_POLICY = "did not meet the credit policy, so could not be bought today"


def has_return(loans: pd.DataFrame) -> Array:
    """Return a mask of the loans with a realized return, which only matured vintages have."""
    return _select_with_payments(loans, {Maturity.MATURED})


def is_observed(loans: pd.DataFrame) -> Array:
    """Return a mask of the loans, open or closed, whose payment history so far is an unbiased sample."""
    return _select_with_payments(loans, {Maturity.MATURED, Maturity.IMMATURE})


def _select_with_payments(loans: pd.DataFrame, maturities: set[Maturity]) -> Array:
    if not {*PAYMENT_COLUMNS, MATURITY_COLUMN} <= set(loans):
        return np.zeros(len(loans), dtype=bool)
    # last_pymnt_d is not required: it is missing for a loan that never paid.
    masks = [loans[name].notna().to_numpy() for name in PAYMENT_COLUMNS[:-1]]
    is_selected = np.array([maturity in maturities for maturity in Maturity])
    return np.all([*masks, is_selected[loans[MATURITY_COLUMN].cat.codes]], axis=0)
