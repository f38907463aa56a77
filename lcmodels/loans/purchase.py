"""A purchase: an order that the user marked as bought, with the listing's features of its loans."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.finance.schedule import compute_scheduled_balance
from lcmodels.formatting import TableDisplayMixin, format_count, format_money
from lcmodels.loans.book import Book
from lcmodels.loans.dates import parse_month_argument
from lcmodels.loans.lenders.lender import Lender

PURCHASES_NAME = "Orders marked as bought"  # Stands in for a file name in notes and provenance.
_ID_DIGITS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Purchase(TableDisplayMixin):
    """An order that was bought. Rates and prices are fractions, and amounts are in the lender's currency."""

    bought_on: date
    lender: Lender
    loans: pd.DataFrame  # Each loan's id, listing columns, principal bought (amount) and expected_return.
    price: float  # Per unit of principal.
    fee: float | None  # The buyer's annual fee on the balance; None for the lender's fees.
    predicted_return: float | None  # Annualized, at that price and fee; None if no model predicted a return.
    prediction_interval: tuple[float, float] | None
    listing_files: list[str]
    simulated: bool  # Whether the listing is simulated.
    provenance: dict[str, str]  # The model and data behind predicted_return, by display label.

    @cached_property
    def id(self) -> str:
        """A hash of the lender, the loan ids, the amounts and the price. The same order always has the same id."""
        positions = sorted(zip(self.loans["id"], self.loans["amount"].round(2).tolist(), strict=True))
        content = repr((self.lender.name, positions, float(self.price)))
        return hashlib.sha256(content.encode()).hexdigest()[:_ID_DIGITS]

    @cached_property
    def loan_ids(self) -> set[str]:
        """The ids of the loans."""
        return set(self.loans["id"])

    @property
    def month(self) -> int:
        """The month of the purchase, in months since January 1970. It stands in for the loans' issue month."""
        return parse_month_argument(self.bought_on.isoformat())

    @property
    def principal(self) -> float:
        """The principal bought."""
        return float(self.loans["amount"].sum())

    @property
    def cost(self) -> float:
        """The amount paid for that principal."""
        return self.principal * self.price

    @property
    def description(self) -> str:
        """The size and date as text, such as "100 loans for $2,500, bought on 2027-01-07"."""
        cost = format_money(self.cost, self.lender.currency)
        return f"{format_count(len(self.loans), 'loan')} for {cost}, bought on {self.bought_on}"

    def compute_scheduled_balances(self, month: int) -> Array:
        """Return each loan's outstanding principal in month, if it has paid every instalment since the purchase."""
        rates, terms, amounts = (self.loans[name].to_numpy(float) for name in ("int_rate", "term", "amount"))
        return amounts * compute_scheduled_balance(rates, terms, np.clip(month - self.month, 0, terms))

    def get_caption_and_table(self) -> tuple[str, pd.DataFrame]:
        """Return the caption and the table that a notebook displays."""
        return f"Order {self.id}: {self.description}.", self.loans[["id", "amount", "expected_return"]]


def select_related_purchases(purchases: Iterable[Purchase], book: Book) -> list[Purchase]:
    """Return the purchases of book's lender. Simulated and real loans are related only if book has one of their ids."""
    purchases = [purchase for purchase in purchases if purchase.lender.name == book.lender.name]
    other_ids = collect_loan_ids(purchase for purchase in purchases if purchase.simulated != book.simulated)
    is_mixed = bool(other_ids and find_reported_ids(other_ids, [book]))
    return [purchase for purchase in purchases if is_mixed or purchase.simulated == book.simulated]


def collect_loan_ids(purchases: Iterable[Purchase]) -> set[str]:
    """Return the ids of all the loans of purchases."""
    return {loan_id for purchase in purchases for loan_id in purchase.loan_ids}


def has_loan_ids(book: Book) -> bool:
    """Return whether the book has ids of its own. The reader numbers the rows of holdings that have none."""
    loans = book.loans
    if "id" not in loans:
        return False
    rows = loans[["id", "row"]].dropna().head(1_000)
    return bool((rows["id"].str.removeprefix("row ") != rows["row"].astype("str")).any())


def find_reported_ids(loan_ids: set[str], books: Iterable[Book]) -> set[str]:
    """Return those of loan_ids that any of books has."""
    columns = (book.loans["id"] for book in books if has_loan_ids(book))
    return {loan_id for ids in columns for loan_id in ids[ids.isin(loan_ids)]}
