"""Uploading, selecting and deleting data files in the app."""

import pytest
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager

from apptest_helpers import (
    assert_no_exception,
    click_button,
    get_choices,
    get_metrics,
    join_text,
    open_page,
    switch_page,
    upload_file,
)
from lcmodels.datasets.loss_table import simulate_loss_table
from lcmodels.workspace import data_store
from samples import make_loan_frame


def test_second_history_is_appended():
    loans = make_loan_frame(500)
    app = upload_file(open_page("loans"), "a.csv", loans[:200].to_csv())
    assert get_metrics(app)["Simulated loans"] == "200"
    upload_file(app, "b.csv", loans[200:].to_csv())
    assert (get_metrics(app)["Simulated loans"], join_text(app.success)) == ("500", "Added b.csv to a.csv.")


def test_incompatible_upload_replaces_selection():
    app = upload_file(open_page("loans"), "history.csv", make_loan_frame(200).to_csv())
    upload_file(app, "listing.csv", make_loan_frame(30, listing=True).to_csv())
    assert get_metrics(app)["Simulated loans"] == "30"
    assert "listing.csv in place of history.csv. They cannot be read together" in join_text(app.info)


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "is empty"), (make_loan_frame(60).to_csv(), "too few to train")],
    ids=["empty", "too few"],
)
def test_rejected_upload_changes_no_state(states, content, message):
    app = upload_file(open_page("train", states["table"]), "new.csv", content)
    assert len(app.error) == 1
    assert message in join_text(app.error)
    assert get_choices(app)["history"]["files"] == ["table.csv"]
    assert "new.csv" not in data_store.list_data_files()


@pytest.mark.parametrize("page", ["loans", "train"])
def test_labelled_table_prompts_for_target(page):
    app = upload_file(open_page(page), "table.csv", simulate_loss_table(400, 20).write_csv())
    assert not app.error
    assert "--" not in join_text(app.info)
    assert (
        assert_no_exception(app.selectbox("target").set_value("loss").run()).selectbox("default value").value
        == "above 0"
    )


def test_discarded_upload_is_deleted():
    click_button(upload_file(open_page("loans"), "people.csv", "name,age\nAda,36\n"), "Skip this file")
    assert not data_store.list_data_files()


def test_majority_positive_target_requires_default_value():
    table = simulate_loss_table(1_000, 5).to_pandas()
    table["outcome"] = (table.pop("loss") == 0).astype(int)
    app = upload_file(open_page("loans"), "table.csv", table.to_csv(index=False))
    assert (
        assert_no_exception(app.selectbox("target").set_value("outcome").run()).selectbox("default value").value is None
    )
    assert_no_exception(app.selectbox("default value").set_value("0").run())
    assert get_metrics(app)["Default rate"] == f"{1 - table['outcome'].mean():.1%}"


def test_removing_one_of_two_tables_keeps_the_target():
    table = simulate_loss_table(700, 20)
    app = upload_file(open_page("loans"), "a.csv", table[:300].write_csv())
    upload_file(app.selectbox("target").set_value("loss").run(), "b.csv", table[300:].write_csv())
    assert get_metrics(app)["Simulated loans"] == "700"
    assert_no_exception(app.multiselect("loan history in use").set_value(["b.csv"]).run())
    assert (get_metrics(app)["Simulated loans"], app.selectbox("target").value, len(app.error)) == ("400", "loss", 0)


def test_delete_confirmation_applies_to_one_file():
    app = upload_file(
        upload_file(open_page("loans"), "a.csv", make_loan_frame(50).to_csv()), "b.csv", make_loan_frame(60).to_csv()
    )
    click_button(app.selectbox("data file").set_value("a.csv").run(), "Delete")
    assert "Delete for good" not in [
        button.label for button in app.selectbox("data file").set_value("b.csv").run().button
    ]
    click_button(click_button(app, "Delete"), "Delete for good")
    assert list(data_store.list_data_files()) == ["a.csv"]
    assert not switch_page(app, "train").exception


def test_upload_is_released_from_memory(monkeypatch):
    """Guards the use of Streamlit's private remove_file method."""
    removed, remove = [], MemoryUploadedFileManager.remove_file
    monkeypatch.setattr(MemoryUploadedFileManager, "remove_file", lambda *args: removed.append(remove(*args)))
    upload_file(open_page("loans"), "a.csv", make_loan_frame(50).to_csv())
    assert len(removed) == 1


def test_choice_outside_data_directory_is_ignored(history_file):
    assert not open_page("loans", {"history": {"files": [str(history_file), f"../../{history_file.name}"]}}).metric
