"""The Rank listings page: its figures, the default order, and marking orders as bought."""

import io
import shutil

import pandas as pd
import pytest

import lcmodels as lc
from apptest_helpers import click_button, click_download, get_metrics, join_text, open_page, reload_page
from lcmodels.workspace.paths import ensure_workspace_directory
from samples import make_loan_frame, write_csv

ORDER_TAB = {"listings": ["listing.csv"], "rank tab": "Order"}


@pytest.fixture(autouse=True)
def _store_listing(workspace_root, listing_file):
    shutil.copy(listing_file, ensure_workspace_directory("data"))


def get_order_ids(app):
    return pd.read_csv(io.BytesIO(click_download(app, "Order as CSV")), dtype=str)["id"].tolist()


def test_default_order_fills_the_budget_and_a_chosen_threshold_limits_it(starter, listing):
    app = open_page("rank", ORDER_TAB)
    order = lc.order(lc.rank(starter, listing, lc.Strategy(min_return=0.0)), lc.Mandate(2_500))
    assert get_metrics(app)["Invested"] == "$2,500"
    assert get_order_ids(app) == order.table["id"].tolist()
    assert "below M" in join_text(app.caption)
    threshold = order.table["expected_return"].iloc[9]
    app = open_page("rank", ORDER_TAB | {"strategy": lc.Strategy("cashflow", float(threshold))})
    assert get_metrics(app)["Invested"] == "$250"


def test_marked_order_stays_on_screen_until_a_new_one_is_requested():
    app = open_page("rank", ORDER_TAB | {"budget": 250})
    first_ids = get_order_ids(app)
    app = reload_page(click_button(app, "Mark as bought"), "rank")
    assert get_order_ids(app) == first_ids
    assert "Mark as bought" not in [button.label for button in app.button]
    assert set(get_order_ids(click_button(app, "New order"))).isdisjoint(first_ids)
    click_button(click_button(app, "Mark as bought"), "Undo")
    assert [purchase.loans["id"].tolist() for purchase in lc.list_purchases()] == [first_ids]


def test_stale_tabs_mark_what_they_show():
    first, same, larger = (open_page("rank", ORDER_TAB | {"budget": budget}) for budget in (250, 250, 500))
    for app in (first, same, larger):
        click_button(app, "Mark as bought")
    assert [len(purchase.loans) for purchase in lc.list_purchases()] == [10]
    assert "in your holdings" in join_text(same.success)
    assert "shares 10 loans" in join_text(larger.error)


def test_damaged_holdings_stop_orders_but_not_rankings():
    (ensure_workspace_directory("holdings") / "order.json").write_text("{")
    assert "order.json is damaged" in join_text(open_page("rank", ORDER_TAB).error)
    assert "Loans selected" in get_metrics(open_page("rank", {"listings": ["listing.csv"]}))


def test_listing_without_ids_shows_rows_and_cannot_be_marked():
    write_csv(make_loan_frame(50, listing=True).drop(columns="id"), ensure_workspace_directory("data"))
    app = open_page("rank", ORDER_TAB | {"listings": ["loans.csv"]})
    assert app.dataframe[0].value["id"].str.fullmatch(r"row \d+").all()
    assert next(button for button in app.button if button.label == "Mark as bought").disabled
