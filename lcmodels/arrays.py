"""The array type and row sampling."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]


def subsample_rows[Rows](rows: Rows, max_count: int) -> Rows:
    """Return at most max_count evenly spaced rows of an array or a data frame."""
    return rows[:: len(rows) // max_count + 1]  # type: ignore[index, arg-type]
