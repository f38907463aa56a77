"""Reading files or data frames into a book. Nothing here caches or writes."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
lazy import pandas as pd
lazy import polars as pl

from lcmodels.exceptions import InputError, Remedy
from lcmodels.io.lender_lookup import add_mapping_location_to_errors, find_lender, resolve_model_lender
from lcmodels.loans.book import Book
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.maturity import MATURITY_COLUMN
from lcmodels.progress import ProgressCallback, ignore_progress
lazy from lcmodels.io.parsing.labelled_tables import parse_labelled_table
lazy from lcmodels.io.parsing.loan_files import parse_loans

type Frame = pd.DataFrame | pl.DataFrame | pl.LazyFrame


class ReadOptions(Struct, frozen=True, kw_only=True):
    """How to interpret input tables. With `target` or `kinds` they are labelled tables, otherwise loan files.

    Attributes:
        target: The outcome column of a labelled table.
        default_value: The value of `target` that means default.
        as_listing: Whether to drop everything that is known only after issue.
        kinds: (column name, is categorical) for each column of a labelled table that a model reads.
        extra: Column names of the user's own scores.
        lender: A lender's name, a mapping file's path, or a Lender. None detects it from the column names.
        model_lender: The lender of the model that will score the loans, which detection tries first.
        texts: Free-text columns to read as well: "emp_title", "desc".
    """

    target: str | None = None
    default_value: str | None = None
    as_listing: bool = False
    kinds: tuple[tuple[str, bool], ...] | None = None
    extra: tuple[str, ...] = ()
    lender: str | Lender | None = None
    model_lender: Lender | None = None
    texts: tuple[str, ...] = ()


def read_book(
    inputs: Iterable[str | Path | Frame],
    options: ReadOptions,
    mapping_paths: Sequence[Path] = (),
    progress: ProgressCallback = ignore_progress,
    assigned: Mapping[Path, Lender] = {},
) -> Book:
    """Read files and frames into one book.

    mapping_paths are the user's saved mappings, which detection also tries. assigned gives, by resolved path, the one
    to use if several fit that file.
    """
    tables = [Path(item) if isinstance(item, str | Path) else _validate_frame(item) for item in inputs]
    if options.target is None and options.default_value is not None:
        raise InputError(
            "A default value is a value of the target column. Name that column too.", remedies=[Remedy.TARGET]
        )
    if options.target is None and options.kinds is None:
        model_lender, saved_lenders = resolve_model_lender(options.model_lender, mapping_paths)
        with add_mapping_location_to_errors(options.lender, mapping_paths):
            return parse_loans(
                tables,
                as_listing=options.as_listing,
                lender=find_lender(options.lender, mapping_paths) if options.lender else None,
                model_lender=model_lender,
                saved=saved_lenders,
                assigned=assigned,
                extra=options.extra,
                texts=options.texts,
                progress=progress,
            )
    if options.lender:
        raise InputError(
            "A labelled table is read by its target column alone. Leave out the lender.", remedies=[Remedy.LENDER]
        )
    kinds = dict(options.kinds) if options.kinds else None
    return parse_labelled_table(tables, options.target, options.default_value, kinds, options.extra, progress)


def _validate_frame(frame: object) -> Frame:
    """Return frame if it is a data frame of raw loans; raise InputError otherwise."""
    if not isinstance(frame, pd.DataFrame | pl.DataFrame | pl.LazyFrame):
        raise InputError(f"Loans cannot be read from a {type(frame).__name__}. Give a file's name or a data frame.")
    if isinstance(frame, pd.DataFrame) and is_book_frame(frame):
        raise InputError(
            "This frame is a book's own loans, which are cleaned already and would be misread. Pass the book or, for "
            "a part of it, book[mask]."
        )
    return frame


def is_book_frame(frame: pd.DataFrame) -> bool:
    """Return whether frame has columns and dtypes that only `Book.loans` has."""
    has_outcome_columns = (
        MATURITY_COLUMN in frame and "defaulted" in frame and frame[MATURITY_COLUMN].dtype == "category"
    )
    return has_outcome_columns or ("row" in frame and frame["row"].dtype == "int32")
