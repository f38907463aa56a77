"""From an unknown tape to the value of its open loans, in Chromium."""

from playwright.sync_api import expect

import tapes
from benchmarks.browser import click, measure_response, open_page, serve_app
from lcmodels.loans.lenders.mapping_file import load_lender
from samples import read_csv_as_text, write_csv


def select_option(page, label, option):
    """Type option to filter the list, which may be too long to render whole, and click it."""
    page.get_by_role("combobox", name=label, exact=True).fill(option)
    click(page, "option", option)


def test_upload_correct_save_train_slide_and_value(browser, history_file, tmp_path):
    tape = tapes.camel_case(read_csv_as_text(history_file)).rename(columns={"MonthlyIncome": "X9"})
    with serve_app(home := tmp_path / "served") as (address, _), open_page(browser, address + "train") as page:
        page.locator("input[type=file]").first.set_input_files(write_csv(tape, tmp_path, "Acme.csv"))
        page.get_by_text("Matched by name only").first.wait_for()
        select_option(page, "Correct a meaning", "Annual income")
        select_option(page, "Its column", "X9")
        expect(page.get_by_role("row", name="Annual income")).to_contain_text("Your choice")
        click(page, "button", "Save mapping")
        assert load_lender(home / "lenders/Acme.toml").get_column_sources("annual_inc")[0].column_name == "X9"

        page.get_by_role("button", name="Train", exact=True).click()
        page.get_by_text("is trained and saved").wait_for(timeout=300_000)
        click(page, "link", "Strategy")
        share = page.locator("[data-show=share]")
        expect(share).to_contain_text("%", timeout=60_000)
        before = share.inner_text()
        with measure_response(page):
            page.get_by_role("slider", name="Threshold M").press("PageDown")
        assert share.inner_text() != before

        click(page, "link", "Portfolio")
        click(page, "button", "Value the open loans of my history")
        open_loans = (~tape["AccountStatus"].isin(["Repaid", "WrittenOff"])).sum()
        expect(page.get_by_text(f"{open_loans:,} simulated").first).to_be_visible(timeout=60_000)
