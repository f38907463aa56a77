"""Finding the column that says which open loans are late, so that a tape is never valued as all current by mistake."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from lcmodels.arrays import Array
from lcmodels.formatting import format_truncated_list
from lcmodels.io.parsing.layout import ColumnLocation, Layout
from lcmodels.io.parsing.totals import Values, has_status
from lcmodels.io.tabular.cells import is_blank
from lcmodels.io.tabular.sheet import Sheet
from lcmodels.loans import categories
from lcmodels.loans.aliases import DAYS_PAST_DUE_NAME, DELINQUENCY_BUCKET_NAME, LATE_WORD
from lcmodels.loans.book import FileReport
from lcmodels.loans.columns import split_words
from lcmodels.loans.statuses import CHARGED_OFF, CURRENT, GRACE, LATE, VERY_LATE, parse_days_late, parse_status

_MAX_CHECKED_ROWS = 100_000
# Patterns over split_words(column_name).
_DELINQUENCY_WORD = re.compile(
    rf"\b((days?|months?|amount|is)?{LATE_WORD}(days|amount|status)?|dpd|bucket|age?ing|stage|missed|npl"
    r"|non ?performing|paid (thru|through|to(?! date))|(payment|pay|account|collections?|performance) ?(status|state)"
    r"|since (last )?payment)\b"
)
# The borrower's credit record, a fee or a past maximum does not describe this loan today.
_UNRELATED_WORD = re.compile(
    r"\b(prior|previous|historical|ever|max|worst|accounts|fees?|income|fico|score|since (last )?delinq[a-z]*"
    r"|(last|past) \d+|\d+ ?y[a-z]*)\b"
)
_DESCRIPTIVE_WORD = re.compile(
    r"\b(product|channel|region|country|city|currency|servicer|originator|seller|portfolio|pool|branch|purpose|gender"
    r"|employment|verified|verification|amorti[sz]ation)\b"
)


def add_days_past_due(layout: Layout, head: pl.DataFrame) -> Layout:
    """Return layout with days_past_due located, if one unread column has an unambiguous name and values for it."""
    locations = layout.locations
    if not layout.lender.layouts_vary or "days_past_due" in locations or "out_prncp" not in locations:
        return layout
    indices = [index for index, name in _get_unread_columns(layout).items() if _holds_days_past_due(name, head[index])]
    if len(indices) != 1:
        return layout
    return replace(layout, locations=locations | {"days_past_due": ColumnLocation(indices[0])})


def _holds_days_past_due(column_name: str, cells: pl.Series) -> bool:
    words = split_words(column_name)
    if not DAYS_PAST_DUE_NAME.fullmatch(words) and not DELINQUENCY_BUCKET_NAME.fullmatch(words):
        return False
    texts = [categories.normalize_whitespace(text) for text in cells.filter(~is_blank(cells)).unique()]
    if DAYS_PAST_DUE_NAME.fullmatch(words):
        return sum(parse_days_late(text) is not None for text in texts) > len(texts) / 2
    # In a bucket, a bare number other than 0 could count days, months or stages.
    is_ambiguous = any(re.fullmatch(r"[\d.,]*[1-9][\d.,]*|\d ?(\+|- ?\d)", text) for text in texts)
    return bool(texts) and not is_ambiguous and all(parse_days_late(text) is not None for text in texts)


def check_unread_delinquency(
    values: Values, layout: Layout, sheet: Sheet, row_numbers: Array, report: FileReport
) -> None:
    """Raise InputError if every open loan was read as current while an unread column may say that some are late.

    row_numbers holds the sheet's row number of each loan in values.
    """
    if "days_past_due" in values or has_status(values, GRACE, LATE, VERY_LATE).any():
        return
    is_open = has_status(values, CURRENT)
    if not is_open.any():
        return
    has_status_column = "loan_status" in layout.locations
    # A lender's own export has known columns, and the user has reviewed those of a mapping.
    is_unknown_format = layout.lender.layouts_vary and (not has_status_column or layout.original_lender is not None)
    columns = _get_unread_columns(layout)
    indices = (row_numbers[is_open] - sheet.first_row_number)[:_MAX_CHECKED_ROWS]
    cells = _read_columns(sheet, list(columns), indices) if columns else pl.DataFrame()
    for index, column_name in columns.items():
        texts = cells[index].str.strip_chars().set(is_blank(cells[index]), "").fill_null("")
        if _may_hold_delinquency(split_words(column_name), texts, is_unknown_format):
            examples = format_truncated_list([repr(text[:20]) for text in texts.unique(maintain_order=True).head(4)], 4)
            raise layout.make_error(
                f"{report.name}: the column {column_name} ({examples}) may say which loans are late. It is not read, "
                "so every open loan would count as current. If it does, give the days in a column days_past_due or "
                "the statuses in a column loan_status; if not, remove it.",
                "In a mapping, map it to days_past_due or loan_status under [columns].",
                ["columns"],
            )
    if not has_status_column:
        message = "It has no status or days past due, so every open loan counts as current."
        if columns:
            report.warnings.append(f"{message} Not read: {format_truncated_list(list(columns.values()), 8)}.")
        else:
            report.notes.append(message)


def _get_unread_columns(layout: Layout) -> dict[str, str]:
    """Return the names, by column index, of the columns that the layout neither reads nor knows."""
    used_indices = layout.names_by_index
    known_names = set(layout.header) - set(layout.unknown_columns) if layout.lender.usual_names else set()
    return {
        str(index): column_name
        for index, column_name in enumerate(layout.header)
        if column_name and str(index) not in used_indices and column_name not in known_names
    }


def _read_columns(sheet: Sheet, column_indices: list[str], row_indices: Array) -> pl.DataFrame:
    selection, row_count = pl.col(column_indices).cast(pl.String, strict=False), int(np.max(row_indices)) + 1
    return sheet.read(lambda sheet: sheet.cells.select(selection).head(row_count).collect())[row_indices]


def _may_hold_delinquency(words: str, texts: pl.Series, is_unknown_format: bool) -> bool:
    """words is split_words(column_name); texts holds the open loans' cells, with "" for a missing value."""
    distinct = texts.unique().to_list()
    says_current = (parse_days_late(text) == 0 or text.lower() in ("", "n", "no", "false") for text in distinct)
    if all(says_current) or _UNRELATED_WORD.search(words):
        return False
    statuses = {parse_status(text) for text in distinct[:100]}
    if _DELINQUENCY_WORD.search(words) or statuses & {GRACE, LATE, VERY_LATE, CHARGED_OFF}:
        return True
    if any(re.fullmatch(rf"(?i){LATE_WORD}|(16|31|61|91) ?[-–] ?(30|60|90|120)", text) for text in distinct[:100]):
        return True
    # Most loans of a pool are current, so under any name or language such a column has one dominant value.
    has_dominant_value = len(distinct) > 1 and texts.unique_counts().to_numpy().max() > len(texts) / 2
    return bool(is_unknown_format and has_dominant_value and not _DESCRIPTIVE_WORD.search(words))
