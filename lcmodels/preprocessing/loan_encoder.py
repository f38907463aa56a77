"""LoanEncoder: the scikit-learn transformer from loans to a numeric matrix."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError, validate_parameter
from lcmodels.formatting import format_truncated_list
from lcmodels.loans.book import Book
from lcmodels.loans.columns import select_listing_columns
from lcmodels.preprocessing.exclusion import resolve_excluded_columns
from lcmodels.preprocessing.extras import EXTRAS, get_text_columns, validate_extras
from lcmodels.preprocessing.loan_rows import LenderInput, LoanInput, read_loan_rows
from lcmodels.preprocessing.recipes import RECIPES, RecipeName, fit_encoder


class LoanEncoder(TransformerMixin, BaseEstimator):
    """Encode what was known about each loan at listing as a numeric matrix.

    Only columns on the listing-time allow-list become features, so a history can be passed with its outcomes. With
    the standard recipe, a category becomes one indicator per level, and a number x becomes

        (clip(f(x), low, high) - mean) / scale

    where f depends on the column's unit (log(x + 1000) for dollars), and low and high are the 0.2% and 99.8%
    quantiles in training. A missing number takes the training mean of the loan's grade.

    X is a pandas or Polars frame with the lender's own columns, a Book, or rows of `Book.loans`. The output has one
    row per input row, in order. A row that cannot be read, such as one without a rate, is NaN, with a warning.

    Args:
        exclude: Columns that must not become features, in any spelling. Columns that reveal them are dropped too.
        extras: Additional features: "job-title", "description", "zip-income", "unemployment".
        columns: The cleaned columns and extras to encode, in place of exclude and extras. They bypass the allow-list,
            which the reproduction of a published leak requires.
        recipe: "standard", or a paper's preprocessing: "li-han" or "wu".
        lender: A built-in lender's name, a mapping file's path or a Lender. None detects it from the column names.

    Attributes:
        encoder_: The fitted Encoder, as model files store it.
        lender_: The lender of the training loans.

    Example:
        >>> classifier = make_pipeline(LoanEncoder(exclude=["addr_state"]), LogisticRegression())
        >>> classifier.fit(history, history["loan_status"] == "Charged Off").predict_proba(listings)
    """

    def __init__(
        self,
        *,
        exclude: Collection[str] = (),
        extras: Collection[str] = (),
        columns: Collection[str] | None = None,
        recipe: RecipeName = "standard",
        lender: LenderInput = None,
    ) -> None:
        self.exclude = exclude
        self.extras = extras
        self.columns = columns
        self.recipe = recipe
        self.lender = lender

    def fit(self, X: LoanInput, y: Any = None) -> Self:
        """Learn the levels, fill values and scales from the loans of X. y is ignored."""
        book = self.read_training_book(X, as_listing=True)
        self.encoder_ = fit_encoder(book.loans, self.select_columns(book), self.recipe)
        self.lender_ = book.lender
        return self

    def transform(self, X: LoanInput) -> Array:
        """Return a float32 matrix of shape (rows of X, features)."""
        check_is_fitted(self)
        texts = get_text_columns(extra.name for extra in self.encoder_.extras)
        rows = read_loan_rows(
            X, as_listing=True, lender=self.lender, model_lender=self.lender_, texts=texts, deduplicate=False
        )
        features = self.encoder_.transform(rows.align_loans(self.lender_))
        return rows.expand_to_input(np.hstack([features.dense, features.sparse.toarray()]))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the name of each output column. input_features is ignored, as columns are matched by name."""
        check_is_fitted(self)
        return np.array(self.encoder_.feature_names, dtype=object)

    def read_training_book(self, X: LoanInput, *, as_listing: bool) -> Book:
        """Validate the parameters, and return X as a Book with the text columns that the extras need."""
        validate_parameter("recipe", self.recipe, self.recipe in tuple(RECIPES), f"one of {', '.join(RECIPES)}")
        columns = () if self.columns is None else self.columns
        for name, values in {"exclude": self.exclude, "extras": self.extras, "columns": columns}.items():
            is_collection = isinstance(values, Collection) and not isinstance(values, str)
            is_valid = is_collection and all(isinstance(value, str) for value in values)
            validate_parameter(name, values, is_valid, "a list of names")
        is_valid = self.columns is None or not (len(self.exclude) or len(self.extras))
        validate_parameter("columns", self.columns, is_valid, "None if exclude or extras is set")
        texts = get_text_columns([*self.extras, *columns])
        return read_loan_rows(X, as_listing=as_listing, lender=self.lender, texts=texts).book

    def select_columns(self, book: Book) -> list[str]:
        """Return the columns of book, and the extras, that the parameters select."""
        if self.columns is None:
            excluded = resolve_excluded_columns(book, self.exclude)
            validate_extras(self.extras, list(book.loans), excluded, book.file_names)
            allowed = [name for name in select_listing_columns(book.loans) if name not in excluded]
            return [*allowed, *dict.fromkeys(self.extras)]
        if invalid := [name for name in self.columns if name not in book.loans and name not in EXTRAS]:
            raise InputError(f"Got {format_truncated_list(invalid)} in columns; expected columns of X, or extras.")
        return list(self.columns)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.transformer_tags.preserves_dtype = []
        return tags
