import pytest

import lcmodels as lc
from lcmodels.datasets.loss_table import simulate_loss_table
from lcmodels.tasks import train_to_bytes
from lcmodels.workspace import model_store
from lcmodels.workspace.paths import ensure_workspace_directory


@pytest.fixture(scope="session")
def workspace_and_states(tmp_path_factory, history_file, listing_file, book):
    """A populated workspace directory, and named sets of choices that refer to its files."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LCMODELS_HOME", str(workspace_directory := tmp_path_factory.mktemp("full")))
        for file in (history_file, listing_file):
            (ensure_workspace_directory("data") / file.name).write_bytes(file.read_bytes())
        simulate_loss_table(2_000, 30).write_csv(table_path := ensure_workspace_directory("data") / "table.csv")
        training_inputs = {
            "Mine": (book, lc.Settings(models=("cashflow", "ridge", "logistic"), trees=10)),
            "Risk": (book, lc.Settings(models=("logistic",))),
            "Table": (lc.read_loans(table_path, "loss"), lc.Settings("wu", trees=10)),
        }
        for name, (loans, settings) in training_inputs.items():
            model_store.add_model(name, train_to_bytes(loans, settings, lambda fraction, message: None)[1])
        strategy = lc.Strategy("cashflow", 0.0512, (lc.Filter("term", low=36, high=36),))
        lc.save_strategy("Short", model_store.list_model_files()["Mine"], strategy)
    file_choices = {"history": {"files": ["history.csv"]}, "listings": ["listing.csv"], "holdings": ["history.csv"]}
    table_choices = {"history": {"files": ["table.csv"], "target": "loss"}, "listings": ["table.csv"]}
    return workspace_directory, {
        "empty": {},
        "full": {"model file": "Mine", "strategy": strategy} | file_choices,
        "starter on my loans": {"on my loans": True} | file_choices,
        "classifiers": {"model file": "Risk"} | file_choices,
        "table": {"model file": "Table"} | table_choices,
    }


@pytest.fixture
def states(workspace_and_states, monkeypatch):
    """Sets of choices by name, with their shared workspace activated."""
    monkeypatch.setenv("LCMODELS_HOME", str(workspace_and_states[0]))
    return workspace_and_states[1]
