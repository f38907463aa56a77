"""Pages and commands when workspace files change during a session."""

import shutil
import subprocess
import sys

import numpy as np
import pytest

import lcmodels as lc
from apptest_helpers import (
    PAGES,
    assert_no_exception,
    click_button,
    get_choices,
    get_headline_figures,
    get_model_file_name,
    join_text,
    open_page,
    reload_page,
    select_model_file,
    switch_page,
    unescape_markdown,
    upload_file,
)
from lcmodels.exceptions import InputError
from lcmodels.formatting import format_percent
from lcmodels.persistence.model_file import STARTER_PATH
from lcmodels.ui.pickers import ScoreOption
from lcmodels.workspace import model_store, strategy_store
from lcmodels.workspace.paths import ensure_workspace_directory
from samples import make_loan_frame

DIRECTORY_NAMES = ["data", "models", "strategies", "lenders", "choices", "jobs", "cache", "scratch"]
STRATEGY = lc.Strategy("cashflow", 0.05)


def upload_csv(app, name, loans):
    return upload_file(app, name, loans.to_csv(index=False))


def delete_strategy(app, name):
    assert_no_exception(app.selectbox("saved strategy").set_value(name).run())
    return click_button(click_button(app, "Delete"), "Delete for good")


def run_inspect(path):
    return subprocess.run([sys.executable, "-m", "lcmodels", "inspect", path], capture_output=True, text=True)


def test_deleted_model_stays_in_use_while_a_strategy_keeps_it(model_file):
    model_store.add_model("Mine", model_file.read_bytes())
    lc.save_strategy("B", model_store.list_model_files()["Mine"], STRATEGY)
    app = open_page("strategy", {"model file": "Mine", "strategy": STRATEGY, "strategy tab": "Saved strategies"})
    expected_figures = get_headline_figures(app)

    model_store.delete_model("Mine")
    assert (get_model_file_name(assert_no_exception(app.run())), get_headline_figures(app)) == (
        "Mine (kept by B)",
        expected_figures,
    )
    app.text_input("strategy name").set_value("A")
    click_button(app, "Save this model, M and filters")
    assert (get_model_file_name(app), get_headline_figures(app)) == ("Mine (kept by A)", expected_figures)
    delete_strategy(app, "A")
    assert (get_model_file_name(app), get_headline_figures(app)) == ("Mine (kept by B)", expected_figures)

    model_store.add_model("Mine", STARTER_PATH.read_bytes())  # A different model reuses the name.
    assert get_headline_figures(reload_page(app, "strategy")) == expected_figures

    delete_strategy(app, "B")
    assert get_model_file_name(app) == "Starter"
    assert "Mine (kept by B) was deleted" in join_text(app.info)


def test_selected_model_is_identified_by_checksum(model_file):
    model_store.add_model("Mine", model_file.read_bytes())
    app = open_page("strategy", {"model file": "Mine"})
    model_store.list_model_files()["Mine"].rename(ensure_workspace_directory("models") / "Renamed.lcm")
    model_store.add_model("Mine", STARTER_PATH.read_bytes())
    assert get_model_file_name(assert_no_exception(app.run())) == "Renamed"
    assert get_model_file_name(select_model_file(app, "Mine")) == "Mine"


def test_compared_models_are_identified_by_checksum(model_file):
    model_store.add_model("Mine", model_file.read_bytes())
    app = assert_no_exception(open_page("compare").selectbox("beside").set_value("Mine").run())
    model_store.list_model_files()["Mine"].rename(ensure_workspace_directory("models") / "Renamed.lcm")
    model_store.add_model("Mine", STARTER_PATH.read_bytes())
    assert reload_page(app, "compare").selectbox("beside").value == "Renamed"
    assert_no_exception(app.selectbox("beside").set_value(ScoreOption.OWN_SCORE).run())
    assert reload_page(app, "compare").selectbox("beside").value is ScoreOption.OWN_SCORE


def test_own_loans_toggle_survives_file_changes(model_file):
    model_store.add_model("Mine", model_file.read_bytes())
    loans = make_loan_frame(3_000, seed=5)
    app = switch_page(upload_csv(open_page("loans"), "a.csv", loans[::2]), "strategy")
    assert_no_exception(app.toggle("on my loans").set_value(True).run())
    switch_page(upload_csv(switch_page(app, "loans"), "b.csv", loans[1::2]), "strategy")
    assert app.toggle("on my loans").value
    assert "of the 3,000 loans in a.csv" in join_text(app.info)
    assert select_model_file(app, "Mine").toggle("on my loans").value


def test_dangling_links_in_every_directory_are_ignored(workspace_root, history_file, model_file):
    shutil.copy(history_file, ensure_workspace_directory("data"))
    lc.save_strategy("Short", model_file, STRATEGY)
    for directory in map(ensure_workspace_directory, DIRECTORY_NAMES):
        for suffix in ("", ".csv", ".lcm", ".json", ".toml"):
            (directory / f"dangling{suffix}").symlink_to(workspace_root / "missing")
        (directory / "loop.json").symlink_to(directory / "loop.json")
    (workspace_root / ".lock").unlink(missing_ok=True)
    (workspace_root / ".lock").symlink_to(workspace_root / "missing")

    result = run_inspect(history_file)
    assert (result.returncode, "9,000" in result.stdout) == (0, True), result.stderr
    for page in PAGES:
        assert not open_page(page, {"history": {"files": ["history.csv"]}}).error, page
    app = open_page("loans", {"history": {"files": ["history.csv"]}})
    assert reload_page(app, "loans").multiselect("loan history in use").value == ["history.csv"]
    strategy_store.delete_strategy("Short")
    assert (strategy_store.load_strategies(), list(model_store.list_model_files())) == ({}, ["Starter"])


def test_strategy_with_dangling_model_link_is_reported(workspace_root, model_file):
    lc.save_strategy("Short", model_file, STRATEGY)
    (model_path := strategy_store.load_strategy("Short").model_path).unlink()
    model_path.symlink_to(workspace_root / "missing")
    app = open_page("strategy", {"strategy tab": "Saved strategies"})
    assert list(model_store.list_model_files()) == ["Starter"]
    assert "No model file has the checksum" in join_text(app.html)


def test_dangling_directory_links_read_as_empty_and_reject_saves(workspace_root, history_file, model_file):
    workspace_root.mkdir(parents=True, exist_ok=True)
    for name in DIRECTORY_NAMES:
        (workspace_root / name).symlink_to(workspace_root / "unmounted" / name)
    result = run_inspect(history_file)
    assert result.returncode == 0, result.stderr
    assert not open_page("strategy").error
    for page in PAGES:
        assert all(
            f"{workspace_root / 'data'} is a broken link" in unescape_markdown(error.value)
            for error in open_page(page).error
        ), page
    with pytest.raises(InputError, match="is a broken link"):
        lc.save_strategy("Short", model_file, STRATEGY)


def test_score_column_is_found_in_any_file():
    loans = make_loan_frame(6_000)
    scored = loans[1::2].assign(mine=lambda rows: rows["int_rate"].str.strip(" %").astype(float) * 100)
    app = switch_page(upload_csv(upload_csv(open_page("loans"), "a.csv", loans[::2]), "b.csv", scored), "strategy")
    assert_no_exception(app.selectbox("model").set_value(ScoreOption.OWN_SCORE).run())
    assert (app.selectbox("score column").value, join_text(app.error)) == ("mine", "")
    figures_of_both_files = get_headline_figures(app)
    get_choices(app)["history"] = {"files": ["b.csv"]}
    figures_of_scored_file = get_headline_figures(assert_no_exception(app.run()))
    assert figures_of_both_files["return"][0] == figures_of_scored_file["return"][0] != format_percent(np.nan)
    assert figures_of_both_files["share"] == figures_of_scored_file["share"]


@pytest.mark.parametrize("revised_name", ["revised.csv", "scores.csv"])
def test_uploaded_revision_of_score_column_is_backtested(revised_name):
    loans = make_loan_frame(3_000)
    rates = loans["int_rate"].str.strip(" %").astype(float)
    app = switch_page(upload_csv(open_page("loans"), "scores.csv", loans.assign(mine=rates)), "strategy")
    original_figures = get_headline_figures(
        assert_no_exception(app.selectbox("model").set_value(ScoreOption.OWN_SCORE).run())
    )

    switch_page(upload_csv(switch_page(app, "loans"), revised_name, loans.assign(mine=-rates)), "strategy")
    revised_figures, notes = get_headline_figures(app), join_text(app.info)
    _, stored_name = get_choices(app)["history"]["files"]
    get_choices(app)["history"] = {"files": [stored_name]}
    assert original_figures != revised_figures == get_headline_figures(assert_no_exception(app.run()))
    assert f"{stored_name}: " in notes
