"""Validation of training parameters. It runs when training starts, so that any stored Settings still decodes."""

import math
from collections.abc import Collection
from numbers import Integral

from lcmodels.exceptions import validate_boolean, validate_number, validate_parameter
from lcmodels.loans.dates import parse_month
from lcmodels.models.base import Settings
from lcmodels.preprocessing.recipes import RECIPES

MAX_SEED = 2**32 - 1  # The limit of scikit-learn's random_state.
_SPLITS = ("later", "random")


def validate_settings(settings: Settings) -> None:
    """Raise InputError for the first field of the wrong type or range.

    The names in models, exclude and extras are checked against the book, in trainer.py.
    """
    validate_parameter("settings", settings, isinstance(settings, Settings), "an lcmodels.Settings")
    _validate_option("recipe", settings.recipe, tuple(RECIPES))
    if settings.split is not None:
        _validate_option("split", settings.split, _SPLITS)
    if (month := settings.test_from) not in (None, ""):
        is_month = isinstance(month, str) and parse_month(month) is not None
        validate_parameter("test_from", month, is_month, 'a month such as "2011-12"')
    if settings.models is not None:
        _validate_names("models", settings.models, example="logistic")
    _validate_names("exclude", settings.exclude, example="addr_state")
    _validate_names("extras", settings.extras, example="job-title")
    validate_integer("seed", settings.seed, 0, MAX_SEED)
    for name, count in (("trees", settings.trees), ("depth", settings.depth)):
        if count is not None:
            validate_integer(name, count, 1)
    if (penalty := settings.penalty) is not None:
        validate_number("penalty", penalty, 0, math.inf, "a finite number above 0")
        validate_parameter("penalty", penalty, 0 < penalty < math.inf, "a finite number above 0")
    validate_boolean("tune", settings.tune)
    validate_number("tune_seconds", settings.tune_seconds, 0, math.inf, "a number of at least 0")


def validate_integer(name: str, value: int, minimum: int, maximum: float = math.inf) -> None:
    """Raise InputError unless the parameter name has an integer value in [minimum, maximum]."""
    bounds = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum}"
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    validate_parameter(name, value, is_integer and minimum <= value <= maximum, f"an integer {bounds}")


def _validate_option(name: str, value: str, options: tuple[str, ...]) -> None:
    validate_parameter(name, value, value in options, "one of " + ", ".join(f'"{option}"' for option in options))


def _validate_names(name: str, values: Collection[str], example: str) -> None:
    is_collection = isinstance(values, Collection) and not isinstance(values, str)
    is_valid = is_collection and all(isinstance(value, str) for value in values)
    validate_parameter(name, values, is_valid, f'a tuple of names, such as ("{example}",)')
