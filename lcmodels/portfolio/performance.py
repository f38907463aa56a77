"""Whether a pool behaves as predicted: actual over expected defaults and prepayments since issue."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy from scipy.special import gammaincinv

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError
from lcmodels.finance.projection import Position
from lcmodels.formatting import format_count, format_percent
from lcmodels.loans.book import Book
from lcmodels.loans.dates import assign_vintages, format_issue_period, format_month, to_month_numbers, to_periods
from lcmodels.loans.maturity import MATURITY_COLUMN, Maturity
from lcmodels.loans.payments import is_open
from lcmodels.loans.statuses import CHARGED_OFF, PAID
from lcmodels.loans.survival import count_observed_months
from lcmodels.models.pipeline import FittedPipeline
from lcmodels.portfolio.combined_holdings import build_holdings_forecast, is_unreported
from lcmodels.portfolio.exposure import EVENTS, has_undated_exit, sum_exposure
from lcmodels.portfolio.scenarios import Stress

MAX_MEASURED_LOANS = 100_000  # A larger pool is sampled at random.
MIN_CURVE_LOANS = 20  # That have reached an age, for a point on a curve.
MIN_TRAINED_SHARE = 0.005  # Of the loans, for a note that the model was trained on them.
# A tape is taken to omit an event if it shows none where this many were expected. By chance that is 1 in 1,000.
_MIN_OMITTED_EVENTS = 7
_MIN_OMITTED_SHARE = 0.1  # Of the expected events, for a tape to be taken to omit those of its early months.
_MIN_EXPECTED_EVENTS = 1  # Of each kind; a ratio to less is noise.
_CLOSED_LOANS = {"defaults": "charged-off", "prepayments": "repaid"}
_REMEDY = "Export the tape with all its repaid and charged-off loans."


class EventCounts(NamedTuple):
    """The number of loans that defaulted, or that prepaid, and the sum of the model's hazards while at risk."""

    actual: float
    expected: float

    @property
    def multiple(self) -> float:
        """Actual over expected; NaN if none was expected."""
        return self.actual / self.expected if self.expected else np.nan

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of multiple: Jeffreys's, for a Poisson count."""
        low, high = gammaincinv(self.actual + 0.5, [0.025, 0.975]) / (self.expected or np.nan)
        return float(low) if self.actual else 0.0, float(high)

    @property
    def is_beyond_chance(self) -> bool:
        """Whether the interval excludes 1."""
        return self.interval[0] > 1 or self.interval[1] < 1

    @property
    def interval_text(self) -> str:
        """The interval, such as "1.21 to 1.75". A bound that would round to 1 has three decimals."""
        return " to ".join(f"{bound:.{3 if round(bound, 2) == 1 else 2}f}" for bound in self.interval)

    def summary(self) -> dict[str, Any]:
        """Return the counts, their ratio and its interval, for JSON output."""
        return {
            **self._asdict(),
            "multiple": self.multiple,
            "interval": list(self.interval),
            "is_beyond_chance": self.is_beyond_chance,
        }


@dataclass(frozen=True)
class PoolPerformance:
    """A pool's defaults and prepayments since issue, against those that its valuation's model expects."""

    totals: pd.DataFrame  # The result of sum_exposure, with each row's vintage.
    loan_count: int
    trained_share: float  # Of the loans, those that the model was trained on.
    scope: str  # A sentence on the loans and months that are covered.
    notes: list[str]

    @property
    def defaults(self) -> EventCounts:
        """The actual and expected number of defaults."""
        return _count_events(self.totals, "defaults")

    @property
    def prepayments(self) -> EventCounts:
        """The actual and expected number of early payoffs."""
        return _count_events(self.totals, "prepayments")

    @property
    def multiples(self) -> Stress:
        """The scenario in which defaults and prepayments continue at the pool's own multiples, to two decimals."""
        return Stress(round(self.defaults.multiple, 2), round(self.prepayments.multiple, 2))

    @property
    def verdict(self) -> str:
        """One sentence each on whether defaults and prepayments differ from the prediction by more than chance."""
        return " ".join(_describe_gap(event, _count_events(self.totals, event)) for event in EVENTS)

    @property
    def vintages(self) -> list[str]:
        """The years or quarters of issue that have a curve."""
        counts = self.totals[self.totals["age"] == 2].groupby("vintage")["observed_count"].sum()
        return counts.index[counts >= MIN_CURVE_LOANS].tolist()

    def by_vintage(self) -> pd.DataFrame:
        """Return each vintage's actual and expected events, their multiple and its interval; the last row is all."""
        rows = {}
        for name, totals in [*self.totals.groupby("vintage"), ("All", self.totals)]:
            rows[name] = {"loans": round(totals.loc[totals["age"] == 1, "observed_count"].sum())}
            for event in EVENTS:
                counts = _count_events(totals, event)
                names = [f"actual_{event}", f"expected_{event}", f"{event}_multiple", f"{event}_low", f"{event}_high"]
                rows[name] |= zip(names, [*counts, counts.multiple, *counts.interval], strict=True)
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("vintage")

    def curves(self, vintage: str | None = None) -> pd.DataFrame:
        """Return the cumulative defaulted and prepaid balances by age, actual and expected, per unit lent.

        Defaults are before recoveries. Each month's increment is from the loans that have reached that age.
        """
        totals = self.totals if vintage is None else self.totals[self.totals["vintage"] == vintage]
        sums = totals.drop(columns="vintage").groupby("age").sum()
        sums = sums[sums["observed_count"] >= min(MIN_CURVE_LOANS, sums["observed_count"].max())]
        weights = sums["within_term_amount"] / sums["within_term_amount"].max() / sums["observed_amount"]
        names = [f"{kind}_{event}" for event in EVENTS for kind in ("actual", "expected")]
        return pd.DataFrame({name: (sums[f"{name}_balance"] * weights).cumsum() for name in names})

    def summary(self) -> dict[str, Any]:
        """Return the comparison, for JSON output."""
        return {
            "loans": self.loan_count,
            "defaults": self.defaults.summary(),
            "prepayments": self.prepayments.summary(),
            "trained_share": self.trained_share,
            "verdict": self.verdict,
            "notes": [self.scope, *self.notes],
        }


def select_measured_loans(book: Book) -> tuple[Array, list[str]]:
    """Return the indices of the loans whose outcomes so far are an unbiased sample, and notes on the others.

    Raises InputError if there are none.
    """
    loans, notes, is_reported = book.loans, [], ~is_unreported(book.loans)
    if not is_reported.any():
        raise InputError("No tape reports these loans yet. Add one that has the closed loans too.")
    if not {"issue_d", "snapshot"} <= set(loans) or loans["snapshot"].isna().all():
        raise InputError("The tape has no issue dates or no report date, so the months at risk are unknown.")
    if is_open(loans)[is_reported].all():
        raise InputError(f"The tape has only open loans, so its past defaults and prepayments are unknown. {_REMEDY}")
    mask = is_reported & (count_observed_months(loans, book.lender.servicing) >= 1)
    if MATURITY_COLUMN in loans:
        if (is_biased := mask & (loans[MATURITY_COLUMN] == Maturity.SELECTION_BIASED).to_numpy()).any():
            notes.append(f"Left out {format_count(is_biased.sum(), 'loan')} of vintages that lack their open loans.")
        mask &= ~is_biased & (loans[MATURITY_COLUMN] != Maturity.OFF_POLICY).to_numpy()
    if not len(indices := np.flatnonzero(mask)):
        raise InputError(" ".join(notes) or "The loans are too young for a default to have been reported.")
    if len(indices) > MAX_MEASURED_LOANS:
        notes.append(f"The counts are of a random sample of the {len(indices):,} loans.")
        indices = np.sort(np.random.default_rng(0).choice(indices, MAX_MEASURED_LOANS, replace=False))
    return indices, notes


def measure_performance(
    book: Book, aligned_loans: pd.DataFrame, pipeline: FittedPipeline, is_trained: Array, notes: list[str]
) -> PoolPerformance:
    """Compare the book's defaults and prepayments with the hazards that pipeline values its open loans with.

    Raises InputError if the loans are too young, or if the tape omits a kind of closed loan.

    Args:
        book: The loans that select_measured_loans selects. notes are its notes.
        aligned_loans: The same loans, as the pipeline reads them.
        is_trained: A mask of the loans that the pipeline was trained on.
    """
    loans, servicing, notes = book.loans, book.lender.servicing, list(notes)
    position = Position.at_origination(loans["int_rate"].to_numpy(float), loans["term"].to_numpy(float))
    ages = to_month_numbers(loans["snapshot"]) - to_month_numbers(loans["issue_d"])
    forecast = build_holdings_forecast(book, pipeline, aligned_loans, position._replace(age=ages), np.ones(len(loans)))
    totals = sum_exposure(loans, forecast.model, forecast.margins)
    for event, status in zip(EVENTS, (CHARGED_OFF, PAID), strict=True):
        notes += _drop_omitted_months(totals, event, bool((loans["loan_status"] == status).any()))
    if min(_count_events(totals, event).expected for event in EVENTS) < _MIN_EXPECTED_EVENTS:
        raise InputError("The loans are too few or too young: less than one default or prepayment was expected so far.")
    if undated_count := has_undated_exit(loans).sum():
        notes.append(
            f"The tape does not say when {format_count(undated_count, 'closed loan')} closed, so each is spread over "
            "its possible months by the model's hazards. That pulls both multiples towards 1."
        )
    if (trained_share := float(is_trained.mean())) >= MIN_TRAINED_SHARE:
        notes.append(
            f"The model was trained on {format_percent(trained_share, 0)} of these loans and has seen their outcomes, "
            "so agreement here is no evidence that it predicts well."
        )
    scope = (
        f"This covers {format_count(len(loans), 'loan')}, open and closed, issued {format_issue_period(loans)}: from "
        f"issue until {format_count(servicing.default_lag, 'month')} before the tape, as later defaults are not yet "
        "reported."
    )
    totals["vintage"] = assign_vintages(pd.Series(to_periods(totals["issue_month"].to_numpy()))).astype(str)
    return PoolPerformance(totals, len(loans), trained_share, scope, notes)


def _drop_omitted_months(totals: pd.DataFrame, event: str, has_closed_loans: bool) -> list[str]:
    """Zero event's expected totals in the calendar months whose closed loans the tape omits, and return a note on it.

    A pool that was bought seasoned, or a tape that drops loans some time after they close, has no early events.
    """
    counts, months = _count_events(totals, event), totals["issue_month"] + totals["age"]
    if not (counts.actual and has_closed_loans):
        if counts.expected < _MIN_OMITTED_EVENTS:
            return []
        found = "only recent ones" if has_closed_loans else "none"
        raise InputError(
            f"The tape seems to omit {_CLOSED_LOANS[event]} loans: it has {found}, where {counts.expected:,.0f} "
            f"{event} were expected. {_REMEDY}"
        )
    first_month = months[totals[f"actual_{event}"] > 0].min()
    omitted = totals.loc[months < first_month, f"expected_{event}"].sum()
    later_multiple = counts.actual / (counts.expected - omitted)
    if omitted * min(later_multiple, 1) < _MIN_OMITTED_EVENTS or omitted < _MIN_OMITTED_SHARE * counts.expected:
        return []
    totals.loc[months < first_month, [f"expected_{event}", f"expected_{event}_balance"]] = 0
    return [
        f"The tape has no {event} before {format_month(first_month)}, where {omitted:,.0f} were expected. It seems to "
        f"omit loans that closed earlier, so {event} are compared from that month."
    ]


def _count_events(totals: pd.DataFrame, event: str) -> EventCounts:
    return EventCounts(float(totals[f"actual_{event}"].sum()), float(totals[f"expected_{event}"].sum()))


def _describe_gap(event: str, counts: EventCounts) -> str:
    direction = "higher" if counts.multiple > 1 else "lower"
    finding = (
        f"{direction} than predicted, beyond chance" if counts.is_beyond_chance else "within chance of the prediction"
    )
    return f"{event.capitalize()} to date are {finding}: {counts.actual:,.0f} against {counts.expected:,.0f} expected."
