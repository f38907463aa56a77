"""What a training run will do with each loan, before it starts."""

import numpy as np
import pandas as pd

from lcmodels.evaluation.splits import split_book
from lcmodels.formatting import format_count
from lcmodels.loans.book import Book
from lcmodels.loans.columns import get_column_label
from lcmodels.loans.dates import format_issue_period
from lcmodels.loans.maturity import is_observed
from lcmodels.loans.survival import count_observed_months
from lcmodels.models.base import Settings
from lcmodels.models.registry import CASHFLOW, MODEL_SPECS
from lcmodels.preprocessing.exclusion import resolve_excluded_columns
from lcmodels.preprocessing.extras import EXTRAS, validate_extras
from lcmodels.reports.tables import BLANK, build_table, describe_overrides
from lcmodels.training.settings import validate_settings
from lcmodels.training.trainer import select_trainable_models


def describe_plan(book: Book, settings: Settings) -> str:
    """Describe the models and every setting that is not the default.

    Raises InputError for settings that training would reject. book must hold the text columns that they need.
    """
    validate_settings(settings)
    trainable_names = select_trainable_models(book, settings)
    first, *others = (name for name in MODEL_SPECS if name in trainable_names)
    excluded, overrides = resolve_excluded_columns(book, settings.exclude), describe_overrides(settings)
    validate_extras(settings.extras, list(book.loans), excluded, book.file_names)
    summary = f"{MODEL_SPECS[first].title} will rank listings"
    if first == CASHFLOW:
        is_usable = is_observed(book.loans) & (count_observed_months(book.loans, book.lender.servicing) > 0)
        summary = (
            f"The cash-flow model will rank listings. It is trained on {is_usable.sum():,} loans: all those with "
            "enough payment history, open ones included"
        )
    sentences = {
        f"{summary}.": True,
        f"The file also gets {format_count(len(others), 'other model')}, for comparison.": others,
        f"Recipe: {settings.recipe}.": settings.recipe != "standard",
        f"Excluded: {'; '.join(map(get_column_label, excluded))}.": excluded,
        f"Added: {', '.join(EXTRAS[name].title for name in settings.extras)}.": settings.extras,
        f"Model settings: {overrides}.": overrides,
        f"Seed: {settings.seed}.": settings.seed,
        f"Tuning is on, for up to {settings.tune_seconds:,} seconds.": settings.tune,
        "These loans are simulated.": book.simulated,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def build_split_table(book: Book, settings: Settings) -> pd.DataFrame:
    """Return the part that each of the book's loans has in the holdout test. The rows sum to the last."""
    split = split_book(book, settings)
    is_other = ~np.any(list(split.masks.values()), axis=0)
    is_immature = is_other & is_observed(book.loans)
    masks = {
        "Holdout test: training loans": split.train,
        "Holdout test: test loans": split.test,
        "Later vintages, tested separately: only their shorter terms have matured": split.later,
        "Not tested: their term has not ended": is_immature,
        "Not used: off-policy, or without a usable outcome": is_other & ~is_immature,
        "All loans": np.ones(len(is_other), dtype=bool),
    }
    dates = book.loans[book.loans.columns.intersection(["issue_d", "list_d"])]
    return build_table(
        {
            f"Holdout test, split {split.method_description}": label,
            "Loans": f"{mask.sum():,}",
            "Issued": format_issue_period(dates[mask]) or BLANK,
        }
        for label, mask in masks.items()
        if mask.any()
    )
