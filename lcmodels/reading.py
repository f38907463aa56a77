"""The Python API's readers. They are apart from api.py so that reading imports no model."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs

from lcmodels.exceptions import InputError, validate_boolean
from lcmodels.io.reader import Frame, read_book
from lcmodels.loans.book import Book
from lcmodels.loans.lenders.lender import Lender
from lcmodels.workspace.books import BookSource, make_source_for_model
from lcmodels.workspace.mappings import get_assigned_lenders, list_mapping_files
lazy from lcmodels.training.bundle import ModelBundle

type Loans = str | Path | Frame | Iterable[str | Path | Frame]
type LenderReference = str | Path | Lender | None


def read_loans(
    files: Loans,
    target: str | None = None,
    default_value: str | int | None = None,
    extra: Iterable[str] = (),
    lender: LenderReference = None,
    texts: Iterable[str] = (),
    *,
    cache: bool = True,
) -> Book:
    """Read histories, listings or holdings or, with a target, any labelled table.

    Args:
        files: A path, a pandas or Polars frame, or a list of them. A frame is read as its CSV would be.
        target: The outcome column of a labelled table: two values, loan statuses, or a loss that is 0 if repaid.
        default_value: The value of target that means default, if it cannot be inferred.
        extra: Column names of your own scores. Each becomes the column "score:" + name, and is never a feature.
        lender: A built-in lender's or saved mapping's name, a mapping file, or a Lender. None detects it.
        texts: Free-text columns to read as well, for models that use them: "emp_title", "desc".
        cache: Whether to use the workspace's disk cache for files. With False, nothing is written to the workspace.

    Returns:
        A Book, whose `loans` frame has one row a loan. Rates are fractions and amounts are dollars.
    """
    validate_boolean("cache", cache)
    source = BookSource(
        (),
        target=target,
        default_value=None if default_value is None else str(default_value),
        texts=_to_tuple(texts),
    )
    return _read_inputs(files, source, extra, lender, cache)


def read_listings(files: Loans, model: ModelBundle, lender: LenderReference = None) -> Book:
    """Read loans for a model to rank, ignoring every column that is known only after issue.

    Args:
        files: A path, a pandas or Polars frame, or a list of them.
        model: The model from `train` or `load_model` that will rank them.
        lender: As in `read_loans`. None tries the model's lender first.

    Returns:
        A Book to pass to `rank`.
    """
    return as_book(files, model, to_rank=True, lender=lender)


def as_book(
    loans: Book | Loans,
    model: ModelBundle | None = None,
    to_rank: bool = False,
    extra: Iterable[str] = (),
    lender: LenderReference = None,
) -> Book:
    """Return a Book unchanged, or read files and frames as model needs them: with outcomes, unless to_rank."""
    if isinstance(model, str | Path):
        raise InputError(f"{model} is a name, not a model. Open it first, with load_model.")
    if isinstance(loans, Book):
        if not len(loans):
            raise InputError("The book has no loans. Select at least one.")
        return loans
    source = BookSource((), as_listing=to_rank) if model is None else make_source_for_model(model, (), to_rank)
    return _read_inputs(loans, source, extra, lender, use_cache=True)


def _read_inputs(
    loans: Loans, source: BookSource, extra: Iterable[str], lender: LenderReference, use_cache: bool
) -> Book:
    """Read loans with source's options, plus extra and lender. Only inputs that are all paths can be cached."""
    is_single = isinstance(loans, str | bytes) or hasattr(type(loans), "dtypes")  # Strings and frames are iterable.
    items: list[Any] = list(loans) if isinstance(loans, Iterable) and not is_single else [loans]
    items = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]
    source = structs.replace(source, extra=_to_tuple(extra), lender=str(lender) if isinstance(lender, Path) else lender)
    are_paths = all(isinstance(item, str) for item in items)
    if are_paths and use_cache:
        return structs.replace(source, files=tuple(items)).open()
    assigned = get_assigned_lenders(item for item in items if isinstance(item, str))
    book = read_book(items, source, list_mapping_files(), assigned=assigned)
    return replace(book, paths=tuple(str(Path(item).resolve()) for item in items)) if are_paths else book


def _to_tuple(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
