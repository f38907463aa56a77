"""A portfolio: the open loans of a book, each ready to be projected from its age, balance and status."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from msgspec import structs

from lcmodels.arrays import Array
from lcmodels.evaluation.walk_forward import compute_par_yield
from lcmodels.exceptions import InputError, Remedy
from lcmodels.finance.returns import compute_annualized_return
from lcmodels.formatting import format_count, format_money, format_truncated_list
from lcmodels.io.treasury import TreasuryQuote
from lcmodels.loans.book import Book, append_columns, is_in_payment_holiday
from lcmodels.loans.columns import get_column_label
from lcmodels.loans.dates import (
    format_issue_period,
    format_month,
    parse_month_argument,
    to_month_numbers,
)
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.payments import (
    build_marked_cash_flows,
    build_position,
    get_ages,
    get_balances,
    get_funded_amounts,
    is_open,
)
from lcmodels.loans.purchase import Purchase
from lcmodels.loans.rewind import rewind_book
from lcmodels.loans.statuses import GRACE
from lcmodels.loans.tapes import get_tape, select_tape
from lcmodels.models.pipeline import FittedPipeline
from lcmodels.models.registry import CASHFLOW
from lcmodels.portfolio.combined_holdings import build_holdings_forecast, combine_holdings, drop_purchase_features
from lcmodels.portfolio.forecast import Forecast
from lcmodels.portfolio.orders import Mandate
from lcmodels.portfolio.performance import PoolPerformance, measure_performance, select_measured_loans
from lcmodels.portfolio.treasury import TreasuryBasis, apply_treasury
from lcmodels.portfolio.valuation_month import (
    MAX_SNAPSHOT_AGE,
    ValuationFit,
    find_latest_snapshot,
    get_fit_as_of,
    replace_snapshot,
    resolve_month,
)
from lcmodels.progress import ProgressCallback, ignore_progress
from lcmodels.training.bundle import ModelBundle
from lcmodels.training.provenance import Provenance, get_stale_model_warnings

_MIN_BALANCE = 0.005  # Less than this rounds to no cent.


class NoOpenLoansError(InputError):
    """The book has no open loan in the valuation month. A history's past valuations can still be backtested."""


@dataclass(frozen=True)
class Portfolio:
    """The open loans of a book in one month, scored by a model. A Valuation prices them."""

    bundle: ModelBundle
    book: Book  # As of the valuation month, including finished loans.
    as_of: int  # The valuation month, in months since January 1970.
    loans: pd.DataFrame  # The open loans.
    aligned_loans: pd.DataFrame  # The open loans, aligned with the model's columns and grades.
    fit: ValuationFit
    fee: float | None  # The buyer's annual fee on the balance, which replaces the lender's fees in forecast.
    forecast: Forecast
    notes: list[str]
    open_loans_left_out: dict[str, int]  # By reason.
    treasury: TreasuryQuote | None  # The user's yield as of the valuation month, if any.
    treasury_basis: TreasuryBasis

    @classmethod
    def from_book(
        cls,
        bundle: ModelBundle,
        book: Book,
        as_of: str | None = None,
        other_lender: bool = False,
        progress: ProgressCallback = ignore_progress,
        treasury: TreasuryQuote | None = None,
        fee: float | None = None,
    ) -> Portfolio:
        """Select the book's open loans and score them.

        Raises InputError if no open loan can be valued at that month.

        Args:
            as_of: The valuation month, such as "2016-01". It rewinds a history, selects one of several tapes, or dates
                a tape that has no dates. By default, a history is valued at the snapshot of most of its open balance.
            other_lender: Whether to allow a model that was trained on another lender's loans.
            treasury: The yield for the spread, and for loans whose listing month the bundled series lacks.
            fee: The buyer's annual servicing fee as a fraction of the balance, in place of the lender's fees.
        """
        book = select_tape(book, as_of)
        validate_for_valuation(book)
        servicing = Mandate(1, fee=fee).get_servicing(book.lender.servicing)
        if CASHFLOW not in bundle.model_names:
            raise InputError("A valuation needs the cash-flow model, and this model file has none. Choose another.")
        notes = ["These loans are simulated."] if book.simulated else []
        notes += bundle.get_warnings(book)
        if book.lender.name == bundle.lender.name and book.lender.servicing != bundle.lender.servicing:
            notes.append("The mapping's fees or servicing terms have changed since training; the new ones are used.")
        if as_of and book.kind == "holdings" and all(file.is_snapshot_estimated for file in book.files):
            book = replace_snapshot(book, parse_month_argument(str(as_of)))
        fit = ValuationFit(bundle.get_ranking_pipeline(CASHFLOW), bundle.evaluation.files)
        last_snapshot = find_latest_snapshot(book.loans)
        month = resolve_month(as_of, book, last_snapshot)
        date_notes: list[str] = []
        if last_snapshot is None and as_of is None:
            notes.append(f"The file has no dates, so it is taken to be as of {format_month(month)}.")
        elif last_snapshot is not None and month < last_snapshot:
            fit = get_fit_as_of(bundle, book, month, progress)
            if not as_of:
                date_notes.append(
                    f"Most of the open balance is as of {format_month(month)}, though the files run to "
                    f"{format_month(last_snapshot)}. To value another month, give it as the as-of month."
                )
            if later_count := np.sum(is_open(book.loans) & (to_month_numbers(book.loans["issue_d"]) > month)):
                date_notes.append(f"Left out open loans issued after {format_month(month)}: {later_count:,}.")
            book = rewind_book(book, month)
            notes.append(f"The loans are rewound to {format_month(month)}, and valued by the model {fit.description}.")
        mask, open_loans_left_out = _select_open_loans(book, month)
        aligned_loans, loans = bundle.align_loans(book, other_lender)[mask], book.loans[mask]
        if fit.month is None:
            notes += get_stale_model_warnings(bundle, CASHFLOW, replace(book, loans=loans))
        pipeline = fit.pipeline
        pipeline.check_no_leak()
        missing_columns = pipeline.encoder.find_missing_columns(drop_purchase_features(book, aligned_loans))
        if labels := [get_column_label(name) for name in missing_columns if name != "sub_grade"]:
            names = format_truncated_list(labels, 8)
            notes.append(f"The file lacks {format_count(len(labels), 'column')} that the model reads: {names}.")
        progress(0.1, "Scoring the open loans")
        if (is_deferred := is_in_payment_holiday(loans)).any():
            statuses = loans["loan_status"].mask(is_deferred, GRACE)
            loans = append_columns(loans.drop(columns="loan_status"), {"loan_status": statuses})
            deferred_balance = format_money(get_balances(loans)[is_deferred].sum(), book.lender.currency)
            notes.append(
                f"{format_count(is_deferred.sum(), 'current loan')} in a payment holiday, owing {deferred_balance}: "
                "not paying, so valued as in the grace period."
            )
        treasury = treasury.truncate_after(month) if treasury else None
        hazard = pipeline.get_competing_risks(servicing).default
        aligned_loans, treasury_basis = apply_treasury(aligned_loans, hazard, treasury, True, book.lender.currency)
        position = build_position(loans, servicing)
        serviced_book = replace(book, lender=structs.replace(book.lender, servicing=servicing))
        forecast = build_holdings_forecast(serviced_book, pipeline, aligned_loans, position, get_balances(loans))
        return cls(
            bundle=bundle,
            book=book,
            as_of=month,
            loans=loans,
            aligned_loans=aligned_loans,
            fit=fit,
            fee=fee,
            forecast=forecast,
            notes=notes + treasury_basis.notes + date_notes + _describe_left_out(open_loans_left_out),
            open_loans_left_out=open_loans_left_out,
            treasury=treasury,
            treasury_basis=treasury_basis,
        )

    @property
    def pipeline(self) -> FittedPipeline:
        """The fitted model that scores the loans."""
        return self.fit.pipeline

    @property
    def balance(self) -> float:
        """The amount owed on the open loans."""
        return float(self.forecast.balances.sum())

    @cached_property
    def par_yield(self) -> tuple[float, str]:
        """The yield at which the model prices the latest new loans at par, and a description of those loans."""
        recent_scores, servicing = self.bundle.recent_scores, self.book.lender.servicing
        is_stored_yield_valid = (
            self.pipeline is self.bundle.production_pipeline
            and not self.bundle.get_lender_warning(self.book)
            and servicing == self.bundle.lender.servicing
        )
        if recent_scores and recent_scores.par_yield is not None and is_stored_yield_valid:
            return recent_scores.par_yield, f"the model's latest new loans ({recent_scores.period})"
        age = self.forecast.position.age
        youngest = self.aligned_loans[age < age.min() + 12]
        period = f" ({format_issue_period(youngest)})" if format_issue_period(youngest) else ""
        return compute_par_yield(self.pipeline, youngest, servicing), f"this pool's youngest loans{period}, if new,"

    @cached_property
    def provenance(self) -> Provenance:
        """The model, tape and Treasury yield behind every figure."""
        provenance = Provenance.from_inputs(
            self.bundle,
            CASHFLOW,
            self.book,
            tape_date=format_month(self.as_of),
            treasury_yield=self.treasury_basis.rate,
            treasury_source=self.treasury_basis.source,
        )
        rows_left_out = provenance.rows_left_out | {
            f"an open loan {reason}": count for reason, count in self.open_loans_left_out.items()
        }
        if self.fit.month is None:
            return structs.replace(provenance, rows_left_out=rows_left_out)
        data_through = format_month(self.fit.month - 1)
        return structs.replace(provenance, rows_left_out=rows_left_out, data_through=data_through)

    @property
    def performance(self) -> PoolPerformance | None:
        """Actual over expected defaults and prepayments since issue; None if performance_error says why not."""
        return self._performance if isinstance(self._performance, PoolPerformance) else None

    @property
    def performance_error(self) -> str:
        """The reason why the book has no performance; empty if it has."""
        return self._performance if isinstance(self._performance, str) else ""

    @cached_property
    def _performance(self) -> PoolPerformance | str:
        try:
            indices, notes = select_measured_loans(self.book)
            book = self.book[indices]
            hazard = self.forecast.model.default
            aligned_loans, _ = apply_treasury(self.bundle.align_loans(book, True), hazard, self.treasury, True)
            is_trained = self.fit.is_fresh | self.bundle.match_training_loans(book, CASHFLOW, exact_only=True)
            is_trained &= to_month_numbers(book.loans["issue_d"]) < (self.fit.month or np.inf)
            return measure_performance(book, aligned_loans, self.pipeline, is_trained, notes)
        except InputError as error:
            return f"Actual defaults and prepayments cannot be compared with the prediction. {error}"

    @cached_property
    def returns_to_date(self) -> tuple[float, Array] | None:
        """The annualized return to date of all holdings (finished ones too), and that of each open loan.

        None unless the book is holdings with payment totals. An open loan counts at its balance less a haircut,
        regardless of the yield.
        """
        loans = self.book.loans
        if self.book.kind != "holdings" or not {"issue_d", "last_pymnt_d", "total_pymnt"} <= set(loans):
            return None
        if "remaining_term" in loans:  # Such notes may have been bought after issue, so their cash flows are undated.
            return None
        loans = loans[loans["total_pymnt"].notna() & loans["issue_d"].notna() & (get_funded_amounts(loans) > 0)]
        flows = build_marked_cash_flows(loans, self.book.lender.servicing)
        loan_returns = compute_annualized_return(flows.sum_by_group(np.arange(len(loans)), len(loans)))
        pooled_return = compute_annualized_return(flows.scale(get_funded_amounts(loans)).sum_by_group())[0]
        return float(pooled_return), pd.Series(loan_returns, loans.index).reindex(self.loans.index).to_numpy()


def resolve_holdings(tape: Book | None, purchases: Sequence[Purchase], as_of: str | None, lender: Lender) -> Book:
    """Return the book to value: the tape, if any, plus the loans of purchases that it does not report.

    Without a tape, the purchases of lender are preferred to another's.
    """
    if tape is None:
        return combine_holdings(purchases, (), as_of, lender)
    if not purchases:
        return tape
    earlier_tapes = [tape]  # A book of several tapes has every loan that any of them reported.
    if as_of and (series := tape.series) and series.is_dated:
        as_of_month = parse_month_argument(str(as_of))
        earlier_tapes = [get_tape(tape, series, month).book for month in series.months if month < as_of_month]
    return combine_holdings(purchases, [*earlier_tapes, select_tape(tape, as_of)], as_of)


def validate_for_valuation(book: Book) -> None:
    """Raise InputError if the book has no balances, rates or terms."""
    names = format_truncated_list(book.file_names)
    if book.kind in ("listing", "table"):
        raise InputError(
            f"{names} is {book.kind_description}, which has no balances or statuses to value. Use holdings or a history"
            + ("; a listing can be ranked. To value an order, mark it as bought." if book.kind == "listing" else ".")
        )
    if missing_columns := [name for name in ("int_rate", "term") if name not in book.loans]:
        columns = format_truncated_list(missing_columns)
        raise InputError(f"{names} has no {columns}. Export it with each loan's rate and term.")


def _select_open_loans(book: Book, month: int) -> tuple[Array, dict[str, int]]:
    """Return the mask of the open loans to value, and the number of open loans that are excluded, by reason."""
    mask = is_open(book.loans).copy()
    open_loans = book.loans[mask]
    balances = get_balances(open_loans)
    has_no_age = np.isnan(get_ages(open_loans)) & np.isnan(get_funded_amounts(open_loans))
    exclusion_masks = {"without a balance or an age": np.isnan(balances) | has_no_age}
    if "snapshot" in open_loans:
        is_stale = to_month_numbers(open_loans["snapshot"]) < month - MAX_SNAPSHOT_AGE
        exclusion_masks[f"last reported well before {format_month(month)}"] = is_stale
    exclusion_masks["with a balance of 0"] = balances < _MIN_BALANCE
    is_usable, left_out = np.ones(len(open_loans), dtype=bool), {}
    for reason, is_excluded in exclusion_masks.items():
        if count := int(np.sum(is_excluded & is_usable)):
            left_out[reason] = count
        is_usable &= ~is_excluded
    if not is_usable.any():
        cause = (
            " ".join(_describe_left_out(left_out)) or "Use holdings, a newer history, or an earlier month of this one."
        )
        names = format_truncated_list(book.file_names)
        raise NoOpenLoansError(
            f"{names} has no open loan to value as of {format_month(month)}. {cause}",
            remedies=[] if left_out else [Remedy.AS_OF],
        )
    mask[mask] = is_usable
    return mask, left_out


def _describe_left_out(counts: dict[str, int]) -> list[str]:
    return [f"Left out {format_count(count, 'open loan')} {reason}." for reason, count in counts.items()]
