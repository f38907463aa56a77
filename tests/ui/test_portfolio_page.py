import io

import pandas as pd
import pytest

import lcmodels as lc
from apptest_helpers import (
    assert_no_exception,
    click_button,
    click_download,
    get_choices,
    get_metrics,
    get_table,
    iter_tabs,
    join_text,
    open_page,
    upload_file,
)
from lcmodels.formatting import format_money, format_percent
from lcmodels.workspace.paths import ensure_workspace_directory


@pytest.fixture
def holdings_choices(history_file):
    (ensure_workspace_directory("data") / "history.csv").write_bytes(history_file.read_bytes())
    return {"holdings": ["history.csv"], "history": {"files": ["history.csv"]}}


def test_simulated_holdings_are_valued_and_labeled():
    app = click_button(open_page("portfolio"), "Try simulated")
    valuation = lc.value(lc.load_model(), next(ensure_workspace_directory("data").iterdir()))
    assert (get_metrics(app)["Value"], get_metrics(app)["Yield"]) == (
        format_money(valuation.value, "USD"),
        format_percent(valuation.yield_, 2),
    )
    assert "Return to date" in get_metrics(app)
    assert "simulated" in join_text(app.info)
    assert "at par" in join_text(app.caption)
    assert not any(app.error for _ in iter_tabs(app))


def test_outputs_use_price_scenario_and_bid(holdings_choices, starter, book):
    choices = {"quote": "Price", "pool price": 96.5, "portfolio scenario": "recession", "bid": 95.0}
    app, valuation = (
        open_page("portfolio", holdings_choices | choices),
        lc.value(starter, book, price=0.965, scenario="recession"),
    )
    assert get_metrics(app)["Yield"] == format_percent(valuation.yield_, 2)
    assert (
        get_table(app, "Grade")["Balance"].tolist()
        == valuation.strata("Grade")["balance"].map(format_money, currency="USD").tolist()
    )
    get_choices(app)["portfolio tab"] = "Each loan"
    loans = pd.read_csv(io.BytesIO(click_download(assert_no_exception(app.run()), "Loans as CSV")))
    assert loans["sell"].tolist() == (valuation.table()["price"] < 0.95).tolist()
    assert f"discounted at {format_percent(valuation.yield_, 2)}, sell {loans['sell'].sum():,} loans" in join_text(
        app.markdown
    )
    assert loans["lowered_by"].notna().mean() > 0.9
    get_choices(app)["portfolio tab"] = "Memo"
    assert format_percent(valuation.yield_, 2).encode() in click_download(
        assert_no_exception(app.run()), "Memo as HTML"
    )


def test_rejected_listing_keeps_holdings(holdings_choices, listing_file):
    app = open_page("portfolio", holdings_choices)
    upload_file(app, "listing.csv", listing_file.read_bytes())
    assert "is a listing" in join_text(app.error)
    assert "Value" in get_metrics(app)


def test_loans_page_shows_projections_and_late_loans(holdings_choices, book):
    app = open_page("loans", holdings_choices)
    assert get_table(app, "Vintage")["Realized share of cash flows"].iloc[0] == "100%"
    assert float(get_metrics(app)["Realized and projected return"][:-1]) == pytest.approx(6.1, abs=0.7)
    assert list(iter_tabs(app)) == ["Breakdown", "By loan age", "Late loans"]
    assert get_table(app, "Status")["Loans"].iloc[0] == f"{(book.loans['loan_status'] == 'Current').sum():,}"


def write_tape(month):
    """Return the CSV of a small pool's tape, month months after the first."""
    balances = 10_000 - 300 * month - 10 * pd.RangeIndex(30)
    columns = {"id": range(501, 531), "balance": balances, "rate": 12.0, "term": 36, "grade": "B"}
    dates = {"issue_d": "2018-01", "as_of": str(pd.Period("2018-06", "M") + month)}
    return pd.DataFrame(columns | dates).to_csv(index=False).encode()


def test_one_click_values_the_pool_at_its_own_multiples(starter):
    app = click_button(open_page("portfolio", {"portfolio tab": "Performance"}), "Try simulated")
    valuation = lc.value(starter, next(ensure_workspace_directory("data").iterdir()), own_multiples=True)
    assert valuation.performance.verdict in join_text([*app.caption, *app.warning])
    assert get_metrics(app)["Value"] != format_money(valuation.value, "USD")
    assert get_metrics(click_button(app, "Value at own multiples"))["Value"] == format_money(valuation.value, "USD")


def test_fee_changes_the_value(starter):
    (path := ensure_workspace_directory("data") / "tape.csv").write_bytes(write_tape(0))
    app = open_page("portfolio", {"holdings": ["tape.csv"], "pool fee": 2.5})
    assert get_metrics(app)["Value"] == format_money(lc.value(starter, path, fee=0.025).value, "USD")


def test_next_tape_is_added_and_opens_on_what_changed(starter):
    app = open_page("portfolio")
    upload_file(app, "june.csv", write_tape(0))
    upload_file(app, "july.csv", write_tape(1))
    assert (get_choices(app)["holdings"], app.tabs[0].label) == (["june.csv", "july.csv"], "What changed")
    latest = lc.value(starter, ensure_workspace_directory("data") / "july.csv")
    assert get_metrics(app)["Value"] == format_money(latest.value, "USD")
    get_choices(app)["portfolio series tab"] = "Memo"
    assert b"Value bridge" in click_download(assert_no_exception(app.run()), "Memo as HTML")
    assert "Transitions" in pd.read_excel(io.BytesIO(click_download(app, "Memo as Excel")), None)
    upload_file(app, "other.csv", write_tape(2).replace(b"\n5", b"\n9"))
    assert get_choices(app)["holdings"] == ["other.csv"]


def test_bought_loans_are_valued_without_a_tape_and_count_once_with_one(starter, listing):
    order = lc.order(lc.rank(starter, listing, lc.Strategy(min_return=-1)), lc.Mandate(250))
    lc.mark_as_bought(order)
    app = open_page("portfolio")
    assert get_metrics(app)["Balance"] == "$250"
    assert not any(app.error for _ in iter_tabs(app))
    lc.simulate(buffer := io.BytesIO(), 1)
    tape = pd.read_csv(io.BytesIO(buffer.getvalue()), dtype=str)  # Simulated, as the listing is.
    tape = tape.assign(id=order.table["id"].iloc[0], loan_status="Current", out_prncp=1_000)
    upload_file(app, "tape.csv", tape.to_csv(index=False).encode())
    assert get_metrics(app)["Balance"] == "$1,225"


def test_history_without_open_loans_offers_past_valuations(history_file):
    loans = pd.read_csv(history_file, dtype=str)
    closed = loans[loans["loan_status"].isin(["Fully Paid", "Charged Off"])]
    closed.to_csv(ensure_workspace_directory("data") / "closed.csv", index=False)
    app = open_page("portfolio", {"holdings": ["closed.csv"]})
    assert "no open loan" in join_text(app.info) and not app.error
    assert "Run the backtest" in [button.label for button in app.button]
