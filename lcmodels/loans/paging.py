"""Paginated API responses."""

from collections.abc import Iterable

from msgspec import Struct

from lcmodels.formatting import format_truncated_list


class Page(Struct, frozen=True):
    """A response that holds record_count of the total_count records that match its request."""

    record_count: int
    total_count: int


def describe_missing_pages(files: Iterable[tuple[str, Page | None]], duplicate_count: int = 0) -> list[str]:
    """Return a warning if the (file name, page) pairs lack records, not counting duplicate_count duplicates."""
    pages = [(name, page) for name, page in files if page]
    if not pages:
        return []
    counts = [page.record_count for _, page in pages]
    record_count = max(sum(counts) - duplicate_count, *counts)
    total_count = max(page.total_count for _, page in pages)
    if record_count >= total_count:
        return []
    names = format_truncated_list([name for name, _ in pages])
    return [f"{names}: only {record_count:,} of {total_count:,} records (total_count). Add the other pages."]
