"""The JSON format of a saved strategy, and its migration from format 1."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from lcmodels.exceptions import InputError
from lcmodels.loans.columns import COLUMNS, Unit
from lcmodels.portfolio.filters import MAX_FRACTION
from lcmodels.portfolio.strategy import Strategy

FORMAT_VERSION = 2


class StrategyFile(Struct, forbid_unknown_fields=True):
    """The content of a strategy file.

    Attributes:
        format: The format version that the file was written in.
        model: The model's name when the strategy was saved.
        sha256: The checksum in the model's manifest.
    """

    format: int
    model: str
    sha256: str
    strategy: Strategy


def serialize_strategy(content: StrategyFile) -> bytes:
    """Return content as indented JSON."""
    return msgspec.json.format(msgspec.json.encode(content))


def read_strategy_file[T: StrategyFile](path: Path, name: str, result_type: type[T]) -> T:
    """Read a strategy file of any format version as result_type. name is the strategy's, for error messages."""
    try:
        document = msgspec.json.decode(path.read_bytes(), type=dict)
        if document.get("format", 0) > FORMAT_VERSION:
            raise InputError(f"The strategy {name} is from a newer lcmodels. Upgrade lcmodels to use it.")
        if document.get("format") == 1:
            _convert_percent_bounds(document)
        return msgspec.convert(document, result_type)
    except (OSError, msgspec.DecodeError, TypeError, AttributeError) as error:
        raise InputError(f"The strategy file {path} is damaged ({error}). Correct or delete it.") from error


def _convert_percent_bounds(document: dict[str, Any]) -> None:
    """Convert filter bounds to fractions, in place. Format 1 also accepted percentages, such as dti up to 20."""
    for stored_filter in document.get("strategy", {}).get("filters", []):
        bounds = {key: stored_filter[key] for key in ("low", "high") if stored_filter.get(key) is not None}
        column = COLUMNS.get(stored_filter.get("field"))
        if column and column.unit is Unit.PERCENT and max(bounds.values(), default=0) > MAX_FRACTION:
            stored_filter |= {key: value / 100 for key, value in bounds.items()}
