"""The exception for invalid user input, and parameter validators that raise it."""

import reprlib
from collections.abc import Iterable
from enum import Enum, auto
from numbers import Real
from typing import Any

lazy import numpy as np


class Remedy(Enum):
    """An input with which the user can resolve an error. Each interface points to its own flag or control for it."""

    TARGET = auto()
    DEFAULT_VALUE = auto()
    LENDER = auto()
    MAPPING = auto()
    OTHER_LENDER = auto()
    MODELS = auto()
    AS_OF = auto()
    YIELD = auto()
    PRICE = auto()


class InputError(ValueError):
    """Invalid user input. The message gives the cause and the remedy, in terms that hold for every interface.

    Attributes:
        remedies: The inputs that resolve the error, if there are any.
    """

    def __init__(self, message: str, *, remedies: Iterable[Remedy] = ()) -> None:
        super().__init__(message)
        self.remedies = tuple(remedies)


def validate_parameter(name: str, value: object, is_valid: bool, expected: str) -> None:
    """Raise InputError, naming the parameter and its value, unless is_valid. expected describes a valid value."""
    if not is_valid:
        raise InputError(f"Got {name}={_format_value(value)}; expected {expected}.")


def _format_value(value: object) -> str:
    if isinstance(value, str):
        return f'"{value}"'
    is_printable = value is None or isinstance(value, Real | list | tuple | dict)
    return reprlib.repr(value) if is_printable else f"<{type(value).__name__}>"


def validate_number(name: str, value: Any, low: float, high: float, expected: str, optional: bool = False) -> None:
    """Raise InputError unless value is a real number in [low, high] or, if optional, None. NaN and booleans fail."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    validate_parameter(name, value, (optional and value is None) or (is_number and low <= value <= high), expected)


def validate_boolean(name: str, value: object) -> None:
    """Raise InputError unless value is True or False, since a string such as "no" is truthy."""
    validate_parameter(name, value, isinstance(value, Real | np.bool_) and value in (0, 1), "True or False")
