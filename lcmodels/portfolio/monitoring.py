"""Monitoring: a pool's successive tapes, each compared with the forecast from the one before."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from msgspec import structs

from lcmodels.arrays import Array
from lcmodels.finance.returns import compute_present_value
from lcmodels.formatting import TableDisplayMixin, format_count, format_money, format_percent, format_truncated_list
from lcmodels.io.treasury import TreasuryQuote
from lcmodels.loans.book import Book
from lcmodels.loans.dates import format_month
from lcmodels.loans.tapes import get_tape, validate_series
from lcmodels.portfolio.holdings import NoOpenLoansError, Portfolio, validate_for_valuation
from lcmodels.portfolio.tape_comparison import Period, ScoredTape, compare_tapes
from lcmodels.portfolio.valuation import Valuation
from lcmodels.progress import ProgressCallback, ignore_progress
from lcmodels.training.bundle import ModelBundle
from lcmodels.training.provenance import Provenance

COMPARED_AMOUNTS = ("payments", "defaults", "prepayments")


class Bridge(NamedTuple):
    """The steps from one tape's value to the next, at one yield. All but the last add up to the last, to the cent."""

    opening_value: float
    accrual: float  # The yield on the value, as projected.
    cash_paid: float  # Negative: the owner's receipts, after fees and with recoveries.
    purchases: float  # The closing value of the loans that are new in the later tape.
    missing: float  # Negative: the opening value of the loans that the later tape lacks.
    surprise: float  # The rest, from defaults and prepayments that differ from the projection.
    closing_value: float


def build_bridge(period: Period, yield_: float) -> Bridge:
    """Return the period's value bridge at an effective annual yield."""

    def discount(cash: Array) -> float:
        return float(compute_present_value(cash, yield_))

    def compute_accrual(cash: Array) -> float:
        remaining_value = discount(np.append(cash[period.month_count :], 0))
        return remaining_value + float(cash[: period.month_count].sum()) - discount(cash)

    steps = [
        discount(period.opening_cash),
        compute_accrual(period.opening_cash) - compute_accrual(period.missing_cash),
        -period.net_cash,
        discount(period.new_cash),
        -discount(period.missing_cash),
    ]
    cents, closing_cents = [round(100 * step) for step in steps], round(100 * discount(period.closing_cash))
    return Bridge(*(amount / 100 for amount in [*cents, closing_cents - sum(cents), closing_cents]))


@dataclass(frozen=True, repr=False)
class Monitoring(TableDisplayMixin):
    """The changes between each pair of a pool's consecutive tapes. Rates are fractions."""

    book: Book  # All the tapes.
    periods: list[Period]  # Oldest first.
    valuation: Valuation  # Of the latest tape that has open loans. It sets the yield.

    @classmethod
    def from_book(
        cls,
        bundle: ModelBundle,
        book: Book,
        other_lender: bool = False,
        progress: ProgressCallback = ignore_progress,
        treasury: TreasuryQuote | None = None,
        fee: float | None = None,
    ) -> Monitoring:
        """Score each of the book's tapes, and compare it with the next. The arguments are as in Portfolio.from_book.

        Raises InputError unless the book has tapes of one pool in two months or more, with loan ids.
        """
        validate_for_valuation(book)
        series, periods = validate_series(book), []
        earlier, latest_portfolio = None, None
        for index, month in enumerate(series.months):  # Only two tapes' forecasts are in memory at a time.
            tape = get_tape(book, series, month)
            progress(index / len(series.months), f"Projecting the tape of {format_month(tape.month)}")
            try:
                latest_portfolio = Portfolio.from_book(
                    bundle, tape.book, other_lender=other_lender, treasury=treasury, fee=fee
                )
                later = ScoredTape(tape, latest_portfolio)
            except NoOpenLoansError:
                later = ScoredTape(tape, None)
            if earlier:
                periods.append(compare_tapes(earlier, later))
            earlier = later
        if latest_portfolio is None:
            raise NoOpenLoansError(
                f"No tape of {format_truncated_list(book.file_names)} has an open loan, so there is nothing to "
                "monitor. Use tapes from when the loans were paying."
            )
        return cls(book, periods, Valuation(latest_portfolio))

    def at(self, yield_: float | None = None) -> Monitoring:
        """Return the same monitoring with its values at another yield. None is the valuation's default."""
        return replace(self, valuation=self.valuation.at(yield_))

    @property
    def yield_(self) -> float:
        """The effective annual yield of every value."""
        return self.valuation.yield_

    @property
    def currency(self) -> str:
        """The ISO 4217 code of every amount."""
        return self.book.lender.currency

    def get_bridge(self, period: Period) -> Bridge:
        """Return the value bridge of one of periods."""
        return build_bridge(period, self.yield_)

    @property
    def provenance(self) -> Provenance:
        """The model, files and assumptions behind the figures."""
        all_files = Provenance.from_inputs(book=self.book)
        return structs.replace(
            self.valuation.portfolio.provenance,
            files=all_files.files,
            tape_date=format_month(self.periods[-1].end),
            rows_left_out=all_files.rows_left_out,
        )

    @property
    def tape_notes(self) -> list[str]:
        """Caveats about the comparison: what the tapes lack, and what was estimated instead."""
        notes, periods = [], self.periods
        if self.book.series and not self.book.series.is_dated:
            notes.append(
                "The tapes have no dates. The months between them come from the loans' ages, and the latest is taken "
                f"to be as of {format_month(periods[-1].end)}."
            )
        elif names := [file.name for file in self.book.files if file.is_snapshot_estimated]:
            notes.append(
                f"The date of {format_truncated_list(names)} is estimated from the loans' balances or payments. If it "
                "is wrong, add a column as_of with the report date."
            )
        if any(period.payments.actual is None for period in periods):
            notes.append(
                "Without payment totals in both tapes, actual payments are unknown. The bridge's cash is estimated "
                "from the fall in balances, plus interest."
            )
        for period in periods:
            notes += self._describe_gaps(period)
        if reversal_count := sum(period.reversal_count for period in periods):
            notes.append(
                f"A loan's payment total falls between two tapes in {format_count(reversal_count, 'case')}, which "
                "count as reversed payments."
            )
        data_through = self.provenance.data_through
        is_same_lender = not self.valuation.portfolio.bundle.get_lender_warning(self.book)
        if is_same_lender and data_through and data_through > format_month(periods[0].start):
            notes.append(
                f"The model was trained on loans through {data_through}, after the first tape, so its expected "
                "figures may reflect what happened next."
            )
        return notes

    def _describe_gaps(self, period: Period) -> list[str]:
        notes, tape = [], f"The tape of {format_month(period.end)}"
        if len(missing := period.missing):
            balance = format_money(missing["opening_balance"].sum(), self.currency)
            notes.append(
                f"{tape} lacks {format_count(len(missing), 'loan')} that owed {balance} in "
                f"{format_month(period.start)} ({format_truncated_list(missing['id'].fillna('no id').tolist(), 3)}). "
                "Missing loans are not taken as repaid, and are in neither the expected nor the actual figures."
            )
        if period.estimated_count and period.payments.actual is not None:
            loans = format_count(period.estimated_count, "loan")
            notes.append(f"{tape}, or the one before, has no payment total for {loans}: estimated from the balances.")
        return notes

    @property
    def notes(self) -> list[str]:
        """All caveats, including the valuation's and the rows left out on reading."""
        valuation = self.valuation
        notes = [*self.tape_notes, *valuation.portfolio.notes, *self.book.warnings, valuation.yield_note]
        return list(dict.fromkeys(filter(None, notes)))

    @property
    def assumptions(self) -> dict[str, str]:
        """The definitions of the figures, keyed by display label."""
        roll_rates = self.valuation.portfolio.forecast.model.servicing.roll_rates
        grace, late, very_late = (format_percent(rate, 0) for rate in roll_rates)
        return {
            "Expected": "The projection from the earlier tape, summed over the months up to the later one. Expected "
            "and actual figures cover the same loans: those open in the earlier tape and reported in the later.",
            "Payments": "What borrowers paid, before fees and without recoveries.",
            "Defaults": "The balance that stopped paying: all of a loan that was charged off, and of a late loan "
            f"{grace} in grace, {late} at 16-30 days and {very_late} later. Both figures include the loans that were "
            "late already.",
            "Prepayments": "The balance of loans paid off early, beyond their scheduled instalments.",
            "Value bridge": f"Both tapes are valued by one model at a yield of {format_percent(self.yield_, 2)}. Cash "
            "is after fees and includes recoveries. New loans count at their value, since a tape gives no cost.",
            "Rates": "CDR (from charge-offs) and CPR are annualized. A roll rate is a share of the opening balance, "
            "over the period between two tapes.",
        }

    def table(self) -> pd.DataFrame:
        """Return a row for each period: its balances, expected and actual amounts, rates and value bridge."""
        rows = [
            {
                "start": format_month(period.start),
                "end": format_month(period.end),
                "opening_balance": period.opening_balance,
                "closing_balance": period.closing_balance,
                **{
                    f"{kind}_{name}": np.nan if amount is None else amount
                    for name in COMPARED_AMOUNTS
                    for kind, amount in getattr(period, name)._asdict().items()
                },
                **period.rates,
                **self.get_bridge(period)._asdict(),
            }
            for period in self.periods
        ]
        return pd.DataFrame(rows)

    def summary(self) -> dict[str, Any]:
        """Return every period's figures, with the notes, assumptions and provenance, for JSON output."""
        return {
            "as_of": format_month(self.periods[-1].end),
            "currency": self.currency,
            "yield": self.yield_,
            "periods": [self._summarize_period(period) for period in self.periods],
            "simulated": self.book.simulated,
            "notes": self.notes,
            "assumptions": self.assumptions,
            "provenance": self.provenance.to_json(),
        }

    def _summarize_period(self, period: Period) -> dict[str, Any]:
        return {
            "start": format_month(period.start),
            "end": format_month(period.end),
            "months": period.month_count,
            "opening_balance": period.opening_balance,
            "closing_balance": period.closing_balance,
            "transitions": period.transitions.to_dict("index"),
            "transition_counts": period.transition_counts.to_dict("index"),
            **{name: getattr(period, name)._asdict() for name in COMPARED_AMOUNTS},
            "bridge": self.get_bridge(period)._asdict(),
            "rates": period.rates,
            "new": {"loans": period.new_count, "balance": period.new_balance},
            "missing": _summarize_loans(period.missing),
            "newly_late": _summarize_loans(period.newly_late),
        }

    def get_caption_and_table(self) -> tuple[str, pd.DataFrame]:
        """Return the caption and the table of expected and actual amounts that a notebook displays."""
        caption = f"{len(self.periods) + 1} tapes, valued at a yield of {format_percent(self.yield_, 2)}."
        table = self.table().set_index(["start", "end"]).filter(regex="^(expected|actual|closing)_")
        return " ".join([caption, *self.notes]), table


def _summarize_loans(loans: pd.DataFrame) -> dict[str, Any]:
    balance = round(float(loans["opening_balance"].sum()), 2)
    return {"loans": len(loans), "balance": balance, "ids": loans["id"].dropna().tolist()}
