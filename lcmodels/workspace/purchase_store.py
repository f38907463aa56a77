"""The orders that are marked as bought: one file each in the workspace's holdings directory, never modified."""

from datetime import date
from functools import lru_cache
from pathlib import Path

from lcmodels.exceptions import InputError, validate_parameter
from lcmodels.formatting import format_count
from lcmodels.io.atomic import open_atomic
from lcmodels.loans.purchase import Purchase
from lcmodels.persistence.purchase_file import read_purchase_file, serialize_purchase
from lcmodels.portfolio.orders import Order
from lcmodels.workspace.paths import ensure_workspace_directory, find_unused_path, list_files, lock_workspace

_DIRECTORY_NAME = "holdings"
_UNDONE_DIRECTORY_NAME = "holdings/undone"


def list_purchases() -> list[Purchase]:
    """Return the orders that are marked as bought, oldest first.

    Raises InputError if a file is damaged or from a newer version, since an order could then buy its loans again.
    """
    purchases = {purchase.id: purchase for purchase in _read_purchases().values()}  # A copied file counts once.
    return sorted(purchases.values(), key=lambda purchase: purchase.bought_on)


def mark_as_bought(order: Order, bought_on: date | str | None = None) -> Purchase:
    """Add an order to the holdings in the workspace. Marking the same order again changes nothing.

    Raises InputError if the order is empty, lacks loan ids, or has a loan of another order that is marked as bought.

    Args:
        order: The result of `order`.
        bought_on: The date of the purchase, such as "2027-01-07". None is today.

    Returns:
        The stored purchase, whose `id` is for `undo_purchase`.
    """
    validate_parameter("order", order, isinstance(order, Order), "the result of order")
    purchase = order.to_purchase(parse_purchase_date(bought_on))
    with lock_workspace() as scratch_directory:
        for earlier in list_purchases():
            if earlier.id == purchase.id:
                return earlier
            if earlier.lender.name == purchase.lender.name and (shared_ids := earlier.loan_ids & purchase.loan_ids):
                raise InputError(
                    f"This order was not marked as bought: it shares {format_count(len(shared_ids), 'loan')} with the "
                    f"order {earlier.id} ({earlier.description}). Build it again without the loans that you have "
                    "bought, or undo that order."
                )
        path = ensure_workspace_directory(_DIRECTORY_NAME) / f"{purchase.bought_on}-{purchase.id}.json"
        with open_atomic(find_unused_path(path), scratch_directory) as file:
            file.write(serialize_purchase(purchase))
    return purchase


def undo_purchase(purchase: Purchase | str) -> Purchase:
    """Remove a purchase, or the one with that id, from the holdings, and return it. Its file moves to holdings/undone.

    Raises InputError if no such order is marked as bought.
    """
    purchase_id = purchase.id if isinstance(purchase, Purchase) else purchase
    with lock_workspace():
        matches = {path: stored for path, stored in _read_purchases().items() if stored.id == purchase_id}
        if not matches:
            raise InputError(f"No order with the id {purchase_id} is marked as bought. It may be undone already.")
        for path in matches:
            try:
                path.rename(find_unused_path(ensure_workspace_directory(_UNDONE_DIRECTORY_NAME) / path.name))
            except OSError as error:
                raise InputError(f"{path} could not be moved: {error.strerror}. Check the directory.") from error
    return next(iter(matches.values()))


def _read_purchases() -> dict[Path, Purchase]:
    """Return the purchase of each file, oldest file first."""
    purchases = {}
    for path in reversed(list_files(ensure_workspace_directory(_DIRECTORY_NAME), "[!.]*.json")):
        try:
            status = path.stat()
            purchases[path] = _read_cached(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        except FileNotFoundError, InputError:
            if path.exists():  # Otherwise another process has just undone it.
                raise
    return purchases


@lru_cache(2_000)
def _read_cached(path: Path, file_version: object) -> Purchase:
    return read_purchase_file(path)


def parse_purchase_date(bought_on: date | str | None) -> date:
    """Return bought_on as a date, or today for None. Raise InputError if it is invalid or in the future."""
    today = date.today()
    try:
        parsed = today if bought_on is None else date.fromisoformat(str(bought_on)[:10])
    except ValueError:
        parsed = date.max
    is_valid = date(2000, 1, 1) <= parsed <= today
    validate_parameter("bought_on", str(bought_on), is_valid, f"a date from 2000-01-01 to today, {today}")
    return parsed
