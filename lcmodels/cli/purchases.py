"""The bought command."""

from argparse import Namespace

from lcmodels.cli.terminal import print_json, print_note, print_table
from lcmodels.reports.purchases import format_purchases, summarize_purchase
from lcmodels.workspace.purchase_store import list_purchases, undo_purchase


def run_bought(arguments: Namespace) -> None:
    """Undo an order that is marked as bought, if one is named, and list those that remain."""
    if arguments.undo is not None:
        purchase = undo_purchase(arguments.undo)
        print_note(f"Removed the order {purchase.id} from your holdings: {purchase.description}.")
    purchases = list_purchases()
    if arguments.json:
        print_json({"orders": list(map(summarize_purchase, purchases))})
    elif purchases:
        print_table(format_purchases(purchases))
    else:
        print_note("No order is marked as bought. Mark one with lcmodels order --mark-bought.")
