import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # Test workers run in parallel.

from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import lcmodels as lc
from lcmodels.training.trainer import train_bundle
lazy from benchmarks.browser import CHROMIUM, launch_chromium

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, suppress_health_check=HealthCheck)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """Mark the tests of the app and those on real files as slow."""
    for item in items:
        if item.path.parent.name == "ui" or "data_directory" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _isolate_workspace(tmp_path_factory):
    os.environ["LCMODELS_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.fixture(autouse=True)
def workspace_root(tmp_path, monkeypatch):
    monkeypatch.setenv("LCMODELS_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def data_directory():
    if not os.environ.get("LCMODELS_TEST_DATA"):
        pytest.skip("needs real LendingClub files: set LCMODELS_TEST_DATA to their directory")
    return Path(os.environ["LCMODELS_TEST_DATA"])


@pytest.fixture(scope="session")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with launch_chromium() as browser:
        yield browser


def _simulate_file(factory, name, *arguments):
    path = factory.mktemp("simulated") / name
    with path.open("wb") as file:
        lc.simulate(file, *arguments)
    return path


@pytest.fixture(scope="session")
def history_file(tmp_path_factory):
    return _simulate_file(tmp_path_factory, "history.csv", 9_000)


@pytest.fixture(scope="session")
def listing_file(tmp_path_factory):
    return _simulate_file(tmp_path_factory, "listing.csv", 300, True)


@pytest.fixture(scope="session")
def book(history_file):
    return lc.read_loans(history_file)


@pytest.fixture(scope="session")
def listing(listing_file):
    return lc.read_loans(listing_file)


@pytest.fixture(scope="session")
def training_result(book):
    return train_bundle(book, lc.Settings(trees=30))


@pytest.fixture(scope="session")
def bundle(training_result):
    return training_result[0]


@pytest.fixture(scope="session")
def holdout_pool(training_result):
    """The pool of the bundle's scored holdout loans."""
    return training_result[1].loans.holdout.pool


@pytest.fixture(scope="session")
def model_file(bundle, tmp_path_factory):
    lc.save_model(bundle, path := tmp_path_factory.mktemp("model") / "simulated.lcm")
    return path


@pytest.fixture(scope="session")
def starter():
    return lc.load_model()
