"""The units in which a mapping may say that a column is written."""

from lcmodels.loans.columns import COLUMNS, Unit

# By a column's own unit, the factor that converts each written unit to dollars, an annual fraction or months.
UNIT_FACTORS_BY_KIND = {
    Unit.DOLLARS: {
        "dollars": 1.0,
        "cents": 0.01,
        "thousands": 1000.0,
        "negative dollars": -1.0,  # a fee written as an outflow
        "dollars a month": 12.0,  # a monthly income
    },
    Unit.PERCENT: {
        "fraction": 1.0,
        "percent": 0.01,
        "basis points": 0.0001,
        "fraction a month": 12.0,
        "percent a month": 0.12,
    },
    Unit.MONTHS: {"months": 1.0, "years": 12.0, "days": 12 / 365},
    Unit.DATE: {"months ago": 1.0},  # counted back from the listing month
}
_DAYS_PAST_DUE_FACTORS = {"days late": 1.0, "months late": 31.0}  # One missed instalment is over 30 days late.
UNIT_FACTORS = {
    unit: factor
    for factors in [*UNIT_FACTORS_BY_KIND.values(), _DAYS_PAST_DUE_FACTORS]
    for unit, factor in factors.items()
}
UNSETTLED_UNIT = "?"  # A proposal's placeholder, with which a mapping is refused.


def get_allowed_units(name: str) -> list[str]:
    """Return the units in which the column `name` of the column table may be written."""
    special_units = {"days_past_due": list(_DAYS_PAST_DUE_FACTORS), "emp_length": ["months", "years"]}
    return special_units.get(name) or list(UNIT_FACTORS_BY_KIND.get(COLUMNS[name].unit, {}))
