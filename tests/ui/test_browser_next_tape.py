"""From a tape in euros to its valuation, and then next month's tape with a new status word, in Chromium."""

import pandas as pd
from playwright.sync_api import expect

from benchmarks.browser import click, open_page, serve_app, upload_file, wait_until_idle
from lcmodels.loans.lenders.mapping_file import load_lender
from samples import write_csv


def make_tape(last_status):
    rows = [(f"N{index}", 1000 + 100 * index, 7.5 + index / 4, 36, index, "Current", "EUR") for index in range(20)]
    column_names = ["ID", "Outstanding Principal", "Interest Rate", "Term", "Loan Age", "Status", "Currency"]
    tape = pd.DataFrame(rows, columns=column_names)
    tape.loc[19, "Status"] = last_status
    return tape


def get_value(page):
    """Return the headline value, having asserted that the page shows euros and no dollars."""
    value = page.get_by_test_id("stMetricValue").first
    expect(value).to_contain_text("€", timeout=60_000)
    wait_until_idle(page)
    assert "$" not in page.locator("body").inner_text()
    return float(value.inner_text().strip("€").replace(",", ""))


def test_euro_tape_and_next_months_status_word(browser, tmp_path):
    january_path = write_csv(make_tape("Current"), tmp_path, "Acme.csv")
    with serve_app(home := tmp_path / "served") as (address, _), open_page(browser, address + "portfolio") as page:
        page.locator("input[type=file]").first.set_input_files(january_path)
        page.get_by_text("owed on the open loans").wait_for()
        click(page, "button", "Save mapping")
        page.get_by_text("loans anyway").click()
        january_value = get_value(page)

        page.locator("input[type=file]").first.set_input_files(write_csv(make_tape("Frozen"), tmp_path, "Feb.csv"))
        page.get_by_text("What does “Frozen” mean?").wait_for()
        page.reload()
        wait_until_idle(page)
        page.get_by_role("combobox", name="Frozen (1 row)").click()
        click(page, "option", "Over 30 days late")
        click(page, "button", "Save and load")
        expect(page.get_by_test_id("stMultiSelect")).to_contain_text("Feb.csv")
        assert (february_value := get_value(page)) < january_value
        assert load_lender(home / "lenders/Acme.toml").statuses.very_late == ("Frozen",)

        page.reload()
        click(page, "link", "Loans")
        click(page, "link", "Portfolio")
        assert get_value(page) == february_value
        upload_file(page, january_path)
        wait_until_idle(page)
        assert get_value(page) == january_value
