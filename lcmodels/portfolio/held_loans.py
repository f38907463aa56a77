"""Matching the loans that an investor holds to those of a listing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.io.parsing.held_ids import HeldLoans
from lcmodels.loans.book import Book
from lcmodels.loans.identity import hash_rows
from lcmodels.loans.purchase import select_related_purchases

# In a listing without ids, a loan that equals a bought one in all of these is the same loan.
_IDENTIFYING_COLUMNS = ["loan_amnt", "term", "int_rate", "annual_inc", "addr_state", "revol_bal", "dti"]


def drop_unrelated_purchases(held: Sequence[HeldLoans], listing: Book) -> list[HeldLoans]:
    """Return held without the purchases of another lender, whose ids name other loans."""
    sources = [source for source in held if not source.purchases]
    purchases = select_related_purchases((purchase for source in held for purchase in source.purchases), listing)
    return [*sources, HeldLoans.from_purchases(purchases)] if purchases else sources


def find_held_rows(loans: pd.DataFrame, held: Sequence[HeldLoans]) -> Array:
    """Return the mask of the listed loans that are held. A loan without an id is compared with the purchases."""
    ids = loans.get("id", pd.Series(None, loans.index, "str"))
    is_held = ids.isin(set().union(*(source.ids for source in held))).to_numpy(copy=True)
    if ids.hasnans:
        for bought in (purchase.loans for source in held for purchase in source.purchases):
            columns = [name for name in _IDENTIFYING_COLUMNS if name in loans and name in bought]
            is_held |= ids.isna().to_numpy() & np.isin(hash_rows(loans, columns), hash_rows(bought, columns))
    return is_held
