"""Orders: the loans of a ranking to buy with a budget, under concentration caps."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd
from msgspec import Struct, structs

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError, validate_boolean, validate_number, validate_parameter
from lcmodels.finance.returns import solve_yield
from lcmodels.finance.servicing import MAX_FEE, Servicing
from lcmodels.formatting import (
    TableDisplayMixin,
    format_count,
    format_money,
    format_percent,
    format_prediction_interval,
    format_truncated_list,
)
from lcmodels.io.parsing.held_ids import HeldLoans, describe_missing_holdings
from lcmodels.loans.columns import TEXT_COLUMNS, select_listing_columns
from lcmodels.loans.purchase import Purchase
from lcmodels.models.base import OutputName
from lcmodels.models.registry import CASHFLOW, MODEL_SPECS
from lcmodels.models.vintage_risk import PredictionInterval
from lcmodels.portfolio.assumptions import describe_projection
from lcmodels.portfolio.caps import Caps
from lcmodels.portfolio.exclusions import Exclusion, apply_exclusions
from lcmodels.portfolio.forecast import Forecast
from lcmodels.portfolio.held_loans import drop_unrelated_purchases, find_held_rows
from lcmodels.portfolio.ranking import Ranking
from lcmodels.portfolio.scenarios import BASE_SCENARIO
from lcmodels.portfolio.sizing import count_whole_notes
from lcmodels.portfolio.solver import select_greedily, select_optimal_notes
from lcmodels.portfolio.strategy import Strategy
from lcmodels.training.provenance import Provenance

PRICE_RANGE = (0.01, 2.0)  # Per unit of principal.


class Mandate(Struct, frozen=True):
    """The budget and the terms of an order.

    Attributes:
        budget: The amount to spend, in the listing's currency.
        note: The principal to buy of each loan.
        max_share: By column name, the maximum fraction of the budget and holdings in any one value of that column.
        whole: Whether to buy each loan's whole unfunded amount, in place of a note.
        price: The price per unit of principal; par is 1.
        fee: The buyer's annual fee as a fraction of the balance, in place of the lender's fees.
    """

    budget: float
    note: float = 25.0
    max_share: dict[str, float] = {}
    whole: bool = False
    price: float = 1.0
    fee: float | None = None

    def __post_init__(self) -> None:
        for name in ("budget", "note"):
            validate_number(name, getattr(self, name), math.ulp(0), 1e12, "a positive amount, up to 1e12")
        is_mapping = isinstance(self.max_share, Mapping) and all(isinstance(field, str) for field in self.max_share)
        validate_parameter("max_share", self.max_share, is_mapping, 'a dict such as {"grade": 0.3}')
        for field, share in self.max_share.items():
            validate_number(f"max_share[{field!r}]", share, 0, 1, "a share of the budget from 0 to 1: 0.3 for 30%")
        validate_boolean("whole", self.whole)
        validate_price(self.price)
        expected = f"a yearly fraction of the balance from 0 to {MAX_FEE:g}: 0.01 for 1%"
        validate_number("fee", self.fee, 0, MAX_FEE, expected, optional=True)

    @property
    def has_custom_terms(self) -> bool:
        """Whether the price or the fee differs from par and the lender's fee, which scores assume."""
        return self.price != 1 or self.fee is not None

    @property
    def price_description(self) -> str:
        """The price with its unit, such as "98.5% of par"."""
        return f"{100 * self.price:g}% of par"

    def get_servicing(self, servicing: Servicing) -> Servicing:
        """Return the lender's servicing terms, with the buyer's fee in place of its fees if fee is set."""
        return servicing if self.fee is None else structs.replace(servicing, payment_fee=0.0, balance_fee=self.fee)


@dataclass(frozen=True, repr=False)
class Order(TableDisplayMixin):
    """The loans to buy. `projection.under(stress)` gives their predicted cash; it is None without a cash-flow model."""

    ranking: Ranking
    mandate: Mandate
    table: pd.DataFrame  # The ranking's selected rows, with the principal bought (amount) and its cost.
    cash_explanation: str  # Why cash is left over; empty if the budget is filled.
    projection: Forecast | None
    caps: Caps
    held: Sequence[HeldLoans] = ()

    @property
    def currency(self) -> str:
        """The ISO 4217 code of every amount."""
        return self.ranking.currency

    @property
    def principal(self) -> float:
        """The principal bought."""
        return float(self.table["amount"].sum())

    @property
    def invested(self) -> float:
        """The amount paid for that principal."""
        return self.principal * self.mandate.price

    @property
    def cash(self) -> float:
        """The part of the budget left over."""
        return self.mandate.budget - self.invested

    @property
    def size_description(self) -> str:
        """The order's size as text, such as "100 notes"."""
        loan_noun = "loan" if self._partly_funded_count else "whole loan"
        return format_count(len(self.table), loan_noun if self.mandate.whole else "note")

    @property
    def contents_description(self) -> str:
        """The size and, away from par, the principal and the price, as text."""
        if self.mandate.price == 1:
            return self.size_description
        principal = format_money(self.principal, self.currency)
        return f"{self.size_description}: {principal} of principal at {self.mandate.price_description}"

    @property
    def _partly_funded_count(self) -> int:
        loans = self.ranking.book.loans
        return int((loans["funded_amnt"].iloc[self.table.index] > 0).sum()) if "funded_amnt" in loans else 0

    @cached_property
    def held_count(self) -> int:
        """The count of the listed loans that are held already."""
        return int(find_held_rows(self.ranking.book.loans, self.held).sum())

    @property
    def has_threshold(self) -> bool:
        """Whether an M or a best share limits the order, and not only the budget and the filters."""
        return structs.replace(self.ranking.strategy, filters=()) != make_budget_strategy(self.ranking.by)

    @property
    def is_repriced(self) -> bool:
        """Whether the table's expected_return is the cash-flow model's, at the mandate's price and fee."""
        return self.mandate.has_custom_terms and CASHFLOW in self.ranking.bundle.model_names

    def describe_score(self, output: OutputName) -> str:
        """Return the meaning and the source model of a score column of the table."""
        if output != "expected_return" or not self.mandate.has_custom_terms:
            return self.ranking.describe_output(output)
        if self.is_repriced:
            return f"predicted return at your price and fee, by {MODEL_SPECS[CASHFLOW].title}"
        return f"{self.ranking.describe_output(output)}, before your price and fee"

    @cached_property
    def composition(self) -> pd.DataFrame:
        """Loans, principal, cost and shares for each grade and each value of a capped field, largest first."""
        return self.caps.build_composition(self.table["amount"], self.mandate.price)

    @property
    def provenance(self) -> Provenance:
        """The model, data and Treasury yield behind the order."""
        return self.ranking.provenance

    @cached_property
    def return_interval(self) -> PredictionInterval | None:
        """The 80% prediction interval of expected_return; None without a cash-flow model."""
        return self.projection.predict_return_interval() if self.projection else None

    @property
    def expected_return(self) -> float:
        """The annualized return of the pooled cash flows or, without a cash-flow model, the mean score."""
        return self.projection.under().annualized if self.projection else float(self.table["expected_return"].mean())

    @property
    def return_description(self) -> str:
        """The meaning and the source model of expected_return, as text; empty if no model predicts a return."""
        if self.projection:
            return f"a year after fees and losses, by {MODEL_SPECS[CASHFLOW].title}"
        if "expected_return" not in self.ranking.sources:
            return ""
        return f"mean {self.describe_score('expected_return')}"

    @property
    def headline(self) -> str:
        """The cost, principal and predicted return, as text."""
        headline = f"{format_money(self.invested, self.currency)} in {self.contents_description}."
        if not (self.return_description and self.invested):
            return headline
        headline += f" Predicted return: {format_percent(self.expected_return)} ({self.return_description})"
        return (
            f"{headline}; {format_prediction_interval(self.return_interval)}."
            if self.return_interval
            else f"{headline}."
        )

    @property
    def warnings(self) -> list[str]:
        """Unspent cash, and concentrations above a cap when measured against the amount invested."""
        warnings = []
        if self.cash_explanation:
            warnings.append(f"{format_money(self.cash, self.currency)} stays in cash. {self.cash_explanation}")
        for row in self.composition.drop_duplicates("field").to_dict("records"):
            group, cap = f"{row['field']} {row['group']}", row["max_budget_share"] + 1e-9
            if not np.isnan(combined_share := row.get("combined_share", np.nan)):
                if combined_share > cap:
                    warnings.append(
                        f"{group} is {format_percent(combined_share)} of the budget and holdings already, which is "
                        "above its cap, so the order buys none."
                    )
            elif self.cash_explanation and row["order_share"] > cap:
                warnings.append(
                    f"Caps are shares of the {format_money(self.mandate.budget, self.currency)} budget, which is not "
                    f"filled: {group} is {format_percent(row['budget_share'])} of the budget and "
                    f"{format_percent(row['order_share'])} of the {format_money(self.invested, self.currency)} "
                    "invested."
                )
        return warnings

    @property
    def selection_notes(self) -> list[str]:
        """How the holdings, other investors' funding and the mandate's terms affected the order."""
        ranking, notes = self.ranking, []
        for source in self.held:
            match_count = find_held_rows(ranking.book.loans, [source]).sum()
            held_count = format_count(len(source.ids), "held loan")
            notes.append(
                f"{source.name}: {held_count}, of which {match_count:,} matched this listing. The order skips those."
            )
        notes += describe_missing_holdings(self.held) + self.caps.notes
        if self.mandate.whole and self._partly_funded_count:
            notes.append(
                f"Others have partly funded {self._partly_funded_count:,} of the {self.size_description}. The order "
                "buys only the unfunded remainder of each."
            )
        if self.is_repriced and ranking.by != CASHFLOW and len(self.table):
            notes.append(
                f"{MODEL_SPECS[ranking.by].title} chose these loans by their scores at par. Each row shows the "
                f"{self.describe_score('expected_return')}."
                + (f" It is negative for {count:,}." if (count := (self.table["expected_return"] < 0).sum()) else "")
            )
        return notes

    @property
    def caveats(self) -> list[str]:
        """All notes except the headline, for outputs that show the headline as figures."""
        ranking = self.ranking
        if self.is_repriced and not ranking.is_by_return:  # The borrowed expected_return column has another source.
            ranking = replace(ranking, sources=ranking.sources | {"expected_return": CASHFLOW})
        return [*self.warnings, *self.selection_notes, *ranking.notes]

    @property
    def notes(self) -> list[str]:
        """The headline, followed by the caveats."""
        return [self.headline, *self.caveats]

    @property
    def assumptions(self) -> dict[str, str]:
        """The assumptions of the ranking, the mandate and the base projection, keyed by display label."""
        mandate = self.mandate
        unit = (
            "whole loans"
            if mandate.whole
            else f"notes of {format_money(mandate.note, self.currency, digits=2)}".removesuffix(".00")
        )
        return self.ranking.assumptions | {
            **({} if self.has_threshold else {"Threshold M": "None: the best loans fill the budget"}),
            "Budget": "; ".join([f"{format_money(mandate.budget, self.currency)} in {unit}", *self.caps.describe()]),
            "Order": f"{format_money(self.principal, self.currency)} of principal "
            f"at {mandate.price_description}, for a cost of {format_money(self.invested, self.currency)}",
            **(describe_projection(self.projection, BASE_SCENARIO) if self.projection else {}),
        }

    @property
    def purchase_error(self) -> str:
        """Why the order cannot be marked as bought; empty if it can."""
        if self.table.empty:
            return "An empty order cannot be marked as bought."
        if not self.ranking.has_ids or self.ranking.book.loans["id"].iloc[self.table.index].hasnans:
            return (
                "An order with loans that have no id cannot be marked as bought, because no tape could be matched to "
                "them. Download the listing again with its ids."
            )
        return ""

    def to_purchase(self, bought_on: date) -> Purchase:
        """Return the order as a purchase of that date. Raise InputError if there is a purchase_error."""
        if self.purchase_error:
            raise InputError(self.purchase_error)
        book = self.ranking.book
        loans = book.loans.iloc[self.table.index].set_axis(self.table.index)
        names = ["id", *loans.columns.intersection(["list_d", *TEXT_COLUMNS]), *select_listing_columns(loans)]
        return Purchase(
            bought_on=bought_on,
            lender=book.lender,
            loans=pd.concat([loans[names], self.table[["amount", "expected_return"]]], axis=1).reset_index(drop=True),
            price=float(self.mandate.price),
            fee=None if self.mandate.fee is None else float(self.mandate.fee),
            predicted_return=self.expected_return if np.isfinite(self.expected_return) else None,
            prediction_interval=self.return_interval if np.isfinite(self.return_interval or np.nan).all() else None,
            listing_files=book.file_names,
            simulated=book.simulated,
            provenance=self.provenance.block,
        )

    def get_caption_and_table(self) -> tuple[str, pd.DataFrame]:
        """Return the caption and the table that a notebook displays."""
        return " ".join(self.notes), self.table.set_index("rank")


def validate_price(price: float, name: str = "price") -> None:
    """Raise InputError, naming the parameter `name`, unless price is within PRICE_RANGE."""
    low, high = PRICE_RANGE
    validate_number(name, price, low, high, f"a fraction of the balance from {low:g} to {high:g}: 0.98 for 98")


def make_budget_strategy(model_name: str) -> Strategy:
    """Return the strategy under which only the budget limits an order. No order buys a predicted loss under it."""
    return Strategy(CASHFLOW, 0.0) if model_name == CASHFLOW else Strategy(model_name, top=1)


def build_order(ranking: Ranking, mandate: Mandate, held: Sequence[HeldLoans] = ()) -> Order:
    """Fill the budget with the best loans by the ranking's model. held is skipped, and counts toward the caps."""
    _validate_order_inputs(ranking, mandate, held)
    held = drop_unrelated_purchases(held, ranking.book)
    caps = Caps.from_shares(mandate.max_share, mandate.budget, ranking.book, held)
    loans, table, masks = ranking.book.loans, ranking.table, dict(ranking.exclusion_masks)
    funded = loans["funded_amnt"].fillna(0) if "funded_amnt" in loans else 0
    unfunded = (loans["loan_amnt"].astype(float) - funded).to_numpy(float).round(2)[table.index]
    amounts = unfunded if mandate.whole else np.full(len(table), float(mandate.note))
    if any(source.ids and not source.purchases for source in held):
        masks[Exclusion.MISSING_ID] = loans["id"].isna().to_numpy()[table.index]
    if held:
        masks[Exclusion.ALREADY_HELD] = find_held_rows(loans, held)[table.index]
    if mandate.whole:
        masks[Exclusion.FULLY_FUNDED] = ~(unfunded > 0)
    else:
        masks[Exclusion.REMAINDER_BELOW_NOTE] = unfunded < mandate.note
    is_repriced = mandate.has_custom_terms and CASHFLOW in ranking.bundle.model_names
    if is_repriced:
        masks.pop(Exclusion.BELOW_THRESHOLD, None)  # That mask assumes par and the lender's fee.
        returns, return_change = _reprice_loans(ranking, mandate, apply_exclusions(masks, len(table))[0])
        # Another model's score has its own scale, so it moves by the change in the cash-flow model's return.
        scores = returns if ranking.by == CASHFLOW else table["expected_return"].to_numpy() + return_change
        threshold = ranking.strategy.min_return
        if threshold is not None and (threshold != 0 or ranking.by != CASHFLOW):
            masks[Exclusion.BELOW_THRESHOLD_REPRICED] = scores < threshold
        if ranking.by == CASHFLOW:
            table = table.assign(expected_return=returns)
    if ranking.by == CASHFLOW:
        masks[Exclusion.NONPOSITIVE_RETURN] = table["expected_return"].to_numpy() <= 0
    elif ranking.strategy.min_return is None and CASHFLOW in ranking.bundle.model_names:
        if not is_repriced:
            returns, _ = _reprice_loans(ranking, mandate, apply_exclusions(masks, len(table))[0])
        masks[Exclusion.NONPOSITIVE_RETURN] = returns <= 0

    is_eligible, exclusions = apply_exclusions(masks, len(table))
    candidates = np.flatnonzero(is_eligible)
    selected = np.sort(candidates[_select_loans(ranking, table.iloc[candidates], amounts[candidates], mandate, caps)])

    order_table = table.iloc[selected].drop(
        columns=["above_m", "selected", "in_filters", "contradiction"], errors="ignore"
    )
    order_table.insert(4, "amount", amounts[selected])
    if is_repriced and ranking.by != CASHFLOW:
        if ranking.is_by_return:
            order_table["score_at_par"] = order_table["expected_return"]
        order_table = order_table.assign(expected_return=returns[selected], expected_return_from=CASHFLOW)
    order_table["cost"] = order_table["amount"] * mandate.price
    forecast = ranking.build_forecast(order_table.index)
    projection = replace(_apply_terms(forecast, mandate), balances=amounts[selected]) if forecast else None
    order = Order(ranking, mandate, order_table, cash_explanation="", projection=projection, caps=caps, held=held)
    if len(selected) and order.cash + 1e-6 < amounts[amounts > 0].min() * mandate.price:
        return order
    explanation = f"Of {format_count(len(table), 'loan')}, {len(candidates):,} can be bought"
    if exclusions:
        explanation += f" ({', '.join(exclusions)})"
    if len(selected) < len(candidates):
        constraints = "the budget and caps" if mandate.whole else "the caps"
        explanation += f", and {constraints} allow {len(selected):,} of those"
    return replace(order, cash_explanation=f"{explanation}.")


def _validate_order_inputs(ranking: Ranking, mandate: Mandate, held: Sequence[HeldLoans]) -> None:
    book, names = ranking.book, format_truncated_list(ranking.book.file_names)
    if mandate.budget < (1 if mandate.whole else mandate.note * mandate.price):
        budget, note = (format_money(amount, ranking.currency, digits=2) for amount in (mandate.budget, mandate.note))
        raise InputError(f"A budget of {budget} buys no note of {note}. Give at least one note's worth.")
    if book.kind == "table":
        raise InputError(f"An order needs loans with an amount, term and rate, and {names} is a labelled table.")
    if book.is_issued:
        raise InputError(
            f"{names} holds loans that were issued already, which cannot be bought as new. Order from a listing, or "
            "value the open ones."
        )
    if any(source.ids and not source.purchases for source in held) and not ranking.has_ids:
        raise InputError(
            f"{names} has no loan ids, or only ones that a spreadsheet rounded, so held loans cannot be "
            "matched. Download it again with its ids, or leave out the holdings."
        )


def _select_loans(ranking: Ranking, table: pd.DataFrame, amounts: Array, mandate: Mandate, caps: Caps) -> Array:
    """Return the positions in table, which holds the candidates, of the loans to buy."""
    gains = (table["expected_return"] if ranking.is_by_return else -table["default_probability"]).to_numpy()
    cost_caps = [(groups[table.index], limits) for groups, limits in caps.compute_limits()]
    if mandate.whole:
        return select_greedily(gains, amounts * mandate.price, mandate.budget, cost_caps)
    if ranking.by != CASHFLOW:  # Another score's zero is arbitrary, so make every gain positive.
        gains = gains - gains.min(initial=0) + 1
    cost = mandate.note * mandate.price
    note_caps = [
        (groups, np.array([count_whole_notes(limit, cost) for limit in limits])) for groups, limits in cost_caps
    ]
    return select_optimal_notes(gains, count_whole_notes(mandate.budget, cost), note_caps)


def _apply_terms(forecast: Forecast, mandate: Mandate) -> Forecast:
    model = structs.replace(forecast.model, servicing=mandate.get_servicing(forecast.model.servicing))
    return replace(forecast, model=model, price=mandate.price)


def _reprice_loans(ranking: Ranking, mandate: Mandate, mask: Array) -> tuple[Array, Array]:
    """Return the cash-flow model's return on the mandate's terms, and its change from par. Both are NaN off mask."""
    returns, par_returns = np.full((2, len(mask)), np.nan)
    if par_forecast := ranking.build_forecast(ranking.table.index[mask]):
        returns[mask] = solve_yield(_apply_terms(par_forecast, mandate).under().loan_cash, mandate.price).round(6)
        if ranking.by != CASHFLOW and mandate.has_custom_terms:
            par_returns[mask] = solve_yield(par_forecast.under().loan_cash, 1.0)
    return returns, returns - par_returns
