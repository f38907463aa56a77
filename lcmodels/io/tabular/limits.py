"""Limits on the size of input."""

from lcmodels.exceptions import InputError

GB = 2**30
MAX_UNPACKED_BYTES = 8 * GB
MAX_ROWS = 10_000_000
MAX_COLUMNS = 2_000
MAX_MODEL_BYTES = 1 * GB
BLOCK_BYTES = 2**22  # buffer size for copying or scanning a file


def validate_size(file_name: str, *, unpacked_bytes: int = 0, row_count: int = 0, column_count: int = 0) -> None:
    """Raise InputError if any of the sizes exceeds its limit."""
    for size, limit, description in [
        (unpacked_bytes, MAX_UNPACKED_BYTES, f"{MAX_UNPACKED_BYTES / GB:.0f} GB unpacked"),
        (row_count, MAX_ROWS, f"{MAX_ROWS:,} rows"),
        (column_count, MAX_COLUMNS, f"{MAX_COLUMNS:,} columns"),
    ]:
        if size > limit:
            raise InputError(
                f"{file_name} is past the limit of {description}. Save a smaller part of it and try again."
            )
