"""The installed command, run outside the checkout. Set LCMODELS_TEST_COMMAND to test another installation."""

import os
import re
import shutil
import subprocess
import sysconfig
import venv

import psutil
from playwright.sync_api import expect

from benchmarks.browser import LCMODELS, open_page, serve_app, serve_command, upload_file
from lcmodels.resources import APP_DIRECTORY
from lcmodels.workspace.choices import save_choices

PROGRAM = [os.environ["LCMODELS_TEST_COMMAND"]] if "LCMODELS_TEST_COMMAND" in os.environ else LCMODELS


def test_app_has_theme_and_listens_on_loopback_only(browser, workspace_root):
    with serve_app(workspace_root, PROGRAM) as (base_url, process):
        page = open_page(browser, base_url)
        expect(page.locator("[data-show=return]")).to_contain_text("%", timeout=60_000)
        assert page.evaluate("getComputedStyle(document.documentElement).fontSize") == "15px"
        sockets = psutil.Process(process.pid).net_connections()
        assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} <= {"127.0.0.1", "::1"}


def test_train_and_rank(history_file, listing_file, tmp_path):
    for arguments in (
        ["train", history_file, "--out=m.lcm", "--models=ridge"],
        ["rank", listing_file, "--model=m.lcm"],
    ):
        stdout = subprocess.run([*PROGRAM, *arguments], cwd=tmp_path, check=True, capture_output=True).stdout
    assert len(stdout.splitlines()) == 301


def test_training_from_uninstalled_checkout(browser, workspace_root, history_file, tmp_path):
    """The environment has the libraries on its path, but not the path files that install lcmodels."""
    checkout = tmp_path / "checkout"
    for name in ("lcmodels", "pages", "artifacts", ".streamlit"):
        shutil.copytree(APP_DIRECTORY / name, checkout / name)
    shutil.copy(APP_DIRECTORY / "app.py", checkout)
    venv.create(tmp_path / "bare")
    python, environment = tmp_path / "bare" / "bin" / "python", {"PYTHONPATH": sysconfig.get_path("purelib")}
    command = [python, "-m", "streamlit", "run", checkout / "app.py", "--server.headless=true"]
    save_choices("first", {"trees": 5})
    with serve_command(command, "--server.port", workspace_root, environment=environment) as (base_url, _):
        page = open_page(browser, base_url + "train")
        upload_file(page, history_file)
        page.get_by_role("button", name="Train", exact=True).click()
        expect(page.get_by_test_id("stBottom")).to_contain_text(re.compile("saved|did not"), timeout=180_000)
        assert "is trained and saved" in page.get_by_test_id("stBottom").inner_text()
