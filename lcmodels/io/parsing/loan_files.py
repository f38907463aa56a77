"""Parsing a lender's files into a book."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_truncated_list
from lcmodels.io.parsing import amortization, checks, notes
from lcmodels.io.parsing.cleaning import clean_columns, select_column_types
from lcmodels.io.parsing.contradictions import find_contradictions
from lcmodels.io.parsing.delinquency import check_unread_delinquency
from lcmodels.io.parsing.derived_columns import derive_outcomes, derive_terms
from lcmodels.io.parsing.layout import Layout, UnknownTapeError
from lcmodels.io.parsing.merging import merge_books
from lcmodels.io.parsing.outcomes import add_outcome_columns, strip_policy_prefix
from lcmodels.io.parsing.recognition import LenderCandidates, recognize_layout
from lcmodels.io.parsing.sheet_reader import NotLoansError, SheetReader, read_books
from lcmodels.io.parsing.snapshots import clear_payments_before_issue
from lcmodels.io.parsing.totals import DropMasks, Values, has_status
from lcmodels.io.parsing.unsupported_formats import find_likely_target
from lcmodels.io.tabular.cells import Cells
from lcmodels.io.tabular.opener import TableInput
from lcmodels.loans.book import (
    Book,
    BookKind,
    DropReason,
    FileReport,
    append_columns,
    format_target_hint,
    make_holdings_error,
)
from lcmodels.loans.categories import NOT_STATED
from lcmodels.loans.columns import (
    COLUMNS,
    CUSTOM_PREFIX,
    ESSENTIAL_COLUMNS,
    PAYMENT_COMPONENT_COLUMNS,
    PRICING_COLUMNS,
    TEXT_COLUMNS,
    FillRule,
    Unit,
    UnusedReason,
    get_unused_reason,
    normalize_name,
    select_listing_columns,
    strip_custom_prefix,
)
from lcmodels.loans.dates import parse_month_argument, to_periods
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.payments import UNKNOWN_SHARE_COLUMN
from lcmodels.loans.statuses import CURRENT, NEVER_ISSUED, NEVER_OFFERED
from lcmodels.progress import ProgressCallback, ignore_progress

MIN_ROWS_FOR_EMPTY_COLUMN = 200  # rows; in a smaller sheet, a column can be all blank by chance.
# These are read only to derive or check other columns.
_INTERMEDIATE_COLUMNS = [
    *PAYMENT_COMPONENT_COLUMNS,
    "closed_d",
    "default_d",
    "maturity_d",
    "days_past_due",
    "invested",
    "currency",
]
# By Column.since, a count that was introduced at the same time and is never blank once collected.
_COLLECTION_MARKERS = {"2012-09": "num_rev_accts", "2016-01": "open_acc_6m"}
# Until 2010, LendingClub wrote 0 months since an event that never happened. Its event count tells the two apart.
_EVENT_COUNT_COLUMNS = {"mths_since_last_record": "pub_rec", "mths_since_last_delinq": "delinq_2yrs"}


def parse_loans(
    inputs: Iterable[TableInput],
    *,
    as_listing: bool = False,
    lender: Lender | None = None,
    model_lender: Lender | None = None,
    saved: Sequence[Lender] = (),
    assigned: Mapping[Path, Lender] = {},
    extra: Sequence[str] = (),
    texts: Sequence[str] = (),
    deduplicate: bool = True,
    progress: ProgressCallback = ignore_progress,
) -> Book:
    """Parse histories, listings or holdings. Raise UnknownTapeError if no available lender describes them.

    Args:
        inputs: The files or frames.
        as_listing: Whether to read a history without the columns that are known only after issue.
        lender: The loans' lender. If None, it is recognized among model_lender, saved and the built-in lenders.
        model_lender: The lender of the model that will score the loans.
        saved: The lenders of the saved mappings.
        assigned: By resolved path, the lender to use if several fit that file equally well.
        extra: The names of the columns with the user's own scores.
        texts: The free-text columns to read: keys of TEXT_COLUMNS.
        deduplicate: False keeps repeated loans, and is only for a single frame.
        progress: Receives the progress over all inputs.
    """
    if unknown_names := [name for name in texts if name not in TEXT_COLUMNS]:
        raise InputError(
            f"There is no column of free text named {format_truncated_list(unknown_names)}. "
            f"Choose from {', '.join(TEXT_COLUMNS)}."
        )
    candidates = LenderCandidates(lender, model_lender, saved, assigned)
    known_names = candidates.known_names
    parse = partial(_parse_sheet, candidates=candidates, as_listing=as_listing, texts=texts)
    try:
        books = read_books(inputs, lambda name: normalize_name(name) in known_names, parse, extra, progress)
    except NotLoansError as error:
        raise UnknownTapeError(str(error), remedies=error.remedies) from None
    book = merge_books(books) if deduplicate else books[0]
    del books  # frees the unmerged frames
    if book.kind == "listing" and len((contradictions := find_contradictions(book.loans, book.is_issued)).categories):
        return replace(book, loans=append_columns(book.loans, {"contradiction": contradictions}))
    return book


def _parse_sheet(reader: SheetReader, candidates: LenderCandidates, as_listing: bool, texts: Sequence[str]) -> Book:
    report, header = reader.report, reader.sheet.header
    full_layout = recognize_layout(reader.sheet, reader.head, candidates, as_listing, reader.path)
    kind = _infer_book_kind(full_layout, as_listing)
    if kind == "holdings" and as_listing:
        raise make_holdings_error([report.name])
    layout = _drop_unneeded_columns(full_layout, kind, reader.head)
    free_text_indices = {
        name: str(index)
        for index, column_name in enumerate(header)
        for name in texts
        if normalize_name(column_name) in TEXT_COLUMNS[name]
    }
    names_by_index = layout.names_by_index
    used_indices = {*names_by_index, *free_text_indices.values()}
    report.columns_left_out = {
        column_name: get_unused_reason(column_name) if layout.lender.usual_names else UnusedReason.NOT_MAPPED
        for index, column_name in enumerate(header)
        if column_name and str(index) not in used_indices
    }

    number_types, text_types = select_column_types(layout, reader.head)
    amortization_patterns = amortization.find_amortization_columns(layout, reader.head)
    amortization_types = {index: pl.Categorical for index in amortization_patterns if index not in number_types}
    free_text_types = dict.fromkeys(free_text_indices.values(), pl.String)
    cells = reader.read_columns(number_types, {**free_text_types, **amortization_types, **text_types})
    values = clean_columns(cells, reader.head, layout, report.name)
    checks.validate_statuses_and_grades(cells, layout, report.name)
    reader.check_cells(
        {index: values[name] for index, name in names_by_index.items()}, {index: index for index in names_by_index}
    )

    non_level_masks = amortization.find_declared_non_level_loans(cells, amortization_patterns, header)
    if layout.lender.layouts_vary:  # With a mapping, the user has reviewed the file.
        amortization.validate_level_payments(non_level_masks, report.name)
    _drop_empty_columns(values, report)
    checks.convert_percentages(values, layout, report)
    derive_terms(values, layout)
    drop_masks = checks.find_foreign_currencies(values, layout.lender.currency)
    drop_masks |= checks.find_unsupported_terms(values, layout) | non_level_masks
    # This precedes deriving loan_amnt from the instalment, after which every instalment would confirm its rate.
    drop_masks |= checks.find_unconfirmed_rates(values, layout.lender.rate_range)
    has_dates = checks.check_date_order(values, report)
    clear_payments_before_issue(values, cells.row_numbers, layout, report)
    stated_last_payments = values.get("last_pymnt_d")
    if kind == "listing":
        report.likely_target = find_likely_target(header, reader.head)
        if report.likely_target and not as_listing:
            report.notes.append(format_target_hint(report.likely_target).strip())
    else:
        kind = derive_outcomes(values, kind, layout, report, has_dates)
    _validate_required_columns(values, kind, layout, as_listing, report.name)
    if kind != "listing":
        check_unread_delinquency(values, layout, reader.sheet, cells.row_numbers, report)
        drop_masks |= _check_outcomes(values, kind, cells, layout, stated_last_payments, report)
    drop_masks = _collect_drop_masks(values, kind, drop_masks, report.name)
    report.balances_left_out = _sum_dropped_balances(values, kind, drop_masks, layout.lender.currency)

    values = _convert_to_book_columns(values)
    for name, index in free_text_indices.items():
        values[name] = pd.array(cells.texts[index].cast(pl.String).to_arrow(), "str")
    loans = reader.build_frame(values, drop_masks)
    report.has_ids = "id" in loans
    if kind == "history":
        loans = add_outcome_columns(loans, report)
    elif kind == "holdings":
        loans["loan_status"] = strip_policy_prefix(loans["loan_status"].array)
    return Book(kind, loans, [report], lender=layout.original_lender or layout.lender, is_issued=full_layout.is_issued)


def _check_outcomes(
    values: Values, kind: BookKind, cells: Cells, layout: Layout, stated_last_payments: Array | None, report: FileReport
) -> DropMasks:
    """Validate the balances of a history or holdings, and return the masks of the rows to drop."""
    checks.check_excess_balances(values, cells.row_numbers, kind == "holdings", layout.lender.currency, report)
    unamortized_masks = amortization.find_unamortized_loans(values, stated_last_payments, report)
    is_share_unknown = notes.find_unknown_shares(values)
    if kind == "history":  # A history keeps its few unamortized loans, which are part of its returns.
        checks.validate_history_balances(values, layout, report.name)
        masks = {"no readable funded_amnt": is_share_unknown}
    else:
        checks.validate_holdings_balances(values, report.name)
        masks = unamortized_masks
        if is_share_unknown.any():
            values[UNKNOWN_SHARE_COLUMN] = is_share_unknown.astype(np.float32)
            column_name = layout.get_column_name("invested" if "invested" in layout.locations else "funded_amnt")
            report.warnings.append(notes.describe_unknown_shares(cells.row_numbers[is_share_unknown], column_name))
    if "days_past_due" in values and (invalid := cells.unreadable.get(layout.locations["days_past_due"].column_index)):
        is_unreadable = np.isin(cells.row_numbers, invalid.row_numbers)
        masks["no readable days_past_due"] = is_unreadable & has_status(values, CURRENT)
    return masks


def _infer_book_kind(layout: Layout, as_listing: bool) -> BookKind:
    names = set(layout.locations)
    if names & {"invested", "note_id"}:
        return "holdings"
    if "out_prncp" in names:
        is_undated = names & {"age", "remaining_term"} and not names & {"issue_d", "snapshot"}
        has_no_term = "remaining_term" in names and not names & {"term", "maturity_d"}
        is_bare_tape = "loan_status" not in names and not layout.has_payments and not as_listing
        if is_undated or has_no_term or is_bare_tape or not names & {"loan_amnt", "funded_amnt"}:
            return "holdings"
    return "history" if "loan_status" in names and not as_listing else "listing"


def _drop_unneeded_columns(layout: Layout, kind: BookKind, head: pl.DataFrame) -> Layout:
    """Return layout without the columns that this kind of book must not, or need not, read."""
    locations, unneeded = layout.locations, set()
    if kind == "listing" and layout.is_issued:  # installment and funded_amnt reflect the amount finally funded.
        unneeded = {*layout.outcome_columns, "installment", *(["funded_amnt"] if "loan_amnt" in locations else [])}
    elif "invested" in locations and layout.lender.usual_names:  # The components are the whole loan's, not the note's.
        unneeded = {*PAYMENT_COMPONENT_COLUMNS}
    elif {"total_pymnt", "recoveries", "out_prncp", "last_pymnt_d"} <= set(locations):
        has_payment_dates = head[locations["last_pymnt_d"].column_index].null_count() <= head.height / 20
        unneeded = {*PAYMENT_COMPONENT_COLUMNS} if has_payment_dates else set()
    return replace(layout, locations={name: location for name, location in locations.items() if name not in unneeded})


def _drop_empty_columns(values: Values, report: FileReport) -> None:
    """Drop all-blank columns, whose blanks would otherwise be read as "never" or "not stated".

    A small sheet keeps its blank features, since an absent column encodes differently from a blank cell and a loan's
    score must not depend on the other rows.
    """
    optional_features = set(select_listing_columns(values)) - {*ESSENTIAL_COLUMNS, *PRICING_COLUMNS}
    for name, column in list(values.items()):
        if len(column) >= MIN_ROWS_FOR_EMPTY_COLUMN or name not in optional_features:
            parts = (column[:100], column)  # The first 100 rows rule out nearly every column cheaply.
            if all((pd.isna(part) | (name == "emp_length" and part == NOT_STATED)).all() for part in parts):
                del values[name]
                report.columns_left_out[strip_custom_prefix(name)] = UnusedReason.EMPTY
                if name == "loan_status":
                    raise InputError(f"{report.name}: the column loan_status is empty. Fill it or remove it.")


def _validate_required_columns(
    values: Values, kind: BookKind, layout: Layout, as_listing: bool, file_name: str
) -> None:
    if kind == "history":  # Any history can at least train classifiers.
        return
    if kind == "holdings":
        required_names, purpose = _get_required_holdings_columns(values), "Valuing holdings"
    else:  # With as_listing the loans are read for a model, which itself checks whether it needs the grade.
        needs_grade = layout.lender.grades and not as_listing
        required_names, purpose = [*ESSENTIAL_COLUMNS, "grade"] if needs_grade else ESSENTIAL_COLUMNS, "Ranking"
    if missing_names := [name for name in required_names if name not in values]:
        if missing_names == ["out_prncp"] and "note_id" in values and layout.lender.usual_names:
            raise InputError(
                f"{file_name} lists notes without their balances, as LendingClub's /notes endpoint does. Fetch "
                "/detailednotes, which has principalPending, or download notes.csv with PrincipalRemaining."
            )
        *labels, last_label = (COLUMNS[name].label.lower() for name in required_names)
        cause = (
            f"{file_name} has no values for {format_truncated_list(missing_names)}. "
            f"{purpose} needs the {', '.join(labels)} and {last_label}."
        )
        raise layout.make_error(cause, "Check its column name in the mapping.", ("columns", missing_names[0]))


def _get_required_holdings_columns(values: Values) -> list[str]:
    return ["out_prncp", "int_rate", "term", "issue_d" if "issue_d" in values else "age"]


def _collect_drop_masks(values: Values, kind: BookKind, earlier_masks: DropMasks, file_name: str) -> DropMasks:
    masks: DropMasks = {}
    if "loan_status" in values:
        masks[DropReason.NEVER_ISSUED] = np.asarray(values["loan_status"] == NEVER_ISSUED)
        masks[DropReason.OFF_POLICY] = np.asarray(values["loan_status"] == NEVER_OFFERED)
    required_names = {
        "listing": [*ESSENTIAL_COLUMNS, "grade"],
        "history": [*ESSENTIAL_COLUMNS, "loan_status", "issue_d", "total_pymnt"],
        "holdings": [*_get_required_holdings_columns(values), "loan_status"],
    }
    return masks | checks.find_invalid_rows(values, required_names[kind], earlier_masks, file_name)


def _sum_dropped_balances(values: Values, kind: BookKind, drop_masks: DropMasks, currency: str) -> dict[str, float]:
    """Return, by reason, the balance of the loans in `currency` that are dropped. A listed loan's is its amount."""
    name = "loan_amnt" if kind == "listing" else "out_prncp"
    if name not in values:
        return {}
    is_counted, totals = np.asarray(values["currency"] == currency) if "currency" in values else True, {}
    for reason, mask in drop_masks.items():
        rows = np.flatnonzero(mask & is_counted)
        is_counted = is_counted & ~mask  # A row is counted under its first reason.
        if len(rows) and not isinstance(reason, DropReason):
            loans = pd.DataFrame({key: values[key][rows] for key in ("id", "snapshot", name) if key in values})
            if {"id", "snapshot"} <= set(loans):  # A loan with a row per month owes its latest balance.
                loans = loans[~(loans["snapshot"] < loans.groupby("id")["snapshot"].transform("max"))]
            if total := round(float(loans[name].astype(float).sum()), 2):
                totals[str(reason)] = total
    return totals


def _is_collected(values: Values, since: str, list_months: Any) -> Array:
    """Return a mask of the rows for which the columns that were introduced in the month since were collected.

    An earlier row counts if it has that month's marker column, except in the preceding month, the partial rollout.
    """
    first_month = parse_month_argument(since)
    has_marker = ~np.isnan(values.get(_COLLECTION_MARKERS.get(since, ""), np.nan))
    return np.logical_not(list_months < first_month) | (has_marker & (list_months < first_month - 1))


def _convert_to_book_columns(values: Values) -> Values:
    """Return the columns that a book keeps, in its order and types. values is emptied, to free its memory."""
    list_months: Any = values.get("list_d", values.get("issue_d", np.nan))
    for name in (name for name in values if name in COLUMNS and COLUMNS[name].fill is FillRule.NEVER):
        is_never = np.isnan(values[name]) & _is_collected(values, COLUMNS[name].since, list_months)
        if name in _EVENT_COUNT_COLUMNS:
            has_no_event = values.get(_EVENT_COUNT_COLUMNS[name], 0) == 0
            is_never |= (values[name] == 0) & (list_months < parse_month_argument("2010-01")) & has_no_event
        np.copyto(values[name], np.inf, where=is_never)
    if "invested" in values:
        values["funded_amnt"] = values["invested"]
    dropped_names = [*_INTERMEDIATE_COLUMNS, *(["age"] if "issue_d" in values else [])]
    names = [name for name in COLUMNS if name in values and name not in dropped_names]
    columns = {name: to_periods(values[name]) if COLUMNS[name].unit is Unit.DATE else values[name] for name in names}
    columns |= {name: values[name] for name in values if name.startswith(CUSTOM_PREFIX) or name == UNKNOWN_SHARE_COLUMN}
    values.clear()
    return columns
