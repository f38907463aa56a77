"""A portfolio's price at a yield or yield at a price, with the assumptions behind it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lcmodels.exceptions import InputError, Remedy
from lcmodels.finance.returns import compute_present_value, solve_yield, to_bond_equivalent
from lcmodels.finance.series.rates import get_treasury_yield
from lcmodels.formatting import format_percent, format_truncated_list
from lcmodels.io.treasury import TreasuryQuote
from lcmodels.loans.dates import format_month
from lcmodels.models.vintage_risk import PredictionInterval
from lcmodels.portfolio.assumptions import describe_projection, describe_recession
from lcmodels.portfolio.forecast import ScenarioOutcome
from lcmodels.portfolio.holdings import Portfolio
from lcmodels.portfolio.performance import PoolPerformance
from lcmodels.portfolio.scenarios import BASE_SCENARIO, Stress
from lcmodels.training.provenance import Provenance

_MIN_SOLVED_YIELD = -0.9999  # Below it, discount factors overflow.


@dataclass(frozen=True, repr=False)
class Pricing:
    """A portfolio priced in one scenario, from a quoted yield, a quoted price or, with neither, the par yield.

    Rates and prices are fractions, and par is 1. A price is per unit of principal, without accrued interest.
    """

    portfolio: Portfolio
    quoted_yield: float | None = None
    quoted_price: float | None = None
    stress: Stress = BASE_SCENARIO

    def at(self, yield_: float | None = None, price: float | None = None) -> Self:
        """Return the valuation of the same loans and scenario at another yield or price."""
        return replace(self, quoted_yield=yield_, quoted_price=price)

    def with_stress(self, stress: Stress) -> Self:
        """Return the valuation of the same loans and quote in another scenario."""
        return replace(self, stress=stress)

    def at_own_multiples(self) -> Self:
        """Return the valuation with the scenario's defaults and prepayments times the pool's actual over expected.

        Raises InputError if the pool has no performance, or if the scenario has a flat CDR or CPR.
        """
        if self.performance is None:
            raise InputError(f"The pool has no multiples of its own. {self.portfolio.performance_error}")
        stress, multiples = self.stress, self.performance.multiples
        if stress.cdr is not None or stress.cpr is not None:
            raise InputError("The pool's own multiples apply to the model's rates, not to a flat CDR or CPR. Use one.")
        defaults, prepayments = stress.defaults * multiples.defaults, stress.prepayments * multiples.prepayments
        return self.with_stress(stress._replace(defaults=round(defaults, 8), prepayments=round(prepayments, 8)))

    @property
    def base_yield(self) -> float:
        """The yield of the same quote in the base scenario."""
        return self.with_stress(BASE_SCENARIO).yield_

    @property
    def performance(self) -> PoolPerformance | None:
        """Actual over expected defaults and prepayments since issue; None if the tape does not show them."""
        return self.portfolio.performance

    @property
    def provenance(self) -> Provenance:
        """The model, tape and Treasury yield behind every figure."""
        return self.portfolio.provenance

    @property
    def currency(self) -> str:
        """The ISO 4217 code of every amount."""
        return self.portfolio.book.lender.currency

    @property
    def outcome(self) -> ScenarioOutcome:
        """The pool's projection in this scenario."""
        return self.portfolio.forecast.under(self.stress)

    @cached_property
    def yield_(self) -> float:
        """The effective annual yield, after fees and losses.

        It is solved from the given price, or is the given yield, or else the yield at which recent new loans price at
        par. Raises InputError if that fallback is negative.
        """
        if self.quoted_price is not None:
            yield_ = float(solve_yield(self.outcome.cash, self.quoted_price))
            if not yield_ > _MIN_SOLVED_YIELD:
                raise InputError(
                    f"A price of {format_percent(self.quoted_price, 2)} of the balance has no meaningful yield: in "
                    f"this scenario the loans pay {format_percent(float(self.outcome.cash.sum()))} of it in all. "
                    "Give a price nearer to that, or a yield.",
                    remedies=[Remedy.PRICE, Remedy.YIELD],
                )
            return yield_
        if self.quoted_yield is not None:
            return self.quoted_yield
        par_yield, reference_loans = self.portfolio.par_yield
        if not par_yield >= 0:  # A negative discount rate would value the pool above all its expected cash.
            raise InputError(
                f"There is no default yield: the model expects {reference_loans} to lose money "
                f"({format_percent(par_yield, 2)} a year at par). Give a yield or a price.",
                remedies=[Remedy.YIELD, Remedy.PRICE],
            )
        return par_yield

    @property
    def price(self) -> float:
        """The price per unit of principal: the quote, or else the present value at the yield."""
        return self.quoted_price or float(compute_present_value(self.outcome.cash, self.yield_))

    @cached_property
    def price_interval(self) -> PredictionInterval:
        """The 80% prediction interval of the loans' payments, discounted at the yield, per unit of principal."""
        return self.portfolio.forecast.predict_price_interval(self.yield_, self.stress)

    @cached_property
    def yield_interval(self) -> PredictionInterval:
        """The 80% prediction interval of the annual return to a buyer at the price."""
        return self.portfolio.forecast.predict_return_interval(self.stress, self.price)

    @property
    def balance(self) -> float:
        """The outstanding principal, in the book's currency."""
        return self.portfolio.balance

    @property
    def value(self) -> float:
        """The price times the balance, in the book's currency."""
        return self.price * self.balance

    @property
    def lifetime_loss(self) -> float:
        """The share of the balance that is expected to be lost, net of recoveries."""
        return self.outcome.loss

    @property
    def _spread_quote(self) -> TreasuryQuote | None:
        """The user's yield, if it sets the spread. The US Treasury's file is no benchmark for another currency."""
        quote = self.portfolio.treasury
        return quote if quote and (quote.path is None or self.currency == "USD") else None

    @property
    def treasury(self) -> float:
        """The quoted Treasury yield, or else that for the pool's average life.

        The latter is NaN beyond the bundled series, and for loans in a currency other than USD.
        """
        if self._spread_quote:
            return self._spread_quote.rate
        if self.currency != "USD":
            return np.nan
        return float(get_treasury_yield(self.portfolio.as_of, self.outcome.average_life))

    @property
    def benchmark_description(self) -> str:
        """The yield that the spread is over, as text."""
        name = "the Treasury's" if self.currency == "USD" else f"the {self.currency} yield of"
        return f"{name} {format_percent(self.treasury, 2)}"

    @property
    def spread(self) -> float:
        """The bond-equivalent yield less the Treasury yield; NaN without the latter."""
        return to_bond_equivalent(self.yield_) - self.treasury

    @property
    def yield_note(self) -> str:
        """A note on the source of the yield; empty if a yield or a price is quoted."""
        if self.quoted_yield is not None or self.quoted_price is not None:
            return ""
        loans = self.portfolio.par_yield[1]
        return f"The yield is assumed, and is not this pool's return. It is the predicted return of {loans} at par."

    @property
    def notes(self) -> list[str]:
        """Caveats, including the rows left out on reading. Every output shows this list."""
        notes, quote = [*self.portfolio.notes, *self.portfolio.book.warnings], self._spread_quote
        if quote and quote.month < self.portfolio.as_of:
            notes.append(
                f"In the spread, the Treasury yield {format_percent(quote.rate, 2)} ({quote.source}) stands in for "
                f"that of {format_month(self.portfolio.as_of)}."
            )
        return list(dict.fromkeys(filter(None, [*notes, self.yield_note])))

    @property
    def assumptions(self) -> dict[str, str]:
        """The assumptions, keyed by display label. Every output shows these."""
        portfolio = self.portfolio
        is_own = self.stress != BASE_SCENARIO and self.performance and self.stress == self.performance.multiples
        assumptions = {
            "Loans": f"{portfolio.book.lender.name}, from {format_truncated_list(portfolio.book.file_names, 20)}",
            "Currency": self.currency,
            "Training loans": f"{portfolio.pipeline.training_loan_count:,} from "
            + format_truncated_list(portfolio.fit.files, 20),
            "Price": "The present value of the predicted cash flows after fees, relative to the balance, without "
            "accrued interest. The yield is annual and compounded.",
            **portfolio.treasury_basis.assumptions,
            "Scenario": self.stress.description + (", the pool's own multiples" if is_own else ""),
            **describe_projection(portfolio.forecast, self.stress),
            "Recession": f"In the recession scenario, defaults follow {describe_recession()}",
        }
        if portfolio.fee is not None:
            assumptions["Fees"] = f"{format_percent(portfolio.fee, 2)} a year of the balance, in place of the lender's"
        if not np.isnan(self.treasury):
            maturity = f"at {np.clip(self.outcome.average_life, 3, 5):.1f} years, the nearest to the average life"
            assumptions["Spread"] = (
                f"The bond-equivalent yield, {format_percent(to_bond_equivalent(self.yield_), 2)}, less "
                f"{self.benchmark_description} "
                f"({self._spread_quote.source if self._spread_quote else maturity})"
            )
        return assumptions
