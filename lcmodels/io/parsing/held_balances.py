"""Reading the outstanding balances of the loans that an investor already holds, for concentration caps."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from lcmodels.exceptions import InputError
from lcmodels.io.parsing.cleaning import clean_ids
from lcmodels.io.parsing.held_ids import HeldLoans
from lcmodels.io.tabular.cells import read_column_text
from lcmodels.io.tabular.opener import TableInput, open_sheets
from lcmodels.loans.book import Book
from lcmodels.loans.dates import get_current_month
from lcmodels.loans.payments import get_balances, is_open
lazy from lcmodels.io.parsing.loan_files import parse_loans

BALANCE_COLUMN = "balance"
_ORDER_COLUMNS = {"rank", "id", "amount"}  # These identify an order's download.


def read_held_balances(
    sources: Sequence[HeldLoans], listing: Book, columns: list[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the balance and the columns of each open loan held, and a note for each source that gives no balance.

    A loan in several sources counts once: as the latest tape reports it, else as a purchase, else as an order's row.
    """
    books, orders, notes = [], [], []
    for source in (source for source in sources if source.ids and not source.purchases):
        table = source.table
        if table is not None and not isinstance(table, Book):
            if (order := _read_order(table, listing, columns)) is not None:
                orders.append(order)
                continue
            with suppress(InputError):  # A file with only ids is valid.
                table = parse_loans([table], model_lender=listing.lender)
        if isinstance(table, Book) and table.lender.name != listing.lender.name:
            notes.append(f"{source.name} has {table.lender.name} loans, so the caps do not count it.")
        elif isinstance(table, Book) and table.kind in ("holdings", "history"):
            books.append(table)
        else:
            notes.append(f"{source.name} has no readable balances, so the caps do not count its loans.")
    books.sort(key=lambda book: max(file.snapshot or "" for file in book.files))
    parts = [(book.loans, _get_open_balances(book.loans)) for book in reversed(books)]
    parts += [
        (purchase.loans, purchase.compute_scheduled_balances(get_current_month()))
        for source in sources
        for purchase in source.purchases
    ]
    parts += [(order, order["amount"].to_numpy()) for order in orders]
    names = list(dict.fromkeys(["id", *columns]))
    frames = [loans.reindex(columns=names).astype(object).assign(**{BALANCE_COLUMN: values}) for loans, values in parts]
    held = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=[*names, BALANCE_COLUMN])
    return held[~(held["id"].duplicated() & held["id"].notna()) & (held[BALANCE_COLUMN] > 0)], notes


def _get_open_balances(loans: pd.DataFrame) -> np.ndarray:
    if "out_prncp" not in loans and not {"int_rate", "term"} <= set(loans):
        return np.full(len(loans), np.nan)
    return np.where(is_open(loans), get_balances(loans), 0)


def _read_order(table: TableInput, listing: Book, columns: list[str]) -> pd.DataFrame | None:
    """Return the id, the amount and those of columns that an order's download has; None for any other table."""
    names = {*_ORDER_COLUMNS, *columns, "sub_grade"}
    with open_sheets(table, lambda name: name in names) as (sheet, *_):
        if not set(sheet.header) >= _ORDER_COLUMNS:
            return None
        cells = {name: read_column_text(sheet, str(index)) for index, name in enumerate(sheet.header) if name in names}
    order = pd.DataFrame({name: texts.to_pandas() for name, texts in cells.items()} | {"id": clean_ids(cells["id"])})
    for name in order.columns:
        if name == "amount" or (name in listing.loans and listing.loans[name].dtype.kind == "f"):
            order[name] = pd.to_numeric(order[name], errors="coerce")
    if "sub_grade" in order and "grade" not in order:
        lender = listing.lender
        grades = np.repeat(lender.grades, lender.sub_grades_per_grade).tolist()
        order["grade"] = order["sub_grade"].map(dict(zip(lender.sub_grades, grades, strict=True)))
    return order
