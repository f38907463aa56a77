"""Tapes that the speed benchmark derives from a history: a wide one of an unknown lender, and a pool's monthly ones."""

from pathlib import Path

import numpy as np
import polars as pl

from lcmodels import read_loans
from lcmodels.loans.dates import to_month_numbers
from lcmodels.loans.rewind import rewind_book

_TAPE_COLUMNS = {
    "id": "LoanNumber",
    "loan_amnt": "OriginalAmount",
    "int_rate": "InterestRate",
    "term": "Term",
    "installment": "MonthlyPayment",
    "grade": "RiskGrade",
    "issue_d": "OriginationDate",
    "loan_status": "Status",
    "out_prncp": "CurrentBalance",
    "total_pymnt": "TotalPaid",
    "last_pymnt_d": "LastPaymentDate",
}
_NAME_WORDS = ["Prior", "Bureau", "Card", "Balance", "Score", "Payment", "Months", "Rate", "Date", "Total"]


def write_wide_tape(out: Path, history: Path, row_count: int, column_count: int) -> None:
    """Write a history's first rows under other names, padded with columns of numbers, words, money and dates."""
    rows = pl.read_csv(history, columns=list(_TAPE_COLUMNS), n_rows=row_count, infer_schema=False).rename(_TAPE_COLUMNS)
    rng, integers = np.random.default_rng(0), np.arange(3_000)
    value_pools = [
        pl.Series(rng.normal(size=10_000).round(3)),
        pl.Series(integers % 50),
        pl.Series(["Gold", "Silver", "Bronze", "n/a"]),
        pl.Series([f"${37 * number:,}" for number in integers]),
        pl.Series(np.datetime64("2010-01-01") + integers.astype("timedelta64[D]")),
    ]
    padding = {}
    for index in range(column_count - rows.width):
        pool = value_pools[index % len(value_pools)]
        padding["".join(rng.choice(_NAME_WORDS, 2)) + str(index)] = pool[rng.integers(len(pool), size=rows.height)]
    rows.hstack(pl.DataFrame(padding)).write_csv(out)


def write_monthly_tapes(directory: Path, history: Path, tape_count: int) -> list[Path]:
    """Write a history as it stood in each of its last tape_count months, and return the paths."""
    book, paths = read_loans(history, cache=False), []
    last_month = int(np.nanmax(to_month_numbers(book.loans["snapshot"])))
    for month in range(last_month - tape_count + 1, last_month + 1):
        loans = rewind_book(book, month).loans
        paths.append(directory / f"tape {month}.csv")
        loans[list(_TAPE_COLUMNS)].assign(report_date=loans["snapshot"]).to_csv(paths[-1], index=False)
    return paths
