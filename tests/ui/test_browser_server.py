"""The server as Chromium sees it: restarts, a base URL path, outbound requests and the upload limit."""

import shutil
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from benchmarks.browser import (
    LCMODELS,
    click,
    expand_file_picker,
    measure_response,
    open_page,
    select_option,
    serve_app,
    serve_command,
    wait_until_idle,
)
from lcmodels.workspace import model_store
from lcmodels.workspace.choices import save_choices
from lcmodels.workspace.paths import ensure_workspace_directory
from samples import make_loan_frame

TIMEOUT_MS = 90_000
PAGE_TITLES = ["Rank listings", "Portfolio", "Compare models", "Loans", "Train", "Papers", "Strategy"]

expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(autouse=True)
def close_contexts(browser):
    yield
    for context in browser.contexts:
        context.close()


def serve_with_environment(workspace_root, **environment):
    return serve_command([*LCMODELS, "app", "--no-browser"], "--port", workspace_root, environment=environment)


def get_files_in_use(page):
    expand_file_picker(page)
    return page.get_by_test_id("stMultiSelect").first.locator("[data-tag]").all_inner_texts()


def wait_until_inert(page, is_inert):
    expect(page.get_by_test_id("stMainBlockContainer")).to_have_js_property("inert", is_inert)


def test_restart_keeps_choices_made_after_reload_and_applies_first_change(browser, workspace_root, model_file):
    loans, names = make_loan_frame(900), ["a.csv", "b.csv", "c.csv"]
    for index, name in enumerate(names):
        loans[index::3].to_csv(ensure_workspace_directory("data") / name, index=False)
    model_store.add_model("Mine", model_file.read_bytes())
    save_choices("first", {"history": {"files": names}})
    with serve_app(workspace_root) as (server_url, _):
        loans_page = open_page(browser, server_url + "loans")
        strategy_page = open_page(browser, server_url)
        for page in (loans_page, strategy_page):
            page.reload()
            wait_until_idle(page)
        expand_file_picker(loans_page)
        with measure_response(loans_page):
            loans_page.get_by_role("button", name="Remove c.csv").click()
        select_option(strategy_page, "Model", "Cash-flow model (Mine)")
        urls = loans_page.url, strategy_page.url
    for page in (loans_page, strategy_page):
        wait_until_inert(page, True)

    with serve_app(workspace_root, port=urlsplit(server_url).port):
        for page in (loans_page, strategy_page):
            wait_until_inert(page, False)
        with measure_response(strategy_page):
            strategy_page.get_by_label("M, %", exact=True).fill("8")
            strategy_page.keyboard.press("Enter")
        expect(strategy_page.get_by_label("M, %", exact=True)).to_have_value("8.00")
        expect(strategy_page.get_by_role("combobox", name="Model")).to_have_value("Cash-flow model (Mine)")
        assert float(strategy_page.locator("[data-show=m]").inner_text()[:-1]) == pytest.approx(8, abs=0.1)

        assert get_files_in_use(loans_page) == ["a.csv", "b.csv"]
        with measure_response(loans_page):
            loans_page.get_by_role("button", name="Remove b.csv").click()
        wait_until_idle(loans_page)
        assert get_files_in_use(loans_page) == ["a.csv"]
        expect(loans_page.get_by_test_id("stMetricValue").first).to_have_text("300")
        assert (loans_page.url, strategy_page.url) == urls


def test_expired_session_keeps_choices_after_page_switch_and_applies_first_drag(browser, workspace_root, model_file):
    model_store.add_model("Mine", model_file.read_bytes())
    with serve_with_environment(workspace_root, STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL="0") as (server_url, _):
        page = open_page(browser, server_url + "train")
        page.add_init_script("""window.WebSocket = class extends WebSocket {
            constructor(...parameters) { super(...parameters); window.lastSocket = this }
        }""")
        page.reload()
        wait_until_idle(page)
        click(page, "link", "Strategy")
        select_option(page, "Model", "Cash-flow model (Mine)")
        save_choices("other", {})  # The most recent choices belong to another tab.
        with measure_response(page):
            page.evaluate("lastSocket.close()")
        wait_until_inert(page, False)

        previous_threshold = page.locator("[data-show=m]").inner_text()
        with measure_response(page):
            page.get_by_role("slider", name="Threshold M").press("PageDown")
        threshold = page.locator("[data-show=m]").inner_text()
        assert threshold != previous_threshold
        expect(page.get_by_label("M, %", exact=True)).to_have_value(threshold[:-1])
        expect(page.get_by_role("combobox", name="Model")).to_have_value("Cash-flow model (Mine)")


def test_app_under_base_url_path_serves_downloads_and_requests_no_other_url(browser, workspace_root, listing_file):
    shutil.copy(listing_file, ensure_workspace_directory("data"))
    save_choices("first", {"listings": ["listing.csv"], "strategy tab": "Model details"})
    with serve_with_environment(workspace_root, STREAMLIT_SERVER_BASE_URL_PATH="team/loans") as (server_url, _):
        base_url, page, urls = server_url + "team/loans", browser.new_page(viewport={"width": 1440, "height": 1100}), []
        page.set_default_timeout(TIMEOUT_MS)
        page.context.on("request", lambda request: urls.append(request.url))
        page.route(lambda url: not url.startswith(server_url), lambda route: route.abort())
        # Headless Chromium may not fetch a favicon, so record every value that the link is given.
        page.expose_function("recordUrl", lambda url: urls.append(url))
        page.add_init_script("""new MutationObserver(records => records.forEach(({ target }) => {
            if (target.tagName === "LINK") recordUrl(target.href)
        })).observe(document, { subtree: true, attributeFilter: ["href"] })""")
        page.goto(base_url)
        wait_until_idle(page)
        for title in PAGE_TITLES:
            click(page, "link", title)
        with page.expect_download() as card_download:
            page.get_by_role("button", name="Model card").click()
        assert "streamlit" not in card_download.value.path().read_text(encoding="utf-8").lower()
        assert card_download.value.url.startswith(base_url + "/")

        page.goto(base_url + "/rank")
        with page.expect_download() as ranking_download:
            page.get_by_role("button", name="Ranking as CSV").click()
        assert len(pd.read_csv(ranking_download.value.path())) == 300
    assert any(url.startswith("data:image/svg") for url in urls)
    assert [url for url in urls if not url.startswith((base_url, "blob:", "data:"))] == []


def test_file_over_upload_limit_can_be_copied_to_the_named_directory(browser, workspace_root, history_file):
    assert history_file.stat().st_size > 2**20
    with serve_with_environment(workspace_root, STREAMLIT_SERVER_MAX_UPLOAD_SIZE="1") as (server_url, _):
        page = open_page(browser, server_url + "loans")
        page.locator("input[type=file]").first.set_input_files(history_file)
        page.get_by_test_id("stFileChipIconError").wait_for()
        remedy = page.get_by_text("For a file over 1 MB")
        expect(remedy).to_be_in_viewport()
        expect(remedy.locator("..")).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")
        assert f"copy it into {workspace_root / 'data'}," in remedy.inner_text()

        shutil.copy(history_file, workspace_root / "data")
        click(page, "button", "Refresh")
        select_option(page, "Files in use", history_file.name)
        expect(page.get_by_test_id("stMetricValue").first).to_have_text("9,000")
