"""Reading an arbitrary table with a target column, or unlabelled rows with the same columns to rank."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_count, format_truncated_list
from lcmodels.io.parsing.cleaning import EncodedText, clean_ids
from lcmodels.io.parsing.column_names import ID_NAME, is_identifier, is_post_origination_column, is_text
from lcmodels.io.parsing.merging import merge_books
from lcmodels.io.parsing.sheet_reader import NotLoansError, SheetReader, read_books
from lcmodels.io.parsing.targets import Labels, resolve_target
from lcmodels.io.parsing.unsupported_formats import reject_payment_history
from lcmodels.io.tabular.cells import (
    MISSING_VALUE_TOKENS,
    has_decimal_commas,
    is_blank,
    parse_numbers,
    read_column_text,
)
from lcmodels.io.tabular.opener import TableInput
from lcmodels.loans.book import Book, Target, append_columns
from lcmodels.loans.columns import (
    CUSTOM_PREFIX,
    UnusedReason,
    find_column,
    normalize_name,
    split_words,
    strip_custom_prefix,
)
from lcmodels.loans.identity import find_duplicate_rows
from lcmodels.progress import ProgressCallback, ignore_progress

type FeatureKinds = dict[str, bool]  # name of a feature in the book -> whether it is categorical

_RAW_TARGET = "outcome"  # the target's column in a book, until its values are converted to labels
_MISSING_CATEGORIES = set(MISSING_VALUE_TOKENS) - {"none"}  # "none" is a valid category


def parse_labelled_table(
    inputs: Iterable[TableInput],
    target: str | None,
    default_value: str | None = None,
    feature_kinds: FeatureKinds | None = None,
    score_columns: Sequence[str] = (),
    progress: ProgressCallback = ignore_progress,
) -> Book:
    """Read tables as one book: labelled rows to train or test on or, without a target, rows to rank.

    Args:
        target: The name of the outcome column.
        default_value: The target's value that means default; inferred if None.
        feature_kinds: The features that a model reads; inferred if None.
        score_columns: The names of the columns with the user's own scores.
    """
    expected_names = {
        normalize_name(name) for name in [*map(strip_custom_prefix, feature_kinds or {}), target or ""]
    } - {""}
    read_sheet = partial(_read_sheet, target=target, kinds=feature_kinds)
    books = read_books(inputs, lambda name: normalize_name(name) in expected_names, read_sheet, score_columns, progress)
    books = [_align_column_names(book, reference=books[0]) for book in books]
    _reconcile_dtypes(books)
    if target is None:
        return merge_books(books)
    counts = pd.concat([book.loans[_RAW_TARGET].value_counts() for book in books])
    counts = counts.groupby(counts.index.astype(str)).sum()
    file_names = format_truncated_list([book.file_names[0] for book in books])
    labels, definition = resolve_target(counts, target, default_value, file_names)
    report = books[0].files[0]
    unused_columns = {column.name for name in report.columns_left_out if (column := find_column(name))}
    if np.isnan(list(labels.values())).any() and default_value is None and {"issue_d", "total_pymnt"} <= unused_columns:
        raise InputError(
            f"{report.name} is a history with open loans, whose dates and payments say which outcomes can be trusted. "
            "Load it with no target."
        )
    if default_value is not None and "," in definition.other:
        report.notes.append(
            f"In the column {target}, these count as defaults: {definition.default_means}; as repaid: "
            f"{definition.other}."
        )
    book = merge_books([_apply_labels(book, labels, definition) for book in books])
    features = [name for name in book.loans if name.startswith(CUSTOM_PREFIX)]
    is_duplicate = find_duplicate_rows(book.loans, features, "defaulted")
    loans = book.loans[~is_duplicate].reset_index(drop=True) if is_duplicate.any() else book.loans
    return replace(book, loans=loans, duplicate_count=int(is_duplicate.sum()))


def _read_sheet(reader: SheetReader, target: str | None, kinds: FeatureKinds | None) -> Book:
    sheet = reader.sheet
    reject_payment_history(sheet)
    decimal_comma = has_decimal_commas(reader.head.head(50))
    keys: dict[str, str] = {}  # column name in the book -> column key in the sheet
    if target is not None:
        if (key := reader.find_column_index(target)) is None:
            column_names = format_truncated_list(sheet.header, 8)
            raise NotLoansError(f"{sheet.name} has no column named {target}. It has {column_names}.")
        keys[_RAW_TARGET] = key
    reserved_keys = {*keys.values(), *map(reader.find_column_index, reader.extra)}
    candidates = {str(index): name for index, name in enumerate(sheet.header) if str(index) not in reserved_keys}
    sample = reader.head.unique(maintain_order=True)  # duplicate rows would make ids look like categories
    identifier_keys = [key for key, name in candidates.items() if is_identifier(name, sample[key])]
    if id_keys := [key for key in identifier_keys if ID_NAME.search(candidates[key])]:
        keys["id"] = max(id_keys, key=lambda key: "id" in split_words(candidates[key]).split())
    if kinds is None:
        kinds = _select_features(reader, candidates, identifier_keys, decimal_comma)
    keys |= {name: key for name in kinds if (key := reader.find_column_index(strip_custom_prefix(name))) is not None}
    if sum(name in keys for name in kinds) < max(len(kinds) / 2, 0 if reader.extra else 1):
        missing_columns = format_truncated_list([strip_custom_prefix(name) for name in kinds if name not in keys])
        raise NotLoansError(
            f"{sheet.name} lacks most of the columns that the model needs: {missing_columns or 'any to learn from'}."
        )

    number_types = {keys[name]: pl.Float64 for name in kinds if name in keys and not kinds[name]}
    text_types = {
        key: pl.String if name == "id" else pl.Categorical for name, key in keys.items() if key not in number_types
    }
    cells = reader.read_columns(number_types, text_types)
    values: dict[str, Any] = {}
    for name, key in keys.items():
        if key in number_types:
            values[name] = cells.numbers[key]
            values[name][np.isinf(values[name])] = np.nan
        elif name == "id":
            values[name] = clean_ids(cells.texts[key])
        else:
            values[name] = _parse_categories(cells.texts[key], decimal_comma, is_target=name == _RAW_TARGET)
    reader.check_cells(values, keys)
    return Book("table", reader.build_frame(values, {}), [reader.report])


def _parse_categories(column: pl.Series, decimal_comma: bool, is_target: bool) -> pd.Categorical:
    text = EncodedText(column)
    levels = [level.casefold() for level in text.distinct_texts]
    levels = _unify_spellings(
        levels, np.bincount(text.expand_values(np.arange(len(levels) + 1)), minlength=len(levels))
    )
    missing_tokens = _MISSING_CATEGORIES
    if is_target:  # 1, 1.0 and 1,00 are one value
        numbers = parse_numbers(pl.Series(levels, dtype=pl.String), decimal_comma)
        levels = [level if number is None else f"{number:z.15g}" for level, number in zip(levels, numbers, strict=True)]
        if numbers.n_unique() > 2:
            missing_tokens = set(MISSING_VALUE_TOKENS)
    return text.to_categorical([None if level in missing_tokens else level for level in levels])


def _unify_spellings(levels: list[str], counts: Array) -> list[str]:
    """Replace levels that differ only in a trailing period with the most frequent of them."""
    canonical = {levels[index].rstrip("."): levels[index] for index in np.argsort(counts[: len(levels)], kind="stable")}
    return [canonical[level.rstrip(".")] for level in levels]


def _select_features(
    reader: SheetReader, candidates: dict[str, str], identifier_keys: list[str], decimal_comma: bool
) -> FeatureKinds:
    """Return the features among candidates (key -> column name), and report why each other column is unused."""
    kinds, unused_columns = {}, reader.report.columns_left_out
    for key, name in candidates.items():
        cells = reader.head[key].filter(~is_blank(reader.head[key]))
        is_categorical = is_text(cells, decimal_comma)
        if key in identifier_keys:
            unused_columns[name or "(unnamed)"] = UnusedReason.IDENTIFIER
        elif is_post_origination_column(name):
            unused_columns[name] = UnusedReason.AFTER_ISSUE
        elif is_categorical and cells.n_unique() > max(0.5 * len(cells), 20):
            unused_columns[name] = UnusedReason.TEXT_OR_IDENTIFIER
        elif CUSTOM_PREFIX + name in kinds:
            raise InputError(f"{reader.sheet.name} has two columns named {name}. Rename or remove one of them.")
        elif cells.is_empty():  # blank in the sample, so read further
            cells = read_column_text(reader.sheet, key, 100_000).drop_nulls().unique()
            kinds[CUSTOM_PREFIX + name] = is_text(cells, decimal_comma)
        else:
            kinds[CUSTOM_PREFIX + name] = is_categorical
    return kinds


def _align_column_names(book: Book, reference: Book) -> Book:
    """Rename columns to their spelling in reference, such as INCOME to Income."""
    names = {normalize_name(name): name for name in reference.loans if name not in book.loans}
    renames = {name: names.pop(normalize_name(name), name) for name in book.loans if name not in reference.loans}
    return replace(book, loans=book.loans.rename(columns=renames))


def _reconcile_dtypes(books: list[Book]) -> None:
    """Where a column is categorical in one book and numeric in another, drop the latter if blank; otherwise raise."""
    categorical_in = {name: book for book in books for name in book.loans if book.loans[name].dtype == "category"}
    for book in books:
        for name in categorical_in.keys() & set(book.loans.select_dtypes("number")):
            if book.loans[name].notna().any():
                raise InputError(
                    f"The column {strip_custom_prefix(name)} holds numbers in {book.file_names[0]} and words in "
                    f"{categorical_in[name].file_names[0]}. Write it the same way in both."
                )
            del book.loans[name]


def _apply_labels(book: Book, labels: Labels, target: Target) -> Book:
    """Replace the raw target column with numeric labels, and drop the rows that have a stray target value."""
    raw_target, report = book.loans[_RAW_TARGET], book.files[0]
    label_by_code = np.array([*(labels.get(value, np.nan) for value in raw_target.cat.categories), np.nan])
    values = label_by_code[raw_target.cat.codes]
    columns = {"defaulted": np.sign(values), "loss": values} if target.is_loss else {"defaulted": values}
    loans = append_columns(book.loans.drop(columns=_RAW_TARGET), columns)
    is_recognized = raw_target.isin(list(labels)).to_numpy()
    if (is_stray := raw_target.notna().to_numpy() & ~is_recognized).any():
        examples = format_truncated_list(list(raw_target[is_stray].unique()), 3)
        report.rows_left_out[f"a stray value of {target.column} ({examples})"] = int(is_stray.sum())
        report.loans -= int(is_stray.sum())
        loans = loans[~is_stray].reset_index(drop=True)
    if (is_open := is_recognized & np.isnan(values)).any():
        examples = format_truncated_list(list(raw_target[is_open].unique()), 3)
        report.notes.append(
            f"{format_count(is_open.sum(), 'loan')} had not finished ({examples}), so have no outcome to learn from. "
            "Among recent loans, those that have finished are not a fair sample."
        )
    return replace(book, loans=loans, target=target)
