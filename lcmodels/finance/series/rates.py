"""Treasury yields and card charge-offs by month. Months count from January 1970, and rates are yearly fractions."""

from functools import cache
from pathlib import Path

import numpy as np

from lcmodels.arrays import Array


@cache
def load_series(name: str) -> tuple[Array, Array]:
    """Return the month numbers and the rates, as fractions, of the bundled file name.csv."""
    dates, percents = np.loadtxt(Path(__file__).with_name(f"{name}.csv"), str, delimiter=",", skiprows=1).T
    return dates.astype("datetime64[M]").astype(float), percents.astype(float) / 100


def get_treasury_yield(month: Array | float, years: Array | float = 3.0) -> Array:
    """Return the Treasury yield in `month` for a maturity of `years`, or NaN outside the series.

    Interpolates between the 3- and 5-year yields. Outside that range it returns the nearer one.
    """
    three_year, five_year = (
        np.interp(month, *load_series(f"treasury_{term}y"), left=np.nan, right=np.nan) for term in (3, 5)
    )
    return three_year + (five_year - three_year) * (np.clip(years, 3, 5) - 3) / 2
