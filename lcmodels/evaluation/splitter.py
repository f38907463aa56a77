"""VintageWalkForward: the scikit-learn splitter on which every walk-forward backtest is built."""

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, Literal

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from lcmodels.arrays import Array
from lcmodels.evaluation.splits import MIN_CLASS_COUNT, MIN_KNOWN_DEFAULTS, assign_periods, find_first_fit_month
from lcmodels.exceptions import InputError, validate_parameter
from lcmodels.formatting import format_count, format_truncated_list
from lcmodels.loans.book import Book
from lcmodels.loans.dates import format_month, parse_month, to_month_numbers
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.maturity import has_return, is_observed
from lcmodels.loans.payments import get_months_paid
from lcmodels.preprocessing.loan_rows import read_loan_rows

_MAX_MONTH = 1200  # 2070-01. A larger integer is a year that was passed as a month number.
_SEMIANNUAL_MONTHS = 36  # Early in a history, each half-year adds enough data to justify a refit.


class VintageWalkForward(BaseCrossValidator):
    """Walk-forward splitter: each split trains on what was known before a month, and tests until the next such month.

    X is a Book or a raw frame of a loan history with payment columns. Indices are positions in X. Rows that are no
    usable loans, such as duplicates, are in no split.

    Args:
        months: The first test month of each split, such as "2015-01". Default: every January, and every July of the
            first three years, from the first for which the training loans have 50 defaults.
        subset: The loans to train and test on.
            "matured": Finished loans whose term has run out. A training loan's term had run out, and its outcome and
                any recovery were final, before the split's month. Any estimator can use these.
            "finished": The same without the condition on the term. There are more loans, but early defaults and
                payoffs are overrepresented.
            "all": Open loans too. Training rows then hold outcomes from after the split's month, so this is only for
                a CashFlowModel in `walk_forward`, which censors them with as_of.
        lender: The lender of a raw frame. Default: recognized from the column names.

    Example:
        model = make_pipeline(LoanEncoder(), LogisticRegression())
        defaulted = history["loan_status"] != "Fully Paid"
        cross_val_score(model, history, defaulted, cv=VintageWalkForward(), scoring="roc_auc")
    """

    def __init__(
        self,
        months: Sequence[str | int] | None = None,
        *,
        subset: Literal["matured", "finished", "all"] = "matured",
        lender: Lender | None = None,
    ) -> None:
        self.months = months
        self.subset = subset
        self.lender = lender

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        """Yield the training and test indices of each month that has test loans. y and groups are ignored.

        Raises InputError if the history is too short for any split.
        """
        rows = read_loan_rows(X, lender=self.lender)
        book, months = rows.book, self.get_months(rows.book)
        if not (is_testable := self.select_loans(book)).any():
            raise self.make_short_history_error(book)
        split_indices = assign_periods(book, months)
        if not (indices := np.unique(split_indices[is_testable & (split_indices >= 0)])).size:
            raise self.make_short_history_error(book)
        for index in indices:
            yield (
                rows.positions[self.select_loans(book, months[index])],
                rows.positions[is_testable & (split_indices == index)],
            )

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits, which depends on X. y and groups are ignored."""
        validate_parameter("X", X, X is not None, "a loan history, as the number of splits depends on it")
        return sum(1 for _ in self.split(X))

    def get_months(self, book: Book) -> list[int]:
        """Return the months at which a model is fitted, in ascending order, as months since 1970-01.

        Raises InputError if a requested month has too few earlier outcomes.
        """
        is_valid = self.subset in ("matured", "finished", "all")
        validate_parameter("subset", self.subset, is_valid, 'one of "matured", "finished", "all"')
        months = _get_default_months(book) if self.months is None else _parse_months(self.months)
        if self.subset == "all" or not is_observed(book.loans).any():
            return months
        labels = {month: book.loans["defaulted"].to_numpy()[self.select_loans(book, month)] for month in months}
        if self.months is None:
            return [month for month in months if MIN_KNOWN_DEFAULTS <= labels[month].sum() < len(labels[month])]
        for month, defaulted in labels.items():
            default_count, repaid_count = int(np.sum(defaulted == 1)), int(np.sum(defaulted == 0))
            if min(default_count, repaid_count) < MIN_CLASS_COUNT:
                raise InputError(
                    f"Before {format_month(month)}, the {self.subset} loans have "
                    f"{format_count(default_count, 'default')} and {repaid_count:,} repaid; training takes "
                    f"{MIN_CLASS_COUNT} of each. Start months later."
                )
        return months

    def select_loans(self, book: Book, month: float = np.inf) -> Array:
        """Return a mask of the loans that were in subset before month. By default, as of their file's snapshot."""
        loans, servicing = book.loans, book.lender.servicing
        if not (mask := has_return(loans) if self.subset == "matured" else is_observed(loans)).any():
            return mask
        age = month - to_month_numbers(loans["issue_d"])
        if self.subset == "all":
            return mask & (age > 0)
        defaulted = loans["defaulted"].to_numpy(float)
        settlement_lag = np.where(defaulted == 1, max(servicing.default_lag + 1, servicing.recovery_lag), 0)
        is_final = ~np.isnan(defaulted) & (np.maximum(get_months_paid(loans), 1) + settlement_lag < age)
        return mask & is_final & (loans["term"].to_numpy() < age if self.subset == "matured" else True)

    def make_short_history_error(self, book: Book) -> InputError:
        """Return the error for a book that has no split, with the cause and the remedy."""
        file_names = format_truncated_list(book.file_names)
        if not is_observed(book.loans).any():
            return InputError(f"{file_names} has no payment columns, so no return can be measured. Use a full history.")
        if self.months is not None:
            return InputError(f"{file_names} has too few loans to test from months={self.months!r}. Start earlier.")
        alternative = ', or use VintageWalkForward(subset="finished")' if self.subset == "matured" else ""
        scope = " among matured loans" if self.subset == "matured" else ""
        return InputError(
            f"A walk-forward needs a date by which {MIN_KNOWN_DEFAULTS} defaults were known{scope}, with loans after "
            f"it, and {file_names} has none. Add loans from more years{alternative}."
        )


def _get_default_months(book: Book) -> list[int]:
    """Return each January, and each July of the first three years, that starts a period with loans."""
    if (first_month := find_first_fit_month(book)) is None:
        return []
    is_usable = is_observed(book.loans)
    candidates = range(first_month, int(to_month_numbers(book.loans["issue_d"])[is_usable].max()) + 1, 6)
    months = [month for month in candidates if month % 12 == 0 or month < first_month + _SEMIANNUAL_MONTHS]
    return [months[index] for index in np.unique(assign_periods(book, months)[is_usable]) if index >= 0]


def _parse_months(months: Sequence[str | int]) -> list[int]:
    """Return the distinct month numbers in ascending order. An integer is taken as a month number."""
    items = months if isinstance(months, list | tuple | range | np.ndarray) else [None]
    numbers = [int(item) if isinstance(item, Integral) else parse_month(str(item)) for item in items]
    is_valid = all(number is not None and number < _MAX_MONTH for number in numbers)
    validate_parameter("months", months, is_valid, 'a list of months, such as ["2015-01", "2016-01"]')
    return sorted({number for number in numbers if number is not None})
