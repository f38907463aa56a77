"""Driving the app in Chromium, for the benchmarks and the browser tests."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright

RunningServer = tuple[str, subprocess.Popen[bytes]]  # The URL and the server process.
LCMODELS = (sys.executable, "-m", "lcmodels")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
_FILE_PICKER = "[class*=st-key-file-picker-]"
_FILE_PICKER_SUMMARY = f"{_FILE_PICKER} summary"
_DISABLED_FEATURES = "gpu quic background-networking component-update sync"

# Resolves once no script has run for a while: one click can trigger several runs.
_WAIT_UNTIL_IDLE_SCRIPT = """async () => {
  const getState = () => document.querySelector("[data-test-script-state]").dataset.testScriptState
  for (let idlePolls = 0; idlePolls < 12; idlePolls = getState() === "notRunning" ? idlePolls + 1 : 0)
    await new Promise(resolve => setTimeout(resolve, 25))
}"""
# Resolves with the milliseconds from now until the script has run and stayed idle.
_MEASURE_RESPONSE_SCRIPT = """() => { window.responseTime = new Promise(resolve => {
  const app = document.querySelector("[data-test-script-state]")
  let start, timer, ran = false
  const markStart = () => { if (!ran) start = performance.now() }
  for (const kind of ["pointerup", "keydown"]) addEventListener(kind, markStart, true)
  new MutationObserver((_, observer) => {
    clearTimeout(timer)
    if (app.dataset.testScriptState !== "notRunning") return ran = true
    const elapsed = performance.now() - start
    if (ran) timer = setTimeout(() => { observer.disconnect(); resolve(elapsed) }, 150)
  }).observe(app, { attributeFilter: ["data-test-script-state"] })
}) }"""


def serve_app(
    workspace_root: Path, program: Sequence[str] = LCMODELS, port: int = 0
) -> AbstractContextManager[RunningServer]:
    """Run `lcmodels app` for the duration of a with block."""
    return serve_command([*program, "app", "--no-browser"], "--port", workspace_root, port)


@contextmanager
def serve_command(
    command: Sequence[str],
    port_flag: str,
    workspace_root: Path,
    port: int = 0,
    environment: dict[str, str] | None = None,
) -> Iterator[RunningServer]:
    """Run a server command until the block ends. A port of 0 picks a free one."""
    if not port:
        with socket.socket() as probe:
            probe.bind(("localhost", 0))
            port = probe.getsockname()[1]
    environment = os.environ | {"LCMODELS_HOME": str(workspace_root)} | (environment or {})
    command = [*command, f"{port_flag}={port}"]
    with subprocess.Popen(command, env=environment, cwd=workspace_root.parent, stdout=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and not _is_listening(port):
                time.sleep(0.1)
            yield f"http://localhost:{port}/", process
        finally:
            process.kill()


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    """Launch headless Chromium without its background network traffic."""
    flags = ["--no-first-run", *(f"--disable-{feature}" for feature in _DISABLED_FEATURES.split())]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


def open_page(browser: Browser, address: str, **device: Any) -> Page:
    """Open address in a new page, and wait until the app is idle. device overrides the viewport and the like."""
    defaults: dict[str, Any] = {"viewport": {"width": 1440, "height": 1100}}
    page = browser.new_page(**defaults | device)
    page.set_default_timeout(90_000)
    page.goto(address)
    wait_until_idle(page)
    return page


def wait_until_idle(page: Page) -> None:
    """Wait until the page is drawn and no script is running."""
    page.get_by_role("heading", level=1).wait_for()
    page.evaluate(_WAIT_UNTIL_IDLE_SCRIPT)


@contextmanager
def measure_response(page: Page) -> Iterator[list[float]]:
    """Wait for the app to respond to the block's action. The yielded list then holds the time in milliseconds."""
    durations: list[float] = []
    page.evaluate(_WAIT_UNTIL_IDLE_SCRIPT)
    page.evaluate(_MEASURE_RESPONSE_SCRIPT)
    yield durations
    durations.append(
        page.evaluate("Promise.race([responseTime, new Promise((_, reject) => setTimeout(reject, 90_000))])")
    )


def click(page: Page, role: str, name: str) -> float:
    """Click an element, and return the app's response time in milliseconds."""
    with measure_response(page) as durations:
        page.get_by_role(role, name=name).first.click()  # type: ignore[arg-type]
    return durations[0]


def select_option(page: Page, label: str, option: str) -> float:
    """Select an option of a select box, and return the app's response time in milliseconds."""
    box = page.get_by_role("combobox", name=label, exact=True)
    box.scroll_into_view_if_needed()  # Scrolling later would close the list.
    page.evaluate(_WAIT_UNTIL_IDLE_SCRIPT)
    box.click()
    durations = click(page, "option", option)
    page.keyboard.press("Escape")
    return durations


def upload_file(page: Page, file: Path) -> None:
    """Upload a file to the page's first upload box, and wait until it is in use."""
    page.locator("input[type=file]").first.set_input_files(file)
    page.locator(_FILE_PICKER_SUMMARY).get_by_text(file.name).wait_for(timeout=600_000)


def expand_file_picker(page: Page) -> None:
    """Show the upload box and Files in use, which are folded while files are in use."""
    wait_until_idle(page)
    if page.locator(f"{_FILE_PICKER} details:not([open])").count():
        page.locator(_FILE_PICKER_SUMMARY).click()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("localhost", port)) == 0
