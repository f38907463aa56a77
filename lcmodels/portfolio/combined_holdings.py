"""Holdings that combine a tape with the bought loans that no tape reports, so that each loan counts once."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
from msgspec import structs

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError, validate_parameter
from lcmodels.finance.projection import Position
from lcmodels.formatting import format_count, format_percent
from lcmodels.io.parsing.merging import concat_frames
from lcmodels.loans.book import Book, FileReport, append_columns
from lcmodels.loans.columns import select_listing_columns
from lcmodels.loans.dates import format_month, parse_month_argument, to_periods
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.purchase import (
    PURCHASES_NAME,
    Purchase,
    collect_loan_ids,
    find_reported_ids,
    has_loan_ids,
    select_related_purchases,
)
from lcmodels.loans.statuses import CURRENT, PAID, STATUSES
from lcmodels.models.pipeline import FittedPipeline
from lcmodels.portfolio.forecast import Forecast
from lcmodels.portfolio.valuation_month import resolve_month
from lcmodels.preprocessing.grades import recode_grades_by_name

_SOURCE_COLUMN = "source_index"  # 0 for a tape's loan; otherwise an index into CombinedBook.absent_columns.
_MAX_REPORTING_DELAY = 1  # Months from a purchase after which a tape should report its loans.


@dataclass(frozen=True, repr=False)
class CombinedBook(Book):
    """A tape's loans, followed by bought loans. Their sources can have different features."""

    absent_columns: tuple[frozenset[str], ...] = ()  # By source index, the features that only other sources have.


def combine_holdings(
    purchases: Sequence[Purchase],
    tapes: Book | Sequence[Book] = (),
    as_of: str | None = None,
    lender: Lender | None = None,
) -> Book:
    """Return the last tape, plus each bought loan that no tape reports, as a current loan at its scheduled balance.

    The book's warnings say what was assumed or left out. Raises InputError if there are neither tapes nor purchases.

    Args:
        purchases: The result of `list_purchases`.
        tapes: Books of holdings or histories, oldest first. A loan that only an earlier one reports has since closed.
        as_of: The valuation month, such as "2027-01". Default: the last tape's or, without one, the current month.
        lender: Without tapes, whose loans to take if there are several lenders. Default: the latest purchase's.
    """
    tapes = [tapes] if isinstance(tapes, Book) else tapes
    for name, items, item_type in (("purchases", purchases, Purchase), ("tapes", tapes, Book)):
        is_valid = isinstance(items, Sequence) and all(isinstance(item, item_type) for item in items)
        validate_parameter(name, items, is_valid, f"a list of {item_type.__name__} objects")
    tape = tapes[-1] if tapes else _make_empty_tape(purchases, lender)
    if tape.kind not in ("holdings", "history"):
        return tape
    tape_month = max((parse_month_argument(file.snapshot) for file in tape.files if file.snapshot), default=None)
    month = parse_month_argument(str(as_of)) if as_of else resolve_month(None, tape, tape_month)
    if purchases and tape.kind == "history" and month != (tape_month or month):
        return _add_warnings(tape, [f"The orders marked as bought are left out, as of {format_month(month)}."])

    purchases, notes = _select_purchases(purchases, tape, month, is_explicit_month=bool(as_of))
    reported_ids = find_reported_ids(collect_loan_ids(purchases), tapes)
    if closed_count := len(reported_ids - find_reported_ids(reported_ids, [tape])):
        notes.append(f"Left out {format_count(closed_count, 'bought loan')} that only an earlier tape reports.")
    unreported = [
        replace(purchase, loans=purchase.loans[~purchase.loans["id"].isin(reported_ids)])
        if purchase.loan_ids & reported_ids
        else purchase
        for purchase in purchases
        if purchase.loan_ids - reported_ids
    ]
    if unreported:
        notes = _describe_unreported(unreported, len(reported_ids), tape, month) + notes
        return _append_purchases(tape, unreported, month, notes)
    if not tapes:
        raise InputError(f"No order was bought by {format_month(month)}. Give a later month.")
    return _add_warnings(tape, notes)


def includes_purchases_by_default(purchases: Sequence[Purchase], tape: Book) -> bool:
    """Return whether tape is likely the buyer's own: it is the same lender's holdings, or it reports a bought loan."""
    loan_ids = collect_loan_ids(select_related_purchases(purchases, tape))
    return bool(loan_ids) and (tape.kind == "holdings" or bool(find_reported_ids(loan_ids, [tape])))


def is_unreported(loans: pd.DataFrame) -> Array:
    """Return the mask of the loans that come from a purchase, and not from a tape."""
    return loans[_SOURCE_COLUMN].to_numpy() > 0 if _SOURCE_COLUMN in loans else np.zeros(len(loans), dtype=bool)


def drop_purchase_features(book: Book, loans: pd.DataFrame) -> pd.DataFrame:
    """Return loans, which are rows of book, without the features that its tape lacks and only bought loans have."""
    if not isinstance(book, CombinedBook) or is_unreported(loans).all():
        return loans
    return loans.loc[:, ~loans.columns.isin(book.absent_columns[0])]


def build_holdings_forecast(
    book: Book, pipeline: FittedPipeline, loans: pd.DataFrame, position: Position, balances: Array
) -> Forecast:
    """Return the forecast of loans, which are rows of book aligned with the model.

    Each source is scored with its own columns, because an absent column encodes differently from a blank cell.
    """
    servicing = book.lender.servicing
    if not isinstance(book, CombinedBook):
        return Forecast.from_loans(pipeline, loans, servicing, position, balances)
    groups = loans.groupby(_SOURCE_COLUMN).indices
    forecasts = [
        Forecast.from_loans(
            pipeline,
            loans.iloc[indices, ~loans.columns.isin(book.absent_columns[source_index])],
            servicing,
            position.take(indices),
        )
        for source_index, indices in groups.items()
    ]
    order = np.argsort(np.concatenate(list(groups.values())))
    margins = np.hstack([forecast.margins for forecast in forecasts])[:, order]
    stds = np.concatenate([np.broadcast_to(item.vintage_stds, item.balances.shape) for item in forecasts])[order]
    return replace(forecasts[0], margins=margins, vintage_stds=stds, position=position, balances=balances)


def _make_empty_tape(purchases: Sequence[Purchase], lender: Lender | None) -> Book:
    """Return holdings without loans, of the purchases to value: lender's before another's, real before simulated."""
    if not purchases:
        raise InputError("No order is marked as bought, so there are no holdings to value.")
    latest = max(
        reversed(purchases), key=lambda item: (bool(lender and item.lender.name == lender.name), not item.simulated)
    )
    report = FileReport(PURCHASES_NAME, simulated=latest.simulated)
    return Book("holdings", pd.DataFrame(), [report], lender=latest.lender, is_issued=True)


def _select_purchases(
    purchases: Sequence[Purchase], tape: Book, month: int, is_explicit_month: bool
) -> tuple[list[Purchase], list[str]]:
    """Return the purchases that can join tape, and a note for each reason to leave out the others."""
    lacks_ids, selected = len(tape) and not has_loan_ids(tape), []
    related = select_related_purchases(purchases, tape)
    counts: dict[str, int] = {}
    for purchase in purchases:
        if purchase not in related:
            kind = "simulated" if purchase.simulated else "real"
            reason = f" from {purchase.lender.name}, which " + (
                f"are {kind}, unlike these" if purchase.lender.name == tape.lender.name else "is another lender"
            )
        elif is_explicit_month and purchase.month > month:
            reason = f" after {format_month(month)}"
        elif lacks_ids and purchase.month <= month:
            reason = ": the tape has no loan ids, so they could count twice"
        else:
            selected.append(purchase)
            continue
        counts[reason] = counts.get(reason, 0) + len(purchase.loans)
    return selected, [f"Left out {format_count(count, 'loan')} bought{reason}." for reason, count in counts.items()]


def _describe_unreported(unreported: list[Purchase], reported_count: int, tape: Book, month: int) -> list[str]:
    count = sum(len(purchase.loans) for purchase in unreported)
    notes = [f"{format_count(count, 'loan')} that no tape reports, valued as current and paid on schedule."]
    if reported_count:
        notes[0] += f" The other {reported_count:,} count once, as a tape reports them."
    overdue_count = sum(len(item.loans) for item in unreported if month - item.month > _MAX_REPORTING_DELAY)
    if overdue_count and len(tape):
        notes.append(
            f"the tape should already report {overdue_count:,} of them, which may have closed or never been issued. "
            "Add any earlier tape that reports them."
        )
    elif overdue_count:
        notes[0] += " Load a tape to count the defaults and prepayments since the purchase."
    if fees := sorted({purchase.fee for purchase in unreported if purchase.fee is not None}):
        notes.append(f"bought at your own fee of {format_percent(fees[-1], 2)}. Give that fee to value them at it.")
    return notes


def _append_purchases(tape: Book, purchases: list[Purchase], month: int, notes: list[str]) -> CombinedBook:
    groups: dict[frozenset[str], list[Purchase]] = {}
    for purchase in purchases:
        groups.setdefault(frozenset(select_listing_columns(purchase.loans)), []).append(purchase)
    source_features = [frozenset(select_listing_columns(tape.loans)), *groups]
    frames = [
        append_columns(_build_holdings_rows(group, tape, month), {_SOURCE_COLUMN: source_index})
        for source_index, group in enumerate(groups.values(), 1)
    ]
    bought = concat_frames(frames)
    rows_before = int(tape.loans["row"].max()) if len(tape) else 0
    bought = append_columns(bought, {"row": np.arange(1, len(bought) + 1, dtype=np.int32) + rows_before})
    report = FileReport(PURCHASES_NAME, len(bought), rows_before, simulated=tape.simulated, warnings=notes)
    if len(tape):  # The report must not change how the tape is dated.
        report.is_snapshot_estimated = all(file.is_snapshot_estimated for file in tape.files)
        loans, files = concat_frames([append_columns(tape.loans, {_SOURCE_COLUMN: 0}), bought]), [*tape.files, report]
    else:
        loans, files = bought, [structs.replace(report, snapshot=format_month(month))]
    tape = replace(tape, loans=loans, files=files)
    attributes = {field.name: getattr(tape, field.name) for field in fields(Book)}
    all_features = frozenset().union(*source_features)
    return CombinedBook(**attributes, absent_columns=tuple(all_features - features for features in source_features))


def _build_holdings_rows(purchases: list[Purchase], tape: Book, month: int) -> pd.DataFrame:
    """Return the purchases' loans as of month. They state their age in the columns in which the tape does."""
    loans = pd.concat([purchase.loans for purchase in purchases], ignore_index=True)
    loans = loans.astype(dict.fromkeys(purchases[0].loans.select_dtypes("category"), "category"))
    loans = recode_grades_by_name(loans, tape.lender)
    balances = np.concatenate([purchase.compute_scheduled_balances(month) for purchase in purchases])
    bought_months = np.concatenate([np.full(len(purchase.loans), purchase.month, float) for purchase in purchases])
    issue_months, bought_dates = np.minimum(bought_months, month), pd.Series(to_periods(bought_months))
    columns = {
        "loan_status": pd.Categorical(np.where(balances > 0, CURRENT, PAID), STATUSES),
        "funded_amnt": loans["amount"],
        "out_prncp": balances,
        "list_d": loans["list_d"].fillna(bought_dates) if "list_d" in loans else bought_dates,
    }
    snapshots = to_periods(np.full(len(loans), month, float))
    ages = {"issue_d": to_periods(issue_months), "snapshot": snapshots, "age": month - issue_months}
    names = tape.loans.columns.intersection(list(ages)) if len(tape) else ["issue_d", "snapshot"]
    columns |= {name: ages[name] for name in names}
    return append_columns(loans.drop(columns=["amount", "expected_return", "list_d"], errors="ignore"), columns)


def _add_warnings(tape: Book, warnings: list[str]) -> Book:
    if not warnings:
        return tape
    *files, last_file = tape.files
    return replace(tape, files=[*files, structs.replace(last_file, warnings=[*last_file.warnings, *warnings])])
