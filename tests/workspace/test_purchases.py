"""Marking orders as bought: the store, its file format and the commands."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import pandas as pd
import pytest
from pytest import approx

import lcmodels as lc
from lcmodels.cli import main
from lcmodels.persistence.purchase_file import read_purchase_file, serialize_purchase
from lcmodels.portfolio.combined_holdings import combine_holdings
from lcmodels.workspace.purchase_store import list_purchases, mark_as_bought, undo_purchase
from samples import make_loan_frame

FROZEN = Path(__file__).parents[1] / "frozen"


@pytest.fixture(scope="module")
def ranking(starter, listing):
    return lc.rank(starter, listing, lc.Strategy(top=1))


def test_purchase_keeps_terms_and_features(ranking):
    order = lc.order(ranking, lc.Mandate(500, price=0.98, fee=0.01))
    mark_as_bought(order, "2024-02-29")
    [purchase] = list_purchases()
    assert (purchase.bought_on, purchase.price, purchase.fee) == (date(2024, 2, 29), 0.98, 0.01)
    assert (purchase.cost, purchase.predicted_return) == (order.invested, order.expected_return)
    assert purchase.prediction_interval == order.return_interval
    stored = purchase.loans.drop(columns=["amount", "expected_return"])
    listed = ranking.book.loans.iloc[order.table.index].reset_index(drop=True)
    assert set(listed) - set(stored) == {"funded_amnt", "installment", "row"}
    assert stored.dtypes.map(str).equals(listed.dtypes[stored.columns].map(str))
    assert stored["sub_grade"].dtype == listed["sub_grade"].dtype
    pd.testing.assert_frame_equal(stored.astype(object), listed[stored.columns].astype(object), check_exact=True)


def test_concurrent_marks_add_each_order_once(ranking):
    first = lc.order(ranking, lc.Mandate(250))
    second = lc.order(ranking, lc.Mandate(500), first.table)
    with ThreadPoolExecutor(6) as executor:
        list(executor.map(mark_as_bought, [first, second] * 3))
    assert sorted(len(purchase.loans) for purchase in list_purchases()) == [10, 20]


def test_overlapping_order_is_refused(ranking):
    mark_as_bought(lc.order(ranking, lc.Mandate(250)))
    with pytest.raises(lc.InputError, match="shares 10 loans"):
        mark_as_bought(lc.order(ranking, lc.Mandate(500)))
    assert len(list_purchases()) == 1


def test_undo_keeps_the_file(ranking, workspace_root):
    purchase = mark_as_bought(lc.order(ranking, lc.Mandate(250)))
    [path] = (workspace_root / "holdings").glob("*.json")
    content = path.read_bytes()
    undo_purchase(purchase.id)
    assert list_purchases() == []
    assert (workspace_root / "holdings/undone" / path.name).read_bytes() == content
    with pytest.raises(lc.InputError, match="undone already"):
        undo_purchase(purchase)


def test_invalid_purchase_is_refused(starter, ranking):
    unidentified = lc.rank(starter, make_loan_frame(50, listing=True).drop(columns="id"), lc.Strategy(top=1))
    with pytest.raises(lc.InputError, match="have no id"):
        mark_as_bought(lc.order(unidentified, lc.Mandate(250)))
    with pytest.raises(lc.InputError, match="empty order"):
        mark_as_bought(lc.order(ranking.with_strategy(lc.Strategy(min_return=0.9)), lc.Mandate(250)))
    for bought_on in ("2999-01-01", "soon"):
        with pytest.raises(lc.InputError, match="bought_on"):
            mark_as_bought(lc.order(ranking, lc.Mandate(250)), bought_on)
    assert list_purchases() == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format":1', b'"format":2,"new":0', "newer lcmodels"),
        (b'"format":1', b'"format":"1"', "damaged"),
        (b'"loans":{', b'"loans":', "damaged"),
        (b'"price":1.0', b'"price":1.0,"unknown":1', "unknown field"),
        (b"[25.0,", b"[", "damaged"),
        (b"[25.0,", b"[null,", "column amount"),
        (b'"amount":{', b'"other":{', "no column amount"),
        (b'"purpose":{"type":"category"', b'"purpose":{"type":"text"', "column purpose"),
    ],
)
def test_unreadable_file_stops_changes_and_is_kept(ranking, workspace_root, old, new, message):
    order = lc.order(ranking, lc.Mandate(250))
    mark_as_bought(order)
    [path] = (workspace_root / "holdings").glob("*.json")
    path.write_bytes(content := path.read_bytes().replace(old, new))
    for action in (list_purchases, lambda: mark_as_bought(order)):
        with pytest.raises(lc.InputError, match=message) as error:
            action()
        assert str(path) in str(error.value)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [content]


def test_frozen_files_open_with_the_same_scores(workspace_root):
    shutil.copytree(FROZEN / "holdings", workspace_root / "holdings")
    purchases = list_purchases()
    assert [(item.id, str(item.bought_on), item.lender.name, item.cost, item.fee) for item in purchases] == [
        ("2e04241fc4", "2019-03-15", "LendingClub", 150, None),
        ("c5c14b277e", "2019-04-01", "Prosper", approx(147.75), 0.0125),
    ]
    model = lc.load_model(next((FROZEN / "format_2/strategies").glob("*.lcm")))
    for purchase in purchases:
        book = combine_holdings([purchase], as_of=str(purchase.bought_on))
        valuation = lc.value(model, book, price=purchase.price, fee=purchase.fee, other_lender=True)
        assert valuation.yield_ == approx(purchase.predicted_return, abs=1e-6)


@pytest.mark.parametrize("path", sorted((FROZEN / "holdings").iterdir()), ids=lambda path: path.stem)
def test_format_1_is_written_as_frozen(path):
    frozen, written = json.loads(path.read_bytes()), json.loads(serialize_purchase(read_purchase_file(path)))
    assert frozen.pop("lender").keys() <= written.pop("lender").keys()  # The model file's schema test pins these.
    assert written == frozen


def test_commands_mark_skip_list_and_undo(listing_file, tmp_path, capfd):
    def order_ids(*flags):
        assert main(["order", str(listing_file), "--budget=250", f"--out={tmp_path / 'order.csv'}", *flags]) == 0
        return set(pd.read_csv(tmp_path / "order.csv", dtype=str)["id"])

    first, second = order_ids("--mark-bought", "--bought-on=2024-01-31"), order_ids("--mark-bought")
    assert len(first | second | order_ids("--skip-bought")) == 30
    assert order_ids() == first
    assert "has 10 loans marked as bought" in capfd.readouterr().err

    assert main(["bought", "--json"]) == 0
    orders = json.loads(capfd.readouterr().out)["orders"]
    assert [set(item["loan_ids"]) for item in orders] == [first, second]
    assert orders[0]["bought_on"] == "2024-01-31"
    assert main(["bought", f"--undo={orders[0]['id']}"]) == 0
    assert orders[1]["id"] in capfd.readouterr().out
    assert order_ids("--skip-bought") == first
    assert main(["bought", "--undo=unknown"]) == 2
