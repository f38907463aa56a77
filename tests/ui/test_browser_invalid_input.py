"""An out-of-range number must not download the result of the previous value."""

import shutil

import pandas as pd
import pytest

from benchmarks.browser import measure_response, open_page, serve_app, wait_until_idle
from lcmodels.workspace.choices import save_choices
from lcmodels.workspace.paths import ensure_workspace_directory


@pytest.mark.parametrize(
    ("path", "label", "invalid_value", "valid_value", "button", "expected_total"),
    [
        ("rank", "Budget, $", "0", "500", "Order as CSV", ("amount", 500)),
        ("portfolio", "Price, per 100", "980", "98", "Loans as CSV", ("value", 9_800)),
    ],
)
def test_invalid_number_blocks_download(
    browser, workspace_root, listing_file, path, label, invalid_value, valid_value, button, expected_total
):
    shutil.copy(listing_file, ensure_workspace_directory("data"))
    (ensure_workspace_directory("data") / "tape.csv").write_text(
        "balance,rate,term,age,grade\n4000,12.0,36,10,B\n6000,18.5,60,24,E\n"
    )
    order_choices = {"listings": ["listing.csv"], "rank tab": "Order", "strategy": {"by": "cashflow", "min_return": -1}}
    save_choices("first", order_choices | {"holdings": ["tape.csv"], "quote": "Price", "portfolio tab": "Each loan"})
    with serve_app(workspace_root) as (base_url, _), open_page(browser, base_url + path) as page:
        downloads = []
        page.on("download", lambda download: downloads.append(download))
        page.get_by_label(label, exact=True).fill(invalid_value)
        page.get_by_role("button", name=button).click()
        page.wait_for_timeout(1_500)
        wait_until_idle(page)
        assert downloads == []

        with measure_response(page):
            page.get_by_label(label, exact=True).fill(valid_value)
            page.keyboard.press("Enter")
        with page.expect_download() as download_info:
            page.get_by_role("button", name=button).click()
        column, total = expected_total
        assert pd.read_csv(download_info.value.path())[column].sum() == pytest.approx(total, abs=0.02)
        assert len(downloads) == 1
