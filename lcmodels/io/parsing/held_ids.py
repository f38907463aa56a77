"""Reading the ids of the loans that an investor already holds."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import polars as pl

from lcmodels.exceptions import InputError, validate_parameter
from lcmodels.formatting import format_truncated_list
from lcmodels.io.parsing.cleaning import clean_ids
from lcmodels.io.tabular.cells import read_column_text
from lcmodels.io.tabular.opener import TableInput, open_sheets
from lcmodels.io.tabular.sheet import Sheet
from lcmodels.loans.aliases import HOLDINGS_ID_NAMES
from lcmodels.loans.book import Book
from lcmodels.loans.columns import find_column, normalize_name
from lcmodels.loans.lenders.lender import Lender
from lcmodels.loans.paging import Page, describe_missing_pages
from lcmodels.loans.purchase import PURCHASES_NAME, Purchase, collect_loan_ids, has_loan_ids

_SCIENTIFIC_NOTATION = r"(?i)^\s*\d([.,]\d*)?e\+?\d+\s*$"
_MAX_LISTING_ROW_COUNT = 50_000
_FILE_EXTENSION = re.compile(r"(?i)\.(csv|tsv|txt|zip|gz|xlsx?|parquet|jsonl?)$")

type HeldInput = str | TableInput | Book | Purchase | Iterable[HeldInput | int] | None


class HeldLoans(NamedTuple):
    """The loan ids of one source of holdings."""

    name: str
    ids: set[str]
    pages: Sequence[tuple[str, Page | None]] = ()  # The pagination of its JSON files.
    table: Book | TableInput | None = None  # Where its balances may be; None for bare ids and for purchases.
    purchases: Sequence[Purchase] = ()

    @classmethod
    def from_purchases(cls, purchases: Sequence[Purchase]) -> HeldLoans:
        """Return one source for all of purchases."""
        return cls(PURCHASES_NAME, collect_loan_ids(purchases), purchases=purchases)


def held_ids(holdings: HeldInput, lender: Lender | None = None) -> set[str]:
    """Return the ids of the loans held, as strings.

    Args:
        holdings: A holdings file or an earlier order, a book or frame of either, purchases, loan ids, or a list.
        lender: If given, the id column that its mapping names is tried first.
    """
    return set().union(*(source.ids for source in read_held_loans(holdings, lender)))


def read_held_loans(holdings: HeldInput, lender: Lender | None = None) -> list[HeldLoans]:
    """Read each file, frame and book in holdings. All bare ids form one more source, as do all purchases."""
    sources, bare_ids, purchases = [], [], []
    for item in _flatten_holdings(Path(holdings) if isinstance(holdings, str) else holdings):
        if isinstance(item, Book):
            sources.append(_read_book(item))
        elif isinstance(item, Purchase):
            purchases.append(item)
        elif isinstance(item, Path | pd.DataFrame | pl.DataFrame | pl.LazyFrame):
            sources.append(_read_table(item, lender))
        else:
            validate_parameter(
                "held", item, isinstance(item, str | Real), "files, frames, books, purchases or loan ids"
            )
            bare_ids.append(str(item))
    if bare_ids:
        name = "The list of held loans"
        sources.append(HeldLoans(name, _parse_ids(pl.Series(bare_ids, dtype=pl.String), name)))
    return [*sources, HeldLoans.from_purchases(purchases)] if purchases else sources


def describe_missing_holdings(sources: Sequence[HeldLoans]) -> list[str]:
    """Return a warning if the sources are only some pages of a paginated response. Identical sources count once."""
    distinct_sources = {frozenset(source.ids): source for source in sources if any(page for _, page in source.pages)}
    return describe_missing_pages([page for source in distinct_sources.values() for page in source.pages])


def _flatten_holdings(holdings: Any) -> Iterator[object]:
    """Yield the items of nested collections without nulls, converting file names to paths."""
    if isinstance(holdings, str):
        is_file = not holdings.isdecimal() and (_FILE_EXTENSION.search(holdings) or Path(holdings).is_file())
        yield Path(holdings) if is_file else holdings
    elif isinstance(holdings, os.PathLike):
        yield Path(holdings)
    elif isinstance(holdings, Iterable) and not isinstance(holdings, pd.DataFrame | pl.DataFrame | bytes | io.IOBase):
        for item in holdings:
            yield from _flatten_holdings(item)
    elif holdings is not None and holdings is not pd.NA:
        yield holdings


def _read_book(book: Book) -> HeldLoans:
    loans, name = book.loans, format_truncated_list(book.file_names)
    has_ids = has_loan_ids(book)
    if len(book) and not has_ids:
        raise InputError(f"{name} has no loan ids, so it cannot say which loans you hold.")
    ids = set(loans["id"].dropna()) if has_ids else set()
    return HeldLoans(name, ids, [(file.name, file.page) for file in book.files], book)


def _read_table(table: TableInput, lender: Lender | None) -> HeldLoans:
    mapped_sources = lender.get_column_sources("id") if lender and not lender.layouts_vary else []
    id_names = [*map(normalize_name, [*(source.column_name for source in mapped_sources), *HOLDINGS_ID_NAMES])]
    with open_sheets(table, lambda name: normalize_name(name) in id_names or find_column(name)) as sheets:
        id_sets = [ids for sheet in sheets if (ids := _read_sheet_ids(sheet, id_names)) is not None]
    if not id_sets:
        raise InputError(
            f"{sheets[0].name} has no column of loan ids (LoanId, id, listing_number or loan_number), so it cannot "
            "say which loans you hold. Use the lender's own file of your notes."
        )
    file_name = table.name if isinstance(table, Path) else sheets[0].name
    return HeldLoans(file_name, set().union(*id_sets), [(sheet.name, sheet.page) for sheet in sheets], table)


def _read_sheet_ids(sheet: Sheet, id_names: list[str]) -> set[str] | None:
    """Return the ids in the first of the normalized id_names that has any; None if there is no such column."""
    column_names = [normalize_name(name) for name in sheet.header]
    for name in (name for name in id_names if name in column_names):
        cells = read_column_text(sheet, str(column_names.index(name)))
        if sheet.is_truncated:
            raise InputError(f"{sheet.name} ends in the middle of a row, so some loans may be missing. Save it again.")
        ids = _parse_ids(cells, sheet.name)
        if "rank" in column_names and _are_row_numbers(ids):
            raise InputError(
                f"{sheet.name} is an order from a listing without ids: its ids are only row numbers, which name "
                "other loans in another listing. Use the lender's own file of your notes."
            )
        if ids or cells.is_empty():
            return ids
    return None


def _parse_ids(cells: pl.Series, source_name: str) -> set[str]:
    """Return the distinct ids. Raise InputError if a spreadsheet has rounded them."""
    ids = set(clean_ids(cells.filter(~cells.str.to_lowercase().is_in(["nan", "none"]))).dropna())
    scientific_ids = cells.filter(cells.str.contains(_SCIENTIFIC_NOTATION)).to_list()
    round_ids = sorted(id_ for id_ in ids if len(id_) > 7 and id_.endswith("00000"))  # 1.26E+08, read as a number
    if scientific_ids or len(round_ids) > len(ids) / 2:
        example = [*scientific_ids, *round_ids][0].strip()
        raise InputError(
            f"{source_name} has ids that a spreadsheet has rounded, such as {example}, and these no longer name one "
            "loan. Download the file again and use it unopened, or format the ids as text."
        )
    return ids


def _are_row_numbers(ids: set[str]) -> bool:
    """Return whether the ids look like a sample of 1..N. Real ids start far from 1."""
    if not ids or not all(id_.removeprefix("row ").isdecimal() for id_ in ids):
        return False
    numbers = [int(id_.removeprefix("row ")) for id_ in ids]
    return max(numbers) <= _MAX_LISTING_ROW_COUNT and min(numbers) <= 7 * max(numbers) / len(numbers)
