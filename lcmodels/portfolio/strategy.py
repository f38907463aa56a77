"""A strategy: which model scores, the threshold M or the share to buy, and the filters."""

import math
from collections.abc import Iterable

from msgspec import Struct, structs

from lcmodels.exceptions import InputError, validate_number, validate_parameter
from lcmodels.portfolio.filters import Filter


class Strategy(Struct, frozen=True, forbid_unknown_fields=True):
    """A rule that selects loans. A field that is None takes the model file's default.

    Attributes:
        by: The name of the model that ranks.
        min_return: The threshold M on the expected return, as a fraction.
        filters: The filters that a loan must all pass.
        top: In place of M, the fraction of the listings to select, best first, before the filters.
    """

    by: str | None = None
    min_return: float | None = None
    filters: tuple[Filter, ...] = ()
    top: float | None = None

    def __post_init__(self) -> None:
        validate_parameter("by", self.by, isinstance(self.by, str | None), 'a model name such as "cashflow"')
        filters = tuple(self.filters) if isinstance(self.filters, Iterable) else (self.filters,)
        is_valid = all(isinstance(item, Filter) for item in filters)
        validate_parameter("filters", self.filters, is_valid, "a sequence of Filter objects")
        structs.force_setattr(self, "filters", filters)
        expected = "a share above 0 and up to 1: 0.1 for the best decile"
        validate_number("top", self.top, math.ulp(0), 1, expected, optional=True)
        if self.top is not None and self.min_return is not None:
            raise InputError("A strategy takes a threshold M (min_return) or a best share (top), not both. Omit one.")


def validate_strategy(strategy: Strategy) -> None:
    """Raise InputError unless strategy can rank loans.

    The constructor accepts any min_return, because a user's custom score can have any scale.
    """
    validate_parameter("strategy", strategy, isinstance(strategy, Strategy), "a Strategy")
    expected = "a fraction from -1 to 1: 0.08 for 8%"
    validate_number("min_return", strategy.min_return, -1, 1, expected, optional=True)
