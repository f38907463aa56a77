"""Fitting a user's scikit-learn classifier or regressor on loans, with listing-time inputs only."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError, validate_parameter
from lcmodels.formatting import format_truncated_list
from lcmodels.loans.book import Book
from lcmodels.loans.columns import select_listing_columns, strip_custom_prefix
from lcmodels.loans.dates import get_listing_months, to_month_numbers
from lcmodels.loans.maturity import is_observed
from lcmodels.loans.payments import compute_nar
from lcmodels.models.base import Scores
from lcmodels.preprocessing.extras import EXTRAS
from lcmodels.preprocessing.loan_encoder import LoanEncoder
from lcmodels.preprocessing.recipes import RecipeName


class EstimatorAdapter:
    """A clone of estimator, fitted on the finished loans in mask: a classifier on default (1), a regressor on NAR.

    The estimator receives the output of a LoanEncoder, which is numeric and has no missing values. If it contains a
    LoanEncoder or a ColumnTransformer, it receives a frame of the listing-time columns instead.

    Args:
        columns: The feature columns and extras. Default: every listing-time column.
    """

    def __init__(
        self, estimator: Any, book: Book, mask: Array, columns: list[str] | None = None, recipe: RecipeName = "standard"
    ) -> None:
        loans = book.loans[mask]
        if not is_classifier(estimator) and not is_observed(loans).all():
            raise InputError(
                f"{format_truncated_list(book.file_names)} has no payment columns, so a regressor has no NAR to learn. "
                "Use a classifier."
            )
        self._columns = select_listing_columns(book.loans) if columns is None else columns
        steps = estimator.get_params().values()
        self._has_loan_encoder = any(isinstance(step, LoanEncoder) for step in steps)
        self._encoder = None
        if not any(isinstance(step, LoanEncoder | ColumnTransformer) for step in steps):
            self._encoder = LoanEncoder(columns=self._columns, recipe=recipe).fit(book[mask]).encoder_
        target = loans["defaulted"].to_numpy(int) if is_classifier(estimator) else compute_nar(loans)
        self._estimator = clone(estimator).fit(self._prepare_inputs(loans), target)

    def predict(self, loans: pd.DataFrame) -> tuple[Array, Scores]:
        """Return each loan's score, where higher is better, and the outputs that the estimator has."""
        inputs = self._prepare_inputs(loans)
        if not is_classifier(self._estimator):
            nars = np.ravel(self._estimator.predict(inputs)).astype(float)
            return nars, {"expected_return": nars}
        if not hasattr(self._estimator, "predict_proba"):
            return -self._estimator.decision_function(inputs).astype(float), {}
        probability = self._estimator.predict_proba(inputs)[:, 1].astype(float)
        return 1 - probability, {"default_probability": probability}

    def _prepare_inputs(self, loans: pd.DataFrame) -> Array | pd.DataFrame:
        if self._encoder:
            return self._encoder.transform(loans).dense
        if not self._has_loan_encoder:
            return _convert_to_plain_dtypes(loans, self._columns)
        # A LoanEncoder recognizes a cleaned frame by "row", and derives features from the dates and the text columns.
        text_columns = [extra.column for extra in EXTRAS.values() if extra.is_text]
        return loans[loans.columns.intersection([*self._columns, "row", "list_d", "issue_d", *text_columns])]


def validate_estimator(estimator: Any) -> None:
    """Raise InputError unless estimator is an instance of a scikit-learn estimator."""
    if isinstance(estimator, type):
        raise InputError(f"{estimator.__name__} is a class. Pass an instance of it: {estimator.__name__}().")
    is_valid = hasattr(estimator, "get_params") and hasattr(estimator, "fit") and hasattr(estimator, "predict")
    validate_parameter("model", estimator, is_valid, "a CashFlowModel, or a scikit-learn classifier or regressor")


def _convert_to_plain_dtypes(loans: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    """Return columns with dates as months before the listing, and infinity ("never happened") as NaN."""
    date_columns = [name for name in columns if isinstance(loans[name].dtype, pd.PeriodDtype)]
    ages = {name: get_listing_months(loans) - to_month_numbers(loans[name]) for name in date_columns}
    frame = loans[columns].copy().assign(**ages)
    numbers = frame.select_dtypes("number")
    frame[numbers.columns] = numbers.where(np.isfinite(numbers))
    return frame.rename(columns=strip_custom_prefix)
