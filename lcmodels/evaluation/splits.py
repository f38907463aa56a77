"""Which loans train a model and which test it: the holdout split, and the periods of a walk-forward."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError, Remedy
from lcmodels.formatting import format_count, format_truncated_list
from lcmodels.loans.book import Book, format_target_hint, make_holdings_error
from lcmodels.loans.dates import format_month, get_listing_months, parse_month_argument, to_month_numbers
from lcmodels.loans.maturity import MATURITY_COLUMN, Maturity, has_return, is_observed
from lcmodels.loans.payments import SURVIVAL_COLUMNS
from lcmodels.loans.survival import compute_survival
from lcmodels.models.base import Settings
from lcmodels.preprocessing.recipes import RECIPES

MIN_TRAINING_LOANS = 150
MIN_CLASS_COUNT = 10
MIN_TEST_LOANS = 30
MIN_KNOWN_DEFAULTS = 50
_MAX_TEST_SHARE = 0.7


class SplitMethod(StrEnum):
    """How the test loans were chosen. Model files store the values."""

    TIME = "time"
    RANDOM = "random"


class HoldoutSplit(NamedTuple):
    """Boolean masks over a book's loans, and how they were chosen."""

    train: Array
    test: Array
    later: Array  # Matured loans from months whose longer loans have not matured. They are reported separately.
    learnable: Array  # Every loan, open ones included, that a model may train on without biasing the test.
    method: SplitMethod
    method_description: str  # Completes "Split ...". For display only.

    @property
    def masks(self) -> dict[str, Array]:
        """The masks of the loans to evaluate on, by split name."""
        return {"train": self.train, "test": self.test, "later": self.later}


def select_labelled_loans(book: Book, min_count: int = MIN_TRAINING_LOANS) -> Array:
    """Return a mask of the loans with reliable outcomes, by the strictest criterion that min_count loans meet.

    Raises InputError if the book has no outcomes, or too few.
    """
    loans, file_names = book.loans, format_truncated_list(book.file_names)
    if book.kind == "holdings":
        raise make_holdings_error(book.file_names)
    if book.kind == "listing":
        likely_target = book.files[0].likely_target
        raise InputError(
            f"{file_names} is a listing: its loans have no outcomes to learn from or to test on. Use a history file, "
            f"which has a loan_status column. {format_target_hint(likely_target)}Listings can be ranked.",
            remedies=[Remedy.TARGET] if likely_target else [],
        )
    if book.kind == "table":
        masks = [loans["defaulted"].notna().to_numpy()]
    else:
        criteria = [Maturity.MATURED], [Maturity.MATURED, Maturity.UNDATED_CLOSED]
        masks = [has_return(loans), *(loans[MATURITY_COLUMN].isin(maturities).to_numpy() for maturities in criteria)]
    for mask in masks:
        if mask.sum() >= min_count:
            return mask
    if loans["defaulted"].isna().all():
        raise InputError(f"In {file_names} nothing has finished yet. Add a file with older loans.")
    is_filtered = book.kind == "history" and (loans[MATURITY_COLUMN] == Maturity.SELECTION_BIASED).any()
    bias_note = " The file was cut down to finished loans, which in young vintages is a biased sample."
    raise InputError(
        f"{file_names} has {format_count(masks[-1].sum(), 'finished loan')} in matured vintages: too few to train or "
        f"test on, which takes {min_count}.{bias_note if is_filtered else ''} Add a file with more, or older, loans."
    )


def select_fully_matured_vintages(loans: pd.DataFrame, mask: Array) -> Array:
    """Narrow mask to the issue months in which every term has matured, unless that leaves too few loans."""
    if not {"snapshot", "issue_d", "term"} <= set(loans):
        return mask
    issue_months = to_month_numbers(loans["issue_d"])
    longest_term = loans["term"].groupby(issue_months).max().cummax()  # The longest term offered by each month.
    maturity_months = issue_months + longest_term.reindex(issue_months).to_numpy()
    is_fully_matured = mask & (maturity_months <= to_month_numbers(loans["snapshot"]))
    min_count = np.clip(mask.sum() / 2, MIN_TEST_LOANS, 2 * MIN_TRAINING_LOANS)
    return is_fully_matured if is_fully_matured.sum() >= min_count else mask


def split_book(book: Book, settings: Settings) -> HoldoutSplit:
    """Split by time or at random, as settings or its recipe says. Raise InputError if too few loans are left."""
    recipe, is_labeled = RECIPES[settings.recipe], select_labelled_loans(book)
    if settings.test_from and settings.split == "random":
        raise InputError("A random split has no first test month. Leave out one of the two.")
    if settings.test_from or (settings.split or recipe.split) == "later":
        split = _split_by_time(book.loans, is_labeled, settings.test_from, recipe.test_share)
        random_description = "at random, as the loans do not span enough months to split by time"
    else:
        split, random_description = None, "at random"
    split = split or _split_at_random(is_labeled, recipe.test_share, settings.seed, random_description)
    labels = book.loans["defaulted"].to_numpy()[split.train]
    default_count, repaid_count = int(np.sum(labels == 1)), int(np.sum(labels == 0))
    if min(default_count, repaid_count) < MIN_CLASS_COUNT:
        raise InputError(
            f"The training loans have {format_count(default_count, 'default')} and {repaid_count:,} repaid: too few to "
            f"train on, which takes {MIN_CLASS_COUNT} of each. Add more loans"
            + (" or choose a later first test month." if settings.test_from else ".")
        )
    return split


def find_first_fit_month(book: Book) -> int | None:
    """Return the first January or July by which MIN_KNOWN_DEFAULTS defaults were known, or None if there is none."""
    loans, servicing = book.loans, book.lender.servicing
    if not (is_usable := is_observed(loans)).any():
        return None
    loans = loans.loc[is_usable & (loans["defaulted"].to_numpy() != 0), loans.columns.intersection(SURVIVAL_COLUMNS)]
    survival = compute_survival(loans, servicing)
    exit_months = to_month_numbers(loans["issue_d"]) + survival.months_at_risk
    report_months = np.sort(exit_months[survival.defaulted] + servicing.default_lag)
    if len(report_months) < MIN_KNOWN_DEFAULTS:
        return None
    return int(np.ceil(report_months[MIN_KNOWN_DEFAULTS - 1] / 6) * 6)


def assign_periods(book: Book, months: Sequence[int]) -> Array:
    """Return, for each loan, the index of the last of the ascending months at or before its issue; -1 if none is."""
    issue_months = to_month_numbers(book.loans["issue_d"])
    return np.searchsorted(months, np.nan_to_num(issue_months, nan=-np.inf), side="right") - 1


def _split_at_random(is_labeled: Array, test_share: float, seed: int, description: str) -> HoldoutSplit:
    indices = np.random.default_rng(seed).permutation(np.flatnonzero(is_labeled))
    test = np.zeros_like(is_labeled)
    test[indices[: round(test_share * len(indices))]] = True
    return HoldoutSplit(is_labeled & ~test, test, np.zeros_like(test), ~test, SplitMethod.RANDOM, description)


def _split_by_time(
    loans: pd.DataFrame, is_labeled: Array, test_from: str | None, test_share: float
) -> HoldoutSplit | None:
    """Return None if test_from is not set and no month divides the loans into two large enough parts."""
    months = get_listing_months(loans)
    is_dated = is_labeled & ~np.isnan(months)
    is_testable = select_fully_matured_vintages(loans, is_dated)
    if test_from:
        first_test_month = parse_month_argument(test_from)
        _validate_first_test_month(first_test_month, months[is_dated])
        if np.sum(is_testable & (months >= first_test_month)) < MIN_TEST_LOANS:
            is_testable = is_dated
    else:
        candidates, counts = np.unique(months[is_testable], return_counts=True)
        test_shares = counts[::-1].cumsum()[::-1] / np.maximum(counts.sum(), 1)
        is_valid = (test_shares < _MAX_TEST_SHARE) & (test_shares * counts.sum() >= MIN_TEST_LOANS)
        if not is_valid.any():
            return None
        first_test_month = int(candidates[is_valid][np.abs(test_shares[is_valid] - test_share).argmin()])
    is_earlier = months < first_test_month
    return HoldoutSplit(
        train=is_dated & is_earlier,
        test=is_testable & ~is_earlier,
        later=is_dated & ~is_testable & ~is_earlier,
        learnable=is_earlier,
        method=SplitMethod.TIME,
        method_description=f"by time, testing from {format_month(first_test_month)}",
    )


def _validate_first_test_month(month: int, loan_months: Array) -> None:
    if min(np.sum(loan_months >= month), np.sum(loan_months < month)) < MIN_TEST_LOANS:
        bounds = map(format_month, np.quantile(loan_months, [0, 1])) if len(loan_months) else ["no known month"]
        raise InputError(
            f"Testing from {format_month(month)} leaves too few loans on one side: the matured loans run from "
            f"{' to '.join(bounds)}. Choose a month well inside that range."
        )
