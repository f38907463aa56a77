"""Extras: optional features from the borrower's text and from external data."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec import Struct

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError
from lcmodels.finance.series.regional import get_unemployment_rate, get_zip_income
from lcmodels.formatting import format_truncated_list
from lcmodels.loans.dates import get_listing_months
from lcmodels.preprocessing.text import Vocabulary, extract_pre_issue_description, fit_vocabulary


class ExtraSpec(NamedTuple):
    """An extra's title, and the column that it is derived from."""

    title: str  # Model files store variable names that contain it.
    column: str
    is_text: bool = False


EXTRAS = {
    "job-title": ExtraSpec("Job title", "emp_title", is_text=True),
    "description": ExtraSpec("Description", "desc", is_text=True),
    "zip-income": ExtraSpec("Income by zip code", "zip_code"),
    "unemployment": ExtraSpec("Unemployment", "addr_state"),
}
WORD_SCALE = 0.35  # shared by all words, because standardizing each would give the rarest the most weight
_UNEMPLOYMENT_VARIABLES = ["State's unemployment, %", "Unemployment's rise in a year, points"]


class FittedExtra(Struct):
    """A key of EXTRAS, with its fitted vocabulary if it is text."""

    name: str
    vocabulary: Vocabulary | None = None

    @property
    def column(self) -> str:
        """The column that it is derived from."""
        return EXTRAS[self.name].column

    @property
    def variables(self) -> list[str]:
        """The names of the variables that it adds."""
        title = EXTRAS[self.name].title
        if self.vocabulary:
            return [f"{title} has '{word}'" for word in self.vocabulary.words]
        return _UNEMPLOYMENT_VARIABLES if self.name == "unemployment" else [title]

    def compute_variables(self, loans: pd.DataFrame) -> dict[str, Array]:
        """Return each variable's values, or {} if loans lacks the source column."""
        if self.column not in loans or not self.variables:
            return {}
        return dict(zip(self.variables, self._compute_values(loans), strict=True))

    def _compute_values(self, loans: pd.DataFrame) -> Iterable[Array]:
        if self.vocabulary:
            return self.vocabulary.compute_tf_idf(_get_texts(self.name, loans)).round(2)
        if self.name == "zip-income":
            return [get_zip_income(loans[self.column])]
        months = get_listing_months(loans)
        current, year_ago = (100 * get_unemployment_rate(loans[self.column], months - lag) for lag in (0, 12))
        return np.round([current, current - year_ago], 1)


def get_text_columns(extra_names: Iterable[str]) -> tuple[str, ...]:
    """Return the free-text columns that the reader must load for these extras."""
    names = set(extra_names)
    return tuple(spec.column for name, spec in EXTRAS.items() if spec.is_text and name in names)


def fit_extra(name: str, loans: pd.DataFrame) -> FittedExtra:
    """Fit the extra with this key of EXTRAS on the training loans."""
    return FittedExtra(name, fit_vocabulary(_get_texts(name, loans)) if EXTRAS[name].is_text else None)


def validate_extras(
    names: Iterable[str], columns: Iterable[str], excluded_columns: Iterable[str], file_names: list[str]
) -> None:
    """Raise InputError for an unknown extra, or one whose source column is excluded or not among columns."""
    for name in names:
        if name not in EXTRAS:
            raise InputError(f"There is no extra feature named {name}. Choose from {', '.join(EXTRAS)}.")
        title, column, _ = EXTRAS[name]
        if column in excluded_columns:
            raise InputError(
                f"'{title}' is made from {column}, which is excluded or reveals an excluded column. "
                "Remove the extra or the exclusion."
            )
        if column not in columns:
            raise InputError(
                f"'{title}' is made from {column}, which was not read from {format_truncated_list(file_names)}. "
                "Use a history that has that column, or train without it."
            )


def _get_texts(name: str, loans: pd.DataFrame) -> pd.Series:
    return extract_pre_issue_description(loans) if name == "description" else loans[EXTRAS[name].column]
