"""End-to-end workflows in Chromium, on simulated files."""

import shutil

import pandas as pd
import pytest
from playwright.sync_api import expect

import lcmodels as lc
from benchmarks.browser import (
    click,
    measure_response,
    open_page,
    select_option,
    serve_app,
    upload_file,
    wait_until_idle,
)
from lcmodels.workspace import strategy_store
from lcmodels.workspace.choices import save_choices
from lcmodels.workspace.paths import ensure_workspace_directory
from samples import make_loan_frame, write_csv

expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with serve_app(workspace_directory := tmp_path_factory.mktemp("server") / "home") as (base_url, _):
        yield base_url, workspace_directory


@pytest.fixture
def base_url(browser, server, monkeypatch):
    """The URL of a server that shares the test's workspace, with no saved choices, strategies or models."""
    monkeypatch.setenv("LCMODELS_HOME", str(server[1]))
    for name in ("choices", "strategies", "models"):
        shutil.rmtree(ensure_workspace_directory(name))
    yield server[0]
    for context in browser.contexts:
        context.close()


@pytest.fixture
def order_page(browser, base_url, listing_file):
    """The Order tab, with a listing in which every loan is above the threshold."""
    shutil.copy(listing_file, ensure_workspace_directory("data"))
    save_choices(
        "first", {"listings": ["listing.csv"], "rank tab": "Order", "strategy": {"by": "cashflow", "min_return": -1}}
    )
    return open_page(browser, base_url + "rank")


def submit_input(page, label, value):
    with measure_response(page):
        page.get_by_label(label, exact=True).fill(value)
        page.keyboard.press("Enter")


def reload_page(page):
    page.reload()
    wait_until_idle(page)


def download_csv(page, button, hold_ms=0):
    """Click button, holding it down for hold_ms, and return the downloaded table."""
    with page.expect_download() as download_info:
        page.get_by_role("button", name=button).click(delay=hold_ms)
    return pd.read_csv(download_info.value.path())


def get_figure_text(page, figure):
    return page.locator(f"[data-show={figure}]").inner_text()


def test_upload_train_compare_drag_and_rank(browser, base_url, history_file, listing_file):
    page = open_page(browser, base_url + "train")
    upload_file(page, history_file)
    page.get_by_role("button", name="Train", exact=True).click()
    page.get_by_role("button", name="Cancel").wait_for()
    page.get_by_role("link", name="Compare models").click()
    page.wait_for_url(lambda url: "compare?" in url)
    page.reload()
    page.get_by_text("is trained and saved").wait_for(timeout=300_000)
    expect(page.locator(".lc-matrices table")).to_have_count(6)

    click(page, "link", "Strategy")
    slider = page.get_by_role("slider", name="Threshold M")
    expect(page.locator("[data-show=return]")).to_contain_text("%")
    box, initial_value = slider.bounding_box(), get_figure_text(page, "return")
    page.mouse.move(box["x"] + 100, box["y"] + 14)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 14, steps=5)
    assert 49 < float(get_figure_text(page, "share")[:-1]) < 51  # Updated before the mouse button is released.
    assert get_figure_text(page, "return") != initial_value
    with measure_response(page):
        page.mouse.up()
    dragged_threshold = get_figure_text(page, "m")
    with measure_response(page):
        slider.press("PageDown")
    threshold = get_figure_text(page, "m")[:-1]
    assert float(threshold) > float(dragged_threshold[:-1])
    expect(page.get_by_label("M, %", exact=True)).to_have_value(threshold)

    click(page, "link", "Rank listings")
    upload_file(page, listing_file)
    for _ in range(2):  # A download does not reset the page.
        ranking = download_csv(page, "Ranking as CSV")
        assert len(ranking) == 300
        assert ranking["above_m"].equals(ranking["expected_return"] >= float(threshold) / 100)


def test_listing_to_saved_strategy_to_order(browser, base_url, listing_file):
    page = open_page(browser, base_url + "rank")
    upload_file(page, listing_file)
    page.get_by_text("Rank 1: loan").wait_for()
    with measure_response(page):
        page.get_by_label("M, %", exact=True).fill("3")
        page.keyboard.press("Enter")
    with measure_response(page):
        page.get_by_text("Show filters").click()
    select_option(page, "Term", "36 months")
    click(page, "tab", "Save as a strategy")
    page.get_by_label("Strategy name").fill("Short loans")
    page.get_by_role("button", name="Save this model").click()
    page.get_by_text("Saved the strategy Short loans").wait_for()

    click(page, "button", "Clear filters")
    select_option(page, "Saved strategy", "Short loans")
    click(page, "tab", "Order")
    order = download_csv(page, "Order as CSV")
    assert (order["amount"].sum(), set(order["term"])) == (2_500, {36})
    assert order["expected_return"].min() >= 0.03


def test_file_text_is_escaped_and_makes_no_request(browser, base_url, tmp_path):
    page, requests = open_page(browser, base_url + "loans"), []
    page.on("request", lambda request: requests.append(request.url))
    text = f"![a]({base_url}trap) <img src={base_url}trap> {base_url}trap :red[b] :streamlit: $x$"
    table = make_loan_frame(40).assign(**{text: "1"})
    table.loc[0, "annual_inc"], table["id"] = text, text + table["id"]
    upload_file(page, file := write_csv(table, tmp_path))
    for name in ("Loans", "Rank listings"):
        if name != "Loans":
            click(page, "link", name)
            upload_file(page, file)
        main = page.get_by_test_id("stMainBlockContainer")
        expect(main).to_contain_text(text) if name == "Loans" else main.get_by_text("Rank 1").wait_for()
        assert text in main.inner_text().replace("\u2060", "")
        assert main.locator("img, a[href*=trap], .katex").count() == 0
    assert all(url.startswith((base_url, "blob:", "data:")) and "trap" not in url for url in requests)


def test_download_uses_uncommitted_input(order_page):
    for budget, hold_ms in (
        (500, 0),
        (75, 80),
        (100_000, 1_500),
        (1_000, 1_500),
    ):  # 100,000 adds a warning above the button.
        order_page.get_by_label("Budget, $").fill(str(budget))
        invested = download_csv(order_page, "Order as CSV", hold_ms)["amount"].sum()
        assert invested == budget or 1_000 < invested < budget
        expect(order_page.get_by_test_id("stMetricValue").filter(has_text=f"${invested:,.0f}").first).to_be_visible()
    order_page.get_by_label("M, %", exact=True).fill("5")
    assert download_csv(order_page, "Order as CSV")["expected_return"].min() >= 0.05


def test_order_settings_survive_reload_and_other_tabs(browser, order_page):
    submit_input(order_page, "Budget, $", "1000")
    order_page.get_by_text("Caps, price and holdings").click()
    submit_input(order_page, "Grade cap, %", "30")
    order_page.get_by_text("Caps, price and holdings").click()
    other_page = open_page(browser, order_page.url)
    expect(other_page.get_by_label("Budget, $")).to_have_value("1000")
    submit_input(other_page, "Budget, $", "50")

    reload_page(order_page)
    expect(order_page.get_by_text("at most 30% of the budget ($300) in any one grade")).to_be_visible()
    order = download_csv(order_page, "Order as CSV")
    assert order["amount"].sum() == 1_000
    assert order.groupby(order["sub_grade"].str[0])["amount"].sum().max() == 300
    click(order_page, "link", "Strategy")
    click(order_page, "link", "Rank listings")
    order_page.get_by_text("Caps, price and holdings").click()
    expect(order_page.get_by_label("Grade cap, %")).to_have_value("30")
    expect(order_page.get_by_label("Budget, $")).to_have_value("1000")


def test_double_click_deletes_one_strategy(browser, base_url, model_file):
    names = ["A", "B", "C", "D", "E", "F"]
    for name in names:
        lc.save_strategy(name, model_file, lc.Strategy("cashflow", 0.05))
    save_choices("first", {"strategy tab": "Saved strategies"})
    page = open_page(browser, base_url)
    for delay_ms in (0, 60, 200, 600):
        select_option(page, "Saved strategy", deleted_name := names.pop())
        click(page, "button", "Delete")
        expect(page.get_by_text(f"Delete the strategy {deleted_name}?")).to_be_visible()
        page.get_by_role("button", name="Delete for good").hover()
        for _ in range(2):
            page.mouse.down()
            page.mouse.up()
            page.wait_for_timeout(delay_ms)
        wait_until_idle(page)
        assert list(strategy_store.load_strategies()) == names


def test_loan_detail_follows_selected_row(order_page):
    def get_selected_id():
        return order_page.locator("[role=grid] tr[aria-selected=true] td").nth(2).text_content()

    def get_detail_id():
        return order_page.get_by_role("heading", level=3).first.inner_text().split()[-1]

    click(order_page, "tab", "Ranking")
    grid = order_page.get_by_test_id("stDataFrame")
    grid.click(position={"x": 55, "y": 15})  # Sort by rank.
    with measure_response(order_page):
        grid.click(position={"x": 15, "y": 150})
    loan_id = get_detail_id()
    assert get_selected_id() == loan_id
    submit_input(order_page, "M, %", "6")
    assert get_selected_id() == get_detail_id() == loan_id
    select_option(order_page, "Model", "Ridge")
    assert get_detail_id() == loan_id


def test_touch_scroll_on_chart_keeps_threshold(browser, base_url):
    page = open_page(browser, base_url, viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True)
    chart, cdp_session = page.get_by_role("img", name="Return against"), page.context.new_cdp_session(page)

    def swipe(dx, dy):
        chart.scroll_into_view_if_needed()
        box = chart.bounding_box()
        x, y = box["x"] + 150, box["y"] + 100
        for step, kind in enumerate(["touchStart", *["touchMove"] * 10]):
            point = {"x": x + dx * step / 10, "y": y + dy * step / 10}
            cdp_session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        cdp_session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        wait_until_idle(page)
        return get_figure_text(page, "m"), page.get_by_label("M, %", exact=True).input_value()

    initial_value = get_figure_text(page, "m"), page.get_by_label("M, %", exact=True).input_value()
    assert swipe(dx=4, dy=-150) == initial_value
    assert swipe(dx=100, dy=0)[0] != initial_value[0]


def test_errors_and_progress_are_in_viewport(browser, base_url, history_file, model_file, tmp_path):
    lc.save_strategy("Taken", model_file, lc.Strategy("cashflow", 0.05))
    save_choices("first", {"strategy tab": "Saved strategies", "trees": 2_000})
    page = open_page(browser, base_url, viewport={"width": 1200, "height": 500})
    page.get_by_label("Strategy name").fill("Taken")
    page.get_by_role("button", name="Save this").click()
    expect(page.get_by_text("named Taken already")).to_be_in_viewport()

    click(page, "link", "Train")
    upload_file(page, history_file)
    (invalid_path := tmp_path / "broken.lcm").write_bytes(b"not a model")
    page.locator("input[type=file]").last.set_input_files(invalid_path)
    expect(page.get_by_test_id("stAlertContentError")).to_be_in_viewport()
    page.get_by_role("button", name="Train", exact=True).click()
    expect(page.get_by_role("button", name="Cancel")).to_be_in_viewport()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_test_id("stAlertContentInfo").get_by_text("was cancelled")).to_be_in_viewport()


def test_restart_keeps_choices_and_reports_interrupted_training(browser, workspace_root, history_file):
    save_choices("first", {"trees": 2_000})
    with serve_app(workspace_root) as (base_url, _):
        page = open_page(browser, base_url)
        click(page, "link", "Train")
        upload_file(page, history_file)
        page.get_by_label("Name", exact=True).fill("Tom's model")
        page.get_by_role("button", name="Train", exact=True).click()
        page.get_by_role("button", name="Cancel").wait_for()
        other_page = open_page(browser, base_url + "train")
        submit_input(other_page, "Name", "Ann's model")
        other_page.close()
    with serve_app(workspace_root, port=int(base_url.split(":")[-1].strip("/"))):
        page.get_by_text("Training Tom's model did not finish. It stopped when the app did").wait_for()
        expect(page.get_by_label("Name", exact=True)).to_have_value("Tom's model")
        page.close()
        new_page = open_page(browser, base_url + "loans")
        expect(new_page.get_by_test_id("stMetricValue").first).to_have_text("9,000")
        new_page.close()


def test_optional_number_shows_stored_value_after_rerun_before_mount(browser, base_url):
    (ensure_workspace_directory("data") / "tape.csv").write_text("balance,rate,term,age,grade\n4000,12.0,36,10,B\n")
    save_choices("first", {"holdings": ["tape.csv"], "portfolio scenario": "my own", "portfolio severity": 70.0})
    page, blocked_routes = browser.new_page(), []
    # Streamlit loads each widget's code on first use. Delay the number input's until after a second run.
    page.route("**/NumberInput*.js", lambda route: blocked_routes.append(route))
    page.goto(base_url + "portfolio")
    page.get_by_role("tab", name="Scenarios").wait_for(timeout=90_000)
    click(page, "tab", "Scenarios")
    (route,) = blocked_routes
    route.continue_()
    expect(page.get_by_label("Severity, %", exact=True)).to_have_value("70.00")


@pytest.mark.parametrize("label", ["Budget, $", "My own fee, %"])
def test_rerun_keeps_text_being_typed(order_page, label):
    order_page.get_by_text("Caps, price and holdings").click()
    number_input = order_page.get_by_label(label, exact=True)
    number_input.fill("12")
    with measure_response(order_page):
        order_page.evaluate("lcmodelsRequestRerun()")
    assert number_input.input_value() == "12"
