"""A valuation: a priced portfolio, broken down by month, loan, stratum and scenario."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct, field

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError, validate_number, validate_parameter
from lcmodels.finance.returns import compute_present_value, solve_yield
from lcmodels.formatting import TableDisplayMixin, format_percent
from lcmodels.loans.dates import format_month
from lcmodels.loans.summary import assign_groups
from lcmodels.models.registry import CASHFLOW
from lcmodels.models.score_drivers import ScoreDrivers, compute_score_drivers
from lcmodels.models.vintage_risk import PredictionInterval
from lcmodels.portfolio.orders import validate_price
from lcmodels.portfolio.pricing import Pricing
from lcmodels.portfolio.ranking import get_loan_ids
from lcmodels.portfolio.scenarios import BASE_SCENARIO, SCENARIOS
from lcmodels.progress import ProgressCallback, ignore_progress

# The keys are the documented arguments of Valuation.strata.
STRATA = {"Grade": "grade", "Term": "term", "Vintage": "issue_d", "State": "addr_state", "Status": "loan_status"}
_GRID_DEFAULT_MULTIPLES = (0.5, 1.0, 1.5, 2.0, 3.0)
_GRID_PRICE_OFFSETS = (-0.04, -0.02, 0, 0.02, 0.04)


def validate_yield(name: str, value: float | None, optional: bool = False) -> None:
    """Raise InputError unless value is an annual rate strictly between -1 and 1, or None where optional."""
    limit = math.nextafter(1, 0)
    validate_number(name, value, -limit, limit, "a fraction between -1 and 1: 0.08 for 8%", optional)


class HoldOrSell(Struct, frozen=True):
    """The loans to sell at a bid: those whose present value at the yield is below it. The fields are JSON keys."""

    bid: float
    yield_: float = field(name="yield")
    loans: int
    balance: float
    gain: float  # The proceeds less the present value of holding the same loans.
    late_gain: float  # The part of gain that comes from late loans, which may not fetch the same bid.


@dataclass(frozen=True, repr=False)
class Valuation(TableDisplayMixin, Pricing):
    """A priced portfolio, with its tables by month, loan, stratum and scenario. Prices are fractions: par is 1."""

    def __post_init__(self) -> None:
        if self.quoted_yield is not None and self.quoted_price is not None:
            raise InputError(
                f"Got yield={self.quoted_yield} and price={self.quoted_price}; expected only one of the two."
            )
        if self.quoted_price is not None:
            validate_price(self.quoted_price)
        validate_yield("yield", self.quoted_yield, optional=True)
        self.stress.validate()

    @cached_property
    def months(self) -> pd.DataFrame:
        """Cash flows and closing balances by month, from the month after as_of.

        The principal column includes prepayments.
        """
        components = self.outcome.months * self.balance
        components["principal"] += components["prepayments"]
        remaining = np.maximum(self.balance - (components["principal"] + components["defaults"]).cumsum(), 0)
        table = components.assign(cash=self.outcome.cash * self.balance, balance=remaining)
        table.insert(0, "month", [format_month(self.portfolio.as_of + 1 + offset) for offset in range(len(table))])
        return table[: np.flatnonzero(components.any(axis=1))[-1] + 1]

    @cached_property
    def loan_prices(self) -> Array:
        """Each open loan's price at the pool's yield, per unit of its balance."""
        return compute_present_value(self.outcome.loan_cash, self.yield_).astype(float)

    def table(self, bid: float | None = None) -> pd.DataFrame:
        """Return a row for each open loan. With a bid (par is 1), the column `sell` flags loans priced below it."""
        loans, forecast = self.portfolio.loans, self.portfolio.forecast
        columns = {
            "id": get_loan_ids(loans),
            "balance": forecast.balances.round(2),
            "price": self.loan_prices.round(6),
            "value": (self.loan_prices * forecast.balances).round(2),
            "lifetime_loss": self.outcome.loan_loss.round(6),
            "default_probability": self.outcome.loan_default_probability.round(6),
            "status": loans["loan_status"],
            "age": forecast.position.age.astype(np.int16),
        }
        listing_columns = ["sub_grade" if "sub_grade" in loans else "grade", "term", "int_rate", "addr_state"]
        table = pd.DataFrame(columns | {name: loans[name] for name in listing_columns if name in loans}, copy=False)
        if self.portfolio.returns_to_date:
            table["return_so_far"] = self.portfolio.returns_to_date[1].round(6)
        if bid is not None:
            validate_price(bid, "bid")
            table["sell"] = table["price"] < bid
        if note := self.portfolio.bundle.get_lender_warning(self.portfolio.book):
            table["note"] = note
        return table.reset_index(drop=True)

    def predict_loan_interval(self, row: int) -> PredictionInterval:
        """Return the 80% prediction interval of the price of the loan at this row of the table."""
        return self.portfolio.forecast.take(np.array([row])).predict_price_interval(self.yield_, self.stress)

    def compare_with_bid(self, bid: float) -> HoldOrSell:
        """Return the totals of the loans that are worth less than bid (par is 1) at this yield."""
        validate_price(bid, "bid")
        is_sold = self.loan_prices.round(6) < bid
        balances, prices = self.portfolio.forecast.balances[is_sold], self.loan_prices[is_sold]
        gains, is_late = (bid - prices) * balances, self.portfolio.forecast.position.roll_rate[is_sold] > 0
        return HoldOrSell(
            bid, self.yield_, len(gains), float(balances.sum()), float(gains.sum()), float(gains @ is_late)
        )

    def compute_score_drivers(self, rows: pd.Index, progress: ProgressCallback = ignore_progress) -> ScoreDrivers:
        """Return the features that raise and lower the predicted return of the loans at these rows of the table."""
        return compute_score_drivers(
            self.portfolio.pipeline, CASHFLOW, self.portfolio.aligned_loans.iloc[rows], progress, self.currency
        )

    def with_reasons(self, bid: float | None = None, progress: ProgressCallback = ignore_progress) -> pd.DataFrame:
        """Return table(bid) with the score drivers in the columns raised_by and lowered_by."""
        table = self.table(bid)
        return table.assign(**self.compute_score_drivers(table.index, progress).to_columns())

    def strata(self, by: str) -> pd.DataFrame:
        """Return the pool grouped by one of available_strata. Rate, price and loss are weighted by balance."""
        validate_parameter("by", by, by in self.available_strata, f"one of {', '.join(self.available_strata)}")
        forecast, groups = self.portfolio.forecast, assign_groups(self.portfolio.loans, STRATA[by])
        codes, names = groups.codes.astype(np.intp) + 1, ["not stated", *groups.categories]
        balances = pd.Series(np.bincount(codes, forecast.balances, len(names)), names)
        table = pd.DataFrame({"loans": np.bincount(codes, minlength=len(names)), "balance": balances})
        table["share"] = balances / self.balance
        means = {"rate": forecast.position.rate, "price": self.loan_prices, "lifetime_loss": self.outcome.loan_loss}
        for name, values in means.items():
            table[name] = np.bincount(codes, values * forecast.balances, len(names)) / balances
        table = table[table["loans"] > 0].rename_axis(by.lower())
        return table.sort_values("balance", ascending=False) if STRATA[by] == "addr_state" else table

    @property
    def available_strata(self) -> list[str]:
        """The keys of STRATA whose column the loans have."""
        return [name for name, column in STRATA.items() if column in self.portfolio.loans]

    def scenarios(self) -> pd.DataFrame:
        """Return a row for the base, recession and current scenarios.

        Each has its price at the base scenario's yield, between price_low and price_high with a probability of 80%, and
        its yield at the base scenario's price.
        """
        base, rows = self.with_stress(BASE_SCENARIO), {}
        for stress in dict.fromkeys([*SCENARIOS.values(), self.stress]):
            outcome = self.with_stress(stress).outcome
            price = float(compute_present_value(outcome.cash, base.yield_))
            low, high = self.portfolio.forecast.predict_price_interval(base.yield_, stress)
            rows[stress.description] = {
                "price": price,
                "value": price * self.balance,
                "yield": float(solve_yield(outcome.cash, base.price)),
                "lifetime_loss": outcome.loss,
                "average_life": outcome.average_life,
                "price_low": low,
                "price_high": high,
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("scenario")

    def grid(self) -> pd.DataFrame:
        """Return yields by price (rows, around this price) and multiple of the scenario's defaults (columns)."""
        prices = [price for offset in _GRID_PRICE_OFFSETS if (price := self.price + offset) > 0]
        project = self.portfolio.forecast.project_with_default_multiple
        cash = np.column_stack([project(self.stress, multiple) for multiple in _GRID_DEFAULT_MULTIPLES])
        yields = [solve_yield(cash, price) for price in prices]
        return pd.DataFrame(yields, pd.Index(prices, name="price"), _GRID_DEFAULT_MULTIPLES)

    @cached_property
    def break_even(self) -> float | None:
        """The multiple of the scenario's defaults at which total cash equals the price; None if there is none."""
        return self.portfolio.forecast.find_break_even(self.stress, self.price)

    def summary(self) -> dict[str, Any]:
        """Return the valuation's figures, notes, assumptions and monthly cash flows, for JSON output."""
        returns_to_date = self.portfolio.returns_to_date
        return {
            "as_of": format_month(self.portfolio.as_of),
            "loans": len(self.portfolio.loans),
            "currency": self.currency,
            "balance": self.balance,
            "value": self.value,
            "price": self.price,
            "price_interval": list(self.price_interval),
            "yield": self.yield_,
            "yield_interval": list(self.yield_interval),
            "lifetime_loss": self.lifetime_loss,
            "average_life": self.outcome.average_life,
            "treasury": self.treasury,
            "spread": self.spread,
            "return_so_far": returns_to_date[0] if returns_to_date else None,
            "scenario": self.stress.description,
            "fee": self.portfolio.fee,
            "performance": self._summarize_performance(),
            "simulated": self.portfolio.book.simulated,
            "notes": self.notes,
            "assumptions": self.assumptions,
            "provenance": self.provenance.to_json(),
            "months": self.months.to_dict("records"),
        }

    def compare_own_multiples(self) -> tuple[Valuation, Valuation]:
        """Return the valuations in the base scenario and at the pool's own multiples, both at the former's yield."""
        base = self.with_stress(BASE_SCENARIO)
        return base, base.at(base.yield_).at_own_multiples()

    def _summarize_performance(self) -> dict[str, Any] | None:
        if self.performance is None:
            return None
        return self.performance.summary() | {"price_at_own_multiples": self.compare_own_multiples()[1].price}

    def get_caption_and_table(self) -> tuple[str, pd.DataFrame]:
        """Return the caption and the scenario table that a notebook displays."""
        subject = f"{len(self.portfolio.loans):,} open loans as of {format_month(self.portfolio.as_of)}"
        caption = f"{subject}, at a yield of {format_percent(self.yield_, 2)}."
        return " ".join([caption, *self.notes]), self.scenarios()
