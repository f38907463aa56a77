"""Concentration caps, which apply to the loans held and an order together, and the composition that they produce."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_count, format_money
from lcmodels.io.parsing.held_balances import BALANCE_COLUMN, read_held_balances
from lcmodels.io.parsing.held_ids import HeldLoans
from lcmodels.loans.book import Book
from lcmodels.loans.columns import format_column_value, get_column_label, strip_custom_prefix
from lcmodels.portfolio.filters import resolve_listing_column

_COMPOSITION_COLUMNS = ["field", "group", "loans", "principal", "cost", "order_share", "budget_share"]


@dataclass(frozen=True)
class Caps:
    """The largest share of the budget and the holdings that any one value of each capped column may have."""

    listing: Book
    budget: float
    shares: dict[str, float]  # By the listing's column name.
    held: dict[str, pd.Series]  # By column name, the balance held in each of its values.
    notes: list[str]

    @classmethod
    def from_shares(
        cls, max_share: Mapping[str, float], budget: float, listing: Book, held: Sequence[HeldLoans]
    ) -> Caps:
        """Resolve max_share's fields in listing, and total the balances of held. Raise InputError for a bad field."""
        shares: dict[str, float] = {}
        for field, share in max_share.items():
            if (name := resolve_listing_column(field, listing.loans)) not in listing.loans:
                raise InputError(
                    f"These loans have no {strip_custom_prefix(name)} to cap. Remove that cap or add the column."
                )
            shares[name] = min(share, shares.get(name, 1))
        if not shares or not held:
            return cls(listing, budget, shares, {}, [])
        loans, notes = read_held_balances(held, listing, list(shares))
        balances, currency = loans[BALANCE_COLUMN], listing.lender.currency
        if len(loans):
            notes.append(
                f"The caps count the {format_money(balances.sum(), currency)} outstanding on "
                f"{format_count(len(loans), 'held loan')}."
            )
        for name in shares:
            if unknown_balance := balances[loans[name].isna()].sum():
                label = get_column_label(name).lower()
                notes.append(f"The {label} cap omits {format_money(unknown_balance, currency)} held with no {label}.")
        totals = {name: balances.groupby(loans[name]).sum() for name in shares}
        return cls(listing, budget, shares, {name: total for name, total in totals.items() if len(total)}, notes)

    def get_base(self, name: str) -> float:
        """Return the amount of which the cap on the column `name` is a share."""
        return self.budget + (float(self.held[name].sum()) if name in self.held else 0.0)

    def compute_limits(self) -> list[tuple[Array, Array]]:
        """Return, for each cap, every listed loan's group code and the most that the order may spend in each group."""
        limits = []
        for name, share in self.shares.items():
            codes, values = pd.factorize(self.listing.loans[name], use_na_sentinel=False)
            held = self._get_held(name).reindex(values.astype(object), fill_value=0.0).to_numpy()
            limits.append((codes, np.maximum(share * self.get_base(name) - held, 0)))
        return limits

    def describe(self) -> list[str]:
        """Return each cap as text, with its amount."""
        return [
            f"at most {100 * share:g}% of the budget{' and holdings' if name in self.held else ''} "
            f"({format_money(share * self.get_base(name), self.listing.lender.currency)}) "
            f"in any one {get_column_label(name).lower()}"
            for name, share in self.shares.items()
        ]

    def build_composition(self, amounts: pd.Series, price: float) -> pd.DataFrame:
        """Return a row for each grade and each value of a capped column, largest first.

        amounts is the principal bought, indexed by position in the listing. With holdings, `held` is the group's
        balance, and `combined_share` is its share of the budget and holdings, which is what max_budget_share caps.
        """
        loans, invested, rows = self.listing.loans, amounts.sum() * price, []
        for name, cap in (({"grade": np.nan} if "grade" in loans else {}) | self.shares).items():
            keys = loans[name].iloc[amounts.index].astype(object).set_axis(amounts.index)
            totals = amounts.groupby(keys, dropna=False, sort=False).agg(["size", "sum"])
            totals = pd.concat([totals.set_axis(totals.index.astype(object)), self._get_held(name)], axis=1).fillna(0)
            totals = totals.iloc[np.argsort(-(totals["sum"] * price + totals[BALANCE_COLUMN]), kind="stable")]
            for value, count, principal, held in totals.itertuples():
                group, cost = format_column_value(name, value, self.listing.lender.currency), principal * price
                shares = cost / invested if invested else np.nan, cost / self.budget, cap
                combined = (held, (cost + held) / self.get_base(name)) if name in self.held else (np.nan, np.nan)
                rows.append((get_column_label(name), group, int(count), principal, cost, *shares, *combined))
        table = pd.DataFrame(rows, columns=[*_COMPOSITION_COLUMNS, "max_budget_share", "held", "combined_share"])
        return table if self.held else table.drop(columns=["held", "combined_share"])

    def _get_held(self, name: str) -> pd.Series:
        held = self.held.get(name, pd.Series(dtype=float, name=BALANCE_COLUMN))
        return held.set_axis(held.index.astype(object))
