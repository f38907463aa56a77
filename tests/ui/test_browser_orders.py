"""Weekly orders that become holdings, and the ranking's selected loan, in Chromium."""

import pandas as pd
from playwright.sync_api import expect

import lcmodels as lc
from benchmarks.browser import (
    click,
    expand_file_picker,
    measure_response,
    open_page,
    select_option,
    serve_app,
    upload_file,
    wait_until_idle,
)
from samples import make_loan_frame, write_csv
from tapes_of_purchases import make_tape


def expect_balance(page, balance, loan_count):
    metric = page.get_by_test_id("stMetric").filter(has_text="Balance").first
    expect(metric).to_contain_text(f"${balance:,.0f}", timeout=60_000)
    expect(
        page.get_by_text(f"{loan_count} simulated loans, as of").or_(
            page.get_by_text(f"{loan_count} open loans, as of")
        )
    ).to_be_visible()


def test_three_weekly_orders_a_restart_and_two_tapes(browser, workspace_root, tmp_path):
    listed = make_loan_frame(240, listing=True)
    with serve_app(workspace_root) as (address, _), open_page(browser, address + "rank") as page:
        for week in range(3):  # Each listing has most of the loans of the week before.
            upload_file(page, write_csv(listed[20 * week : 200 + 20 * week], tmp_path, f"week{week}.csv"))
            if not week:
                click(page, "tab", "Order")
                with measure_response(page):
                    page.get_by_label("Budget").fill("500")
                    page.keyboard.press("Enter")
            wait_until_idle(page)
            page.get_by_role("button", name="Mark as bought").first.dblclick()
            page.get_by_text("This order is in your holdings").wait_for()
            wait_until_idle(page)
            click(page, "button", "New order")
    loans = pd.concat([purchase.loans for purchase in lc.list_purchases()], ignore_index=True)
    assert len(loans) == loans["id"].nunique() == 60

    issue_month = str(pd.Period.now("M") - 2)
    first_tape, second_tape = make_tape(loans[:40], issue_month, 1), make_tape(loans[:50], issue_month, 2)
    second_tape.loc[0, ["loan_status", "out_prncp", "total_pymnt"]] = "Fully Paid", 0, 25.5
    with serve_app(workspace_root) as (address, _), open_page(browser, address + "portfolio") as page:
        expect_balance(page, 1_500, 60)
        upload_file(page, write_csv(first_tape, tmp_path, "first.csv"))
        expect_balance(page, first_tape["out_prncp"].sum() + 20 * 25, 60)
        expand_file_picker(page)
        upload_file(page, write_csv(second_tape, tmp_path, "second.csv"))
        expect_balance(page, second_tape["out_prncp"].sum() + 10 * 25, 59)
        expect(page.get_by_role("tab", name="What changed")).to_be_visible()


def test_ticked_first_loan_stays_through_a_change_of_model(browser, workspace_root, listing_file, starter):
    best_ids = [lc.rank(starter, listing_file, lc.Strategy(by)).table["id"].iloc[0] for by in ("cashflow", "logistic")]
    assert best_ids[0] != best_ids[1]
    with serve_app(workspace_root) as (address, _), open_page(browser, address + "rank") as page:
        upload_file(page, listing_file)
        page.get_by_role("heading", name=f"Rank 1: loan {best_ids[0]}").wait_for()
        wait_until_idle(page)
        with measure_response(page):
            page.get_by_test_id("stDataFrame").click(position={"x": 18, "y": 52}, delay=100)
        select_option(page, "Model", "Logistic")
        expect(page.get_by_text("by default probability")).to_be_visible()
        expect(page.get_by_role("heading", name=f"loan {best_ids[0]}")).to_be_visible()
