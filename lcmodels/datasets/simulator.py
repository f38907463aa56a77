"""Simulated histories, listings and holdings, generated in batches."""

import gzip
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from io import BufferedIOBase
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from lcmodels.arrays import Array
from lcmodels.datasets import lending_club, prosper
from lcmodels.datasets.borrowers import Columns, simulate_applications
from lcmodels.datasets.payments import TrueOutcomes, compute_true_hazards, simulate_outcomes
from lcmodels.exceptions import InputError
from lcmodels.io.atomic import open_output
from lcmodels.io.tabular import limits
from lcmodels.loans.dates import parse_month_argument
from lcmodels.loans.lenders.builtin import LENDING_CLUB
from lcmodels.progress import ProgressCallback, ignore_progress

_FIRST_ISSUE_MONTH, _LAST_ISSUE_MONTH, _SNAPSHOT_MONTH = map(parse_month_argument, ["2010-01", "2018-12", "2019-03"])
_DEFAULT_TERMS = (36, 60)
_MONTHLY_VOLUME_GROWTH = 0.025
_PURCHASE_PERIOD_MONTHS = 36  # Of simulated holdings.
_BATCH_SIZE = 50_000
_FORMATTERS = {"lendingclub": lending_club, "prosper": prosper}


class Batch(NamedTuple):
    """Simulated rows, with the true risks and outcomes of their loans."""

    rows: pl.DataFrame  # As in the file: one row a loan or, in holdings, one a note.
    default_hazard: Array  # The true monthly hazards, with shape (ages, loans).
    prepay_hazard: Array
    truth: TrueOutcomes | None  # None for listings.


def simulate(
    out: str | Path | IO[bytes] | BufferedIOBase,
    loans: int,
    listing: bool = False,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    *,
    holdings: bool = False,
    lender: str = "LendingClub",
    terms: Sequence[int] = _DEFAULT_TERMS,
    backup_path: Path | None = None,
) -> None:
    """Write simulated loans as CSV: by default, a history.

    Args:
        out: A .csv or .csv.gz path, which is replaced atomically, or a file that is open for writing bytes.
        loans: The number of loans. Holdings have more rows, as a loan can be held in several notes.
        listing: Whether to write loans on offer instead.
        seed: The same seed gives the same loans.
        progress: Called with the fraction done, from 0 to 1, and a description of the current step.
        holdings: Whether to write an investor's notes instead, bought over the last three years.
        lender: Whose layout and fee to use: "LendingClub" or "Prosper".
        terms: The loans' terms in months. Larger loans tend to have the longer ones.
        backup_path: Where to keep the existing file, if out is the path of one.
    """
    if not 1 <= loans <= limits.MAX_ROWS:
        raise InputError(f"Cannot simulate {loans:,} loans. Ask for 1 to {limits.MAX_ROWS:,}.")
    with ExitStack() as stack:
        file = _open_csv(Path(out), backup_path, stack) if isinstance(out, str | Path) else out
        batches = simulate_batches(loans, listing, seed, holdings=holdings, lender=lender, terms=terms)
        for index, batch in enumerate(batches):
            file.write(batch.rows.write_csv(include_header=index == 0).encode())
            progress(min((index + 1) * _BATCH_SIZE / loans, 1), "Simulating loans")


def simulate_batches(
    loans: int,
    listing: bool = False,
    seed: int = 0,
    last_issue_month: int = _LAST_ISSUE_MONTH,
    *,
    holdings: bool = False,
    lender: str = "LendingClub",
    terms: Sequence[int] = _DEFAULT_TERMS,
) -> Iterator[Batch]:
    """Yield the rows that `simulate` writes, in batches. last_issue_month counts from 1970."""
    formatter = _FORMATTERS.get(lender.lower())
    if formatter is None:
        raise InputError(f"Cannot simulate loans of {lender}. Choose LendingClub or Prosper.")
    if listing and holdings:
        raise InputError("A file is a listing or holdings, not both. Choose one.")
    if not terms or not all(3 <= term <= 120 for term in terms):
        raise InputError(f"Got terms={terms}; expected months from 3 to 120.")
    months = np.arange(
        last_issue_month - _PURCHASE_PERIOD_MONTHS + 1 if holdings else _FIRST_ISSUE_MONTH, last_issue_month + 1
    )
    volume = np.exp(_MONTHLY_VOLUME_GROWTH * (months - _FIRST_ISSUE_MONTH))
    id_block = 1 + seed % 99 if holdings else 2 * (seed % 10**9) + listing + 100  # Disjoint for each kind of file.
    for start in range(0, loans, _BATCH_SIZE):
        rng = np.random.default_rng([seed, 2 if holdings else listing, start])
        size = min(_BATCH_SIZE, loans - start)
        loan_months = np.full(size, _SNAPSHOT_MONTH) if listing else rng.choice(months, size, p=volume / volume.sum())
        columns, default_risk, prepay_risk = simulate_applications(loan_months, terms, rng)
        hazards = compute_true_hazards(default_risk, prepay_risk, max(terms))
        verification = (["Not Verified", "Source Verified", "Verified"], rng.integers(0, 3, size))
        columns |= {"id": id_block * limits.MAX_ROWS + start + np.arange(size), "default_risk": default_risk}
        columns |= {"verification_status": verification, "is_inc_v": verification}
        if listing:
            funded_amount = np.floor(columns["loan_amnt"] * rng.random(size) / 25) * 25
            frame = _build_frame(columns | {"list_d": loan_months, "funded_amnt": funded_amount})
            yield Batch(formatter.format_listing(frame), *hazards, truth=None)
            continue
        columns["issue_d"] = loan_months
        outcome_columns, truth = simulate_outcomes(columns, hazards, _SNAPSHOT_MONTH, LENDING_CLUB.servicing, rng)
        frame = _build_frame(columns | outcome_columns | {"age": truth.age, "paid": truth.paid_count})
        rows = formatter.format_holdings(_draw_notes(frame, rng)) if holdings else formatter.format_history(frame)
        yield Batch(rows, *hazards, truth)


def _open_csv(path: Path, backup_path: Path | None, stack: ExitStack) -> IO[bytes] | BufferedIOBase:
    """Open path for writing until stack exits, with reproducible gzip compression if it ends in .gz."""
    suffix = path.suffix.lower()
    if suffix in (".zip", ".xlsx", ".parquet", ".json"):
        raise InputError(f"Simulated loans are written as CSV. Name the file {path.stem}.csv or .csv.gz.")
    file = stack.enter_context(open_output(path, backup_path))
    return stack.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0)) if suffix == ".gz" else file


def _build_frame(columns: Columns) -> pl.DataFrame:
    series = []
    for name, values in columns.items():
        if isinstance(values, tuple):
            levels, codes = values
            series.append(pl.Series(name, levels, pl.String).gather(codes))
        elif name.endswith("_d") or name == "earliest_cr_line":
            series.append(pl.Series(name, values.astype("datetime64[M]").astype("datetime64[D]")))
        else:
            series.append(pl.Series(name, values, nan_to_null=True))
    return pl.DataFrame(series)


def _draw_notes(loans: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    """Repeat each loan as one to three notes, each with an id and a dollar amount."""
    notes = loans[np.repeat(np.arange(len(loans)), rng.choice([1, 2, 3], len(loans), p=[0.85, 0.1, 0.05]))]
    return notes.with_columns(
        note_id=10 * pl.col("id") + pl.int_range(pl.len()).over("id"),
        invested=rng.choice([25.0, 50.0, 100.0], len(notes), p=[0.6, 0.3, 0.1]),
    )
