"""A large history made of real rows, for timing only: python -m benchmarks.resample OUT.csv LOANS FILE...

Real rows have more text than simulated ones. They are drawn with replacement and given fresh ids, so the file says
nothing about quality: each loan is in it many times.
"""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import polars as pl

from lcmodels.io.tabular.opener import open_sheets
from lcmodels.loans.columns import find_column

BATCH_SIZE = 50_000
FIRST_ID = 1_000_001


def read_loan_rows(path: Path) -> pl.DataFrame:
    """Return a history's loan rows as text, under the file's column names."""
    with open_sheets(path, find_column) as sheets:
        columns = {name: pl.col(str(index)).cast(pl.String) for index, name in enumerate(sheets[0].header) if name}
        return sheets[0].cells.select(**columns).drop_nulls("loan_status").collect()


def resample_history(out: Path, loan_count: int, files: list[Path], seed: int = 0) -> None:
    """Write loan_count rows, drawn uniformly from all the files, with the union of their columns."""
    rows, rng = pl.concat(map(read_loan_rows, files), how="diagonal"), np.random.default_rng(seed)
    with out.open("wb") as file:
        for start in range(0, loan_count, BATCH_SIZE):
            ids = np.arange(start, min(start + BATCH_SIZE, loan_count)) + FIRST_ID
            batch = rows[rng.integers(len(rows), size=len(ids))].with_columns(id=ids)
            batch.write_csv(file, include_header=start == 0)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("loans", type=int)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()
    resample_history(arguments.out, arguments.loans, arguments.files)
