"""Income by zip code and unemployment by state. Months count from January 1970."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from lcmodels.arrays import Array
from lcmodels.finance.series.rates import load_series

# In months. A state's rate is published late in the next month, and a loan may be listed a month before its issue.
PUBLICATION_LAG = 3


def get_zip_income(zip_codes: pd.Series) -> Array:
    """Return the median household income in dollars for each zip code's first three digits, or NaN."""
    return zip_codes.astype("str").str[:3].map(_load_zip_incomes()).to_numpy(float)


def get_unemployment_rate(states: pd.Series, month: Array) -> Array:
    """Return the last rate published by each month, as a fraction: the state's, else the national one, else NaN."""
    reference_month = month - PUBLICATION_LAG
    state_rate = (
        _load_state_unemployment()
        .reindex(pd.MultiIndex.from_arrays([states.astype("str"), reference_month]))
        .to_numpy()
    )
    national_rate = np.interp(reference_month, *load_series("unemployment"), left=np.nan, right=np.nan)
    return np.where(np.isnan(state_rate), national_rate, state_rate)


@cache
def _load_zip_incomes() -> pd.Series:
    return pd.read_csv(Path(__file__).with_name("income_by_zip3.csv"), dtype={"zip3": str}).set_index("zip3")["income"]


@cache
def _load_state_unemployment() -> pd.Series:
    table = pd.read_csv(Path(__file__).with_name("state_unemployment.csv.gz"))
    table["month"] = table["month"].to_numpy("datetime64[M]").astype(float)
    return table.set_index(["state", "month"])["unemployment_rate"] / 100
