"""Small files for tests, made of simulated loans."""

import pandas as pd

import lcmodels as lc
from lcmodels.datasets.simulator import simulate_batches

QUICK_SETTINGS = lc.Settings(models=("logistic", "cashflow"), trees=10)


def make_loan_frame(loans, listing=False, seed=0):
    """Return simulated loans as a frame of strings."""
    return next(simulate_batches(loans, listing, seed)).rows.cast(str).to_pandas()


def read_csv_as_text(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def write_csv(table, directory, name="loans.csv", **options):
    table.to_csv(directory / name, index=False, **options)
    return directory / name


def read_as_book(table, directory, **options):
    return lc.read_loans(write_csv(table, directory), **options)


def score_in_file_order(bundle, file, by=None):
    """Return each loan's expected return and default probability, in file order."""
    table = lc.rank(bundle, lc.read_listings(file, bundle), lc.Strategy(by)).table
    return table.sort_index()[["expected_return", "default_probability"]].to_numpy()
