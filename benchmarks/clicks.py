"""The app in Chromium: upload a book, train on it while a second tab is used, then drag and click."""

import time
from itertools import islice, product
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import Page

from benchmarks.browser import (
    click,
    launch_chromium,
    measure_response,
    open_page,
    select_option,
    serve_app,
    upload_file,
    wait_until_idle,
)

_RELEASE_WAIT_SECONDS = 25  # Longer than the server keeps a closed tab's results.
# From each pointer move to the frame that shows it.
_RECORD_FRAMES_SCRIPT = """() => { window.frames_ms = []
  addEventListener("pointermove", event => requestAnimationFrame(() =>
    setTimeout(() => frames_ms.push(performance.now() - event.timeStamp))), true) }"""


def time_app_session(workspace_root: Path, book: Path, listing: Path, pool: Path) -> dict[str, str]:
    """Use the app in Chromium from upload to valuation, and return each step's formatted time."""
    with serve_app(workspace_root) as (address, process), launch_chromium() as browser:
        page, second_page = open_page(browser, address + "train"), open_page(browser, address)
        memory, start = psutil.Process(process.pid).memory_info, time.perf_counter()
        initial_memory = memory().rss
        upload_file(page, book)
        page.get_by_role("button", name="Train", exact=True).wait_for()
        timings = {"Upload and read": f"{time.perf_counter() - start:.1f} s"}
        page.get_by_role("button", name="Train", exact=True).click()
        start = time.perf_counter()
        background_clicks = [
            select_option(second_page, "Measure", measure) for measure in ("Mean NAR", "Annualized") * 2
        ]
        page.get_by_text("is trained and saved").wait_for(timeout=1_800_000)
        timings["Train"] = f"{time.perf_counter() - start:.0f} s"
        timings["A click in a second tab meanwhile"] = f"{median(background_clicks):.0f} ms"
        timings["Server's memory, before and after"] = f"{initial_memory / 2**30:.2f} and {memory().rss / 2**30:.2f} GB"
        second_page.close()

        pages = ["Loans", "Compare models", "Train", "Portfolio", "Papers", "Strategy"]
        for visit in ("first visit", "later"):
            timings[f"Slowest page, {visit}"] = f"{max(click(page, 'link', name) for name in pages):.0f} ms"
        sizes = [_enter_text(page, "Account size, $", str(size)) for size in (50_000, 100_000, 250_000, 900_000)]
        timings["Account size: the first, and later ones"] = f"{sizes[0]:.0f} and {median(sizes[1:]):.0f} ms"
        timings["Drag M with an account: median and slowest frame"] = _measure_drag(page)
        _enter_text(page, "Account size, $", "")
        clicks = {
            "Model": [
                select_option(page, "Model", name) for name in ("Ridge", "Forest regressor", "Cash-flow model (Model")
            ]
        }
        click(page, "tab", "Filters")
        clicks["Filter"] = [select_option(page, "Term", term) for term in ("36 months", "60 months", "Any")]
        click(page, "link", "Compare models")
        clicks["Cut-off"] = []
        for _ in range(3):
            with measure_response(page) as durations:
                page.get_by_role("slider").press("ArrowRight")
            clicks["Cut-off"] += durations
        click(page, "link", "Rank listings")
        start = time.perf_counter()
        upload_file(page, listing)
        page.get_by_text("Rank 1: loan").wait_for()
        timings["Upload and rank 1,000 listings"] = f"{time.perf_counter() - start:.1f} s"
        click(page, "link", "Portfolio")
        upload_file(page, pool)
        page.get_by_text("Average life").wait_for()
        clicks["Portfolio: yield"] = [_enter_text(page, "Yield, %", str(percent)) for percent in (6, 7, 8)]
        click(page, "radio", "Custom")
        clicks["Portfolio: new scenario"] = [_enter_text(page, "Flat CDR, %", str(percent)) for percent in (5, 9, 14)]
        return timings | {name: f"{median(durations):.0f} ms" for name, durations in clicks.items()}


def measure_server_memory(workspace_root: Path, book: Path, listing: Path) -> str:
    """Return the server's memory at its first page, after 100 clicks in six tabs, and once they have closed."""
    with serve_app(workspace_root) as (address, process), launch_chromium() as browser:
        memory, page = psutil.Process(process.pid).memory_info, open_page(browser, address)
        sizes = [memory().rss]
        for name, file in (("Loans", book), ("Rank listings", listing), ("Portfolio", book)):
            click(page, "link", name)
            upload_file(page, file)
        pages = [page, *(open_page(browser, page.url) for _ in range(5))]
        steps = [
            ("link", "Strategy"),
            ("tab", "Model details"),
            ("tab", "Excess return"),
            ("link", "Rank listings"),
            ("tab", "Order"),
            ("link", "Compare models"),
            ("link", "Loans"),
            ("tab", "By loan age"),
            ("tab", "Late loans"),
            ("link", "Portfolio"),
            ("radio", "Recession"),
            ("tab", "Performance"),
            ("tab", "Each loan"),
            ("tab", "Scenarios"),
            ("radio", "Base"),
            ("link", "Train"),
            ("link", "Papers"),
        ]
        for (role, name), page in islice(product(steps, pages), 100):
            page.get_by_role(role, name=name).first.click()  # type: ignore[arg-type]
            wait_until_idle(page)
        sizes.append(memory().rss)
        for page in pages:
            page.close()
        time.sleep(_RELEASE_WAIT_SECONDS)
        return ", ".join(f"{size / 2**30:.2f}" for size in [*sizes, memory().rss]) + " GB"


def _enter_text(page: Page, label: str, text: str) -> float:
    with measure_response(page) as durations:
        page.get_by_label(label, exact=True).fill(text)
        page.keyboard.press("Enter")
    return durations[0]


def _measure_drag(page: Page) -> str:
    box = page.get_by_role("slider", name="Threshold M").bounding_box()
    assert box
    page.mouse.move(box["x"] + 50, box["y"] + 14)
    page.mouse.down()
    page.evaluate(_RECORD_FRAMES_SCRIPT)
    for step in range(60):
        page.mouse.move(box["x"] + 50 + 8 * step, box["y"] + 14)
    frames = page.evaluate("frames_ms")
    with measure_response(page):
        page.mouse.up()
    return f"{median(frames):.0f} and {max(frames):.0f} ms"
