"""The orders that are marked as bought, as a table and as JSON."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from lcmodels.formatting import format_bounds, format_money, format_percent, format_truncated_list
from lcmodels.loans.purchase import Purchase


def format_purchases(purchases: Sequence[Purchase]) -> pd.DataFrame:
    """Return a row of text for each purchase."""
    return pd.DataFrame(
        {
            "Bought on": str(purchase.bought_on),
            "Order": purchase.id,
            "Listing": format_truncated_list(purchase.listing_files, 2) + " (simulated)" * purchase.simulated,
            "Lender": purchase.lender.name,
            "Loans": f"{len(purchase.loans):,}",
            "Cost": format_money(purchase.cost, purchase.lender.currency),
            "Price, % of par": f"{100 * purchase.price:g}",
            "Predicted return": format_percent(purchase.predicted_return),
            "80% prediction interval": format_bounds(purchase.prediction_interval),
        }
        for purchase in purchases
    )


def summarize_purchase(purchase: Purchase) -> dict[str, Any]:
    """Return an item of `lcmodels bought --json`."""
    return {
        "id": purchase.id,
        "bought_on": purchase.bought_on,
        "lender": purchase.lender.name,
        "currency": purchase.lender.currency,
        "listing_files": purchase.listing_files,
        "simulated": purchase.simulated,
        "loan_ids": purchase.loans["id"].tolist(),
        "principal": purchase.principal,
        "cost": purchase.cost,
        "price": purchase.price,
        "fee": purchase.fee,
        "predicted_return": purchase.predicted_return,
        "prediction_interval": purchase.prediction_interval,
        "provenance": purchase.provenance,
    }
